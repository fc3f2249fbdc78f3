// Describes the job of a branch pipeline, and finds the merge requests that the pipeline gates.

import {
  type BranchJob,
  type BranchMergeRequest,
  ignoreStatuses,
  type PluginContext,
  parseResponse,
  UsageError,
} from "assize/plugin";
import { z } from "zod";
import { GitLabClient, parseOptionalResponse } from "./client.ts";
import { buildRemote, type MergeRequestAddress, resolveInstance } from "./locate.ts";
import { openMergeRequest } from "./open.ts";
import { branchSchema, shaSchema, statusesSchema } from "./schema.ts";

const listedMergeRequestSchema = z.object({
  iid: z.number(),
  state: z.string(),
  source_project_id: z.number().nullish(),
  target_branch: z.string(),
});
type ListedMergeRequest = z.infer<typeof listedMergeRequestSchema>;

export async function loadBranchJob(context: PluginContext): Promise<BranchJob> {
  const { env } = context;
  const { CI_COMMIT_BRANCH: branch, CI_DEFAULT_BRANCH: defaultBranch, CI_PROJECT_ID: project } = env;
  const { CI_PROJECT_PATH: projectPath, CI_JOB_NAME: jobName } = env;
  const commit = shaSchema.safeParse(env.CI_COMMIT_SHA).data;
  if (!branch || !defaultBranch || !project || !projectPath || !commit)
    throw new UsageError(
      "A branch pipeline needs CI_COMMIT_SHA, CI_DEFAULT_BRANCH, CI_PROJECT_ID and CI_PROJECT_PATH. In a container, pass these variables; to review the checkout, pass --local.",
    );
  const instance = resolveInstance(env);
  const token = env.GITLAB_TOKEN?.trim();
  const remote = buildRemote(instance, projectPath, token || env.CI_JOB_TOKEN);
  const job = { project: projectPath, branch, commit, defaultBranch, remote };
  if (!token)
    return { ...job, listMergeRequests: async () => "GITLAB_TOKEN is not set", hasPassedFor: async () => false };

  // Only `api` is used, which is not bound to a merge request.
  const { api } = await GitLabClient.create(context, token, instance, { project, iid: 0 });
  function describeMergeRequest(address: MergeRequestAddress, data: ListedMergeRequest): BranchMergeRequest {
    return {
      open: (git) => openMergeRequest(context, git, address),
      async isTargetTrusted() {
        const target = await parseResponse(branchSchema, api.Branches.show(address.project, data.target_branch));
        return Boolean(target.default || target.protected);
      },
    };
  }
  return {
    ...job,
    // CI_OPEN_MERGE_REQUESTS lists at most four, as of the pipeline's creation. The API is current in a retried job,
    // but lists by target project, so only the variable names a fork's merge requests to its parent.
    async listMergeRequests() {
      const response = api.MergeRequests.all({ projectId: project, sourceBranch: branch, state: "opened" });
      const listed = await ignoreStatuses([403, 404], parseResponse(z.array(listedMergeRequestSchema), response));
      const mergeRequests = (listed ?? [])
        .filter(({ source_project_id }) => String(source_project_id) === project)
        .toSorted((a, b) => a.iid - b.iid)
        .map((data) => describeMergeRequest({ project, projectPath, iid: data.iid }, data));
      let hasUnreadable = !listed;
      for (const address of parseReferences(env.CI_OPEN_MERGE_REQUESTS)) {
        if (listed && address.project === projectPath) continue;
        const show = api.MergeRequests.show(address.project, address.iid);
        const data = await parseOptionalResponse(listedMergeRequestSchema, show);
        hasUnreadable ||= !data;
        if (data?.state === "opened") mergeRequests.push(describeMergeRequest(address, data));
      }
      return mergeRequests.length === 0 && hasUnreadable
        ? "GITLAB_TOKEN cannot read this branch's merge requests"
        : mergeRequests;
    },
    async hasPassedFor(sha) {
      const statuses = await parseResponse(statusesSchema, api.Commits.allStatuses(project, sha, { name: jobName }));
      const jobStatuses = statuses.filter(({ name }) => name === jobName);
      // A merge request pipeline reviews only the commits since its target, which may itself be unreviewed.
      const hasBranchJob = jobStatuses.some(({ ref }) => !ref?.startsWith("refs/merge-requests/"));
      return hasBranchJob && jobStatuses.every(({ status }) => status === "success");
    },
  };
}

/** Parses a list such as `group/app!7,group/app!9`. */
function parseReferences(text = ""): MergeRequestAddress[] {
  return [...text.matchAll(/([\w./-]+)!(\d+)/g)].map(([, path = "", iid]) => ({
    project: path,
    projectPath: path,
    iid: Number(iid),
  }));
}
