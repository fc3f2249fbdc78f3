import {
  type GitAccess,
  getErrorMessage,
  hasStatus,
  type LinkedIssue,
  type PluginContext,
  parseResponse,
  ReviewError,
  readLinkedIssues,
  type Subject,
  UsageError,
} from "assize/plugin";
import { GitLabClient, parseOptionalResponse, TOKEN_REMEDY } from "./client.ts";
import {
  buildRemote,
  getInstanceRelativePath,
  getPipelineCommit,
  type MergeRequestAddress,
  parseMergeRequestUrl,
  readPipelineAddress,
  resolveInstance,
} from "./locate.ts";
import { createMergeRequest, isAtCommit } from "./merge-request.ts";
import { createPipelineSubject } from "./pipeline-subject.ts";
import { RevisionResolver } from "./revision-resolver.ts";
import { branchSchema, issuesSchema, type ProjectData, personSchema, projectSchema } from "./schema.ts";

/** Opens `branchAddress` in a branch pipeline, and otherwise the merge request of `--mr` or of the pipeline. */
export async function openMergeRequest(
  context: PluginContext,
  git: GitAccess,
  branchAddress?: MergeRequestAddress,
): Promise<Subject> {
  const { env, request, log } = context;
  const instance = resolveInstance(env);
  const address = branchAddress ?? (request.mr ? parseMergeRequestUrl(request.mr, instance) : readPipelineAddress(env));
  const token = env.GITLAB_TOKEN?.trim();
  if (!token) {
    if (request.mr) throw new UsageError(`GITLAB_TOKEN is not set. ${TOKEN_REMEDY}`);
    if (request.dryRun || request.command === "plan") return createPipelineSubject(context, git, instance, address);
    throw new UsageError(
      `GITLAB_TOKEN is not set. ${TOKEN_REMEDY} A protected variable is not available in merge request pipelines, and CI_JOB_TOKEN cannot comment. To review without posting, pass --dry-run.`,
    );
  }

  const client = await GitLabClient.create(context, token, instance, address);
  const { api } = client;
  const [self, { data, refs: diffRefs }, project] = await Promise.all([
    parseResponse(personSchema, api.Users.showCurrentUser()),
    waitForMergeRequestDiff(client, request.mr ? undefined : getPipelineCommit(env)),
    parseOptionalResponse(projectSchema, api.Projects.show(address.project)),
  ]).catch((error: unknown) => {
    if (error instanceof UsageError || !hasStatus(error, 403, 404)) throw error;
    throw new UsageError(
      `${getErrorMessage(error)} Either there is no such merge request on ${instance.webUrl}, or the token cannot access it. ${TOKEN_REMEDY}`,
    );
  });

  const path =
    project?.path_with_namespace ??
    address.projectPath ??
    getInstanceRelativePath(instance, data.web_url)?.split("/-/")[0];
  const revisionResolver = new RevisionResolver(context, git, {
    iid: address.iid,
    project: address.project,
    targetBranch: data.target_branch,
    defaultBranch: project?.default_branch ?? undefined,
    remote: buildRemote(instance, path, token),
    lookUpBranch: (name) => parseOptionalResponse(branchSchema, api.Branches.show(address.project, name)),
  });
  const projectPath = path ?? address.project;
  const projectUrl = data.web_url?.split("/-/")[0] ?? `${instance.webUrl}/${projectPath}`;
  return {
    title: data.title,
    description: data.description ?? "",
    linkedIssues: () =>
      readLinkedIssues(data.target_project_id ?? undefined, log, () => fetchLinkedIssues(client, project)),
    revisions: () => revisionResolver.resolveRevisions(diffRefs),
    mergeRequest: createMergeRequest({
      context,
      client,
      revisionResolver,
      data,
      diffRefs,
      self,
      projectPath,
      projectUrl,
      requiresResolvedThreads: project?.only_allow_merge_if_all_discussions_are_resolved !== false,
    }),
  };
}

async function fetchLinkedIssues(client: GitLabClient, project: ProjectData | undefined): Promise<LinkedIssue[]> {
  const issues = await parseOptionalResponse(
    issuesSchema,
    client.api.MergeRequests.allIssuesClosed(...client.mergeRequestKey),
  );
  // A public or internal project can restrict its issues to members while non-members read its merge requests.
  // A fine-grained token may be able to read the issues but not those settings.
  const areIssuesRestricted =
    !project ||
    (project.issues_access_level === "private" &&
      project.merge_requests_access_level !== "private" &&
      project.visibility !== "private");
  return (issues ?? []).map((issue) => ({
    title: issue.title,
    description: issue.description ?? "",
    project: issue.project_id ?? undefined,
    confidential: areIssuesRestricted || (issue.confidential ?? true),
  }));
}

/** Polls until GitLab has computed the diff for `commit`, or for the latest commit if `commit` is undefined. */
async function waitForMergeRequestDiff(client: GitLabClient, commit: string | undefined) {
  const data = await client.transport.pollUntil(
    () => client.fetchMergeRequest(),
    (mergeRequest) => isAtCommit(mergeRequest, commit),
  );
  if (data.diff_refs && isAtCommit(data, commit)) return { data, refs: data.diff_refs };

  const latestCommit = data.sha ?? data.diff_refs?.head_sha;
  if (!commit || !latestCommit || latestCommit === commit) {
    throw new ReviewError("GitLab has not yet computed the diff of this merge request's latest commit. Try again.");
  }
  const isSuperseded = (await client.fetchVersions()).some((version) => version.head_commit_sha === commit);
  const [expectedSha, actualSha] = [commit.slice(0, 8), latestCommit.slice(0, 8)];
  throw new ReviewError(
    isSuperseded
      ? `A newer commit, ${actualSha}, has replaced this pipeline's commit ${expectedSha}. Its own pipeline will review it.`
      : `The merge request is still at ${actualSha}, but this pipeline is for ${expectedSha}. Retry the job, unless a newer commit has replaced it.`,
  );
}
