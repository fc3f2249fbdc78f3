import type { MergeRequest, Version } from "../host/host.ts";
import { isBreakGlassCommand, parseBreakGlassReason } from "./command-parser.ts";
import { type CommandRejection, getUnauthorizedReason } from "./comment-commands.ts";
import type { MergeRequestRecord } from "./record.ts";
import type { OverrideRecord } from "./state.ts";

const MAX_OVERRIDE_RECORDS = 10;

type BreakGlassAccess = Pick<MergeRequest, "author" | "roleOf" | "versions" | "head">;

export interface BreakGlassResult {
  /** The user who overrode the current change. */
  by?: string;
  /** The authorized comments, including those on earlier versions. Their reasons are not masked. */
  overrides: OverrideRecord[];
  /** Only for comments on the current version, so that a push removes the notice. */
  rejections: CommandRejection[];
}

/** A comment applies only to the patch of the latest version that existed when it was written. */
export async function findBreakGlassOverride(
  record: MergeRequestRecord,
  mergeRequest: BreakGlassAccess,
  isSamePatch: (earlier: Version, current: Version) => Promise<boolean>,
): Promise<BreakGlassResult> {
  const commands = record.threads
    .flatMap((thread) => thread.comments.map((comment) => ({ threadId: thread.id, comment })))
    .filter(({ comment }) => !record.isBotUser(comment.author) && isBreakGlassCommand(comment.body))
    .sort((a, b) => b.comment.createdAt - a.comment.createdAt);
  const versions = commands.length > 0 ? await mergeRequest.versions() : [];
  const currentVersion = versions.find(({ head }) => head === mergeRequest.head);

  const result: BreakGlassResult = { overrides: [], rejections: [] };
  for (const { threadId, comment } of commands) {
    const { id: commentId, author, body, createdAt } = comment;
    const commentedVersion = versions.find((version) => version.createdAt <= createdAt);
    const rejectionReason =
      (await getUnauthorizedReason(author, mergeRequest)) ??
      (comment.edited ? "Edited comments are ignored. Write a new comment." : undefined) ??
      (currentVersion ? undefined : "The host does not list the current commit yet. Comment again.");
    if (rejectionReason !== undefined) {
      const text = `This break glass comment did not override the review. ${rejectionReason}`;
      if (!currentVersion || commentedVersion === currentVersion)
        result.rejections.push({ threadId, commentId, username: author.username, text });
      continue;
    }
    // Some readers of the summary cannot read an internal note.
    const reason = comment.isInternal ? "" : parseBreakGlassReason(body);
    result.overrides.push({ commentId, by: author.username, createdAt, head: commentedVersion?.head, reason });
    if (!commentedVersion || !currentVersion) continue;
    if (commentedVersion === currentVersion || (await isSamePatch(commentedVersion, currentVersion)))
      return { ...result, by: author.username };
  }
  return result;
}

/** Returns the latest records, oldest first. A stored record outlives an edit or a deletion of its comment. */
export function mergeOverrideRecords(
  stored: OverrideRecord[] = [],
  found: OverrideRecord[] = [],
): OverrideRecord[] | undefined {
  const recordsById = new Map([...found, ...stored].map((override) => [override.commentId, override]));
  const records = [...recordsById.values()].sort((a, b) => a.createdAt - b.createdAt);
  return records.length > 0 ? records.slice(-MAX_OVERRIDE_RECORDS) : undefined;
}
