import pLimit from "p-limit";
import { isResolvable, type MergeRequestRecord } from "../history/record.ts";
import { findRun } from "../history/run-ledger.ts";
import { type Comment, type MergeRequest, ReadOnlyError } from "../host/host.ts";
import type { Review } from "../report/review.ts";
import type { RunResult } from "../result/run-result.ts";
import {
  hasNewDuplicateThreads,
  hasSummaryConflict,
  hasUnmergedComments,
  hasUnprotectedFinding,
  type WrittenSummary,
} from "./conflicts.ts";
import { writeSummary } from "./summary-publisher.ts";
import { selectThreadMode } from "./thread-mode.ts";
import { ThreadPublisher } from "./thread-publisher.ts";

const MAX_CONCURRENT_WRITES = 4;

/**
 * Makes the merge request match a result. Each step is idempotent, so if a run is killed between two writes, the next
 * run completes them. No method rejects: failures are in `errors`.
 *
 * Hosts have no conditional write, so these rules protect a concurrent run's findings:
 * - Every write is followed by a read. Whichever run writes last sees the other's summary, threads or spend comment.
 * - The approval and the request for changes are written only after a read that shows no conflict.
 * - A critical finding without a thread goes into a new summary, so a stale edit fails on the deleted one.
 * - The newest summary is kept, so two runs never delete each other's.
 */
export class ReviewPublisher {
  /** To add to the review's notices. */
  readonly notices = new Set<string>();
  /** The errors since the last call of `writeComments`. */
  errors: unknown[] = [];
  /** Undefined if the last call of `writeComments` could not write the summary. */
  writtenSummary: WrittenSummary | undefined;
  hasWrittenComments = false;
  hasWrittenGate = false;
  readonly #hostNotices = new Set<string>();
  /** The record on which the last write of the summary was based. */
  #baseRecord: MergeRequestRecord;
  #shouldReplaceSummary = false;

  constructor(
    private readonly mergeRequest: MergeRequest,
    private readonly runId: string,
    /** The result of the latest read. */
    public record: MergeRequestRecord,
    private readonly readRecord: () => Promise<MergeRequestRecord>,
  ) {
    this.#baseRecord = record;
  }

  /** Writes the summary, which contains the state, and then the threads. Only the summary's failure stops the rest. */
  async writeComments(result: RunResult): Promise<void> {
    const { mergeRequest, record } = this;
    const { state, rejections } = result;
    this.errors = [];
    this.hasWrittenComments = true;
    // These go into the summary: a reply would turn a plain comment into a thread, which could block the merge.
    for (const { threadId, username, text } of rejections)
      if (!isResolvable(threadId, record)) this.notices.add(`To ${username}: ${text}`);
    if (!shouldApprove(result)) await this.revokeApproval();

    const newestSummary = record.summaries.at(-1);
    // The other summaries are deleted below, so their findings cannot depend on an edit that may be overwritten.
    if (record.summaries.length > 1)
      this.#shouldReplaceSummary ||=
        newestSummary?.state?.head !== state.head || hasUnprotectedFinding(state, newestSummary.state, record);
    await this.#writeSummary(this.#shouldReplaceSummary ? undefined : newestSummary?.id, result);
    if (!this.writtenSummary) return;
    this.#shouldReplaceSummary = false;

    const mergedComments = [...(await this.#listObsoleteSummaries(this.writtenSummary)), ...record.spendComments];
    const addNotice = (notice: string) => this.notices.add(notice);
    const threadMode = await selectThreadMode(mergeRequest, result.review);
    const writes = [
      ...mergedComments.map((comment) => () => mergeRequest.deleteComment(comment.id)),
      ...new ThreadPublisher(
        mergeRequest,
        result,
        record,
        threadMode,
        addNotice,
        findRun(state, this.runId),
      ).planWrites(),
    ];
    await pLimit(MAX_CONCURRENT_WRITES).map(writes, (write) => this.#tryRequest(write()));
  }

  /** Updates `record`, and returns whether `result` must be merged with it and written again. */
  async detectConflict(result: RunResult): Promise<boolean> {
    if (this.errors.some((error) => error instanceof ReadOnlyError)) return false;
    const after = await this.#tryRequest(this.readRecord());
    if (!after) return false;
    this.record = after;
    const [before, written] = [this.#baseRecord, this.writtenSummary];
    if (!written) return hasSummaryConflict(before, undefined, after);

    const { state, change, config, review } = result;
    const editedSummary = before.summaries.find(({ id }) => id === written.id);
    const canAffectMerge = review.gate !== "advisory" || config.approve;
    this.#shouldReplaceSummary =
      canAffectMerge && editedSummary !== undefined && hasUnprotectedFinding(state, editedSummary.state, after);
    if (hasSummaryConflict(before, written, after) || hasUnmergedComments(before, state, after)) return true;
    if (this.errors.length > 0) return false;
    return this.#shouldReplaceSummary || (change !== undefined && hasNewDuplicateThreads(before, state, after));
  }

  /** Writes the request for changes and the approval. Approves only if `errors` is empty. */
  async writeGate(result: RunResult): Promise<void> {
    const { review, config } = result;
    this.hasWrittenGate = true;
    // A run that did not load the change may not know the gate, so it does not request changes, and a failed one does
    // not clear the request for a critical finding.
    const isGateUncertain =
      review.verdict === "significant_concerns" &&
      (review.outcome === "failed" || (review.outcome !== "reviewed" && isBlocking(review)));
    if (!isGateUncertain) await this.#tryGateWrite(this.mergeRequest.setChangesRequested(isBlocking(review)));
    if (shouldApprove(result) && this.errors.length === 0)
      await this.#tryGateWrite(this.mergeRequest.setApproved(true));
    // A concurrent run may have approved since `writeComments` revoked the approval.
    else if (config.approve) await this.revokeApproval();
  }

  revokeApproval(): Promise<void> {
    return this.#tryGateWrite(this.mergeRequest.setApproved(false));
  }

  /** Posts each notice about a host limitation once per merge request. Returns whether it wrote the summary. */
  async writeHostNotices(result: RunResult): Promise<boolean> {
    const { told: postedNotices } = result.state;
    const newNotices = this.#hostNotices.difference(new Set(postedNotices));
    if (newNotices.size === 0) return false;
    for (const notice of newNotices) this.notices.add(notice);
    const state = { ...result.state, told: [...postedNotices, ...newNotices] };
    await this.#writeSummary(this.writtenSummary?.id, { ...result, state });
    return true;
  }

  /** A run that has not seen a newly created summary may have edited an older one, which must then be merged first. */
  async #listObsoleteSummaries(written: WrittenSummary): Promise<Comment[]> {
    const { summaries } = this.record;
    if (summaries.length === 0 || summaries.at(-1)?.id === written.id) return summaries.slice(0, -1);
    const after = await this.#tryRequest(this.readRecord());
    return after && !hasSummaryConflict(this.record, written, after) ? summaries : [];
  }

  async #writeSummary(commentId: string | undefined, result: RunResult): Promise<void> {
    this.#baseRecord = this.record;
    this.writtenSummary = await this.#tryRequest(writeSummary(this.mergeRequest, commentId, result, this.notices));
  }

  async #tryGateWrite(write: Promise<string | undefined>): Promise<void> {
    const notice = await this.#tryRequest(write);
    if (notice) this.#hostNotices.add(notice);
  }

  #tryRequest<Value>(request: Promise<Value>): Promise<Value | undefined> {
    return request.catch((error) => void this.errors.push(error));
  }
}

export function isBlocking({ verdict, gate }: Review): boolean {
  return verdict === "significant_concerns" && gate !== "advisory";
}

function shouldApprove({ config, review }: RunResult): boolean {
  return config.approve && review.approvable;
}
