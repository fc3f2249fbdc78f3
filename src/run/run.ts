import { InvalidPolicyError } from "../config/policy-files.ts";
import type { ReviewHistory } from "../history/record.ts";
import type { Subject } from "../host/host.ts";
import { findPendingWork } from "../planning/pending-work.ts";
import type { Review } from "../report/review.ts";
import type { RunResult } from "../result/run-result.ts";
import { maskFreeText } from "../secrets/free-text.ts";
import { getErrorMessage, ReviewError, UsageError } from "../util/errors.ts";
import { createPrivateDirectory } from "../util/private-directory.ts";
import { addShutdownTask } from "../util/shutdown.ts";
import { buildAttemptResult, type ReviewAttempt } from "./attempt.ts";
import { listUnscannedFindings } from "./commit-secrets.ts";
import { publishStartStatus, setCommitStatus } from "./commit-status.ts";
import { checkBreakGlass, checkExclusion } from "./early-exit.ts";
import { executeAgents } from "./execute-agents.ts";
import { executeWork } from "./execute-work.ts";
import { openLocalHistory } from "./local-history.ts";
import type { RunOptions } from "./options.ts";
import { assertPathsAllowed } from "./path-selection.ts";
import { loadReviewInputs } from "./review-inputs.ts";
import { type RunContext, readSubjectHistory, startRun } from "./run-context.ts";
import { reviewEachSubject } from "./subject-sequence.ts";

type AgentExecutor = typeof executeAgents;

/** Runs a job's reviews, from host detection to publishing. Throws only `UsageError`; other failures are in the result. */
export function runReview(options: RunOptions, executor: AgentExecutor = executeAgents): Promise<Review> {
  return reviewEachSubject(options, executor, reviewSubject);
}

async function reviewSubject(options: RunOptions, executor: AgentExecutor): Promise<Review> {
  using privateDirectory = createPrivateDirectory();
  const run = await startRun(options, privateDirectory.path);
  try {
    const review = maskFreeText(await reviewAndPublish(run, executor), run.masker);
    run.lifecycle.emitEvent({ type: "finished", at: Date.now(), review });
    return review;
  } finally {
    await run.lifecycle.closeListeners();
  }
}

async function reviewAndPublish(run: RunContext, executor: AgentExecutor): Promise<Review> {
  const isWritable = !run.request.dryRun;
  let history: ReviewHistory | undefined;
  let attempt: ReviewAttempt;
  let result: RunResult;
  async function storeSpend(): Promise<void> {
    if (isWritable && history) await run.account.storeSpend(history, run.log);
  }
  // CI cancels a job with a signal when a push supersedes it.
  using _shutdownTask = addShutdownTask(storeSpend);
  try {
    const subject = await openSubject(run);
    if (run.request.status && run.host.fallback)
      throw new UsageError("--status needs a merge request. Name one with --mr URL.");
    assertPathsAllowed(run, subject);
    history = await readSubjectHistory(run, subject);
    if (history) run.transcript?.recordEarlierState(history.record.state);
    const startStatus = isWritable && history && publishStartStatus(run, history);
    attempt = await executeReview(run, subject, history, executor).finally(() => startStatus);
    result = await buildAttemptResult(run, attempt, history);
  } catch (error) {
    if (error instanceof UsageError && !(error instanceof InvalidPolicyError)) {
      if (isWritable && history)
        await setCommitStatus(run, history.mergeRequest, "failed", "Assize is not set up correctly").catch(() => {});
      await storeSpend();
      throw error;
    }
    const stack =
      error instanceof Error && !(error instanceof ReviewError || error instanceof UsageError)
        ? error.stack
        : undefined;
    run.log.error({ error: getErrorMessage(error), stack }, "The review could not be run");
    attempt = { outcome: "failed", error };
    result = await buildAttemptResult(run, attempt, history);
  }
  if (attempt.outcome === "reviewed" && attempt.localHistory)
    return await attempt.localHistory.storeResult(result, attempt.work);
  if (!isWritable || !history) return result.review;

  // Imported on demand: a local review publishes nothing.
  const { publishResult } = await import("./publish-result.ts");
  return await publishResult(run, attempt, result, history).finally(storeSpend);
}

async function openSubject({ host, workspace, lifecycle, startedAt }: RunContext): Promise<Subject> {
  let subject: Subject | undefined;
  try {
    subject = await host.open(workspace);
    return subject;
  } finally {
    const { project, number } = subject?.mergeRequest ?? {};
    const runId = crypto.randomUUID();
    lifecycle.emitEvent({ type: "started", runId, at: startedAt, host: host.name, project, number });
  }
}

async function executeReview(
  run: RunContext,
  subject: Subject,
  history: ReviewHistory | undefined,
  executor: AgentExecutor,
): Promise<ReviewAttempt> {
  const breakGlass = history && (await checkBreakGlass(run, subject, history));
  const earlyExit = breakGlass?.override ?? (history && (await checkExclusion(run, subject, history)));
  if (earlyExit) return { ...earlyExit, overrides: breakGlass?.overrides };

  const inputs = await loadReviewInputs(run, subject, history);
  if (history?.record.isStateUnreadable)
    inputs.notices.push(
      "The state that earlier runs stored could not be read, so the whole change was reviewed again.",
    );
  const localHistory = await openLocalHistory(run, subject, inputs);
  const work = await findPendingWork(inputs, run.flags, history, { localState: localHistory?.state });
  inputs.staticFindings.push(...listUnscannedFindings(inputs, work.previousState));
  work.rejections.push(...(breakGlass?.rejections ?? []));
  // A dry run posts no reply, so the next run would pay for the same answers again.
  if (run.request.dryRun) work.commands = [];
  await run.transcript?.recordWork(inputs, work);
  const execution = await executeWork(work, run.masker, () => executor(run, subject, inputs, work));
  run.account.addJournalEntries(execution.journal);
  return { outcome: "reviewed", inputs, work, execution, localHistory, overrides: breakGlass?.overrides };
}
