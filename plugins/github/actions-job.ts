import { type Environment, getErrorMessage, UsageError } from "assize/plugin";
import { z } from "zod";
import { isPullRequestEvent, type PullRequestAddress } from "./locate.ts";
import { shaSchema } from "./schema.ts";

const pullRequestSideSchema = z.object({ sha: shaSchema, repo: z.object({ id: z.number() }).nullable() });
const actionsEventSchema = z.object({
  repository: z.object({ name: z.string(), owner: z.object({ login: z.string() }) }),
  pull_request: z.object({ number: z.number(), head: pullRequestSideSchema, base: pullRequestSideSchema }).optional(),
  issue: z.object({ number: z.number(), pull_request: z.object({}).optional() }).optional(),
});

/** The pull request that started this job in Actions. */
export interface ActionsJob {
  address: PullRequestAddress;
  /** The head commit when the event fired. Undefined for `issue_comment` events. */
  commit?: string;
  /** True for fork and Dependabot jobs, whose token is read-only unless the repository overrides that. */
  mayBeReadOnly: boolean;
}

export async function readActionsJob(env: Environment): Promise<ActionsJob | undefined> {
  if (!isPullRequestEvent(env)) return undefined;
  const { repository, pull_request: pull, issue } = await readActionsEvent(env, actionsEventSchema);
  const number = pull?.number ?? (issue?.pull_request && issue.number);
  if (!number) return undefined;
  const isFromFork = pull !== undefined && pull.head.repo?.id !== pull.base.repo?.id;
  return {
    address: { owner: repository.owner.login, repo: repository.name, number },
    commit: pull?.head.sha,
    mayBeReadOnly:
      (isFromFork && env.GITHUB_EVENT_NAME !== "pull_request_target") || env.GITHUB_ACTOR === "dependabot[bot]",
  };
}

export function isJobForPullRequest({ address }: ActionsJob, otherAddress: PullRequestAddress): boolean {
  const [jobKey, otherKey] = [address, otherAddress].map(({ owner, repo, number }) =>
    `${owner}/${repo}#${number}`.toLowerCase(),
  );
  return jobKey === otherKey;
}

export function buildRunUrl({ GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID }: Environment): string | undefined {
  return GITHUB_RUN_ID ? `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}` : undefined;
}

export async function readActionsEvent<T>(env: Environment, schema: z.ZodType<T>): Promise<T> {
  try {
    return schema.parse(await Bun.file(env.GITHUB_EVENT_PATH ?? "").json());
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error).replace(/\s+/g, " ") : getErrorMessage(error);
    throw new UsageError(
      `Cannot read this job's event from GITHUB_EVENT_PATH (${cause}). In a container, mount that file; outside Actions, unset GITHUB_EVENT_NAME.`,
    );
  }
}
