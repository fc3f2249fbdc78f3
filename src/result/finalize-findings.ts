import type { Change } from "../change/change.ts";
import { findFileByPath, getChangedLinesAtLocation, getDiffLines } from "../change/diff-index.ts";
import type { CoordinatorDecision } from "../findings/decision-schemas.ts";
import type { CodeLocation, DroppedFinding, Finding } from "../findings/finding.ts";
import type { CheckedVerification } from "../findings/verification.ts";
import { computeBaseline, indexBaseline } from "../history/baseline.ts";
import { isOnNewerCode } from "../history/code-delta.ts";
import { createReviewedCodePredicate } from "../history/coverage.ts";
import { reconcileFindings } from "../history/finding-reconciler.ts";
import { recordGuardOccurrences } from "../history/lowered-findings.ts";
import { isOpenCritical } from "../history/merge-states.ts";
import { computeOccurrence } from "../history/relocate-finding.ts";
import type { PreExistingFinding, StoredFinding } from "../history/state.ts";
import { isStaticFinding } from "../history/static-findings.ts";
import type { AgentSelection } from "../planning/agent-selection.ts";
import type { PendingWork } from "../planning/pending-work.ts";
import { VERIFIER_AGENT } from "../protocol/job.ts";
import type { JournalEntry } from "../protocol/journal.ts";
import { filterEntries, getCurrentFindingEntries } from "../protocol/journal.ts";
import { MASK_PLACEHOLDER } from "../secrets/masker.ts";
import { createDependencyDigester } from "./dependency-digest.ts";
import { reconcilePreExistingFindings } from "./pre-existing-findings.ts";
import type { ResultInputs, ThreadReply } from "./run-result.ts";
import { readEditableText, validateSuggestion } from "./suggestions/suggestions.ts";
import {
  createFindingDeltaLoader,
  createVerifiedPredicate,
  readThreadReplies,
  readVerificationResults,
} from "./verification-results.ts";

/** Reads the findings from the journal, validates the models' claims, and reconciles them with earlier findings. */
export async function finalizeFindings(
  inputs: ResultInputs,
  work: PendingWork,
  journal: JournalEntry[],
): Promise<{
  findings: StoredFinding[];
  preExisting: PreExistingFinding[];
  dropped: DroppedFinding[];
  replies: ThreadReply[];
}> {
  const { change, agentSelection } = inputs;
  const { patchId, previousState } = work;
  const allReported = await collectReportedFindings(journal, inputs, patchId);
  const reported = allReported.filter(({ isPreExisting }) => !isPreExisting);
  const loadDeltas = createFindingDeltaLoader(inputs, previousState);
  const recheckResults = limitVerifiedSeverities(
    await readVerificationResults(journal, work.earlierFindings, change, loadDeltas),
    work.earlierFindings,
    agentSelection,
  );
  const { replies, withdrawnById } = await readThreadReplies(journal, work.earlierFindings, change, recheckResults);
  const isRechecked = createVerifiedPredicate(journal, true);
  const computeDependencyDigest = createDependencyDigester(await work.loadDependencies(), change.files);
  const updateDependencyDigest = (finding: StoredFinding) =>
    finding.severity === "critical"
      ? { ...finding, dependencyDigest: computeDependencyDigest(finding) ?? finding.dependencyDigest }
      : finding;
  const isSameHead = previousState.head === inputs.revisions.head;
  const earlier = work.earlierFindings
    // Version 0.1.0 stored no digest. It can be computed only on the commit that the stored state describes.
    .map((finding) => (isSameHead && !finding.dependencyDigest ? updateDependencyDigest(finding) : finding))
    .map(
      (finding) =>
        withdrawnById.get(finding.id) ?? (isRechecked(finding) ? { ...finding, checkedOn: patchId } : finding),
    );
  const decisions: CoordinatorDecision[] = [
    ...filterEntries(journal, "duplicate").map(({ id, into }) => ({ id, into, action: "merge" as const, reason: "" })),
    ...filterEntries(journal, "judgement").flatMap((entry) => entry.decisions),
  ];
  // A repeated second pass reviews code that the first pass has already covered.
  const isRepeatingSecondPass = previousState.unfinished.includes("plan") && work.coordinatorSteps.includes("plan");

  const { findings, dropped } = reconcileFindings({
    earlier,
    reported,
    verificationResults: {
      reported: limitVerifiedSeverities(
        await readVerificationResults(journal, reported, change),
        reported,
        agentSelection,
      ),
      earlier: recheckResults,
    },
    decisions: limitRegradedSeverities(decisions, [...reported, ...earlier], agentSelection),
    hasJudgedEarlierFindings: work.coordinatorSteps.includes("judge"),
    findHunkIds: (locations) =>
      listDistinctHunkIds(locations.flatMap((location) => getDiffLines(change.files, location))),
    isOnReviewedCode: isRepeatingSecondPass
      ? () => false
      : createReviewedCodePredicate(work.createEarlierCoverage(), previousState, change),
    isOnNewerCode: (finding, previous) => isOnNewerCode(finding, previous, previousState, change.files),
    computeDependencyDigest,
    isInSameFunction: await loadSameFunctionPredicate(decisions, [...reported, ...earlier], change),
  });
  const earlierIds = new Set(earlier.map(({ id }) => id));
  const storedFindings = refineChangedFindings(findings, work, agentSelection).map((finding) => {
    const isDigestCurrent = finding.status === "open" || !earlierIds.has(finding.id);
    return recordGuardOccurrences(isDigestCurrent ? updateDependencyDigest(finding) : finding, change);
  });
  const { preExisting, dropped: droppedPreExisting } = await reconcilePreExistingFindings({
    reported: allReported.filter(({ isPreExisting }) => isPreExisting),
    ordinary: findings,
    previousState,
    view: change,
  });
  return {
    findings: await Promise.all(storedFindings),
    preExisting,
    dropped: [...dropped, ...droppedPreExisting],
    replies,
  };
}

/** Parses only the files of merged findings, and only if one of their findings is critical. */
async function loadSameFunctionPredicate(decisions: CoordinatorDecision[], findings: Finding[], change: Change) {
  const mergedIds = new Set(decisions.flatMap(({ action, id }) => (action === "merge" ? id : [])));
  const mergedPaths = new Set(findings.flatMap(({ id, file }) => (mergedIds.has(id) ? file : [])));
  const criticalPaths = new Set(findings.flatMap(({ severity, file }) => (severity === "critical" ? file : [])));
  const paths = [...mergedPaths.intersection(criticalPaths)];
  if (paths.length === 0) return () => false;
  return (await import("./same-function.ts")).createSameFunctionPredicate(paths, change);
}

/** Returns the reviewers' findings and the static findings, with the fields that later runs require to track them. */
function collectReportedFindings(
  journal: JournalEntry[],
  inputs: ResultInputs,
  patchId: string,
): Promise<StoredFinding[]> {
  const { change, agentSelection, revisions, staticFindings } = inputs;
  const isVerified = createVerifiedPredicate(journal, false);
  const hasVerifier = agentSelection.supportAgents.some(({ name }) => name === VERIFIER_AGENT);
  const { pathByHunkId } = indexBaseline(computeBaseline(change.files));

  async function toStoredFinding({ citations: _, ...finding }: Finding, unitHunkIds: string[]): Promise<StoredFinding> {
    const { id, file, severity, startLine } = finding;
    const isStatic = isStaticFinding(finding);
    const isVerificationPending = hasVerifier && severity !== "suggestion" && !isStatic && !isVerified(finding);
    const origin = findOriginHunks(finding, unitHunkIds, change);
    return {
      ...finding,
      severity: applyRefineHook(finding, agentSelection).severity,
      status: "open",
      origin,
      originFiles: [...new Set(origin.flatMap((hunkId) => pathByHunkId.get(hunkId) ?? []))],
      raisedOn: patchId,
      raisedAt: revisions.head,
      checkedOn: isVerificationPending ? undefined : patchId,
      wholeFile: startLine === null || undefined,
      occurrence: await computeOccurrence(finding, change),
      foundAs: isStatic ? { id, file, blob: findFileByPath(change.files, file)?.newBlob ?? "" } : undefined,
    };
  }

  return Promise.all([
    ...getCurrentFindingEntries(journal).map(async ({ finding, quoted, hunks, otherReviewers = [] }) => {
      const reviewer = [finding.reviewer, ...otherReviewers].find(
        (name) => applyRefineHook({ ...finding, reviewer: name }, agentSelection).severity === "critical",
      );
      const attributedFinding = { ...finding, reviewer: reviewer ?? finding.reviewer };
      return toStoredFinding(await validateSuggestedCode(attributedFinding, quoted, change), hunks);
    }),
    ...staticFindings.map((finding) => toStoredFinding(finding, [])),
  ]);
}

async function validateSuggestedCode(finding: Finding, quoted: string, change: Change): Promise<Finding> {
  // Applying the suggestion would overwrite the real value with `MASK_PLACEHOLDER`.
  if (!finding.suggestedCode || finding.suggestedCode.includes(MASK_PLACEHOLDER))
    return { ...finding, suggestedCode: undefined };
  const { suggestedCode } = await validateSuggestion(
    { ...finding, quote: quoted },
    await readEditableText(change.head, finding.file),
  );
  return { ...finding, suggestedCode: suggestedCode?.includes(MASK_PLACEHOLDER) ? undefined : suggestedCode };
}

/** Returns the hunks with changed lines at `location`. If there are none, any of `unitHunkIds` may be the cause. */
function findOriginHunks(location: CodeLocation, unitHunkIds: string[], { files, reviewable }: Change): string[] {
  const changedHunkIds = listDistinctHunkIds(getChangedLinesAtLocation(files, location));
  if (changedHunkIds.length > 0) return changedHunkIds;
  // A finding on a rename is fixed by reverting the rename, whatever else was in its unit.
  const hunks = findFileByPath(reviewable, location.file)?.hunks;
  return hunks?.every(({ summary }) => summary) ? hunks.map(({ id }) => id) : unitHunkIds;
}

function listDistinctHunkIds(lines: { hunkId: string }[]): string[] {
  return [...new Set(lines.map(({ hunkId }) => hunkId))];
}

function applyRefineHook<Item extends Finding>(finding: Item, { reviewers }: AgentSelection): Item {
  return { ...finding, ...reviewers.find(({ name }) => name === finding.reviewer)?.refine?.(finding) };
}

/** Applies each reviewer's severity limit to `results` before merging, which would propagate a higher severity. */
function limitVerifiedSeverities(
  results: Map<string, CheckedVerification>,
  findings: StoredFinding[],
  agentSelection: AgentSelection,
): Map<string, CheckedVerification> {
  for (const finding of findings) {
    const result = results.get(finding.id);
    if (result?.severity && !(finding.severity === "critical" && result.severity === "critical"))
      result.severity = applyRefineHook({ ...finding, severity: result.severity }, agentSelection).severity;
  }
  return results;
}

function limitRegradedSeverities(
  decisions: CoordinatorDecision[],
  findings: StoredFinding[],
  agentSelection: AgentSelection,
): CoordinatorDecision[] {
  return decisions.map((decision) => {
    const finding = findings.find(({ id }) => id === decision.id);
    if (!finding || decision.severity !== "critical") return decision;
    return { ...decision, severity: applyRefineHook({ ...finding, severity: "critical" }, agentSelection).severity };
  });
}

/**
 * Refines only findings that are new or whose headline or severity changed, so that a retry is idempotent. A critical
 * severity has already passed its reviewer's limit, and the coordinator's edits must not make the hook lower it.
 */
function refineChangedFindings(
  findings: StoredFinding[],
  { earlierFindings, history }: PendingWork,
  agentSelection: AgentSelection,
): StoredFinding[] {
  const earlierById = new Map(earlierFindings.map((finding) => [finding.id, finding]));
  const comments = history?.record.threads.flatMap((thread) => thread.comments) ?? [];
  const latestCommentTime = comments.reduce((time, { createdAt }) => Math.max(time, createdAt), 0);
  return findings.map((current) => {
    const previous = earlierById.get(current.id);
    const isUnchanged = previous?.headline === current.headline && previous.severity === current.severity;
    const refined = isUnchanged ? current : applyRefineHook(current, agentSelection);
    const finding = current.severity === "critical" ? { ...refined, severity: current.severity } : refined;
    // An existing comment referred to a less severe or closed finding, or to a lost one with the same id.
    const hasBecomeBlocking = isOpenCritical(finding) && !isOpenCritical(previous);
    const hasBecomeCritical = previous && previous.severity !== "critical" && finding.severity === "critical";
    const isTimePending = hasBecomeBlocking || hasBecomeCritical || previous?.criticalSince === Number.MAX_SAFE_INTEGER;
    return { ...finding, criticalSince: isTimePending ? latestCommentTime || undefined : previous?.criticalSince };
  });
}
