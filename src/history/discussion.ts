import type { Comment, Thread } from "../host/host.ts";
import { isAddressedToAssize } from "./command-parser.ts";
import { hasAnyMarker } from "./markers.ts";
import { selectParticipantIds } from "./participants.ts";
import type { ReviewHistory } from "./record.ts";

/**
 * Returns the threads that reviewers may read, with only the participants' public comments. The threads of findings
 * are omitted: a dismissal is authorized by code, and must not take effect by persuading a reviewer.
 */
export async function selectDiscussionThreads({ mergeRequest, record }: ReviewHistory): Promise<Thread[]> {
  const findingThreadIds = new Set([...record.findingThreads.values()].flat().map(({ id }) => id));
  const isCandidate = ({ author, body, isInternal }: Comment) =>
    !isInternal && !record.isBotUser(author) && !hasAnyMarker(body) && !isAddressedToAssize(body, record.botUsernames);
  const threads = record.threads
    .filter(({ id }) => !findingThreadIds.has(id))
    .map((thread) => ({ ...thread, comments: thread.comments.filter(isCandidate) }));
  const participantIds = await selectParticipantIds(
    mergeRequest,
    threads.flatMap(({ comments }) => comments),
  );
  return threads
    .map((thread) => ({ ...thread, comments: thread.comments.filter(({ author }) => participantIds.has(author.id)) }))
    .filter(({ comments }) => comments.length > 0);
}
