import pLimit from "p-limit";
import type { Comment, MergeRequest, Person } from "../host/host.ts";

/** Each user costs up to two requests, and anyone may be able to comment. */
const MAX_ROLE_LOOKUPS = 50;
const MAX_CONCURRENT_LOOKUPS = 8;

type ParticipantAccess = Pick<MergeRequest, "author" | "roleOf" | "isBot">;

/**
 * Returns the ids of the authors of `comments` whose text may reach a model: the merge request's author, and members
 * with the Developer role or above. Omits bots, users whose lookup fails, and all but the most recent other users.
 */
export async function selectParticipantIds(access: ParticipantAccess, comments: Comment[]): Promise<Set<string>> {
  const newestFirst = comments.toSorted((a, b) => b.createdAt - a.createdAt);
  const users = [...new Map(newestFirst.map(({ author }) => [author.id, author])).values()].filter(
    ({ id }, index) => index < MAX_ROLE_LOOKUPS || id === access.author.id,
  );
  const ids = await pLimit(MAX_CONCURRENT_LOOKUPS).map(users, async (user) =>
    (await isParticipant(access, user).catch(() => false)) ? [user.id] : [],
  );
  return new Set(ids.flat());
}

export async function isParticipant(access: ParticipantAccess, user: Person): Promise<boolean> {
  return user.id === access.author.id ? !(await access.isBot?.(user)) : (await access.roleOf(user)) !== "other";
}

/** Returns false if the host cannot tell. */
export async function isBotAccount(access: ParticipantAccess, user: Person): Promise<boolean> {
  return (await access.isBot?.(user).catch(() => false)) ?? false;
}
