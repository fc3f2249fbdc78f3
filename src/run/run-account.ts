import type { Logger } from "pino";
import { encodeMarker } from "../history/markers.ts";
import type { ReviewHistory } from "../history/record.ts";
import { addRuns, createRunEntry, selectLatestCopy } from "../history/run-ledger.ts";
import type { RemoteConfigCopy, StoredState } from "../history/state.ts";
import { filterEntries, type JournalEntry } from "../protocol/journal.ts";
import { getErrorMessage } from "../util/errors.ts";

/** What a run must store with the merge request however it ends: its spend, and the remote config that it fetched. */
export class RunAccount {
  readonly id = crypto.randomUUID().slice(0, 8);
  /** Set if this run fetched a valid remote config. */
  remoteConfig: RemoteConfigCopy | undefined;
  /** Whether a summary includes this run. */
  isInSummary = false;
  readonly #modelCalls = new Set<JournalEntry & { type: "model_call" }>();
  #hasReviewedCode = false;
  #spendCommentWrite: Promise<unknown> | undefined;

  get spentUsd(): number {
    return this.#modelCalls.values().reduce((sum, { usage }) => sum + (usage.costUsd ?? 0), 0);
  }

  /** An entry that was already added is ignored. */
  addJournalEntries(entries: JournalEntry[]): void {
    for (const entry of filterEntries(entries, "model_call")) this.#modelCalls.add(entry);
    this.#hasReviewedCode ||= filterEntries(entries, "covered").some(({ hunks }) => hunks.length > 0);
  }

  addToState(state: StoredState, jobUrl?: string): StoredState {
    const review = this.#hasReviewedCode && { review: { head: state.head, jobUrl } };
    return {
      ...addRuns(state, [{ ...createRunEntry(state, this.id, this.spentUsd), ...review }]),
      remoteConfig: selectLatestCopy(this.remoteConfig, state.remoteConfig),
    };
  }

  /**
   * Posts the spend in a new comment, unless a summary includes it. An edit of the summary could overwrite a newer
   * run's state. The next run that publishes adds the spend to its summary and deletes the comment. Never rejects.
   */
  async storeSpend({ mergeRequest, record }: ReviewHistory, log: Logger): Promise<void> {
    const { id, spentUsd, remoteConfig } = this;
    if (this.isInSummary || spentUsd === 0) return;
    const text = `Assize did not publish its review of \`${mergeRequest.head.slice(0, 8)}\`. This comment counts that run's cost against \`budget.mr_usd\`, and the next review removes it.`;
    const marker = encodeMarker("spend", { run: createRunEntry(record.state, id, spentUsd), remoteConfig });
    this.#spendCommentWrite ??= mergeRequest
      .comment(`${text}\n\n${marker}`)
      .catch((error) => log.warn({ error: getErrorMessage(error) }, "The run's spend could not be stored"));
    await this.#spendCommentWrite;
  }
}
