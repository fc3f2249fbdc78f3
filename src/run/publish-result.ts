import { isDeepStrictEqual } from "node:util";
import { EXIT_CODES } from "../findings/verdict.ts";
import { isOpenCritical } from "../history/merge-states.ts";
import type { ReviewHistory } from "../history/record.ts";
import { findRun, includesRun } from "../history/run-ledger.ts";
import type { MergeRequest } from "../host/host.ts";
import { isBlocking, ReviewPublisher } from "../publish/publish.ts";
import { retractComments } from "../publish/retract.ts";
import { writeSummary } from "../publish/summary-publisher.ts";
import type { Review } from "../report/review.ts";
import type { RunResult } from "../result/run-result.ts";
import { maskFreeText } from "../secrets/free-text.ts";
import { ReviewError } from "../util/errors.ts";
import { answerCommands } from "./answer-commands.ts";
import { buildAttemptResult, type ReviewAttempt } from "./attempt.ts";
import { addNotices, publishFailure, publishFinalStatus, setCommitStatus } from "./commit-status.ts";
import { type RunContext, readHistory } from "./run-context.ts";

const MAX_PUBLISH_ATTEMPTS = 5;
/** Multiplied by a random factor, so that two runs do not keep colliding. */
const RETRY_DELAY_MS = 100;

interface Publication {
  run: RunContext;
  mergeRequest: MergeRequest;
  publisher: ReviewPublisher;
}

/**
 * Publishes `initialResult` unless it is obsolete, merged with whatever other runs have published since
 * `initialHistory`. Returns the review with the final notices and exit code.
 */
export async function publishResult(
  run: RunContext,
  attempt: ReviewAttempt,
  initialResult: RunResult,
  { mergeRequest, record: { state: initialState } }: ReviewHistory,
): Promise<Review> {
  const readRecord = async () => (await readHistory(run, mergeRequest)).record;
  let result = maskResult(run, initialResult);
  let publisher: ReviewPublisher | undefined;
  try {
    publisher = new ReviewPublisher(mergeRequest, run.account.id, await readRecord(), readRecord);
    const publication = { run, mergeRequest, publisher };
    for (let attemptNumber = 1; ; attemptNumber++) {
      const { record } = publisher;
      run.account.isInSummary = record.summaries.some(({ state }) => findRun(state, run.account.id));
      if (!(await mergeRequest.isCurrent())) return await finishSupersededRun(publication, result);
      if (attemptNumber > 1 || !isDeepStrictEqual(record.state, initialState))
        result = maskResult(run, await buildAttemptResult(run, attempt, { mergeRequest, record }));
      const isNewOverride =
        record.state.overridden === mergeRequest.head && initialState.overridden !== mergeRequest.head;
      if (isNewOverride && result.review.verdict !== "overridden")
        return await finishOverriddenRun(publication, result.review);

      if (attemptNumber > MAX_PUBLISH_ATTEMPTS) {
        const error = new ReviewError(
          `Other runs changed the summary during each of ${MAX_PUBLISH_ATTEMPTS} attempts. When they have finished, ${mergeRequest.rerunHint}.`,
        );
        publisher.errors.push(error);
        await publisher.writeGate(result);
        return await publishFailure(run, mergeRequest, result.review, error);
      }
      const review = await tryPublishResult(publication, result);
      if (review && !publisher.writtenSummary) return review;
      if (review)
        return await answerCommands(run, attempt, review, { mergeRequest, record: publisher.record }, readRecord);
      if (attemptNumber > 1) await Bun.sleep(RETRY_DELAY_MS * attemptNumber * Math.random());
    }
  } catch (error) {
    if (publisher?.hasWrittenGate) await publisher.revokeApproval();
    return publishFailure(run, mergeRequest, result.review, error);
  }
}

function maskResult({ masker }: RunContext, { change, config, ...texts }: RunResult): RunResult {
  return { change, config, ...maskFreeText(texts, masker) };
}

/** Returns undefined if a read shows a conflict with another run. */
async function tryPublishResult(
  { run, mergeRequest, publisher }: Publication,
  result: RunResult,
): Promise<Review | undefined> {
  function publishStatus(): Promise<Review> {
    return publisher.errors.length > 0
      ? publishFailure(run, mergeRequest, result.review, publisher.errors[0])
      : publishFinalStatus(run, mergeRequest, result.review);
  }

  await publisher.writeComments(result);
  run.account.isInSummary ||= publisher.writtenSummary !== undefined;
  // Unlike an approval, a request for changes is not bound to a commit, so an obsolete one would block a newer commit.
  const [hasConflict, isCurrent] = await Promise.all([
    publisher.detectConflict(result),
    !isBlocking(result.review) || mergeRequest.isCurrent().catch(() => true),
  ]);
  if (hasConflict || !isCurrent) return undefined;
  if (!publisher.writtenSummary) return addNotices(await publishStatus(), publisher.notices);

  await publisher.writeGate(result);
  let review = await publishStatus();
  const errorCount = publisher.errors.length;
  if (await publisher.detectConflict(result)) return undefined;
  if ((await publisher.writeHostNotices(result)) && (await publisher.detectConflict(result))) return undefined;
  if (errorCount === 0 && publisher.errors.length > 0) {
    // An approval that could not be checked again must not stay.
    await publisher.revokeApproval();
    review = await publishStatus();
  }
  return addNotices(review, publisher.notices);
}

/** If the run was superseded while it published, undoes what could hide or contradict the newer run's review. */
async function finishSupersededRun({ run, mergeRequest, publisher }: Publication, result: RunResult): Promise<Review> {
  const { record } = publisher;
  const history = { mergeRequest, record };
  const review = { ...result.review, approvable: false, exitCode: EXIT_CODES.failed };
  if (!publisher.hasWrittenComments)
    return addNotices(review, ["A newer commit has replaced this one, so nothing was published."]);

  const newerState = await retractComments(history, run.account.id, result.state);
  const summary = record.summaries.at(-1);
  if (newerState) run.account.isInSummary = false;
  else if (
    summary?.state?.head === mergeRequest.head &&
    record.state.runs?.some((entry) => entry.isOverwritten && !includesRun(result.state, entry))
  ) {
    const error = new ReviewError(
      `A run of an older commit overwrote the summary. To restore it, ${mergeRequest.rerunHint}.`,
    );
    const failedResult = await buildAttemptResult(run, { outcome: "failed", error }, history);
    await writeSummary(mergeRequest, summary.id, maskResult(run, failedResult));
  }
  if (publisher.hasWrittenGate) {
    const { findings, overridden } = newerState ?? record.state;
    await mergeRequest.setChangesRequested(review.gate !== "advisory" && !overridden && findings.some(isOpenCritical));
  }
  return addNotices(review, ["A newer commit replaced this one while the review was published."]);
}

async function finishOverriddenRun({ run, mergeRequest, publisher }: Publication, review: Review): Promise<Review> {
  if (publisher.hasWrittenGate) {
    await mergeRequest.setChangesRequested(false);
    await setCommitStatus(run, mergeRequest, "success", "Overridden");
  }
  return addNotices(review, ["A break glass comment overrode this review while it ran, so nothing was published."]);
}
