import {
  createVersionFetcher,
  type Dialect,
  encodeUrlPath,
  type MergeRequest,
  memoizeRoleLookup,
  type Person,
  type PluginContext,
} from "assize/plugin";
import { setApproved, setChangesRequested } from "./approval.ts";
import type { GitLabClient } from "./client.ts";
import { createCommentAccess } from "./comments.ts";
import type { RevisionResolver } from "./revision-resolver.ts";
import { isBotUser, isProjectBot, readRole } from "./roles.ts";
import type { DiffRefs, MergeRequestData } from "./schema.ts";
import { createStatusSetter } from "./status.ts";

const MAX_LINES_ABOVE_SUGGESTION = 100;

interface MergeRequestDependencies {
  context: PluginContext;
  client: GitLabClient;
  revisionResolver: RevisionResolver;
  data: MergeRequestData;
  diffRefs: DiffRefs;
  self: Person;
  projectPath: string;
  projectUrl: string;
  requiresResolvedThreads: boolean;
}

export function createMergeRequest(dependencies: MergeRequestDependencies): MergeRequest {
  const { context, client, revisionResolver, data, diffRefs, self, projectPath, projectUrl } = dependencies;
  const [, iid] = client.mergeRequestKey;
  const head = diffRefs.head_sha;
  const jobName = context.request.mr ? undefined : context.env.CI_JOB_NAME?.replace(/[`\r\n]/g, " ");
  return {
    url: `${projectUrl}/-/merge_requests/${iid}`,
    project: projectPath,
    number: iid,
    author: data.author,
    draft: data.draft ?? data.work_in_progress ?? false,
    labels: data.labels ?? [],
    head,
    self,
    jobUrl: context.env.CI_JOB_URL || undefined,
    dialect: createDialect(projectUrl),
    rerunHint: jobName ? `retry the \`${jobName}\` job` : "run the review again",
    // Only templates/central.yml, which comment webhooks trigger, sets this variable.
    startsRunOnComment: Boolean(context.env.ASSIZE_JOB_MR) && context.env.CI_PIPELINE_SOURCE === "parent_pipeline",

    async versions() {
      return (await client.fetchVersions()).map((version) => ({
        base: version.base_commit_sha,
        head: version.head_commit_sha,
        createdAt: version.created_at,
        patchId: version.patch_id_sha ?? undefined,
      }));
    },
    fetchVersion: createVersionFetcher((commits) => revisionResolver.ensureCommits(commits)),
    async isCurrent() {
      const latest = await client.fetchMergeRequest();
      // The same commit has a different diff against a different target branch.
      return isAtCommit(latest, head) && latest.target_branch === data.target_branch;
    },
    requiresResolvedThreads: async () => dependencies.requiresResolvedThreads,
    roleOf: memoizeRoleLookup(self, (person) => readRole(client, person)),
    isProjectBot: (person) => isProjectBot(client, person),
    isBot: (person) => isBotUser(client, person),
    ...createCommentAccess(client, projectPath, self, diffRefs, context.log),
    setApproved: (approved) => setApproved(client, self, head, approved),
    setChangesRequested: (requested) => setChangesRequested(client, self, projectPath, requested),
    setStatus: createStatusSetter(client, head, context.env.CI_JOB_URL || undefined),
  };
}

/** Returns whether `diff_refs` exists and its head equals both `sha` and `commit`, ignoring either if it is unset. */
export function isAtCommit({ sha, diff_refs }: MergeRequestData, commit: string | undefined): boolean {
  return diff_refs !== undefined && [sha, commit].every((candidate) => !candidate || candidate === diff_refs.head_sha);
}

function createDialect(projectUrl: string): Dialect {
  return {
    bodyLimit: 1_000_000,
    fileUrl(commit, path, lines) {
      const anchor = lines ? `#L${lines.start}${lines.end > lines.start ? `-${lines.end}` : ""}` : "";
      return `${projectUrl}/-/blob/${commit}/${encodeUrlPath(path)}${anchor}`;
    },
    // A thread is anchored on its last line.
    suggestionFence: (lineCount) =>
      lineCount - 1 <= MAX_LINES_ABOVE_SUGGESTION ? `suggestion:-${lineCount - 1}+0` : undefined,
  };
}
