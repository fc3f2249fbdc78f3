// Recognises the pipeline's review when the token belongs to another user, such as a developer.

import { hasMarker } from "../history/markers.ts";
import { parseMergeRequestRecord, type ReviewHistory } from "../history/record.ts";
import type { Comment, MergeRequest, Person } from "../host/host.ts";

/** A bot that quotes a user's forged summary adds text or a `>` before this heading. */
const SUMMARY_HEADING_PATTERN = /^## \S+ Assize: /;

/**
 * Anyone can post a marker. Besides the token's user and `botUsers`, this trusts the project's own bot that posted a
 * summary, if there is exactly one. A run that gates a merge must not use this: other bots can be made to post.
 */
export async function readPipelineHistory(mergeRequest: MergeRequest, botUsers: string[]): Promise<ReviewHistory> {
  const threads = await mergeRequest.threads();
  const { self } = mergeRequest;
  const summaries = threads.flatMap(({ comments: [comment] }) => (comment && isSummary(comment) ? comment : []));
  const authors = [...new Map(summaries.map(({ author }) => [author.id, author])).values()];
  const reviewer =
    authors.find(({ id }) => id === self.id) ??
    authors.findLast(({ id, username }) => botUsers.includes(id) || botUsers.includes(username)) ??
    (await findOnlyProjectBot(mergeRequest, authors));
  // In another user's record, the comments of the token's user are ordinary comments.
  return { mergeRequest, record: parseMergeRequestRecord(threads, reviewer ?? self, botUsers) };
}

async function findOnlyProjectBot(mergeRequest: MergeRequest, users: Person[]): Promise<Person | undefined> {
  const bots: Person[] = [];
  for (const user of users) if (await mergeRequest.isProjectBot?.(user)) bots.push(user);
  return bots.length === 1 ? bots[0] : undefined;
}

function isSummary({ body }: Comment): boolean {
  return SUMMARY_HEADING_PATTERN.test(body) && hasMarker("state", body);
}
