// Schemas for GitHub responses. A field is required only if there is no safe fallback for it.

import type { Person } from "assize/plugin";
import { z } from "zod";

const idSchema = z.union([z.number(), z.string()]).transform(String);
const optionalStringSchema = z.string().nullish();
const timestampSchema = z.string().transform(Date.parse).pipe(z.number());

/** Represents a deleted user, or the author of a comment that another user edited. */
export const GHOST_USER: Person = { id: "", username: "ghost" };

export const shaSchema = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/);

export const createdResourceSchema = z.object({ id: idSchema });

export const pullRequestSchema = z.object({
  title: z.string(),
  body: optionalStringSchema,
  user: z.object({ id: idSchema, login: z.string() }).nullable(),
  draft: z.boolean().default(false),
  labels: z.array(z.object({ name: z.string() })).default([]),
  head: z.object({
    sha: shaSchema,
    ref: z.string(),
    /** Null once a fork is deleted. */
    repo: z.object({ name: z.string(), owner: z.object({ login: z.string() }) }).nullable(),
  }),
  base: z.object({
    sha: shaSchema,
    ref: z.string(),
    repo: z.object({ full_name: z.string(), default_branch: z.string() }),
  }),
});
export type PullRequestData = z.infer<typeof pullRequestSchema>;

export const comparisonSchema = z.object({ merge_base_commit: z.object({ sha: shaSchema }) });

export const branchSchema = z.object({ protected: z.boolean(), commit: z.object({ sha: shaSchema }) });

export const pullRequestFilesSchema = z.array(z.object({ filename: z.string(), patch: optionalStringSchema }));

export const activitySchema = z.array(z.object({ after: shaSchema, timestamp: timestampSchema }));

export const eventTimeSchema = z.object({ createdAt: timestampSchema });

export const permissionSchema = z.object({
  permission: z.string(),
  role_name: optionalStringSchema,
  user: z
    .object({ id: idSchema, type: z.string(), permissions: z.object({ maintain: z.boolean().optional() }).optional() })
    .nullable(),
});

export const statusesSchema = z.array(
  z.object({ context: z.string(), state: z.string(), description: optionalStringSchema }),
);

export const issueSchema = z.object({
  title: z.string(),
  body: z.string(),
  repository: z.object({ nameWithOwner: z.string() }),
});

/** Restores the `[bot]` suffix that GraphQL omits, so that an app cannot be mistaken for a user. */
const actorSchema = z
  .object({ __typename: optionalStringSchema, login: z.string(), databaseId: idSchema.nullish() })
  .transform(({ __typename, login, databaseId }): Person => {
    const username = __typename === "Bot" ? login.replace(/(\[bot\])?$/, "[bot]") : login;
    return databaseId ? { id: databaseId, username } : GHOST_USER;
  });

export const viewerSchema = z.object({ viewer: actorSchema.refine((person) => person !== GHOST_USER) });

export const commentSchema = z.object({
  fullDatabaseId: idSchema,
  body: z.string(),
  author: actorSchema.nullable(),
  editor: actorSchema.nullable(),
  createdAt: timestampSchema,
  lastEditedAt: optionalStringSchema,
  state: optionalStringSchema,
});
export type CommentData = z.infer<typeof commentSchema>;

export const reviewSchema = commentSchema.extend({ commit: z.object({ oid: z.string() }).nullable() });
export type ReviewData = z.infer<typeof reviewSchema>;

export function createPageSchema<T>(nodeSchema: z.ZodType<T>) {
  return z.object({
    nodes: z.array(nodeSchema),
    pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: optionalStringSchema }),
  });
}
export type GraphqlPage<T> = z.infer<ReturnType<typeof createPageSchema<T>>>;

export const threadSchema = z.object({
  id: z.string(),
  path: optionalStringSchema,
  isResolved: z.boolean(),
  resolvedBy: actorSchema.nullable(),
  comments: createPageSchema(commentSchema),
});

export const errorsSchema = z.array(
  z.union([
    z.string(),
    z.object({ type: optionalStringSchema, message: optionalStringSchema, field: optionalStringSchema }),
  ]),
);
