// Comments are read through GraphQL, because REST does not expose threads, their resolution or comment editors.

import { type Comment, type Person, parseResponse, sortThreadsByCreation, type Thread } from "assize/plugin";
import { z } from "zod";
import { fetchAllPages, type GitHubClient, PAGE_INFO_SELECTION } from "./client.ts";
import {
  type CommentData,
  commentSchema,
  createPageSchema,
  GHOST_USER,
  type ReviewData,
  reviewSchema,
  threadSchema,
} from "./schema.ts";

/** Each comment kind has its own number sequence, so ids are prefixed with the kind. */
export type GitHubCommentKind = "issue" | "inline" | "review";

const ACTOR_SELECTION = "{ __typename login ... on User { databaseId } ... on Bot { databaseId } }";
const COMMENT_FIELDS = `fullDatabaseId body createdAt lastEditedAt author ${ACTOR_SELECTION} editor ${ACTOR_SELECTION}`;
const REPLIES_SELECTION = `{ nodes { ${COMMENT_FIELDS} state } ${PAGE_INFO_SELECTION} }`;
const THREAD_FIELDS = `id path isResolved resolvedBy { login databaseId } comments(first: 20) ${REPLIES_SELECTION}`;
const REPLIES_PAGE_QUERY = `query($id: ID!, $after: String) {
  node(id: $id) { ... on PullRequestReviewThread { comments(first: 100, after: $after) ${REPLIES_SELECTION} } }
}`;

const repliesSchema = z.object({ node: z.object({ comments: createPageSchema(commentSchema) }) });

export function formatCommentId(kind: GitHubCommentKind, number: string): string {
  return `${kind}-${number}`;
}

export function parseCommentId(id: string) {
  const [kind, number] = id.split("-");
  return { kind, number: Number(number) };
}

/** Returns reviews oldest first, excluding pending ones. */
export async function readReviews(client: GitHubClient): Promise<ReviewData[]> {
  return (await client.fetchConnectionNodes(reviewSchema, "reviews", `${COMMENT_FIELDS} state commit { oid }`)).filter(
    isPublished,
  );
}

/** Returns issue comments and other users' review bodies as single-comment threads, along with the inline threads. */
export async function readThreads(client: GitHubClient, self: Person): Promise<Thread[]> {
  const [comments, reviews, inlineThreads] = await Promise.all([
    client.fetchConnectionNodes(commentSchema, "comments", COMMENT_FIELDS),
    readReviews(client),
    readInlineThreads(client),
  ]);
  const standaloneThreads = [
    ...comments.map((data) => buildComment("issue", data)),
    ...reviews.filter(({ body, author }) => body && author?.id !== self.id).map((data) => buildComment("review", data)),
  ].map((comment) => ({ id: comment.id, comments: [comment], resolvable: false, resolved: false }));
  return sortThreadsByCreation([...standaloneThreads, ...inlineThreads]);
}

async function readInlineThreads(client: GitHubClient): Promise<Thread[]> {
  const threads: Thread[] = [];
  for (const { id, path, isResolved, resolvedBy, comments: firstPage } of await client.fetchConnectionNodes(
    threadSchema,
    "reviewThreads",
    THREAD_FIELDS,
  )) {
    const fetchNextPage = async (after: string) =>
      (await parseResponse(repliesSchema, client.api.graphql(REPLIES_PAGE_QUERY, { id, after }))).node.comments;
    const comments = (await fetchAllPages(firstPage, fetchNextPage))
      .filter(isPublished)
      .map((data) => buildComment("inline", data));
    const resolver = (isResolved && resolvedBy) || undefined;
    if (comments.length > 0)
      threads.push({
        id,
        path: path ?? undefined,
        comments,
        resolvable: true,
        resolved: isResolved,
        resolvedBy: resolver,
      });
  }
  return threads;
}

/** Anyone with push access can edit any comment to forge a command or state, so such a comment gets `GHOST_USER`. */
function buildComment(
  kind: GitHubCommentKind,
  { fullDatabaseId, author, editor, body, createdAt, lastEditedAt }: CommentData,
): Comment {
  const isEdited = Boolean(lastEditedAt);
  const effectiveAuthor = author && (!isEdited || editor?.id === author.id) ? author : GHOST_USER;
  return { id: formatCommentId(kind, fullDatabaseId), author: effectiveAuthor, body, createdAt, edited: isEdited };
}

function isPublished({ state }: CommentData): boolean {
  return state !== "PENDING";
}
