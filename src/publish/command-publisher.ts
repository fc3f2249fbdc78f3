import { encodeMarker } from "../history/markers.ts";
import { isResolvable, type MergeRequestRecord, type ReviewHistory } from "../history/record.ts";
import type { PendingCommand } from "../history/user-commands.ts";
import type { MergeRequest } from "../host/host.ts";
import { joinParagraphs } from "../util/text.ts";

export interface CommandReply {
  command: PendingCommand;
  /** Sanitized Markdown. */
  text: string;
  /** Precedes `text` unless the reply directly follows the command in its thread. */
  quote: string;
}

/**
 * Posts each reply whose command has none in `record`. Hosts have no conditional write, so it then reads the comments
 * back and deletes all but the first reply to each command. Returns the errors: one failure does not stop the rest.
 */
export async function publishCommandReplies(
  { mergeRequest, record }: ReviewHistory,
  replies: CommandReply[],
  readRecord: () => Promise<MergeRequestRecord>,
): Promise<unknown[]> {
  const errors: unknown[] = [];
  const pendingReplies = replies.filter(({ command }) => !record.answeredCommentIds.has(command.comment.id));
  const repliedThreadIds = new Set<string>();
  // Sequential, so that the replies are in the order of their commands.
  for (const reply of pendingReplies)
    await postReply(mergeRequest, record, reply, repliedThreadIds).catch((error) => errors.push(error));
  try {
    await deleteDuplicateReplies(mergeRequest, pendingReplies.length > 0 ? await readRecord() : record);
  } catch (error) {
    errors.push(error);
  }
  return errors;
}

async function postReply(
  mergeRequest: MergeRequest,
  record: MergeRequestRecord,
  reply: CommandReply,
  repliedThreadIds: Set<string>,
): Promise<void> {
  const { name, thread, comment, refusal } = reply.command;
  const marker = encodeMarker("reply", {
    says: refusal === undefined ? "answer" : "refusal",
    to: comment.id,
    command: { name, userId: comment.author.id },
  });
  const isLastComment = thread.comments.at(-1)?.id === comment.id && !repliedThreadIds.has(thread.id);
  repliedThreadIds.add(thread.id);
  if (isResolvable(thread.id, record))
    await mergeRequest.reply(thread.id, joinParagraphs(!isLastComment && reply.quote, reply.text, marker));
  // A reply would turn a plain comment into a thread, which could block the merge.
  else await mergeRequest.comment(joinParagraphs(reply.quote, reply.text, marker));
}

/** Every run keeps the same reply, so two runs never delete each other's. */
async function deleteDuplicateReplies(mergeRequest: MergeRequest, record: MergeRequestRecord): Promise<void> {
  const oldestFirst = record.commandReplies.toSorted((a, b) => a.comment.createdAt - b.comment.createdAt);
  const duplicates = [...Map.groupBy(oldestFirst, ({ marker }) => marker.to).values()].flatMap((all) => all.slice(1));
  for (const { comment } of duplicates)
    if (comment.author.id === mergeRequest.self.id) await mergeRequest.deleteComment(comment.id);
}
