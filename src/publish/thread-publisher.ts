import type { Finding } from "../findings/finding.ts";
import { selectUnansweredRejections } from "../history/comment-commands.ts";
import { encodeMarker, type ReplyMarker } from "../history/markers.ts";
import { type FindingThread, isResolvable, type MergeRequestRecord } from "../history/record.ts";
import type { RunEntry, StoredFinding } from "../history/state.ts";
import type { MergeRequest, NewThread } from "../host/host.ts";
import { renderReply, renderThread } from "../report/thread.ts";
import type { RunResult } from "../result/run-result.ts";
import { planThreadActions, selectFindingsForNewThreads, type ThreadAction } from "./thread-actions.ts";
import type { ThreadMode } from "./thread-mode.ts";
import { computeThreadPosition } from "./thread-position.ts";

const TRUNCATED_EXPLANATION_CHARACTERS = 2000;

/** Plans the writes that update the inline threads. */
export class ThreadPublisher {
  constructor(
    private readonly mergeRequest: MergeRequest,
    private readonly result: RunResult,
    private readonly record: MergeRequestRecord,
    private readonly mode: ThreadMode,
    private readonly addNotice: (notice: string) => void,
    /** Stored in each comment, so that a run that overwrites this run's summary can detect that. */
    private readonly run?: RunEntry,
  ) {}

  /** The returned writes are independent and may run concurrently. */
  planWrites(): (() => Promise<unknown>)[] {
    const { state, config, rejections, review, change } = this.result;
    const threadRejections = rejections.filter(({ threadId }) => isResolvable(threadId, this.record));
    const rejectionReplies = selectUnansweredRejections(threadRejections, this.record);
    // A run that failed before loading the change has no newer information, so it leaves the threads unchanged.
    const findings = change || review.verdict === "overridden" ? state.findings : [];
    const newThreadFindings =
      this.mode !== "resolved"
        ? selectFindingsForNewThreads(
            findings.filter((finding) => this.#computePosition(finding) || this.record.findingThreads.has(finding.id)),
            this.record,
            config.threads.max_warnings,
          )
        : [];
    return [
      () => this.mergeRequest.openThreads(newThreadFindings.flatMap((finding) => this.#buildNewThread(finding) ?? [])),
      ...findings.flatMap((finding) =>
        (this.record.findingThreads.get(finding.id) ?? []).map((thread) => () => this.#updateThread(thread, finding)),
      ),
      ...rejectionReplies.map(
        ({ threadId, commentId, text }) =>
          () =>
            this.#postReply(threadId, text, { says: "refusal", to: commentId }),
      ),
    ];
  }

  #buildNewThread(finding: StoredFinding): NewThread | undefined {
    const position = this.#computePosition(finding);
    return (
      position && { position, body: (canApplySuggestion) => this.#renderBodyWithinLimit(finding, canApplySuggestion) }
    );
  }

  async #updateThread(thread: FindingThread, finding: StoredFinding): Promise<void> {
    const reply = this.result.replies.find(
      (candidate) => candidate.findingId === finding.id && thread.comments.some(({ id }) => id === candidate.commentId),
    );
    const actions = planThreadActions(thread, finding, this.record, this.mode);
    if (reply && finding.status === "open" && !this.record.answeredCommentIds.has(reply.commentId)) {
      await this.#postReply(thread.id, reply.text, { says: "answer", to: reply.commentId });
    }
    const closingReply = finding.status === "open" ? undefined : reply;
    const firstCommentId = thread.comments[0]?.id ?? "";
    let hostNotice: string | undefined;
    for (const action of actions) {
      if (action.step === "reply") {
        const text = closingReply?.text ?? this.#formatStatusReply(action.says, finding, thread.finding);
        await this.#postReply(thread.id, hostNotice ? `${text}\n\n${hostNotice}` : text, {
          says: action.says,
          to: closingReply?.commentId,
        });
      } else if (action.step === "rewrite")
        await this.mergeRequest.editComment(firstCommentId, this.#renderBodyWithinLimit(finding, false));
      else if (action.step === "remove") await this.mergeRequest.deleteComment(firstCommentId);
      else hostNotice = await this.mergeRequest.setResolved(thread.id, action.step === "resolve");
    }
    if (hostNotice) this.addNotice(hostNotice);
  }

  #formatStatusReply(
    replyKind: (ThreadAction & { step: "reply" })["says"],
    { reason = "", by, severity }: StoredFinding,
    displayedFinding: StoredFinding,
  ): string {
    const commit = this.result.review.commits.head.slice(0, 8);
    const singleLineReason = reason.replace(/\s+/g, " ");
    return {
      fixed: `Fixed as of ${commit}. ${singleLineReason}`,
      withdrawn: `Withdrawn, ${singleLineReason}`,
      dismissed: `Dismissed by \`${by}\`.`,
      reopened:
        severity === "critical" && displayedFinding.severity !== "critical"
          ? `Reopened: this finding is now rated critical, as of ${commit}.`
          : `Reopened: this defect is present again as of ${commit}.`,
      still_blocking:
        "Reopened: resolving a thread does not dismiss a critical finding. Push a fix, or have it dismissed as the summary describes.",
    }[replyKind];
  }

  #postReply(threadId: string, text: string, marker: ReplyMarker): Promise<void> {
    return this.mergeRequest.reply(
      threadId,
      `${renderReply(text)}\n\n${encodeMarker("reply", { ...marker, run: this.run })}`,
    );
  }

  /** If the body exceeds `bodyLimit`, omits details that remain available in the stored state and the reports. */
  #renderBodyWithinLimit(finding: StoredFinding, canApplySuggestion: boolean): string {
    const fullBody = this.#renderBody(finding, canApplySuggestion);
    if (fullBody.length <= this.mergeRequest.dialect.bodyLimit) return fullBody;
    const explanation = finding.explanation.slice(0, TRUNCATED_EXPLANATION_CHARACTERS);
    return this.#renderBody(
      { ...finding, explanation, quote: "", suggestedCode: undefined, evidence: [] },
      canApplySuggestion,
    );
  }

  #renderBody(finding: StoredFinding, canApplySuggestion: boolean): string {
    const { dialect, rerunHint, startsRunOnComment } = this.mergeRequest;
    const text = renderThread(finding, {
      ...this.result.review,
      dialect,
      rerunHint,
      startsRunOnComment,
      canApplySuggestion,
      isBlocking: this.mode === "blocking" && finding.severity === "critical",
    });
    return `${text}\n\n${encodeMarker("finding", { ...finding, run: this.run })}`;
  }

  #computePosition(finding: Finding) {
    return computeThreadPosition(finding, this.result.change?.files ?? []);
  }
}
