import { findFileByPath } from "../change/diff-index.ts";
import { computeTier } from "../change/tier.ts";
import { createAffectedFindingPredicate } from "../history/affected-findings.ts";
import { computePatchId } from "../history/baseline.ts";
import { applyCommentCommands, type CommandRejection } from "../history/comment-commands.ts";
import { ReviewCoverage } from "../history/coverage.ts";
import { isOpenCritical } from "../history/merge-states.ts";
import type { ReviewHistory } from "../history/record.ts";
import { removeStaleCoverage } from "../history/stale-coverage.ts";
import { checkStoredLookups, type LookupSources } from "../history/stale-lookups.ts";
import {
  EMPTY_STATE,
  type LookupGroup,
  type ReviewDependencies,
  type StoredFinding,
  type StoredState,
} from "../history/state.ts";
import { isOpenModelFinding, isStaticFinding } from "../history/static-findings.ts";
import { updateStoredFindings } from "../history/update-findings.ts";
import { findPendingCommands, listFullReviewCommentIds, type PendingCommand } from "../history/user-commands.ts";
import { readBuiltInPrompt } from "../prompts/library.ts";
import { type Dispute, REPLY_AGENT, VERIFIER_AGENT } from "../protocol/job.ts";
import type { CoordinatorStep } from "../protocol/journal.ts";
import { computeShortHash } from "../util/hash.ts";
import { findAgentDefinition } from "./agent-definitions.ts";
import { computeDependencies, type DependencySources } from "./dependencies.ts";
import type { ReviewScope } from "./scope.ts";
import type { UnitPart } from "./units.ts";

/** The work that remains after earlier runs and comment commands are taken into account. */
export interface PendingWork {
  history?: ReviewHistory;
  /** The scope of the flags, with `full` also set by a `review full` command. */
  scope: ReviewScope;
  commands: PendingCommand[];
  previousState: StoredState;
  patchId: string;
  /** Distinguishes the coverage of a profile or a focus question. Empty for an ordinary review. */
  scopeKey: string;
  /** The stored lookups whose results have not changed. */
  lookupGroups: LookupGroup[];
  /** Computes, once, what to store with the coverage. Returns undefined if the run stores no state. */
  loadDependencies(): Promise<ReviewDependencies | undefined>;
  /** Returns a new copy of the coverage that earlier runs stored and that is still valid. */
  createEarlierCoverage(): ReviewCoverage;
  /** The hunks that at least one assigned reviewer has not covered. */
  unreviewedParts: UnitPart[];
  /** Relocated to the current change, with dismissals applied. */
  earlierFindings: StoredFinding[];
  rechecks: StoredFinding[];
  disputes: Dispute[];
  rejections: CommandRejection[];
  /** The coordinator steps that this run must execute. */
  coordinatorSteps: CoordinatorStep[];
}

/** With `initialWork`, its scope and commands are kept: a command that was posted since has not been executed. */
export async function findPendingWork(
  sources: DependencySources & LookupSources,
  flags: ReviewScope,
  history?: ReviewHistory,
  { localState, initialWork }: { localState?: StoredState; initialWork?: PendingWork } = {},
): Promise<PendingWork> {
  const { change, agentSelection, revisions } = sources;
  const storedState = history?.record.state ?? localState;
  const previousState = storedState ?? EMPTY_STATE;
  const hasSupportAgent = (agent: string) => agentSelection.supportAgents.some(({ name }) => name === agent);
  const { scope, commands } = initialWork ?? (await resolveCommands(flags, history, hasSupportAgent(REPLY_AGENT)));
  const patchId = computePatchId(change.files);
  const scopeKey = scope.profile || scope.focus ? computeShortHash(8, scope.profile ?? "", scope.focus ?? "") : "";
  const listHunkIds = (path: string) => findFileByPath(change.reviewable, path)?.hunks.map(({ id }) => id) ?? [];
  const requiredHunks = new Map(agentSelection.reviewers.map(({ name, files }) => [name, files.flatMap(listHunkIds)]));
  let dependencies: Promise<ReviewDependencies> | undefined;
  function loadDependencies(): Promise<ReviewDependencies> {
    dependencies ??= computeDependencies(sources, previousState.dependencies, scopeKey);
    return dependencies;
  }
  const staticallyValidCoverage =
    previousState.patch === ""
      ? { coverage: {}, staleHunkIds: new Set<string>() }
      : removeStaleCoverage(previousState, await loadDependencies(), { head: revisions.head, files: change.files });
  const { validCoverage, validGroups, staleFindingIds } = await checkStoredLookups(
    previousState,
    staticallyValidCoverage,
    sources,
  );
  const updatedFindings = await updateStoredFindings(previousState, change, staleFindingIds);
  // A reviewer reports a recurring cause once, so the other locations of a removed finding need a new review.
  const hasRemovedCriticalFinding = updatedFindings.some(
    (finding, index) =>
      finding.status === "fixed" && !isStaticFinding(finding) && isOpenCritical(previousState.findings[index]),
  );
  const supersedingReviewers = new Map(
    agentSelection.reviewers.map(({ name, prompt }) => {
      const supersededBy = findAgentDefinition(name)?.supersededBy;
      // No other reviewer has received the instructions that a repository or plugin adds to this prompt.
      return [name, supersededBy && prompt.trim() === readBuiltInPrompt(name).trim() ? supersededBy : undefined];
    }),
  );
  function createEarlierCoverage(): ReviewCoverage {
    const storedCoverage = new ReviewCoverage(
      hasRemovedCriticalFinding ? { coverage: {} } : validCoverage,
      requiredHunks,
      scopeKey,
      (name) => supersedingReviewers.get(name),
    );
    if (scope.full) storedCoverage.clearCurrentScope();
    return storedCoverage;
  }
  const coverage = createEarlierCoverage();

  const reviewers = agentSelection.reviewers.map(({ name, files }) => ({ name, files: new Set(files) }));
  const unreviewedParts = change.reviewable
    .map((file) => {
      const fileReviewers = reviewers.filter(({ files }) => files.has(file.path));
      return {
        file,
        hunks: file.hunks.filter(({ id }) => fileReviewers.some(({ name }) => !coverage.isCovered(name, id))),
      };
    })
    .filter(({ hunks }) => hunks.length > 0);

  const commandResults = history
    ? await applyCommentCommands(updatedFindings, history.record, history.mergeRequest)
    : { findings: updatedFindings, rejections: [], disputes: [] };
  const isAffected = createAffectedFindingPredicate(previousState, change, validCoverage.staleHunkIds);
  const earlierFindings = await Promise.all(
    commandResults.findings.map(async (finding) => {
      if (!isOpenModelFinding(finding)) return finding;
      const isVerificationValid =
        finding.checkedOn === previousState.patch ? !(await isAffected(finding)) : finding.checkedOn === patchId;
      return { ...finding, checkedOn: isVerificationValid ? patchId : undefined };
    }),
  );
  const openFindings = earlierFindings.filter(isOpenModelFinding);
  const rechecks = hasSupportAgent(VERIFIER_AGENT)
    ? openFindings.filter(({ checkedOn }) => scope.full || checkedOn === undefined)
    : [];

  const canRunSecondPass = (change.tier === "full" || scope.profile === "security") && reviewers.length > 0;
  const isFirstReview = scope.full || scopeKey !== "" || previousState.patch === "" || coverage.hasOnlyOtherScopes();
  const hasEnoughNewCode = isFirstReview
    ? unreviewedParts.length > 0
    : patchId !== previousState.patch && isLargePush(unreviewedParts, agentSelection.requiredReviewers, coverage);
  const shouldPlan = canRunSecondPass && (hasEnoughNewCode || previousState.unfinished.includes("plan"));
  const shouldJudge = previousState.unfinished.includes("judge") && openFindings.length > 0;
  const coordinatorSteps: CoordinatorStep[] = [
    ...(shouldPlan ? ["plan" as const] : []),
    ...(shouldJudge ? ["judge" as const] : []),
  ];
  return {
    history,
    scope,
    commands,
    previousState,
    patchId,
    scopeKey,
    lookupGroups: validGroups,
    createEarlierCoverage,
    loadDependencies: async () => storedState && loadDependencies(),
    unreviewedParts,
    earlierFindings,
    rechecks,
    coordinatorSteps,
    rejections: commandResults.rejections,
    disputes: hasSupportAgent(REPLY_AGENT) ? commandResults.disputes : [],
  };
}

async function resolveCommands(flags: ReviewScope, history: ReviewHistory | undefined, hasReplyAgent: boolean) {
  if (!history) return { scope: flags, commands: [] };
  const commands = await findPendingCommands(history, (name) =>
    !hasReplyAgent && (name === "ask" || name === "describe")
      ? "This command is disabled, because `reviewers.reply.enabled` is false."
      : undefined,
  );
  const executedIds = history.record.state.fullReviewCommentIds ?? [];
  const isFullRequested = listFullReviewCommentIds(commands).some((id) => !executedIds.includes(id));
  return { scope: isFullRequested ? { ...flags, full: true } : flags, commands };
}

/** Whether the review itself requires a model. Commands may require one too. */
export function isReviewRequired({ unreviewedParts, rechecks, disputes, coordinatorSteps }: PendingWork): boolean {
  return [unreviewedParts, rechecks, disputes, coordinatorSteps].some((list) => list.length > 0);
}

/** Whether the hunks that `requiredReviewers` have not covered would alone be classified as the `full` tier. */
function isLargePush(parts: UnitPart[], requiredReviewers: string[], coverage: ReviewCoverage): boolean {
  const unreviewedFiles = parts
    .map(({ file, hunks }) => ({
      ...file,
      hunks: hunks.filter(({ id }) => requiredReviewers.some((reviewer) => !coverage.isCovered(reviewer, id))),
    }))
    .filter(({ hunks }) => hunks.length > 0);
  return computeTier(unreviewedFiles, unreviewedFiles.find(({ sensitive }) => sensitive)?.path).tier === "full";
}
