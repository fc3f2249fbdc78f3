// Finds the merge requests of a branch from outside a pipeline.

import { type BranchQuery, type PluginContext, projectOnServer, UsageError } from "assize/plugin";
import { z } from "zod";
import { GitLabClient, parseOptionalResponse } from "./client.ts";
import { resolveInstance } from "./locate.ts";

const TOKEN_REMEDY = "Set GITLAB_TOKEN to an access token with the read_api scope that can read the project.";

const projectSchema = z.object({ id: z.number(), path_with_namespace: z.string() });
const sourceProjectSchema = projectSchema.extend({ forked_from_project: projectSchema.nullish() });
const mergeRequestsSchema = z.array(z.object({ iid: z.number(), source_project_id: z.number().nullish() }));

export async function findMergeRequests(context: PluginContext, query: BranchQuery): Promise<string[] | undefined> {
  const instance = resolveInstance(context.env);
  const project = projectOnServer(query, instance.webUrl);
  if (!project) return undefined;
  const token = context.env.GITLAB_TOKEN?.trim();
  if (!token) throw new UsageError(`GITLAB_TOKEN is not set. ${TOKEN_REMEDY}`);
  // Only `api` is used, which is not bound to a merge request.
  const { api } = await GitLabClient.create(context, token, instance, { project, iid: 0 });
  const source = await parseOptionalResponse(sourceProjectSchema, api.Projects.show(project));
  if (!source) throw new UsageError(`${instance.webUrl}/${project} cannot be read. ${TOKEN_REMEDY}`);

  const targets = source.forked_from_project ? [source, source.forked_from_project] : [source];
  const urls = targets.map(async ({ id, path_with_namespace: path }) => {
    const response = api.MergeRequests.all({ projectId: id, sourceBranch: query.branch, state: "opened" });
    // Other forks can have a branch of the same name.
    return ((await parseOptionalResponse(mergeRequestsSchema, response)) ?? [])
      .filter(({ source_project_id }) => source_project_id === source.id)
      .map(({ iid }) => `${instance.webUrl}/${path}/-/merge_requests/${iid}`);
  });
  return (await Promise.all(urls)).flat();
}
