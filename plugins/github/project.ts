import {
  getErrorMessage,
  type HostedProject,
  hasStatus,
  ignoreStatuses,
  type MergedMergeRequest,
  type ProjectContext,
  type ProposalMergeRequest,
  parseResponse,
  UsageError,
} from "assize/plugin";
import { z } from "zod";
import { GitHubClient, parseResponseData } from "./client.ts";
import { encodeBasicCredentials, resolveInstance } from "./locate.ts";
import { readRole } from "./pull-request.ts";
import { branchSchema, GHOST_USER, pullRequestSchema, shaSchema, viewerSchema } from "./schema.ts";
import { parseCommentId, readThreads } from "./threads.ts";

const TOKEN_REMEDY =
  "Set GITHUB_TOKEN to a token with the permissions contents and pull-requests: read, or write for --open-mr.";
const COMMENT_ANCHOR_PREFIXES: Record<string, string> = {
  issue: "issuecomment-",
  inline: "discussion_r",
  review: "pullrequestreview-",
};

const listedPullRequestSchema = pullRequestSchema.extend({
  number: z.number(),
  state: z.string(),
  merged_at: z.string().nullish(),
  updated_at: z.string(),
});
const listedPullRequestsSchema = z.array(listedPullRequestSchema);
const gitObjectSchema = z.object({ sha: shaSchema });

export async function openProject(context: ProjectContext): Promise<HostedProject> {
  const { env, git, project } = context;
  const instance = resolveInstance(env);
  const token = env.GITHUB_TOKEN?.trim();
  if (!token) throw new UsageError(`GITHUB_TOKEN is not set. ${TOKEN_REMEDY}`);
  const [, owner, repo] = /^([\w.-]+)\/([\w.-]+)$/.exec(project) ?? [];
  if (!owner || !repo) throw new UsageError(`${project} is not a GitHub repository. Pass --project owner/name.`);
  const repository = { owner, repo };
  const createClient = (number: number) => new GitHubClient(context, token, instance, { ...repository, number }, false);
  // Calls on the repository do not use the number.
  const client = createClient(0);
  const { api, transport } = client;
  const [{ viewer: self }, { default_branch: defaultBranch }] = await Promise.all([
    parseResponse(viewerSchema, api.graphql("query { viewer { login databaseId } }")),
    parseResponseData(z.object({ default_branch: z.string() }), api.request("GET /repos/{owner}/{repo}", repository)),
  ]).catch((error: unknown) => {
    if (error instanceof UsageError || !hasStatus(error, 403, 404)) throw error;
    throw new UsageError(
      `${getErrorMessage(error)} Either ${instance.webUrl} has no repository ${project}, or the token cannot access it. Check --project. ${TOKEN_REMEDY}`,
    );
  });
  const projectUrl = `${instance.webUrl}/${project}`;
  const buildUrl = (number: number) => `${projectUrl}/pull/${number}`;

  function toMergedMergeRequest(pull: z.infer<typeof listedPullRequestSchema>): MergedMergeRequest {
    return {
      number: pull.number,
      author: pull.user ? { id: pull.user.id, username: pull.user.login } : GHOST_USER,
      sourceBranch: pull.head.ref,
      mergedAt: Date.parse(pull.merged_at ?? ""),
      // With `self`, the review bodies of a token's human owner would be omitted.
      readThreads: () => readThreads(createClient(pull.number), GHOST_USER),
      getCommentUrl(id) {
        const { kind = "", number } = parseCommentId(id);
        return `${buildUrl(pull.number)}#${COMMENT_ANCHOR_PREFIXES[kind]}${number}`;
      },
    };
  }

  async function listBranchMergeRequests(branch: string): Promise<ProposalMergeRequest[]> {
    const parameters = { ...repository, state: "all", head: `${owner}:${branch}`, per_page: 100 } as const;
    const response = api.request("GET /repos/{owner}/{repo}/pulls", parameters);
    return (await parseResponseData(listedPullRequestsSchema, response))
      .filter(({ head }) => `${head.repo?.owner.login}/${head.repo?.name}`.toLowerCase() === project.toLowerCase())
      .map(({ number, state, head, body }) => ({
        number,
        url: buildUrl(number),
        isOpen: state === "open",
        head: head.sha,
        description: body ?? "",
      }));
  }

  async function readBranchTip(branch: string): Promise<string | undefined> {
    const response = api.request("GET /repos/{owner}/{repo}/branches/{branch}", { ...repository, branch });
    return (await ignoreStatuses([404], parseResponseData(branchSchema, response)))?.commit.sha;
  }

  /** An unreferenced object has no effect, so a repeated request is harmless. */
  async function createGitObject(sendRequest: () => Promise<{ data: unknown }>): Promise<string> {
    const write = () => parseResponseData(gitObjectSchema, sendRequest());
    return (await transport.writeOnce(write, async () => undefined).catch(explainRejectedWrite)).sha;
  }

  return {
    self,
    defaultBranch,
    async fetchBranch(branch) {
      const tip = await readBranchTip(branch);
      const remote = { url: `${projectUrl}.git`, authorization: `Basic ${encodeBasicCredentials(token)}` };
      if (tip) await git.ensure([tip], { refs: [`refs/heads/${branch}`], remote });
      return tip;
    },
    readRole: (user) => readRole(client, user),
    // An app can comment only where it is installed.
    isProjectBot: async ({ username }) => username.endsWith("[bot]"),
    async listMergedMergeRequests(since) {
      const parameters = { ...repository, state: "closed", sort: "updated", direction: "desc", per_page: 100 } as const;
      const mergeRequests: MergedMergeRequest[] = [];
      for await (const page of api.paginate.iterator("GET /repos/{owner}/{repo}/pulls", parameters)) {
        const pulls = await parseResponseData(listedPullRequestsSchema, Promise.resolve(page));
        mergeRequests.push(...pulls.filter((pull) => pull.merged_at).map(toMergedMergeRequest));
        if (pulls.some((pull) => Date.parse(pull.updated_at) < since)) break;
      }
      return mergeRequests;
    },
    listBranchMergeRequests,
    // The branch moves in one step: GitHub closes a pull request whose branch is reset to its base.
    async replaceBranch({ branch, hasBranch, parent, message, path, text }) {
      const parentCommit = await parseResponseData(
        z.object({ tree: gitObjectSchema }),
        api.request("GET /repos/{owner}/{repo}/git/commits/{commit_sha}", { ...repository, commit_sha: parent }),
      );
      const tree = await createGitObject(() =>
        api.request("POST /repos/{owner}/{repo}/git/trees", {
          ...repository,
          base_tree: parentCommit.tree.sha,
          tree: [{ path, mode: "100644", type: "blob", content: text }],
        }),
      );
      const sha = await createGitObject(() =>
        api.request("POST /repos/{owner}/{repo}/git/commits", { ...repository, message, tree, parents: [parent] }),
      );
      async function moveBranch(): Promise<true> {
        const parameters = { ...repository, sha };
        await (hasBranch
          ? api.request("PATCH /repos/{owner}/{repo}/git/refs/{ref}", {
              ...parameters,
              ref: `heads/${branch}`,
              force: true,
            })
          : api.request("POST /repos/{owner}/{repo}/git/refs", { ...parameters, ref: `refs/heads/${branch}` }));
        return true;
      }
      await transport
        .writeOnce(moveBranch, async () => (await readBranchTip(branch)) === sha)
        .catch(explainRejectedWrite);
    },
    openMergeRequest({ branch, title, description }) {
      async function createPullRequest(): Promise<string> {
        const parameters = { ...repository, head: branch, base: defaultBranch, title, body: description };
        const response = api.request("POST /repos/{owner}/{repo}/pulls", parameters);
        return buildUrl((await parseResponseData(listedPullRequestSchema, response)).number);
      }
      const findUrl = async () => (await listBranchMergeRequests(branch)).find(({ isOpen }) => isOpen)?.url;
      return transport.writeOnce(createPullRequest, findUrl).catch(explainRejectedWrite);
    },
    async updateDescription(number, body) {
      await api
        .request("PATCH /repos/{owner}/{repo}/pulls/{pull_number}", { ...repository, pull_number: number, body })
        .catch(explainRejectedWrite);
    },
  };
}

function explainRejectedWrite(error: unknown): never {
  if (!hasStatus(error, 403, 404, 422)) throw error;
  // A token error ends with the permissions that a review needs.
  const [cause] = getErrorMessage(error).split(" Set GITHUB_TOKEN");
  throw new UsageError(
    `${cause} ${TOKEN_REMEDY} Rulesets must allow it to push the branch, and github.token also needs the setting "Allow GitHub Actions to create and approve pull requests".`,
  );
}
