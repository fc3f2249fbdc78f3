import type { Comment, MergeRequest, Person, Thread } from "../host/host.ts";
import type { Dispute } from "../protocol/job.ts";
import { isReplyRequired, parseDismissal, parseFindingIds, parseUserCommand } from "./command-parser.ts";
import { hasAnyMarker, stripMarker } from "./markers.ts";
import { isParticipant } from "./participants.ts";
import type { FindingThread, MergeRequestRecord } from "./record.ts";
import type { StoredFinding } from "./state.ts";

/** A longer discussion requires a human reviewer. */
export const MAX_REPLIES = { perThread: 3, perRun: 10 };
/** Per user and merge request. Further refused comments get no reply, so that nobody can flood the discussion. */
export const MAX_REFUSALS_PER_USER = 5;
const MAX_CONVERSATION_COMMENTS = 10;

export type MemberAccess = Pick<MergeRequest, "author" | "roleOf" | "isBot">;

/** A rejected command. `text` is the reply to post. */
export interface CommandRejection {
  threadId: string;
  commentId: string;
  /** The author of the comment. */
  username: string;
  text: string;
}

/** Returns the rejections that have no reply yet, one per comment, within the reply limits. */
export function selectUnansweredRejections(rejections: CommandRejection[], record: MergeRequestRecord) {
  const distinctRejections = new Map(rejections.map((rejection) => [rejection.commentId, rejection])).values();
  return [...Map.groupBy(distinctRejections, ({ username }) => username).values()]
    .flatMap((userRejections) => {
      const unanswered = userRejections.filter(({ commentId }) => !record.answeredCommentIds.has(commentId));
      const answeredCount = userRejections.length - unanswered.length;
      return unanswered.slice(0, Math.max(0, MAX_REFUSALS_PER_USER - answeredCount));
    })
    .slice(0, MAX_REPLIES.perRun);
}

/** Returns why `user` may not dismiss a critical finding or use break glass, or undefined if `user` is authorized. */
export async function getUnauthorizedReason(user: Person, members: MemberAccess): Promise<string | undefined> {
  const role = await members.roleOf(user);
  if (role === "maintainer" || (role === "developer" && user.id !== members.author.id)) return undefined;
  const cause =
    role === "developer"
      ? "you are this merge request's author"
      : "you are not a human member with the Developer role or above";
  return `This requires a Maintainer, or a Developer other than the author, and ${cause}.`;
}

/**
 * Groups dismissals by finding id. One in a finding's thread applies to that finding; any other, to the ids it lists.
 */
function collectDismissals(findings: StoredFinding[], record: MergeRequestRecord) {
  const knownIds = new Set(findings.map(({ id }) => id));
  const findingIdByThreadId = new Map(
    [...record.findingThreads.values()].flat().map(({ id, finding }) => [id, finding.id]),
  );
  const dismissals = record.threads.flatMap((thread) =>
    thread.comments.flatMap((comment) => {
      const dismissal = !record.isBotUser(comment.author) && parseDismissal(comment.body);
      if (!dismissal) return [];
      const threadFindingId = findingIdByThreadId.get(thread.id);
      return (threadFindingId ? [threadFindingId] : parseFindingIds(comment.body, knownIds)).map((id) => ({
        id,
        thread,
        comment,
        // Some readers of the summary cannot read an internal note.
        dismissal: comment.isInternal ? { reason: "The reason is in an internal note." } : dismissal,
      }));
    }),
  );
  return Map.groupBy(dismissals, ({ id }) => id);
}

/** Applies dismissals to the open `findings`, and collects the comments that require a reply. Calls no model. */
export async function applyCommentCommands(
  findings: StoredFinding[],
  record: MergeRequestRecord,
  members: MemberAccess,
) {
  const rejections: CommandRejection[] = [];
  const disputes: Dispute[] = [];
  const dismissalsByFindingId = collectDismissals(findings, record);

  async function tryDismissFinding(finding: StoredFinding, threads: Thread[]): Promise<StoredFinding | undefined> {
    for (const { thread, comment, dismissal } of dismissalsByFindingId.get(finding.id) ?? []) {
      if (finding.severity === "critical" && comment.createdAt <= (finding.criticalSince ?? -1)) continue;
      const rejectionReason =
        finding.severity === "critical" ? await getUnauthorizedReason(comment.author, members) : undefined;
      if (rejectionReason === undefined)
        return { ...finding, ...dismissal, status: "dismissed", by: comment.author.username };
      rejections.push({
        threadId: thread.id,
        commentId: comment.id,
        username: comment.author.username,
        text: `This critical finding is not dismissed. ${rejectionReason}`,
      });
    }
    const resolvingUser = threads
      .map(({ resolved, resolvedBy }) => resolved && resolvedBy)
      .find((user) => user && !record.isBotUser(user));
    if (!resolvingUser || finding.severity === "critical") return undefined;
    return { ...finding, status: "dismissed", by: resolvingUser.username, reason: "resolved the thread" };
  }

  async function findDispute(
    { comments, replies }: FindingThread,
    finding: StoredFinding,
  ): Promise<Dispute | undefined> {
    // The reply and the transcript would disclose an internal note.
    const publicComments = comments.filter(({ isInternal }) => !isInternal);
    const ordinaryComments = publicComments.filter(({ body }) => {
      const command = parseUserCommand(body, record.botUsernames);
      return !command || command.isImplicit;
    });
    const lastAnsweredIndex = ordinaryComments.findLastIndex(({ id }) => record.answeredCommentIds.has(id));
    const lastUserComment = ordinaryComments
      .slice(lastAnsweredIndex + 1)
      .findLast(({ author, body }) => !record.isBotUser(author) && !hasAnyMarker(body));
    const replyCount = replies.filter(({ says, command }) => says === "answer" && !command).length;
    if (!lastUserComment || !isReplyRequired(lastUserComment.body) || replyCount >= MAX_REPLIES.perThread)
      return undefined;
    // Non-members and other bots must not be able to trigger paid model calls.
    if (!(await isParticipant(members, lastUserComment.author))) return undefined;
    const toConversationEntry = ({ author, body }: Comment) => ({
      author: record.isBotUser(author) ? "you" : author.username,
      text: stripMarker(body),
    });
    return {
      commentId: lastUserComment.id,
      finding,
      conversation: publicComments.slice(1).slice(-MAX_CONVERSATION_COMMENTS).map(toConversationEntry),
    };
  }

  const updatedFindings = await Promise.all(
    findings.map(async (finding) => {
      if (finding.status !== "open") return finding;
      const threads = record.findingThreads.get(finding.id) ?? [];
      const dismissedFinding = await tryDismissFinding(finding, threads);
      const dispute = !dismissedFinding && threads[0] && (await findDispute(threads[0], finding));
      if (dispute) disputes.push(dispute);
      return dismissedFinding ?? finding;
    }),
  );
  return { findings: updatedFindings, rejections, disputes: disputes.slice(0, MAX_REPLIES.perRun) };
}
