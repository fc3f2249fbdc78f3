// Schemas for GitLab responses. A field is required only if there is no safe fallback for it.

import { z } from "zod";

const idSchema = z.union([z.number(), z.string()]).transform(String);
const optionalStringSchema = z.string().nullish();
const optionalBooleanSchema = z.boolean().nullish();
const timestampSchema = z.string().transform(Date.parse).pipe(z.number());

export const shaSchema = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/);

export const createdResourceSchema = z.object({ id: idSchema });

export const personSchema = z.object({ id: idSchema, username: z.string() });

export const userSchema = z.object({ bot: optionalBooleanSchema });

export const memberSchema = z.object({
  access_level: z.number(),
  state: optionalStringSchema,
  membership_state: optionalStringSchema,
  bot: optionalBooleanSchema,
});

export const projectSchema = z.object({
  path_with_namespace: optionalStringSchema,
  default_branch: optionalStringSchema,
  visibility: optionalStringSchema,
  issues_access_level: optionalStringSchema,
  merge_requests_access_level: optionalStringSchema,
  only_allow_merge_if_all_discussions_are_resolved: optionalBooleanSchema,
});
export type ProjectData = z.infer<typeof projectSchema>;

export const branchSchema = z.object({
  protected: optionalBooleanSchema,
  default: optionalBooleanSchema,
  commit: z.object({ id: shaSchema }).nullish(),
});
export type GitLabBranch = z.infer<typeof branchSchema>;

export const commitSchema = z.object({ parent_ids: z.array(z.string()) });

export const statusesSchema = z.array(
  z.object({
    name: optionalStringSchema,
    ref: optionalStringSchema,
    status: optionalStringSchema,
    description: optionalStringSchema,
  }),
);

const diffRefsSchema = z.object({ base_sha: shaSchema, start_sha: shaSchema, head_sha: shaSchema });
export type DiffRefs = z.infer<typeof diffRefsSchema>;

export const mergeRequestSchema = z.object({
  title: z.string(),
  description: optionalStringSchema,
  web_url: optionalStringSchema,
  author: personSchema,
  draft: optionalBooleanSchema,
  work_in_progress: optionalBooleanSchema,
  labels: z.array(z.string()).nullish(),
  source_branch: optionalStringSchema,
  target_branch: z.string(),
  source_project_id: idSchema.nullish(),
  target_project_id: idSchema.nullish(),
  sha: optionalStringSchema,
  /** Null, or filled with nulls, until GitLab has computed the diff. */
  diff_refs: diffRefsSchema.optional().catch(undefined),
  detailed_merge_status: optionalStringSchema,
  head_pipeline: z
    .object({ id: z.number(), project_id: idSchema, sha: shaSchema, ref: z.string() })
    .optional()
    .catch(undefined),
});
export type MergeRequestData = z.infer<typeof mergeRequestSchema>;

export const versionsSchema = createLenientArraySchema(
  z.object({
    base_commit_sha: shaSchema,
    head_commit_sha: shaSchema,
    created_at: timestampSchema,
    patch_id_sha: optionalStringSchema,
  }),
);

export const issuesSchema = createLenientArraySchema(
  z.object({
    title: z.string(),
    description: optionalStringSchema,
    project_id: idSchema.nullish(),
    confidential: optionalBooleanSchema,
  }),
);

export const approvalsSchema = z.object({ approved_by: z.array(z.object({ user: z.object({ id: idSchema }) })) });

const noteSchema = z.object({
  id: idSchema,
  body: z.string(),
  author: personSchema,
  created_at: timestampSchema,
  updated_at: timestampSchema.nullish(),
  system: optionalBooleanSchema,
  internal: optionalBooleanSchema,
  /** The name of `internal` before GitLab 15. */
  confidential: optionalBooleanSchema,
  position: z.object({ new_path: optionalStringSchema, old_path: optionalStringSchema }).nullish().catch(undefined),
  resolvable: optionalBooleanSchema,
  resolved: optionalBooleanSchema,
  resolved_by: personSchema.nullish(),
  resolved_at: timestampSchema.nullish(),
});
export type GitLabNote = z.infer<typeof noteSchema>;

export const discussionsSchema = z.array(z.object({ id: idSchema, notes: z.array(noteSchema) }));

export const createdThreadSchema = z.object({ notes: z.tuple([createdResourceSchema], z.unknown()) });

export const graphqlResponseSchema = z.object({
  data: z.unknown().optional(),
  errors: z
    .array(z.object({ message: z.string(), extensions: z.object({ code: optionalStringSchema }).nullish() }))
    .nullish(),
});

/** Creates the schema of a GraphQL response that selects `fields` of one merge request. */
export function createMergeRequestFieldsSchema<T>(fields: z.ZodType<T>): z.ZodType<T> {
  return z.object({ project: z.object({ mergeRequest: fields }) }).transform((data) => data.project.mergeRequest);
}

/** Creates an array schema that drops entries not matching `item`, such as a version without a diff. */
function createLenientArraySchema<T>(item: z.ZodType<T>) {
  return z.array(z.unknown()).transform((items) => items.flatMap((entry) => item.safeParse(entry).data ?? []));
}
