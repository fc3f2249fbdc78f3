// Finds the pull requests of a branch from outside a workflow.

import {
  type BranchQuery,
  ignoreStatuses,
  type PluginContext,
  parseResponse,
  projectOnServer,
  UsageError,
} from "assize/plugin";
import { z } from "zod";
import { GitHubClient, parseResponseData } from "./client.ts";
import { resolveInstance } from "./locate.ts";

const TOKEN_REMEDY = "Set GITHUB_TOKEN to a token that can read the repository's pull requests.";

const repositorySchema = z.object({ id: z.number(), name: z.string(), owner: z.object({ login: z.string() }) });
const sourceRepositorySchema = repositorySchema.extend({ parent: repositorySchema.nullish() });
const pullRequestsSchema = z.array(
  z.object({ number: z.number(), head: z.object({ repo: z.object({ id: z.number() }).nullable() }) }),
);

export async function findPullRequests(context: PluginContext, query: BranchQuery): Promise<string[] | undefined> {
  const instance = resolveInstance(context.env);
  const [owner, repo] = projectOnServer(query, instance.webUrl)?.split("/") ?? [];
  if (!owner || !repo) return undefined;
  const token = context.env.GITHUB_TOKEN?.trim();
  if (!token) throw new UsageError(`GITHUB_TOKEN is not set. ${TOKEN_REMEDY}`);
  // Only `api` is used, which is not bound to a pull request.
  const { api } = new GitHubClient(context, token, instance, { owner, repo, number: 0 }, false);
  const source = await ignoreStatuses(
    [403, 404],
    parseResponseData(sourceRepositorySchema, api.request("GET /repos/{owner}/{repo}", { owner, repo })),
  );
  if (!source) throw new UsageError(`${instance.webUrl}/${owner}/${repo} cannot be read. ${TOKEN_REMEDY}`);

  const filter = { head: `${source.owner.login}:${query.branch}`, state: "open" } as const;
  const urls = (source.parent ? [source, source.parent] : [source]).map(async (target) => {
    const location = { owner: target.owner.login, repo: target.name };
    const response = api.paginate("GET /repos/{owner}/{repo}/pulls", { ...location, ...filter });
    // The filter `head` also matches another fork that has the same owner.
    return (await parseResponse(pullRequestsSchema, response))
      .filter(({ head }) => head.repo?.id === source.id)
      .map(({ number }) => `${instance.webUrl}/${location.owner}/${location.repo}/pull/${number}`);
  });
  return (await Promise.all(urls)).flat();
}
