import { tryRunGit } from "../git/command.ts";
import type { FileDiff } from "../git/diff.ts";
import { mergeOverrideRecords } from "../history/break-glass.ts";
import type { ReviewHistory } from "../history/record.ts";
import type { OverrideRecord } from "../history/state.ts";
import { listFullReviewCommentIds } from "../history/user-commands.ts";
import type { MergeRequest } from "../host/host.ts";
import { findPendingWork, type PendingWork } from "../planning/pending-work.ts";
import { buildResult } from "../result/build-result.ts";
import type { ExecutionResult, RunResult } from "../result/run-result.ts";
import { buildUnreviewedResult, type EarlyExit } from "../result/unreviewed-result.ts";
import { getErrorMessage } from "../util/errors.ts";
import type { LocalHistory } from "./local-history.ts";
import type { ReviewInputs } from "./review-inputs.ts";
import type { RunContext } from "./run-context.ts";

const MAX_FULL_REVIEW_COMMENT_IDS = 20;

/** What one run did, before it is combined with the merge request's history. */
export type ReviewAttempt = { overrides?: OverrideRecord[] } & (
  | EarlyExit
  | {
      outcome: "reviewed";
      inputs: ReviewInputs;
      work: PendingWork;
      execution: ExecutionResult;
      localHistory?: LocalHistory;
    }
);

/** Combines `attempt` with `history`, which may be newer than the history from which the attempt started. */
export async function buildAttemptResult(
  run: RunContext,
  attempt: ReviewAttempt,
  history: ReviewHistory | undefined,
): Promise<RunResult> {
  const result = await buildOutcomeResult(run, attempt, history);
  if (run.host.fallback) result.review.isLocal = true;
  const previousState = history?.record.state;
  const overrides = mergeOverrideRecords(previousState?.overrides, attempt.overrides);
  const commentIds = new Set([
    ...(previousState?.fullReviewCommentIds ?? []),
    ...(attempt.outcome === "reviewed" ? listFullReviewCommentIds(attempt.work.commands) : []),
  ]);
  const fullReviewCommentIds = commentIds.size > 0 ? [...commentIds].slice(-MAX_FULL_REVIEW_COMMENT_IDS) : undefined;
  return {
    ...result,
    review: { ...result.review, overrides },
    state: run.account.addToState({ ...result.state, overrides, fullReviewCommentIds }, history?.mergeRequest.jobUrl),
  };
}

async function buildOutcomeResult(
  run: RunContext,
  attempt: ReviewAttempt,
  history: ReviewHistory | undefined,
): Promise<RunResult> {
  const { startedAt, flags, operatorConfig } = run;
  if (attempt.outcome !== "reviewed") return buildUnreviewedResult(attempt, history, { startedAt, operatorConfig });

  const { inputs, execution } = attempt;
  const { unreviewedParts, coordinatorSteps, rejections } = attempt.work;
  const work =
    history === attempt.work.history
      ? attempt.work
      : {
          ...(await findPendingWork(inputs, flags, history, { initialWork: attempt.work })),
          unreviewedParts,
          coordinatorSteps,
          rejections,
        };
  const loadDiffSince = (commit: string) =>
    diffEarlierCommit(run, history?.mergeRequest, commit, inputs.revisions.head);
  return buildResult({ ...inputs, scope: work.scope, startedAt, loadDiffSince }, work, execution, attempt.work);
}

async function diffEarlierCommit(
  { workspace, log }: RunContext,
  mergeRequest: MergeRequest | undefined,
  commit: string,
  head: string,
): Promise<FileDiff[] | undefined> {
  try {
    const isAvailable = mergeRequest
      ? await mergeRequest.fetchVersion({ base: commit, head: commit, createdAt: 0 })
      : (await tryRunGit(["cat-file", "-e", commit], workspace.repository.options)).exitCode === 0;
    if (!isAvailable) return undefined;
    await workspace.prefetchPartialCloneBlobs([commit]);
    return await workspace.repository.diffRevisions(commit, head);
  } catch (error) {
    log.warn({ commit, error: getErrorMessage(error) }, "Could not diff an earlier commit against the head");
    return undefined;
  }
}
