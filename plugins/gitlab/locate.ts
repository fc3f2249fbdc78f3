// Resolves the GitLab instance, merge request and commit from the environment and the command line only.

import { type Environment, type Remote, readUrlVariable, UsageError } from "assize/plugin";

const MERGE_REQUEST_PATH_PATTERN = /^(\/.+?)\/-\/merge_requests\/(\d+)(?:[/.]|$)/;

/** The only URLs that a token may be sent to. Both include any sub-path and have no trailing slash. */
export interface GitLabInstance {
  webUrl: string;
  /** The API URL without `/api/v4`. */
  apiRootUrl: string;
}

export interface MergeRequestAddress {
  /** The project's id or full path, for the API. */
  project: string;
  projectPath?: string;
  iid: number;
}

export function isMergeRequestUrl(text: string): boolean {
  return MERGE_REQUEST_PATH_PATTERN.test(URL.parse(text)?.pathname ?? "");
}

/** False for the default branch, whose commits are already merged, and for a tag. */
export function isBranchPipeline({ CI_COMMIT_BRANCH: branch, CI_DEFAULT_BRANCH, CI_MERGE_REQUEST_IID }: Environment) {
  return Boolean(branch) && branch !== CI_DEFAULT_BRANCH && !CI_MERGE_REQUEST_IID;
}

export function resolveInstance(env: Environment): GitLabInstance {
  const [apiUrl, webUrl] = [readRootUrl(env, "CI_API_V4_URL"), readRootUrl(env, "CI_SERVER_URL")];
  const rootUrl =
    apiUrl ?? webUrl ?? readRootUrl(env, "GITLAB_URL") ?? readRootUrl(env, "GITLAB_HOST") ?? "https://gitlab.com";
  return { apiRootUrl: rootUrl, webUrl: webUrl ?? rootUrl };
}

export function parseMergeRequestUrl(text: string, instance: GitLabInstance): MergeRequestAddress {
  const url = new URL(text);
  const [, path = "", iid] = MERGE_REQUEST_PATH_PATTERN.exec(url.pathname) ?? [];
  const project = getInstanceRelativePath(instance, url.origin + path);
  if (project) return { project, projectPath: project, iid: Number(iid) };
  throw new UsageError(
    `--mr specifies a merge request on ${url.origin}, but GITLAB_TOKEN is sent only to ${instance.webUrl}. If the token is for the other instance, set GITLAB_URL to its URL (in a pipeline, also unset CI_API_V4_URL and CI_SERVER_URL).`,
  );
}

export function readPipelineAddress(env: Environment): MergeRequestAddress {
  const { CI_MERGE_REQUEST_PROJECT_ID: project, CI_MERGE_REQUEST_PROJECT_PATH: path } = env;
  const iid = Number(env.CI_MERGE_REQUEST_IID);
  if (project && Number.isInteger(iid)) return { project, projectPath: path || undefined, iid };
  throw new UsageError(
    "CI_MERGE_REQUEST_PROJECT_ID and CI_MERGE_REQUEST_IID do not identify a merge request. Run in a merge request pipeline, or pass --mr URL.",
  );
}

/** In merged-results pipelines and merge trains, `CI_COMMIT_SHA` is a temporary merge commit, not the source commit. */
export function getPipelineCommit(env: Environment): string | undefined {
  return env.CI_MERGE_REQUEST_SOURCE_BRANCH_SHA || env.CI_COMMIT_SHA || undefined;
}

/** Returns `url` relative to the instance's root, or undefined if it is outside the instance. */
export function getInstanceRelativePath(instance: GitLabInstance, url: string | null | undefined): string | undefined {
  const href = URL.parse(url ?? "")?.href;
  const rootUrl = [instance.webUrl, instance.apiRootUrl].find((candidate) => href?.startsWith(`${candidate}/`));
  return rootUrl && href?.slice(rootUrl.length + 1);
}

/** Builds the URL from `instance`, so that no API response can redirect the token to another host. */
export function buildRemote(
  instance: GitLabInstance,
  path: string | undefined,
  token: string | undefined,
): Remote | undefined {
  if (!path || !token) return undefined;
  return { url: `${instance.webUrl}/${path}.git`, authorization: `Basic ${encodeBasicCredentials(token)}` };
}

/** A job token requires this user name. An access token accepts any. */
export function encodeBasicCredentials(token: string): string {
  return Buffer.from(`gitlab-ci-token:${token}`).toString("base64");
}

function readRootUrl(env: Environment, name: string): string | undefined {
  return readUrlVariable(env, name)?.replace(/\/api\/v4$/, "");
}
