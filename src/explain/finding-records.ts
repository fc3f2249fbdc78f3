import type { CoordinatorDecision, VerificationResult } from "../findings/decision-schemas.ts";
import { type Finding, findingSchema } from "../findings/finding.ts";
import type { StoredFinding } from "../history/state.ts";
import { filterEntries, getCurrentFindingEntries, type JournalEntry } from "../protocol/journal.ts";
import type { Review } from "../report/review.ts";
import { formatReviewerLabel } from "../report/wording.ts";
import type { Transcript, TranscriptFinding } from "./transcript.ts";

const FINDING_ID_PATTERN = /<finding id="([^"]+)"/g;

interface FindingRecordSources extends Pick<Transcript, "tasks" | "texts"> {
  /** Absent if the run has no result. */
  review: Review | undefined;
  journal: JournalEntry[];
  earlierFindings: StoredFinding[];
  runStartedAt: number;
}

type FindingOutcome = Finding & Pick<TranscriptFinding, "status" | "reason" | "by">;

/** Describes each finding of the result, and each one that a reviewer reported, with the decisions on it. */
export function buildFindingRecords(sources: FindingRecordSources): TranscriptFinding[] {
  const outcomes = listOutcomes(sources);
  const outcomesById = new Map(outcomes.toReversed().map((outcome) => [outcome.id, outcome]));
  const stepsById = Map.groupBy(
    sources.journal.flatMap((entry) =>
      describeEntry(entry, outcomesById).map((step) => ({ ...step, at: entry.at - sources.runStartedAt })),
    ),
    ({ id }) => id,
  );
  const taskIdsById = indexTaskIds(sources);
  const raisedAtById = new Map(sources.earlierFindings.map(({ id, raisedAt }) => [id, raisedAt]));
  return outcomes.map(({ status, reason, by, ...finding }) => {
    const steps = stepsById.get(finding.id) ?? [];
    return {
      ...findingSchema.parse(finding),
      status,
      reason,
      by,
      raisedAt: raisedAtById.get(finding.id),
      // A finding's entry is written again when another reviewer repeats it.
      steps: steps
        .filter(({ text }, index) => steps.findIndex((step) => step.text === text) === index)
        .map(({ at, text }) => ({ at, text })),
      taskIds: [...(taskIdsById.get(finding.id) ?? [])].sort((a, b) => a - b),
    };
  });
}

function listOutcomes({ review, journal }: FindingRecordSources): FindingOutcome[] {
  const addStatus = (findings: Finding[] = [], status: FindingOutcome["status"]) =>
    findings.map((finding) => ({ ...finding, status }));
  const outcomes = [
    ...addStatus(review?.findings, "open"),
    ...addStatus(review?.preExisting, "pre_existing"),
    ...(review?.settled ?? []),
    ...addStatus(review?.dropped, "dropped"),
  ];
  const ids = new Set(outcomes.map(({ id }) => id));
  const otherFindings = getCurrentFindingEntries(journal).flatMap(({ finding }) =>
    ids.has(finding.id) ? [] : finding,
  );
  return [...outcomes, ...addStatus(otherFindings, review?.outcome === "reviewed" ? "repeated" : "pending")];
}

/** Returns, by finding id, the tasks that reported it and the tasks whose prompts or tool results contained it. */
function indexTaskIds({ journal, tasks, texts, runStartedAt }: FindingRecordSources): Map<string, Set<number>> {
  const taskIdsById = new Map<string, Set<number>>();
  const addTask = (id: string, taskId: number) => taskIdsById.getOrInsertComputed(id, () => new Set()).add(taskId);
  const tasksByAgent = Map.groupBy(tasks, ({ agent }) => agent);
  for (const { finding, hunks, otherReviewers = [], at } of filterEntries(journal, "finding")) {
    const unitHunkIds = new Set(hunks);
    const candidates = tasksByAgent.get(otherReviewers.at(-1) ?? finding.reviewer) ?? [];
    const task = candidates.findLast(
      ({ hunks, startedAt }) => startedAt <= at - runStartedAt && hunks.every((id) => unitHunkIds.has(id)),
    );
    if (task) addTask(finding.id, task.id);
  }
  const idsByTextIndex = texts.map((text) => [...text.matchAll(FINDING_ID_PATTERN)].map(([, id = ""]) => id));
  for (const { id: taskId, messages } of tasks)
    for (const index of messages.flatMap(({ textIndexes }) => textIndexes))
      for (const id of idsByTextIndex[index] ?? []) addTask(id, taskId);
  return taskIdsById;
}

function describeEntry(entry: JournalEntry, outcomesById: Map<string, FindingOutcome>): { id: string; text: string }[] {
  const formatFinding = (id = "") => (outcomesById.has(id) ? `${id} ("${outcomesById.get(id)?.headline}")` : id);
  switch (entry.type) {
    case "finding": {
      const { id, reviewer, severity, startLine } = entry.finding;
      const label = formatReviewerLabel(entry.otherReviewers?.at(-1) ?? reviewer);
      const locationNote = startLine === null ? " Its quote was not located, so it applies to the whole file." : "";
      return [{ id, text: `The ${label} reported it with severity ${severity}.${locationNote}` }];
    }
    case "duplicate":
      return [
        { id: entry.id, text: `The program identified it as a duplicate of ${formatFinding(entry.into)}.` },
        { id: entry.into, text: `The program identified ${formatFinding(entry.id)} as its duplicate.` },
      ];
    case "rulings":
      return entry.rulings.map((result) => ({
        id: result.id,
        text: describeVerdict(entry.isSecondVerification ? "A second verifier" : "The verifier", result, outcomesById),
      }));
    case "answer":
      return [
        {
          id: entry.ruling.id,
          text: describeVerdict("In reply to a comment, the coordinator", entry.ruling, outcomesById),
        },
      ];
    case "judgement":
      return entry.decisions.flatMap((decision) => {
        const { id, action, into = "", severity, category, reason } = decision;
        const request = {
          merge: `merge it into ${formatFinding(into)}`,
          drop: "drop it",
          regrade: `regrade it to ${[severity, category].filter(Boolean).join(", ")}`,
        }[action];
        const rejection = describeRejection(decision, outcomesById.get(id));
        const step = { id, text: `${appendReason(`The coordinator asked to ${request}`, reason)}${rejection}` };
        const mergeText = appendReason(`The coordinator merged ${formatFinding(id)} into it`, reason);
        return action === "merge" && !rejection ? [step, { id: into, text: mergeText }] : step;
      });
    default:
      return [];
  }
}

function describeVerdict(
  subject: string,
  result: VerificationResult,
  outcomesById: Map<string, FindingOutcome>,
): string {
  const { id, verdict, severity, reason, evidence, mitigation } = result;
  const outcome = outcomesById.get(id);
  const citations = [...evidence, ...mitigation].map(
    ({ file_path, quoted_code }) => `\nCited ${file_path}: ${quoted_code.trim().split("\n", 1)[0]}`,
  );
  const text = appendReason(`${subject} answered "${verdict}"${severity ? ` with severity ${severity}` : ""}`, reason);
  const lines = [text + citations.join("")];
  if (outcome?.status !== "open") return lines.join("\n");
  const isClearing = verdict === "refuted" || verdict === "fixed";
  const isNotLowered = outcome.severity === "critical" && severity !== undefined && severity !== "critical";
  if (isClearing && outcome.verification === "disputed")
    lines.push(`A ${outcome.category} finding is hard to rule out, so it stays open as disputed.`);
  else if ((isClearing || isNotLowered) && outcome.severity === "critical")
    lines.push("Not applied: that takes two verifiers that agree, and that both cite code connected to the finding.");
  else if (isClearing || (verdict === "confirmed" && outcome.verification === "unverified"))
    lines.push("Not applied: its citations did not pass the program's check against the repository.");
  return lines.join("\n");
}

/** Returns "" unless `outcome` shows that the program did not apply `decision`. */
function describeRejection({ action, severity }: CoordinatorDecision, outcome: FindingOutcome | undefined): string {
  if (outcome?.status !== "open") return "";
  if (action === "regrade" && (severity ?? outcome.severity) === outcome.severity) return "";
  if (outcome.severity !== "critical") return "\nNot applied.";
  return action === "merge"
    ? "\nNot applied: a critical finding is merged only into what may be the same defect in the same function."
    : "\nNot applied: the coordinator cannot drop or lower a critical finding.";
}

function appendReason(clause: string, reason: string): string {
  return reason.trim() ? `${clause}: ${reason.trim()}` : `${clause}.`;
}
