import {
  type CheckContext,
  type CheckResult,
  hasStatus,
  ignoreStatuses,
  parseResponse,
  tokenExpiry,
  UsageError,
} from "assize/plugin";
import { z } from "zod";
import { type PipelineConfig, parsePipeline } from "./ci-file.ts";
import { createTransport, TOKEN_REMEDY } from "./client.ts";
import { REQUIRE_PIPELINE_SUCCESS_STEP } from "./install.ts";
import { checkReviewJob, ciLintSchema } from "./job-check.ts";
import { resolveInstance } from "./locate.ts";
import { DEVELOPER_ACCESS_LEVEL } from "./roles.ts";
import { memberSchema, personSchema } from "./schema.ts";
import { canFetchRepository, checkSourceAccess, findSourceProject } from "./source-check.ts";

const ROLE_NAMES_BY_ACCESS_LEVEL: Record<number, string> = {
  10: "Guest",
  15: "Planner",
  20: "Reporter",
  30: "Developer",
  40: "Maintainer",
  50: "Owner",
};

/** The only scope that GitLab lists for a fine-grained token. */
const FINE_GRAINED_SCOPE = "granular";

const optionalBooleanSchema = z.boolean().nullish();
const tokenSchema = z.object({ scopes: z.array(z.string()), expires_at: z.string().nullish() });
const mergeSettingsSchema = z.object({
  default_branch: z.string().nullish(),
  only_allow_merge_if_pipeline_succeeds: optionalBooleanSchema,
  allow_merge_on_skipped_pipeline: optionalBooleanSchema,
});

export async function checkProject(context: CheckContext): Promise<void> {
  const { env, checkout, project, check } = context;
  const instance = resolveInstance(env);
  const token = env.GITLAB_TOKEN?.trim();
  async function skipRemainingChecks(): Promise<void> {
    await check("GitLab role, job and merge checks", () => ({
      status: "skip",
      detail: "these require a valid token",
    }));
  }
  // The token may belong to the remote's GitLab instance, so it is not sent to any other.
  if (!token || !project) {
    await check("GitLab token", () =>
      token
        ? buildMissingProjectResult(checkout.remote?.hostname, instance.webUrl)
        : buildMissingTokenResult(Boolean(env.CI)),
    );
    return skipRemainingChecks();
  }

  const transport = await createTransport(context, token, instance);
  function fetchResource<T>(schema: z.ZodType<T>, path: string): Promise<T> {
    const response = transport.sendRequest({
      method: "GET",
      url: new URL(`${instance.apiRootUrl}/api/v4/${path}`),
      isRead: true,
    });
    return parseResponse(
      schema,
      response.then(({ body }) => body),
    );
  }
  const tokenUser = fetchResource(personSchema, "user");
  const checkTokenUser = async () =>
    ({ status: "ok", detail: `belongs to ${(await tokenUser).username} on ${instance.webUrl}` }) as const;
  if ((await check("GitLab token", checkTokenUser)) === "fail") return skipRemainingChecks();

  const projectEndpoint = `projects/${encodeURIComponent(project)}`;
  // This endpoint does not support OAuth tokens, and responds 403 to a fine-grained token without permission for it.
  const tokenResponse = ignoreStatuses([400, 401, 404, 405], fetchResource(tokenSchema, "personal_access_tokens/self"));
  const unavailableResult = { status: "skip", detail: "GitLab does not report this for this token type" } as const;
  const expiryRemedy =
    "Replace it before then. A new project or group token is a new user: list the old one in bot_users.";
  const checkRole = async () =>
    checkTokenRole(
      project,
      await ignoreStatuses(
        [404],
        fetchResource(memberSchema, `${projectEndpoint}/members/all/${(await tokenUser).id}`),
      ),
    );
  const checkScope = async (): Promise<CheckResult> => {
    const details = await tokenResponse.catch((error) => {
      if (!hasStatus(error, 403)) throw error;
      return { scopes: [FINE_GRAINED_SCOPE] };
    });
    if (!details) return unavailableResult;
    if (!details.scopes.includes(FINE_GRAINED_SCOPE)) return checkTokenScopes(details.scopes);
    await ignoreStatuses([404], fetchResource(z.unknown(), `${projectEndpoint}/merge_requests?per_page=1`));
    return checkFineGrainedToken(project, await canFetchRepository(project, token, instance, env));
  };
  const settingsResponse = fetchResource(mergeSettingsSchema, projectEndpoint);
  let pipeline: PipelineConfig = {};
  await Promise.all([
    check("GitLab token's scope", checkScope),
    check("GitLab token's expiry", async () => {
      const details = await ignoreStatuses([403], tokenResponse);
      return details ? tokenExpiry(details.expires_at, expiryRemedy) : unavailableResult;
    }),
    check("GitLab token's role", checkRole),
    check("GitLab job", async () => {
      const lint = await ignoreStatuses(
        [403, 404],
        fetchResource(ciLintSchema, `${projectEndpoint}/ci/lint?include_jobs=true`),
      );
      pipeline = parsePipeline(lint?.merged_yaml ?? "")?.values ?? {};
      const settings = await settingsResponse.catch(() => undefined);
      return checkReviewJob(lint, pipeline, { path: project, defaultBranch: settings?.default_branch ?? "main" });
    }),
    check("GitLab merge checks", () =>
      settingsResponse.then(checkMergeSettings, (error) => {
        if (hasStatus(error, 403)) return checkMergeSettings({});
        if (!hasStatus(error, 404)) throw error;
        throw new UsageError(
          `Project ${project} was not found on ${instance.webUrl} with this token. Specify it with --project, or make the token's user a member.`,
        );
      }),
    ),
  ]);
  const source = findSourceProject(pipeline, project, instance);
  if (source) await check("GitLab source project", () => checkSourceAccess(source, instance, env));
}

function buildMissingTokenResult(isCiJob: boolean): CheckResult {
  const hint = isCiJob
    ? "A protected variable is not available in merge request pipelines."
    : "A local review needs no token.";
  return { status: "fail", detail: "GITLAB_TOKEN is not set", remedy: `${TOKEN_REMEDY} ${hint}` };
}

function buildMissingProjectResult(hostname: string | undefined, webUrl: string): CheckResult {
  return {
    status: "fail",
    detail: `the token would be sent to ${webUrl}, but ${hostname ? `the remote is on ${hostname}` : "no remote identifies a project"}`,
    remedy: "Set GITLAB_URL to your GitLab URL. If it is already correct, pass --project group/app.",
  };
}

function checkTokenScopes(scopes: string[]): CheckResult {
  if (scopes.includes("api")) return { status: "ok", detail: scopes.join(", ") };
  return { status: "fail", detail: `${scopes.join(", ")}; posting requires the api scope`, remedy: TOKEN_REMEDY };
}

/** Write access cannot be checked without writing. */
function checkFineGrainedToken(project: string, canFetch: boolean): CheckResult {
  if (!canFetch)
    return {
      status: "fail",
      detail: `the token cannot fetch ${project} with git`,
      remedy: "Give the token the permission Code: Download for the project.",
    };
  return {
    status: "skip",
    detail: "the token can read code and merge requests; write access cannot be checked for this token type",
    remedy: "If a review cannot post, its error names the missing permission.",
  };
}

function checkTokenRole(project: string, member: { access_level: number } | undefined): CheckResult {
  const accessLevel = member?.access_level ?? 0;
  const detail = member
    ? `${ROLE_NAMES_BY_ACCESS_LEVEL[accessLevel] ?? `access level ${accessLevel}`} in ${project}`
    : `not a member of ${project}`;
  if (accessLevel >= DEVELOPER_ACCESS_LEVEL) return { status: "ok", detail };
  return { status: "fail", detail, remedy: "Give the token's user the Developer role, or create a token that has it." };
}

function checkMergeSettings(settings: z.infer<typeof mergeSettingsSchema>): CheckResult {
  const isPipelineRequired = settings.only_allow_merge_if_pipeline_succeeds;
  if (isPipelineRequired === undefined)
    return { status: "skip", detail: "the token cannot read the project's settings" };
  if (!isPipelineRequired)
    return {
      status: "fail",
      detail: "a failed pipeline does not block a merge",
      remedy: REQUIRE_PIPELINE_SUCCESS_STEP,
    };
  if (!settings.allow_merge_on_skipped_pipeline) return { status: "ok", detail: "a failed pipeline blocks the merge" };
  return {
    status: "fail",
    detail: "a commit marked [skip ci] can be merged with no review",
    remedy: "Turn off Settings > Merge requests > Skipped pipelines are considered successful.",
  };
}
