import {
  type GitAccess,
  getErrorMessage,
  hasStatus,
  ignoreStatuses,
  type LinkedIssue,
  type PluginContext,
  parseResponse,
  ReviewError,
  readLinkedIssues,
  type Subject,
  UsageError,
} from "assize/plugin";
import { type ActionsJob, isJobForPullRequest, readActionsJob } from "./actions-job.ts";
import { GitHubClient, parseResponseData, TOKEN_REMEDY } from "./client.ts";
import { buildRemote, parsePullRequestUrl, resolveInstance } from "./locate.ts";
import { createPullRequest } from "./pull-request.ts";
import { branchSchema, issueSchema, type PullRequestData, viewerSchema } from "./schema.ts";

/** Opens the pull request of `pushJob` in a `push` workflow, and otherwise that of `--mr` or of the event. */
export async function openPullRequest(context: PluginContext, git: GitAccess, pushJob?: ActionsJob): Promise<Subject> {
  const { env, request, log } = context;
  const instance = resolveInstance(env);
  const actionsJob = pushJob ?? (await readActionsJob(env));
  const address = request.mr ? parsePullRequestUrl(request.mr, instance) : actionsJob?.address;
  if (!address) {
    throw new UsageError(
      "This job was triggered by a comment on an issue. Add the condition github.event.issue.pull_request to the job.",
    );
  }
  const job = actionsJob && isJobForPullRequest(actionsJob, address) ? actionsJob : undefined;
  const token = env.GITHUB_TOKEN?.trim();
  if (!token) throw new UsageError(`GITHUB_TOKEN is not set. ${TOKEN_REMEDY} In Actions, that is github.token.`);

  const client = new GitHubClient(context, token, instance, address, job?.mayBeReadOnly ?? false);
  const [{ viewer: self }, pull] = await Promise.all([
    // `GET /user` rejects app tokens, including the Actions token.
    parseResponse(viewerSchema, client.api.graphql("query { viewer { login databaseId } }")),
    waitForPullRequestHead(client, job?.commit),
  ]).catch((error: unknown) => {
    if (error instanceof UsageError || !hasStatus(error, 403, 404)) throw error;
    const possibleCauses = `Either ${instance.webUrl} has no such pull request, or the token cannot access it.`;
    throw new UsageError(`${getErrorMessage(error)} ${possibleCauses} ${TOKEN_REMEDY}`);
  });

  const projectUrl = `${instance.webUrl}/${address.owner}/${address.repo}`;
  const remote = buildRemote(instance, `${address.owner}/${address.repo}`, token);
  const refs = [
    `refs/pull/${address.number}/head`,
    ...[pull.base.ref, pull.base.repo.default_branch].map((name) => `refs/heads/${name}`),
  ];
  const ensureCommits = (commits: string[]) => git.ensure(commits, { refs: [...new Set(refs)], remote });
  return {
    title: pull.title,
    description: pull.body ?? "",
    linkedIssues: () => readLinkedIssues(pull.base.repo.full_name, log, () => fetchLinkedIssues(client)),
    async revisions() {
      const head = pull.head.sha;
      const [base, tip] = await Promise.all([
        client.fetchMergeBase(pull.base.sha, head),
        fetchTrustedBranchTip(client, pull),
      ]);
      // If the trusted branch is the source branch, read the policy from `base`, which excludes the change.
      const policy = tip === head ? base : tip;
      await ensureCommits([base, head, policy]);
      return { base, head, policy };
    },
    mergeRequest: createPullRequest({
      context,
      client,
      pull,
      self,
      projectUrl,
      ensureCommits,
      isActionsJob: job !== undefined,
    }),
  };
}

/** Polls until the head is `commit`, because a job can start before the API reports its commit. */
async function waitForPullRequestHead(client: GitHubClient, commit: string | undefined): Promise<PullRequestData> {
  const isAtCommit = ({ head }: PullRequestData) => commit === undefined || head.sha === commit;
  const pull = await client.transport.pollUntil(() => client.fetchPullRequest(), isAtCommit);
  if (isAtCommit(pull)) return pull;
  throw new ReviewError(
    `The pull request is still at ${pull.head.sha.slice(0, 8)}, but this job is for ${commit?.slice(0, 8)}. Run the job again, unless a newer commit has replaced it.`,
  );
}

async function fetchTrustedBranchTip(
  { api, repositoryParameters }: GitHubClient,
  { base }: PullRequestData,
): Promise<string> {
  const fetchBranch = (branch: string) =>
    parseResponseData(
      branchSchema,
      api.request("GET /repos/{owner}/{repo}/branches/{branch}", { ...repositoryParameters, branch }),
    );
  const target = base.ref === base.repo.default_branch ? undefined : await ignoreStatuses([404], fetchBranch(base.ref));
  return (target?.protected ? target : await fetchBranch(base.repo.default_branch)).commit.sha;
}

async function fetchLinkedIssues(client: GitHubClient): Promise<LinkedIssue[]> {
  const issues = await client.fetchConnectionNodes(
    issueSchema.nullable(),
    "closingIssuesReferences",
    "title body repository { nameWithOwner }",
  );
  // An issue that the token cannot read is null. GitHub has no confidential issues.
  return issues
    .filter((issue) => issue !== null)
    .map(({ title, body, repository }) => ({
      title,
      description: body,
      project: repository.nameWithOwner,
      confidential: false,
    }));
}
