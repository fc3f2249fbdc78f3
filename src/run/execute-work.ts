import { isModelCommand } from "../history/user-commands.ts";
import { isReviewRequired, type PendingWork } from "../planning/pending-work.ts";
import { filterEntries } from "../protocol/journal.ts";
import type { ExecutionResult } from "../result/run-result.ts";
import type { Masker } from "../secrets/masker.ts";
import { getErrorMessage } from "../util/errors.ts";

/** Calls `execute` if `work` requires a model. A failure that affects only commands is not a failure of the review. */
export async function executeWork(
  work: PendingWork,
  masker: Masker,
  execute: () => Promise<ExecutionResult>,
): Promise<ExecutionResult> {
  const emptyResult: ExecutionResult = { journal: [], duplicateHunks: new Map(), notices: [] };
  const hasReview = isReviewRequired(work);
  if (!hasReview && !work.commands.some(isModelCommand)) return emptyResult;
  const { abortReason, ...result } = await execute().catch((error): ExecutionResult => {
    if (hasReview) throw error;
    return { ...emptyResult, abortReason: getErrorMessage(error) };
  });
  const isReviewFinished = !hasReview || filterEntries(result.journal, "commands_started").length > 0;
  return isReviewFinished
    ? { ...result, commandAbortReason: abortReason && masker.maskKnownSecrets(abortReason) }
    : { ...result, abortReason };
}
