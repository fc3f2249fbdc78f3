import type { VerificationResult } from "../findings/decision-schemas.ts";
import type { Finding, OpenQuestion } from "../findings/finding.ts";
import { requiresSecondVerification } from "../findings/verification.ts";
import { serializeFindings } from "../findings/xml.ts";
import { ModelFailure } from "../models/failure.ts";
import { renderOpenQuestions } from "../prompts/brief.ts";
import { renderSection } from "../prompts/sections.ts";
import { renderUnitPrompt } from "../prompts/unit-prompt.ts";
import {
  type Dispute,
  REPLY_AGENT,
  type RecheckContext,
  type ReviewJob,
  type ReviewUnit,
  VERIFIER_AGENT,
} from "../protocol/job.ts";
import type { JournalWriter } from "../protocol/journal-file.ts";
import { joinParagraphs } from "../util/text.ts";
import { listCitedSearches, listLookupRequests } from "./lookup-requests.ts";
import type { Lookup } from "./lookups.ts";
import type { TaskRunner } from "./task-runner.ts";

/** The verdicts on more findings would not fit in one response. */
const MAX_FINDINGS_PER_CALL = 20;

const RECHECK_PROMPT =
  "These findings are from an earlier run, and the change may have been pushed to since. For each, say whether the defect is still there (confirmed) or is gone (fixed). The fix may be in another file.";

export interface VerificationRequest {
  findings: Finding[];
  subject: string;
  /** Prompt sections with code that is not in the unit. */
  context: string;
  /** What the unit's reviewers could not determine. */
  questions?: OpenQuestion[];
  /** Whether the findings are from an earlier run. */
  isRecheck?: boolean;
  isSecondVerification?: boolean;
}

export interface VerifierDependencies {
  job: Pick<ReviewJob, "promptPreamble" | "files">;
  taskRunner: Pick<TaskRunner, "hasAgent" | "runTask">;
  record: JournalWriter;
}

/**
 * Verifies findings in batches, reusing the prompt prefix that the reviewers of `unit` have cached. A critical finding
 * that a batch would clear or lower is verified again in a new session, whose prompt does not reveal the first result.
 * Returns the first session's unchecked results.
 */
export async function verifyFindings(
  dependencies: VerifierDependencies,
  unit: ReviewUnit,
  request: VerificationRequest,
): Promise<VerificationResult[]> {
  const { job, taskRunner } = dependencies;
  if (!taskRunner.hasAgent(VERIFIER_AGENT)) return [];
  const batches = Map.groupBy(request.findings, (_finding, index) => Math.floor(index / MAX_FINDINGS_PER_CALL));
  const resultsByBatch = await Promise.all(
    batches.values().map(async (findings) => {
      const prefix = renderUnitPrompt(job, unit);
      const results = await verifyBatch(dependencies, prefix, { ...request, findings });
      const clearedFindings = findings.filter((finding) =>
        results.some(
          (result) => result.id === finding.id && requiresSecondVerification(finding, result, !!request.isRecheck),
        ),
      );
      if (clearedFindings.length === 0) return results;
      await verifyBatch(dependencies, prefix, {
        ...request,
        findings: clearedFindings,
        subject: `${request.subject}, second verification`,
        isSecondVerification: true,
      });
      return results;
    }),
  );
  return resultsByBatch.flat();
}

/** Returns the results that were submitted, even if the task failed before every finding had one. */
async function verifyBatch(
  dependencies: VerifierDependencies,
  prefix: string | undefined,
  request: VerificationRequest,
): Promise<VerificationResult[]> {
  const { taskRunner, record } = dependencies;
  const { findings, subject, context, questions = [], isRecheck = false, isSecondVerification } = request;
  const results: VerificationResult[] = [];
  const listMissingFindings = () => findings.filter(({ id }) => !results.some((result) => result.id === id));
  const listMissingIds = () => listMissingFindings().map(({ id }) => id);
  const lookups: Lookup[] = [];
  const onLookup = (lookup: Lookup) => lookups.push(lookup);
  let isSubmitted = false;
  function submitVerdicts({ verdicts }: { verdicts: VerificationResult[] }): string {
    const asked = listMissingIds();
    const rulings = verdicts.filter(({ id }) => asked.includes(id));
    const requests = [...listLookupRequests(lookups), ...listCitedSearches(rulings)];
    if (requests.length > 0) record({ type: "verifier_lookups", asked, requests });
    if (rulings.length > 0) record({ type: "rulings", earlier: isRecheck, asked, rulings, isSecondVerification });
    results.push(...rulings);
    isSubmitted = true;
    return `Recorded ${rulings.length} of ${asked.length} verdicts.`;
  }
  const canRecover = (failure: ModelFailure) => failure.kind === "overflow" && prefix !== undefined;
  const failure = await taskRunner.runTask(
    { agent: VERIFIER_AGENT, subject, prefix, canRecover, onLookup, tools: { submit_verdicts: submitVerdicts } },
    async (task) => {
      await task.conversation.sendPrompt(
        joinParagraphs(
          context,
          task.buildInstructions(
            isRecheck && RECHECK_PROMPT,
            serializeFindings(findings),
            renderOpenQuestions(questions),
          ),
        ),
        () => isSubmitted,
      );
      // Repeats while each request yields a result, because some models submit one verdict per turn.
      for (let ids = listMissingIds(); ids.length > 0; ids = listMissingIds()) {
        const hadSubmitted = isSubmitted;
        isSubmitted = false;
        await task.conversation.sendPrompt(formatMissingVerdictsPrompt(ids), () => isSubmitted);
        if (listMissingIds().length < ids.length) continue;
        throw new ModelFailure(
          "no_answer",
          hadSubmitted || isSubmitted
            ? `it submitted no valid verdict for ${ids.join(", ")}`
            : "it did not call submit_verdicts",
        );
      }
    },
  );
  if (failure === undefined || !canRecover(failure)) return results;
  // Retries without the prefix. The verifier still has the quotes, and can read the rest with tools.
  const retryRequest = { ...request, findings: listMissingFindings(), context: "" };
  return [...results, ...(await verifyBatch(dependencies, undefined, retryRequest))];
}

function formatMissingVerdictsPrompt(ids: string[]): string {
  return `Call submit_verdicts now, with a short verdict for each of these ids: ${ids.join(", ")}. \`verdict\` is confirmed, refuted, fixed or unsure; \`severity\`, if set, is critical, warning or suggestion; \`evidence\` and \`mitigation\` are lists of {file_path, quoted_code}.`;
}

/** Generates one reply to a user's comment. A plain-text response has the verdict `unsure` and withdraws nothing. */
export async function answerDispute(
  { job, taskRunner, record }: VerifierDependencies,
  unit: ReviewUnit,
  { commentId, finding, conversation, code }: Dispute & RecheckContext,
): Promise<void> {
  let submittedResult: VerificationResult | undefined;
  function submitVerdicts({ verdicts }: { verdicts: VerificationResult[] }): string {
    submittedResult = verdicts.find((verdict) => verdict.reason.trim() !== "");
    if (!submittedResult) throw new Error("Submit one verdict, with your reply as its reason.");
    return "Recorded.";
  }
  const request = {
    agent: REPLY_AGENT,
    subject: "a reply",
    prefix: renderUnitPrompt(job, unit),
    tools: { submit_verdicts: submitVerdicts },
  };
  await taskRunner.runTask(request, async (task) => {
    const repliesSection = renderSection(
      "thread_replies",
      conversation.map(({ author, text }) => `${author}: ${JSON.stringify(text)}`).join("\n"),
    );
    const { text } = await task.conversation.sendPrompt(
      joinParagraphs(code, repliesSection, task.buildInstructions(serializeFindings([finding]))),
      () => submittedResult !== undefined,
    );
    const result = submittedResult ?? { verdict: "unsure" as const, reason: text.trim(), evidence: [], mitigation: [] };
    if (result.reason === "") throw new ModelFailure("no_answer");
    record({ type: "answer", comment: commentId, ruling: { ...result, id: finding.id } });
  });
}
