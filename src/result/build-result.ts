import type { Change, FileReason } from "../change/change.ts";
import type { DroppedFinding } from "../findings/finding.ts";
import { decideVerdict } from "../findings/verdict.ts";
import { computeBaseline } from "../history/baseline.ts";
import type { ReviewCoverage } from "../history/coverage.ts";
import type { StoredFinding, StoredState } from "../history/state.ts";
import { addUsage, ZERO_USAGE } from "../models/usage.ts";
import { isHelperAgent } from "../planning/agent-definitions.ts";
import type { PendingWork } from "../planning/pending-work.ts";
import { includeDuplicateHunks } from "../planning/risk.ts";
import type { ReviewScope } from "../planning/scope.ts";
import type { CoordinatorStep, JournalEntry } from "../protocol/journal.ts";
import { filterEntries } from "../protocol/journal.ts";
import type { AgentReport, Review } from "../report/review.ts";
import { formatTruncatedList } from "../util/text.ts";
import { buildAgentReports } from "./agent-reports.ts";
import { finalizeFindings } from "./finalize-findings.ts";
import { buildLookupGroups } from "./lookup-groups.ts";
import type { ExecutionResult, ResultInputs, RunResult } from "./run-result.ts";
import { buildStoredReview } from "./stored-review.ts";

const MAX_STORED_DROPPED_FINDINGS = 100;
const MAX_QUESTIONS = 20;

/**
 * Computes the review and the next stored state, except this run's spend, from the journal and the history.
 * `initialWork` is what the agents received. It differs from `work` if another run has published since.
 */
export async function buildResult(
  inputs: ResultInputs,
  work: PendingWork,
  execution: ExecutionResult,
  initialWork: PendingWork = work,
): Promise<RunResult> {
  const { change, config, revisions, scope, startedAt } = inputs;
  const { previousState, rejections } = work;
  const { journal } = execution;
  const coverage = computeFinalCoverage(work, execution);
  const { missed, agents } = summarizeCoverage(inputs, coverage, execution);
  // A concurrent run's coverage must not suppress this run's findings on the same code.
  const { createEarlierCoverage } = initialWork;
  const { findings, preExisting, dropped, replies } = await finalizeFindings(
    inputs,
    { ...work, createEarlierCoverage },
    journal,
  );
  const openFindings = findings.filter(({ status }) => status === "open");
  const verdict = decideVerdict(openFindings, { complete: missed.length === 0, empty: change.reviewable.length === 0 });

  const storedCoverage = coverage.toStoredCoverage(change);
  const state: StoredState = {
    head: revisions.head,
    patch: work.patchId,
    ...storedCoverage,
    dependencies: await work.loadDependencies(),
    lookupGroups: await buildLookupGroups(inputs, work, execution, { ...storedCoverage, findings }),
    findings,
    preExisting: preExisting.length > 0 ? preExisting : undefined,
    baselines: { ...selectRequiredBaselines(findings, previousState), [work.patchId]: computeBaseline(change.files) },
    ...collectSummaryFields(scope, change, work, journal, dropped),
    unfinished: listUnfinishedSteps(work, journal),
    told: previousState.told,
    spentUsd: previousState.spentUsd,
    runs: previousState.runs,
    remoteConfig: inputs.hasRemoteConfig ? previousState.remoteConfig : undefined,
  };
  const isApprovingVerdict = verdict === "approved" || verdict === "approved_with_comments";
  const withheldReasons = isApprovingVerdict ? listWithheldApprovalReasons(scope, change, agents, execution) : [];
  const renamedFiles = change.files.filter(({ status }) => status === "renamed");
  const review: Review = {
    ...buildStoredReview({ verdict, config, startedAt }, state, initialWork.previousState),
    outcome: "reviewed",
    approvable: isApprovingVerdict && withheldReasons.length === 0,
    withheld: withheldReasons,
    tier: change.tier,
    commits: { base: revisions.base, head: revisions.head },
    coverage: { reviewed: excludePaths(listReviewablePaths(change), missed), skipped: change.skipped, missed },
    renamedFrom: Object.fromEntries(renamedFiles.map(({ path, oldPath }) => [path, oldPath])),
    agents,
    notices: [...inputs.notices, ...execution.notices, ...filterEntries(journal, "notice").map(({ text }) => text)],
    failbacks: filterEntries(journal, "failback").map(({ agent, from, to, reason }) => ({ agent, from, to, reason })),
    usage: agents.map((agent) => agent.usage).reduce(addUsage, ZERO_USAGE),
  };
  review.dropped = review.dropped.concat(dropped.slice(0, -MAX_STORED_DROPPED_FINDINGS));

  return { review, state, config, change, replies, rejections };
}

function computeFinalCoverage(work: PendingWork, { journal, duplicateHunks }: ExecutionResult): ReviewCoverage {
  const coverage = work.createEarlierCoverage();
  for (const { seat: reviewer, hunks } of filterEntries(journal, "covered"))
    coverage.markCovered(reviewer, includeDuplicateHunks(duplicateHunks, hunks));
  for (const { seat: reviewer, hunks, reason } of filterEntries(journal, "missed"))
    coverage.markMissed(reviewer, includeDuplicateHunks(duplicateHunks, hunks), reason);
  return coverage;
}

/** Returns the files that a required reviewer did not cover, and the agent reports. */
function summarizeCoverage(
  { change, agentSelection }: ResultInputs,
  coverage: ReviewCoverage,
  { journal, abortReason }: ExecutionResult,
) {
  const defaultReason = abortReason ?? "it returned no response";
  const gapsByReviewer = new Map(
    agentSelection.reviewers.map(({ name, files }) => [
      name,
      coverage.findGaps(name, new Set(files), change, defaultReason),
    ]),
  );
  const disabledReviewerGaps = listReviewablePaths(change).map((file) => ({
    file,
    reason: "this required reviewer is disabled",
  }));
  const requiredGaps = agentSelection.requiredReviewers.flatMap((reviewer) =>
    (gapsByReviewer.get(reviewer) ?? disabledReviewerGaps).map(({ file, reason }) => ({
      file,
      reason: `${reviewer}: ${reason}`,
    })),
  );
  const coveredFilesByReviewer = new Map(
    agentSelection.reviewers.map(({ name, files }) => [name, excludePaths(files, gapsByReviewer.get(name))]),
  );
  const agents = buildAgentReports(journal, coveredFilesByReviewer, abortReason).map((report) => ({
    ...report,
    failure: report.failure ?? gapsByReviewer.get(report.agent)?.[0]?.reason,
  }));
  return { missed: mergeReasonsByFile([...change.unreadable, ...requiredGaps]), agents };
}

function listWithheldApprovalReasons(
  scope: ReviewScope,
  { skippedCode }: Change,
  agents: AgentReport[],
  { abortReason }: ExecutionResult,
) {
  // A helper's failure is returned to the calling reviewer, so only that reviewer's outcome matters.
  const failedAgents = agents.filter(({ agent, failure }) => failure && !isHelperAgent(agent));
  return [
    ...failedAgents.map(({ agent, failure }) => `The ${agent} agent failed: ${failure}.`),
    ...(abortReason ? [`The review was aborted: ${abortReason}.`] : []),
    ...(skippedCode.length > 0 ? [`Executable code was skipped: ${formatTruncatedList(skippedCode)}.`] : []),
    ...(scope.profile ? [`This review covered only ${scope.profile}.`] : []),
    ...(scope.paths?.length ? [`This review covered only ${formatTruncatedList(scope.paths)}.`] : []),
  ];
}

/**
 * Keeps the baselines of findings that are open or may reopen, and of critical findings, whose resolution must not
 * apply to newer code.
 */
function selectRequiredBaselines(findings: StoredFinding[], { baselines }: StoredState): StoredState["baselines"] {
  const dependentFindings = findings.filter(
    ({ status, severity }) => status === "open" || status === "fixed" || severity === "critical",
  );
  const patchIds = new Set(dependentFindings.map(({ raisedOn }) => raisedOn));
  return Object.fromEntries(Object.entries(baselines).filter(([patch]) => patchIds.has(patch)));
}

/** Returns the dropped findings, questions and summary. A run on the same patch keeps the stored ones. */
function collectSummaryFields(
  scope: ReviewScope,
  change: Change,
  work: PendingWork,
  journal: JournalEntry[],
  dropped: DroppedFinding[],
) {
  const { previousState } = work;
  const isSamePatch = work.patchId === previousState.patch && !scope.full;
  const unchangedPaths = new Set(listReviewablePaths(change)).difference(
    new Set(work.unreviewedParts.map(({ file }) => file.path)),
  );
  const questions = [
    ...previousState.questions.filter(({ file }) => isSamePatch || unchangedPaths.has(file ?? "")),
    ...filterEntries(journal, "question").map(({ question }) => question),
  ].filter(({ text }) => !filterEntries(journal, "question_answered").some((answered) => answered.text === text));
  // After a conflict, the stored state may already contain this run's dropped findings.
  const earlierDropped = (isSamePatch ? previousState.dropped : []).filter(
    (earlier) => !dropped.some(({ id, reason }) => id === earlier.id && reason === earlier.reason),
  );
  return {
    dropped: [...earlierDropped, ...dropped].slice(-MAX_STORED_DROPPED_FINDINGS),
    questions: [...new Map(questions.map((question) => [question.text, question])).values()].slice(0, MAX_QUESTIONS),
    summary: filterEntries(journal, "judgement").at(-1)?.summary ?? (isSamePatch ? previousState.summary : ""),
  };
}

function listUnfinishedSteps({ coordinatorSteps }: PendingWork, journal: JournalEntry[]): CoordinatorStep[] {
  const requiredSteps: CoordinatorStep[] =
    filterEntries(journal, "finding").length > 0 ? [...coordinatorSteps, "judge"] : coordinatorSteps;
  const hasStepEntry = (type: "finished" | "unfinished", step: CoordinatorStep) =>
    filterEntries(journal, type).some((entry) => entry.step === step);
  return [...new Set(requiredSteps)].filter(
    (step) => !hasStepEntry("finished", step) || hasStepEntry("unfinished", step),
  );
}

function listReviewablePaths({ reviewable }: Change): string[] {
  return reviewable.map(({ path }) => path);
}

function excludePaths(paths: string[], exclusions: FileReason[] = []): string[] {
  return [...new Set(paths).difference(new Set(exclusions.map(({ file }) => file)))];
}

function mergeReasonsByFile(fileReasons: FileReason[]): FileReason[] {
  return [...Map.groupBy(fileReasons, ({ file }) => file)].map(([file, reasonsForFile]) => ({
    file,
    reason: reasonsForFile.map(({ reason }) => reason).join("; "),
  }));
}
