import {
  createVersionFetcher,
  type Dialect,
  encodeUrlPath,
  ignoreStatuses,
  type MergeRequest,
  memoizeRoleLookup,
  type Person,
  type PluginContext,
  type Role,
} from "assize/plugin";
import { buildRunUrl } from "./actions-job.ts";
import { createApprovalAccess } from "./approval.ts";
import { type GitHubClient, parseResponseData } from "./client.ts";
import { createCommentAccess } from "./comments.ts";
import { requiresResolvedConversations } from "./conversation-rule.ts";
import { GHOST_USER, type PullRequestData, permissionSchema } from "./schema.ts";
import { createStatusSetter } from "./status.ts";
import { readVersions } from "./versions.ts";

interface PullRequestDependencies {
  context: PluginContext;
  client: GitHubClient;
  pull: PullRequestData;
  self: Person;
  projectUrl: string;
  ensureCommits(commits: string[]): Promise<void>;
  /** Whether the run is an Actions job triggered by this pull request. */
  isActionsJob: boolean;
}

export function createPullRequest({
  context,
  client,
  pull,
  self,
  projectUrl,
  ensureCommits,
  isActionsJob,
}: PullRequestDependencies): MergeRequest {
  const { env, log } = context;
  const number = client.pullParameters.pull_number;
  const head = pull.head.sha;
  const workflow = isActionsJob ? env.GITHUB_WORKFLOW?.replace(/[`\r\n]/g, " ") : undefined;
  async function isCurrent(): Promise<boolean> {
    const latest = await client.fetchPullRequest();
    return latest.head.sha === head && latest.base.ref === pull.base.ref;
  }
  return {
    url: `${projectUrl}/pull/${number}`,
    project: pull.base.repo.full_name,
    number,
    author: pull.user ? { id: pull.user.id, username: pull.user.login } : GHOST_USER,
    draft: pull.draft,
    labels: pull.labels.map(({ name }) => name),
    head,
    self,
    jobUrl: buildRunUrl(env),
    dialect: createDialect(projectUrl),
    rerunHint: workflow ? `re-run the \`${workflow}\` workflow if it does not start by itself` : "run the review again",
    // These are the events of workflow.yml. A workflow with other events may not have a comment trigger.
    startsRunOnComment: ["workflow_run", "issue_comment"].includes(env.GITHUB_EVENT_NAME ?? ""),
    versions: () => readVersions(client, pull, log),
    fetchVersion: createVersionFetcher(ensureCommits),
    roleOf: memoizeRoleLookup(self, (person) => readRole(client, person)),
    // Only an app has this suffix, and it can comment under its own name only where it is installed.
    isProjectBot: async ({ username }) => username.endsWith("[bot]"),
    isBot: async (person) => isBotOrGhost(person),
    isCurrent,
    requiresResolvedThreads: () => requiresResolvedConversations(client, pull.base.ref),
    ...createCommentAccess(client, self, head, log),
    ...createApprovalAccess(client, self, head, isCurrent),
    setStatus: createStatusSetter(client, pull, buildRunUrl(env)),
  };
}

function isBotOrGhost({ id, username }: Person): boolean {
  return id === GHOST_USER.id || username.endsWith("[bot]");
}

export async function readRole({ api, repositoryParameters }: GitHubClient, { id, username }: Person): Promise<Role> {
  if (isBotOrGhost({ id, username })) return "other";
  const route = "GET /repos/{owner}/{repo}/collaborators/{username}/permission";
  const access = await ignoreStatuses(
    [404],
    parseResponseData(permissionSchema, api.request(route, { ...repositoryParameters, username })),
  );
  // Compare ids, because another user can claim a released username.
  if (access?.user?.id !== id || access.user.type !== "User") return "other";
  // `permission` is "write" for the maintain role, and `role_name` may be the name of a custom role.
  const isMaintainer = access.role_name === "maintain" || access.user.permissions?.maintain;
  if (access.permission === "admin" || isMaintainer) return "maintainer";
  return access.permission === "write" ? "developer" : "other";
}

function createDialect(projectUrl: string): Dialect {
  return {
    bodyLimit: 65_536,
    fileUrl(commit, path, lines) {
      // Without `plain`, GitHub renders a Markdown file and line anchors do not work.
      const anchor = lines ? `?plain=1#L${lines.start}${lines.end > lines.start ? `-L${lines.end}` : ""}` : "";
      return `${projectUrl}/blob/${commit}/${encodeUrlPath(path)}${anchor}`;
    },
    suggestionFence: () => "suggestion",
  };
}
