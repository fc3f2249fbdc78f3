// Resolves the GitHub instance and pull request from the environment and the command line only.

import { type Environment, type Remote, readUrlVariable, UsageError } from "assize/plugin";

const PULL_REQUEST_PATH_PATTERN = /^\/([\w.-]+)\/([\w.-]+)\/pull\/(\d+)(?:[/.]|$)/;
/** github.com and Enterprise Cloud serve their API on a subdomain, and Enterprise Server under a path. */
const CLOUD_URL_PATTERN = /^https:\/\/(?:api\.)?(github\.com|[\w-]+\.ghe\.com)$/;
const PULL_REQUEST_EVENTS = [
  "pull_request",
  "pull_request_target",
  "pull_request_review",
  "pull_request_review_comment",
  "issue_comment",
];

/** The only URLs that the token may be sent to. Neither has a trailing slash. */
export interface GitHubInstance {
  webUrl: string;
  apiUrl: string;
}

export interface PullRequestAddress {
  owner: string;
  repo: string;
  number: number;
}

export function isPullRequestUrl(text: string): boolean {
  return PULL_REQUEST_PATH_PATTERN.test(URL.parse(text)?.pathname ?? "");
}

export function isPullRequestEvent(env: Environment): boolean {
  return PULL_REQUEST_EVENTS.includes(env.GITHUB_EVENT_NAME ?? "");
}

/** Returns undefined unless a push to a branch started the job. */
export function getPushedBranch({ GITHUB_EVENT_NAME, GITHUB_REF = "" }: Environment): string | undefined {
  return GITHUB_EVENT_NAME === "push" ? /^refs\/heads\/(.+)/.exec(GITHUB_REF)?.[1] : undefined;
}

export function resolveInstance(env: Environment): GitHubInstance {
  const [webUrl, apiUrl] = [readUrlVariable(env, "GITHUB_SERVER_URL"), readUrlVariable(env, "GITHUB_API_URL")];
  const rootUrl = webUrl ?? apiUrl?.replace(/\/api\/v3$/, "") ?? "https://github.com";
  const cloudHostname = CLOUD_URL_PATTERN.exec(rootUrl)?.[1];
  return cloudHostname
    ? { webUrl: `https://${cloudHostname}`, apiUrl: apiUrl ?? `https://api.${cloudHostname}` }
    : { webUrl: rootUrl, apiUrl: apiUrl ?? `${rootUrl}/api/v3` };
}

export function parsePullRequestUrl(text: string, instance: GitHubInstance): PullRequestAddress {
  const { origin, pathname } = new URL(text);
  const [, owner = "", repo = "", number] = PULL_REQUEST_PATH_PATTERN.exec(pathname) ?? [];
  if (origin === instance.webUrl) return { owner, repo, number: Number(number) };
  throw new UsageError(
    `--mr specifies a pull request on ${origin}, but GITHUB_TOKEN is sent only to ${instance.webUrl}. If the token is for the other instance, set GITHUB_SERVER_URL to its URL and unset GITHUB_API_URL.`,
  );
}

/** Builds the URL from `instance`, so that no API response can redirect the token to another host. */
export function buildRemote(instance: GitHubInstance, project: string, token: string): Remote {
  return { url: `${instance.webUrl}/${project}.git`, authorization: `Basic ${encodeBasicCredentials(token)}` };
}

export function encodeBasicCredentials(token: string): string {
  return Buffer.from(`x-access-token:${token}`).toString("base64");
}
