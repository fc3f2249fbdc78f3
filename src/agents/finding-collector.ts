import type { ChangeView } from "../change/change.ts";
import { type Finding, getHigherSeverity, type OpenQuestion, SEVERITIES } from "../findings/finding.ts";
import { parseFindings, readExampleFindings } from "../findings/parse-findings.ts";
import type { Conversation } from "../models/conversation.ts";
import type { ReviewUnit } from "../protocol/job.ts";
import type { JournalWriter } from "../protocol/journal-file.ts";
import { maskFreeText } from "../secrets/free-text.ts";
import type { Masker } from "../secrets/masker.ts";
import type { FindingStore } from "./finding-store.ts";
import { type LocatedFinding, locateFinding } from "./locate-finding.ts";

/** If a response has more findings, the most severe are kept. */
export const MAX_FINDINGS_PER_RESPONSE = 200;
/** The example findings in the shared prompt, which a weak model may copy. */
const PROMPT_EXAMPLE_FINDINGS = readExampleFindings();

export interface CollectorDependencies {
  view: ChangeView;
  record: JournalWriter;
  masker: Masker;
}

export interface CollectedOutput {
  /** The findings that this reviewer was the first to report at their severity. */
  findingIds: Set<string>;
  questions: OpenQuestion[];
}

/** Stores findings as each response arrives, so that none is lost if the conversation or the process fails later. */
export class FindingCollector {
  pendingCollection: Promise<void> = Promise.resolve();
  /** Whether the last response contained an example finding whose quote is not in the repository. */
  hasCopiedExample = false;
  #unlocatedFindings: LocatedFinding[] = [];
  #isRequoting = false;

  constructor(
    private readonly dependencies: CollectorDependencies,
    private readonly findingStore: FindingStore,
    private readonly assignment: { reviewer: string; unit: ReviewUnit },
    private readonly output: CollectedOutput,
  ) {}

  collectFindings(text: string): void {
    const { view, record, masker } = this.dependencies;
    const { reviewer, unit } = this.assignment;
    const { findings, questions } = maskFreeText(parseFindings(text), masker);
    // A corrected quote replaces an ordinary file-level finding, which a mark must not make non-blocking.
    if (this.#isRequoting) {
      const hasSoleCandidate = findings.length === 1;
      for (const finding of findings)
        if (hasSoleCandidate || this.#unlocatedFindings.some((other) => other.finding.headline === finding.headline))
          finding.isPreExisting = undefined;
    }
    for (const question of questions) {
      this.output.questions.push({ ...question, reviewer });
      record({ type: "question", question: { ...question, reviewer } });
    }
    const sortedFindings = findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
    this.pendingCollection = this.pendingCollection.then(async () => {
      const locatedFindings = await Promise.all(
        sortedFindings
          .slice(0, MAX_FINDINGS_PER_RESPONSE)
          .map((finding) => locateFinding(finding, reviewer, unit, view)),
      );
      const genuineFindings = locatedFindings.filter(
        ({ finding, quoted, locationError }) =>
          !locationError ||
          !PROMPT_EXAMPLE_FINDINGS.some(({ headline, quote }) => finding.headline === headline && quoted === quote),
      );
      this.hasCopiedExample = genuineFindings.length < locatedFindings.length;
      for (const located of genuineFindings) {
        if (this.#isRequoting) this.#applyCorrectedQuote(located, genuineFindings.length);
        else if (this.#storeFinding(located) && located.locationError && located.quoted.trim() !== "")
          this.#unlocatedFindings.push(located);
      }
    });
  }

  async requestCorrectedQuotes(conversation: Conversation): Promise<void> {
    await this.pendingCollection;
    if (this.#unlocatedFindings.length === 0) return;
    this.#isRequoting = true;
    const errorList = this.#unlocatedFindings
      .map(({ finding, locationError }) => `- "${finding.headline}": ${locationError}`)
      .join("\n");
    await conversation.sendPrompt(
      `These findings could not be located:\n${errorList}\nReport only these again in a <findings> element, with the same headlines, each with the exact path and a quote, copied exactly, that occurs once in the file.`,
    );
  }

  /** Moves a file-level finding to the lines of its corrected quote. Never lowers or rewrites a critical one. */
  #applyCorrectedQuote(located: LocatedFinding, batchSize: number): void {
    const { finding } = located;
    // A model may repeat its entire response.
    if (!located.locationError && this.findingStore.findings.has(finding.id)) return;
    const sameHeadlineFindings = this.#unlocatedFindings.filter(
      (candidate) => candidate.finding.headline === finding.headline,
    );
    // A finding with another headline may describe another defect, so it does not replace a critical one.
    const soleCandidate =
      batchSize === 1 && this.#unlocatedFindings.length === 1
        ? this.#unlocatedFindings.find((candidate) => this.#getStoredFinding(candidate).severity !== "critical")
        : undefined;
    const original =
      sameHeadlineFindings.find((candidate) => candidate.finding.file === finding.file) ??
      sameHeadlineFindings[0] ??
      soleCandidate;
    if (original && located.locationError) return;
    const storedOriginal = original && this.#getStoredFinding(original);
    const severity = getHigherSeverity(finding.severity, storedOriginal?.severity ?? "suggestion");
    const { category, explanation, reviewer } = storedOriginal?.severity === "critical" ? storedOriginal : finding;
    this.#storeFinding({ ...located, finding: { ...finding, severity, category, explanation, reviewer } });
    if (!original) return;
    this.#unlocatedFindings = this.#unlocatedFindings.filter((candidate) => candidate !== original);
    this.findingStore.removeFinding(original.finding.id);
  }

  /** Another reviewer may have reported the same finding with a higher severity in the meantime. */
  #getStoredFinding({ finding }: LocatedFinding): Finding {
    return this.findingStore.findings.get(finding.id) ?? finding;
  }

  #storeFinding(located: LocatedFinding): boolean {
    const storedFinding = this.findingStore.upsertFinding(located, this.assignment.unit);
    if (storedFinding) this.output.findingIds.add(storedFinding.id);
    return storedFinding !== undefined;
  }
}
