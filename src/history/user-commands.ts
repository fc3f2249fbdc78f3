// Finds the `/assize` commands that have no reply yet. A reply's marker is the record that a command was executed.

import type { Comment, Thread } from "../host/host.ts";
import { parseUserCommand, type UserCommand } from "./command-parser.ts";
import { MAX_REFUSALS_PER_USER, MAX_REPLIES } from "./comment-commands.ts";
import { isBotAccount, selectParticipantIds } from "./participants.ts";
import type { MergeRequestRecord, ReviewHistory } from "./record.ts";

/** Per merge request. */
const MAX_COMMANDS_PER_USER = 30;

export interface PendingCommand extends Pick<UserCommand, "name" | "question"> {
  thread: Thread;
  comment: Comment;
  /** If set, the command is not executed, and this is its reply. */
  refusal?: string;
}

/** Returns why this run cannot execute a command, or undefined if it can. */
export type CommandAvailability = (name: UserCommand["name"]) => string | undefined;

/** Returns the commands for this run, oldest first. Those beyond `MAX_REPLIES.perRun` are left for the next run. */
export async function findPendingCommands(
  history: ReviewHistory,
  getUnavailableReason: CommandAvailability,
): Promise<PendingCommand[]> {
  const replies = history.record.commandReplies.map(({ thread, marker }) => ({
    threadId: thread.id,
    userId: marker.command.userId,
    name: marker.command.name,
    isRefusal: marker.says === "refusal",
  }));
  const pendingCommands: PendingCommand[] = [];
  for (const command of await listAuthorizedCommands(history)) {
    if (pendingCommands.length === MAX_REPLIES.perRun) break;
    const { name, thread, comment } = command;
    const userReplies = replies.filter(({ userId }) => userId === comment.author.id);
    const threadAnswerCount = replies.filter(
      (reply) => reply.threadId === thread.id && reply.name === "ask" && !reply.isRefusal,
    ).length;
    const refusal =
      getSyntaxError(command) ??
      getUnavailableReason(name) ??
      getLimitError(name, userReplies.length, threadAnswerCount);
    const isRefusal = refusal !== undefined;
    if (isRefusal && userReplies.filter((reply) => reply.isRefusal).length >= MAX_REFUSALS_PER_USER) continue;
    replies.push({ threadId: thread.id, userId: comment.author.id, name, isRefusal });
    pendingCommands.push({ ...command, refusal });
  }
  return pendingCommands;
}

export function isModelCommand({ name, refusal }: PendingCommand): boolean {
  return refusal === undefined && (name === "ask" || name === "describe");
}

/** Returns the comment ids of the accepted `review full` commands. */
export function listFullReviewCommentIds(commands: PendingCommand[]): string[] {
  return commands.flatMap(({ name, refusal, comment }) => (name === "review full" && !refusal ? comment.id : []));
}

async function listAuthorizedCommands({ mergeRequest, record }: ReviewHistory): Promise<PendingCommand[]> {
  let commands = listUnansweredCommands(record);
  // With a personal token, a mention that names no command is addressed to the token's owner.
  if (commands.some(({ isImplicit }) => isImplicit) && !(await isBotAccount(mergeRequest, mergeRequest.self)))
    commands = commands.filter(({ isImplicit }) => !isImplicit);
  const participantIds = await selectParticipantIds(
    mergeRequest,
    commands.map(({ comment }) => comment),
  );
  return commands.filter(({ comment }) => participantIds.has(comment.author.id));
}

function listUnansweredCommands(record: MergeRequestRecord) {
  const findingThreadIds = new Set([...record.findingThreads.values()].flat().map(({ id }) => id));
  return record.threads
    .flatMap((thread) =>
      thread.comments.flatMap((comment) => {
        // Someone else may have edited the command in, and a reply would disclose an internal note.
        if (comment.edited || comment.isInternal) return [];
        if (record.isBotUser(comment.author) || record.answeredCommentIds.has(comment.id)) return [];
        const command = parseUserCommand(comment.body, record.botUsernames);
        // In a finding's thread, a mention that names no command is an ordinary reply.
        if (!command || (command.isImplicit && findingThreadIds.has(thread.id))) return [];
        return { ...command, thread, comment };
      }),
    )
    .sort((a, b) => a.comment.createdAt - b.comment.createdAt);
}

function getSyntaxError({ name, question }: PendingCommand): string | undefined {
  if (name === "unknown")
    return "That is not a command. Use `/assize ask QUESTION`, `/assize describe`, `/assize review`, `/assize review full` or `/assize help`.";
  return name === "ask" && !question ? "The question is missing. Write it after `/assize ask`." : undefined;
}

function getLimitError(name: UserCommand["name"], userReplyCount: number, threadAnswerCount: number) {
  if (userReplyCount >= MAX_COMMANDS_PER_USER)
    return `You have reached the limit of ${MAX_COMMANDS_PER_USER} commands per user on this merge request.`;
  return name === "ask" && threadAnswerCount >= MAX_REPLIES.perThread
    ? `This thread has reached the limit of ${MAX_REPLIES.perThread} answers. Ask in a new comment.`
    : undefined;
}
