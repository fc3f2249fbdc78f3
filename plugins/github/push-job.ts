// Describes the job of a `push` workflow, and finds the pull requests that its check gates.

import { type BranchJob, ignoreStatuses, type PluginContext, parseResponse } from "assize/plugin";
import { z } from "zod";
import { readActionsEvent } from "./actions-job.ts";
import { GitHubClient, parseResponseData } from "./client.ts";
import { buildRemote, resolveInstance } from "./locate.ts";
import { openPullRequest } from "./open.ts";
import { branchSchema, shaSchema } from "./schema.ts";

const pushEventSchema = z.object({
  after: shaSchema,
  repository: z.object({ name: z.string(), owner: z.object({ login: z.string() }), default_branch: z.string() }),
});
const listedPullRequestsSchema = z.array(
  z.object({
    number: z.number(),
    head: z.object({ repo: z.object({ id: z.number() }).nullable() }),
    base: z.object({ ref: z.string(), repo: z.object({ id: z.number() }) }),
  }),
);
const checkRunsSchema = z.object({ check_runs: z.array(z.object({ conclusion: z.string().nullable() })) });

export async function loadPushJob(context: PluginContext, branch: string): Promise<BranchJob> {
  const { env, request } = context;
  const { after: commit, repository } = await readActionsEvent(env, pushEventSchema);
  const { default_branch: defaultBranch } = repository;
  const location = { owner: repository.owner.login, repo: repository.name };
  const project = `${location.owner}/${location.repo}`;
  const instance = resolveInstance(env);
  const token = env.GITHUB_TOKEN?.trim();
  const job = {
    project,
    branch,
    commit,
    defaultBranch,
    remote: token ? buildRemote(instance, project, token) : undefined,
  };
  if (!token || branch === defaultBranch) {
    const reason = token ? `${branch} is the default branch` : "GITHUB_TOKEN is not set";
    return { ...job, listMergeRequests: async () => reason, hasPassedFor: async () => false };
  }

  // Only `api` is used, which is not bound to a pull request.
  const { api } = new GitHubClient(context, token, instance, { ...location, number: 0 }, false);
  const mayBeReadOnly = env.GITHUB_ACTOR === "dependabot[bot]";
  return {
    ...job,
    async listMergeRequests() {
      const query = { ...location, head: `${location.owner}:${branch}`, state: "open", per_page: 100 } as const;
      const response = api.paginate("GET /repos/{owner}/{repo}/pulls", query);
      const pulls = await ignoreStatuses([403, 404], parseResponse(listedPullRequestsSchema, response));
      if (!pulls) return "GITHUB_TOKEN lacks the permission pull-requests: read";
      // The filter `head` also matches a fork that has the same owner.
      const ownPulls = pulls.filter(({ head, base }) => head.repo?.id === base.repo.id);
      return ownPulls
        .toSorted((a, b) => a.number - b.number)
        .map(({ number, base }) => ({
          open: (git) => openPullRequest(context, git, { address: { ...location, number }, commit, mayBeReadOnly }),
          async isTargetTrusted() {
            // Each target has its own commit status, so a change of target cannot reuse this review.
            if (request.status || base.ref === defaultBranch) return true;
            const target = api.request("GET /repos/{owner}/{repo}/branches/{branch}", {
              ...location,
              branch: base.ref,
            });
            return (await parseResponseData(branchSchema, target)).protected;
          },
        }));
    },
    async hasPassedFor(ref) {
      if (!env.GITHUB_JOB) return false;
      const parameters = { ...location, ref, check_name: env.GITHUB_JOB };
      const response = api.request("GET /repos/{owner}/{repo}/commits/{ref}/check-runs", parameters);
      const { check_runs: runs } = await parseResponseData(checkRunsSchema, response);
      // Another workflow may have a job of the same name.
      return runs.length > 0 && runs.every(({ conclusion }) => conclusion === "success");
    },
  };
}
