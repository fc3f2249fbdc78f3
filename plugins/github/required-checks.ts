import { ignoreStatuses } from "assize/plugin";
import { z } from "zod";

/** Fetches `path`, which is relative to the repository's API URL. */
type ResourceFetcher = <T>(schema: z.ZodType<T>, path: string) => Promise<T>;

/** Any user with read access can read this field of a branch, unlike the branch protection endpoint. */
const branchProtectionSchema = z.object({
  protection: z
    .object({
      required_status_checks: z
        .object({ enforcement_level: z.string().optional(), contexts: z.array(z.string()) })
        .nullish(),
    })
    .nullish(),
});
const branchRulesSchema = z.array(
  z.object({
    parameters: z.object({ required_status_checks: z.array(z.object({ context: z.string() })).optional() }).nullish(),
  }),
);

/** Returns the names of the status checks that the protection rule and the rulesets of `branch` require. */
export async function fetchRequiredChecks(fetchResource: ResourceFetcher, branch: string): Promise<string[]> {
  const encodedBranch = encodeURIComponent(branch);
  const [classicProtection, rules] = await Promise.all([
    fetchResource(branchProtectionSchema, `/branches/${encodedBranch}`),
    // The rulesets endpoint returns 403 on plans without the feature, and 404 on older servers.
    ignoreStatuses([403, 404], fetchResource(branchRulesSchema, `/rules/branches/${encodedBranch}?per_page=100`)),
  ]);
  const classicChecks = classicProtection.protection?.required_status_checks;
  const rulesetChecks = (rules ?? []).flatMap(({ parameters }) => parameters?.required_status_checks ?? []);
  return [
    ...(classicChecks?.enforcement_level === "off" ? [] : (classicChecks?.contexts ?? [])),
    ...rulesetChecks.map(({ context }) => context),
  ];
}
