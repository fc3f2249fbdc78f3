import { type Person, parseResponse, sortThreadsByCreation, type Thread } from "assize/plugin";
import { z } from "zod";
import type { GitLabClient } from "./client.ts";
import { createMergeRequestFieldsSchema, discussionsSchema, type GitLabNote } from "./schema.ts";

/** GitLab resolves an outdated thread and adds its system note in one step; this allows for a slow server. */
const SAME_PUSH_TOLERANCE_MS = 10_000;

const NOTE_EDITORS_QUERY = `query($projectPath: ID!, $iid: String!, $after: String) {
  project(fullPath: $projectPath) { mergeRequest(iid: $iid) {
    notes(after: $after) { nodes { id lastEditedBy { username } } pageInfo { hasNextPage endCursor } }
  } }
}`;

const noteEditorsSchema = createMergeRequestFieldsSchema(
  z.object({
    notes: z.object({
      nodes: z.array(z.object({ id: z.string(), lastEditedBy: z.object({}).nullable() })),
      pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
    }),
  }),
);

/** Returns threads oldest first. `edited` is true for any comment updated after creation; see `correctEditedFlags`. */
export async function readThreads(client: GitLabClient): Promise<Thread[]> {
  const response = client.api.MergeRequestDiscussions.all(...client.mergeRequestKey, { perPage: 100 });
  const threads = (await parseResponse(discussionsSchema, response)).flatMap(
    ({ id, notes }) => buildThread(id, notes) ?? [],
  );
  return sortThreadsByCreation(threads);
}

/** A first reply, a resolution or a reaction can also change `updated_at`. Only GraphQL distinguishes real edits. */
export async function correctEditedFlags(
  client: GitLabClient,
  projectPath: string,
  threads: Thread[],
): Promise<Thread[]> {
  if (!threads.some((thread) => thread.comments.some((comment) => comment.edited))) return threads;
  const uneditedIds = await fetchUneditedNoteIds(client, projectPath);
  return threads.map((thread) => ({
    ...thread,
    comments: thread.comments.map((comment) => ({
      ...comment,
      edited: comment.edited && !uneditedIds.has(comment.id),
    })),
  }));
}

async function fetchUneditedNoteIds(client: GitLabClient, projectPath: string): Promise<Set<string>> {
  const ids = new Set<string>();
  let after: string | null = null;
  for (;;) {
    const variables: object = { projectPath, iid: String(client.mergeRequestKey[1]), after };
    const response = await client.sendGraphql(noteEditorsSchema, NOTE_EDITORS_QUERY, variables).catch(() => undefined);
    if (!response?.data || response.errorMessage) return ids;
    const { nodes, pageInfo } = response.data.notes;
    for (const { id, lastEditedBy } of nodes) if (!lastEditedBy) ids.add(id.slice(id.lastIndexOf("/") + 1));
    if (!pageInfo.hasNextPage || pageInfo.endCursor === after) return ids;
    after = pageInfo.endCursor;
  }
}

function buildThread(id: string, notes: GitLabNote[]): Thread | undefined {
  const userNotes = notes.filter((note) => !note.system);
  if (userNotes.length === 0) return undefined;
  const resolvableNotes = userNotes.filter((note) => note.resolvable);
  const isResolved = resolvableNotes.length > 0 && resolvableNotes.every((note) => note.resolved);
  return {
    id,
    comments: userNotes.map((note) => ({
      id: note.id,
      author: note.author,
      body: note.body,
      createdAt: note.created_at,
      edited: note.updated_at !== note.created_at,
      isInternal: note.internal || note.confidential || undefined,
    })),
    path: userNotes[0]?.position?.new_path ?? userNotes[0]?.position?.old_path ?? undefined,
    resolvable: resolvableNotes.length > 0,
    resolved: isResolved,
    resolvedBy: isResolved ? findManualResolver(resolvableNotes[0], notes) : undefined,
  };
}

/** Uses only `firstNote`, because a reply to a resolved thread is marked as resolved by its own author. */
function findManualResolver(firstNote: GitLabNote | undefined, notes: GitLabNote[]): Person | undefined {
  if (!firstNote?.resolved_by) return undefined;
  const { resolved_by: resolver, resolved_at: resolvedAt } = firstNote;
  const isResolvedByPush = notes.some(
    (note) =>
      note.system &&
      note.author.id === resolver.id &&
      Math.abs(note.created_at - (resolvedAt ?? note.created_at)) < SAME_PUSH_TOLERANCE_MS,
  );
  return isResolvedByPush ? undefined : resolver;
}
