import { ignoreStatuses, parseResponse } from "assize/plugin";
import { z } from "zod";
import { type GitHubClient, parseResponseData } from "./client.ts";

const branchSchema = z.object({ protection: z.object({ enabled: z.boolean().optional() }).nullish() });
const rulesSchema = z.array(
  z.object({ parameters: z.object({ required_review_thread_resolution: z.boolean().optional() }).nullish() }),
);
const refSchema = z.object({
  repository: z.object({
    ref: z.object({ refUpdateRule: z.object({ requiresConversationResolution: z.boolean() }).nullable() }),
  }),
});

/** Unlike the branch protection endpoint, `refUpdateRule` needs no admin access. */
const REF_QUERY = `query($owner: String!, $repo: String!, $ref: String!) {
  repository(owner: $owner, name: $repo) { ref(qualifiedName: $ref) { refUpdateRule { requiresConversationResolution } } }
}`;

/** Whether a ruleset or the protection rule of `branch` requires resolved conversations, or the rule is unreadable. */
export async function requiresResolvedConversations(
  { api, repositoryParameters }: GitHubClient,
  branch: string,
): Promise<boolean> {
  const parameters = { ...repositoryParameters, branch };
  const [{ protection }, rules = [], { repository }] = await Promise.all([
    parseResponseData(branchSchema, api.request("GET /repos/{owner}/{repo}/branches/{branch}", parameters)),
    // The rulesets endpoint returns 403 on plans without the feature, and 404 on older servers.
    ignoreStatuses(
      [403, 404],
      parseResponse(
        rulesSchema,
        api.paginate("GET /repos/{owner}/{repo}/rules/branches/{branch}", { ...parameters, per_page: 100 }),
      ),
    ),
    parseResponse(refSchema, api.graphql(REF_QUERY, { ...repositoryParameters, ref: `refs/heads/${branch}` })),
  ]);
  if (rules.some((rule) => rule.parameters?.required_review_thread_resolution)) return true;
  return repository.ref.refUpdateRule?.requiresConversationResolution ?? protection?.enabled === true;
}
