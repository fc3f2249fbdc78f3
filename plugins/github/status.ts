import type { MergeRequest } from "assize/plugin";
import { type GitHubClient, parseResponseData } from "./client.ts";
import { fetchRequiredChecks } from "./required-checks.ts";
import { type PullRequestData, statusesSchema } from "./schema.ts";

export const STATUS_CONTEXT = "assize";
const MAX_DESCRIPTION_CHARS = 140;
const GITHUB_STATUS_STATES = { running: "pending", success: "success", failed: "failure" } as const;

export function createStatusSetter(
  client: GitHubClient,
  { head: { sha: head }, base }: PullRequestData,
  targetUrl: string | undefined,
): MergeRequest["setStatus"] {
  const { api, repositoryParameters, transport } = client;
  async function setStatus(context: string, ...[state, text]: Parameters<MergeRequest["setStatus"]>): Promise<void> {
    // GitHub rejects a description with a character outside the Basic Multilingual Plane.
    const description = text.replace(/[\u{10000}-\u{10ffff}]/gu, "").slice(0, MAX_DESCRIPTION_CHARS);
    const status = { context, state: GITHUB_STATUS_STATES[state], description, target_url: targetUrl };
    async function isStatusSet(): Promise<boolean> {
      const response = api.request("GET /repos/{owner}/{repo}/commits/{ref}/statuses", {
        ...repositoryParameters,
        ref: head,
      });
      const latestStatus = (await parseResponseData(statusesSchema, response)).find(
        (candidate) => candidate.context === context,
      );
      return latestStatus?.state === status.state && latestStatus.description === description;
    }
    await transport.writeOnce<unknown>(
      () => api.request("POST /repos/{owner}/{repo}/statuses/{sha}", { ...repositoryParameters, sha: head, ...status }),
      isStatusSet,
    );
  }
  return async (state, text) => {
    for (const context of await listStatusContexts(client, base)) await setStatus(context, state, text);
  };
}

/**
 * A status belongs to a commit, and a change of target branch may start no workflow. Each target therefore has its own
 * context, so that a review against one branch cannot satisfy the rule of another.
 */
async function listStatusContexts(client: GitHubClient, { ref, repo }: PullRequestData["base"]): Promise<string[]> {
  if (ref === repo.default_branch) return [STATUS_CONTEXT];
  const { owner, repo: name } = client.repositoryParameters;
  const requiredChecks = await fetchRequiredChecks(
    (schema, path) => parseResponseData(schema, client.api.request(`GET /repos/${owner}/${name}${path}`)),
    ref,
  );
  // Without `STATUS_CONTEXT`, nothing could be merged into a branch that requires it.
  return [`${STATUS_CONTEXT}/${ref}`, ...(requiredChecks.includes(STATUS_CONTEXT) ? [STATUS_CONTEXT] : [])];
}
