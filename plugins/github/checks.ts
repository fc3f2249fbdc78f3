import { type CheckContext, type CheckResult, hasStatus, parseResponse, tokenExpiry, UsageError } from "assize/plugin";
import { z } from "zod";
import { createTransport, TOKEN_PERMISSIONS } from "./client.ts";
import { REQUIRE_STATUS_STEP } from "./install.ts";
import { resolveInstance } from "./locate.ts";
import { checkPullRequestTargetPolicy } from "./policy-check.ts";
import { fetchRequiredChecks } from "./required-checks.ts";
import { STATUS_CONTEXT } from "./status.ts";
import { findReviewJob, type WorkflowReviewJob } from "./workflows.ts";

const repositorySchema = z.object({
  default_branch: z.string(),
  private: z.boolean().optional(),
  permissions: z.object({ pull: z.boolean().optional(), push: z.boolean().optional() }).optional(),
});
type GitHubRepository = z.infer<typeof repositorySchema>;

export async function checkRepository(context: CheckContext): Promise<void> {
  const { env, checkout, project, check } = context;
  const instance = resolveInstance(env);
  const token = env.GITHUB_TOKEN?.trim();
  const job = findReviewJob(checkout);
  await check("GitHub workflow", () => checkWorkflow(job, checkout.list(".").includes(".git")));
  async function skipRemainingChecks(): Promise<void> {
    await check("GitHub role and required checks", () => ({ status: "skip", detail: "these require a valid token" }));
  }
  // The token may belong to the remote's GitHub instance, so it is not sent to any other.
  if (!token || !project) {
    await check("GitHub token", () =>
      token ? buildMissingProjectResult(checkout.remote?.hostname, instance.webUrl) : buildMissingTokenResult(),
    );
    return skipRemainingChecks();
  }

  const transport = createTransport(context, token, instance);
  const sendGetRequest = (path: string) =>
    transport.sendRequest({ method: "GET", url: new URL(`${instance.apiUrl}/repos/${project}${path}`), isRead: true });
  const fetchResource = <T>(schema: z.ZodType<T>, path: string) =>
    parseResponse(
      schema,
      sendGetRequest(path).then(({ body }) => body),
    );
  const repositoryResponse = sendGetRequest("").then(
    async ({ headers, body }) => ({
      headers,
      repository: await parseResponse(repositorySchema, Promise.resolve(body)),
    }),
    (error) => {
      if (!hasStatus(error, 404)) throw error;
      throw new UsageError(
        `Repository ${project} was not found on ${instance.webUrl} with this token. Specify it with --project, or give the token access.`,
      );
    },
  );
  const checkRepositoryAccess = () =>
    repositoryResponse.then(() => ({ status: "ok", detail: `can access ${project} on ${instance.webUrl}` }) as const);
  if ((await check("GitHub token", checkRepositoryAccess)) === "fail") return skipRemainingChecks();

  const { headers, repository } = await repositoryResponse;
  const requiredChecks = fetchRequiredChecks(fetchResource, repository.default_branch);
  // Enterprise Server has no default Actions policy.
  const hasDefaultPolicy = repository.private === false && !headers["x-github-enterprise-version"];
  await Promise.all([
    hasDefaultPolicy &&
      job?.events.includes("pull_request_target") &&
      check("GitHub Actions policy", () => checkPullRequestTargetPolicy(job.path, fetchResource)),
    check("GitHub token's scope", async () => {
      await Promise.all([requiredChecks, sendGetRequest("/pulls?per_page=1")]);
      return checkTokenScopes(headers["x-oauth-scopes"], repository);
    }),
    check("GitHub token's expiry", () =>
      tokenExpiry(headers["github-authentication-token-expiration"], "Replace it before then."),
    ),
    check("GitHub token's role", () => checkTokenRole(repository)),
    check("GitHub required checks", async () => checkMergeGate(repository.default_branch, await requiredChecks, job)),
  ]);
}

function buildMissingTokenResult(): CheckResult {
  const remedy =
    "Locally, run export GITHUB_TOKEN=$(gh auth token); in Actions, set it to github.token. A local review needs no token.";
  return { status: "fail", detail: "GITHUB_TOKEN is not set", remedy };
}

function buildMissingProjectResult(hostname: string | undefined, webUrl: string): CheckResult {
  return {
    status: "fail",
    detail: `the token would be sent to ${webUrl}, but ${hostname ? `the remote is on ${hostname}` : "no remote identifies a repository"}`,
    remedy: "Set GITHUB_SERVER_URL to your GitHub URL. If it is already correct, pass --project owner/app.",
  };
}

function checkWorkflow(job: WorkflowReviewJob | undefined, hasCheckout: boolean): CheckResult {
  if (!job && !hasCheckout) return { status: "skip", detail: "this needs a checkout" };
  if (!job) return { status: "warn", detail: "no workflow in this checkout runs a review", remedy: "Run assize init." };
  if (job.isTriggerMissing)
    return {
      status: "fail",
      detail: `${job.path} runs after the trigger workflow, which is missing, so a push starts no review`,
      remedy: "Run assize init.",
    };
  if (!job.isAdvisory) return { status: "ok", detail: `${job.path} runs the review` };
  const remedy = "To enforce verdicts, remove --gate=advisory.";
  return { status: "warn", detail: `${job.path} uses the advisory gate, so no verdict fails it`, remedy };
}

/** Only a classic or an OAuth token lists its scopes. */
function checkTokenScopes(header: string | undefined, repository: GitHubRepository): CheckResult {
  if (header === undefined) {
    const detail = "the token can read code and pull requests; GitHub does not report write access for this token type";
    return { status: "skip", detail, remedy: `Check that it has ${TOKEN_PERMISSIONS}.` };
  }
  const scopes = header.split(/,\s*/);
  if (scopes.includes("repo") || (scopes.includes("public_repo") && !repository.private))
    return { status: "ok", detail: header };
  return {
    status: "fail",
    detail: `${header || "none"}; posting requires the repo scope`,
    remedy: "Give the token the scope repo.",
  };
}

function checkTokenRole({ permissions }: GitHubRepository): CheckResult {
  if (permissions?.push) return { status: "ok", detail: "Write or above" };
  // An app is not a member, so GitHub reports even `pull` as false for it.
  if (!permissions?.pull) return { status: "ok", detail: "an app token, which needs no role" };
  const remedy = "Give the token's user the Write role.";
  return {
    status: "fail",
    detail: "below Write, so the token cannot set a status and its reviews do not count",
    remedy,
  };
}

function findJobBypassReason({ continuesOnError, events }: WorkflowReviewJob): string | undefined {
  if (continuesOnError) return "continue-on-error lets it pass";
  if (events.some((event) => /_comment|_review/.test(event)))
    return "a run triggered by a comment can be skipped, which counts as passed";
  return events.includes("workflow_run") ? "a workflow_run job is not attached to the pull request" : undefined;
}

function checkMergeGate(branch: string, requiredChecks: string[], job: WorkflowReviewJob | undefined): CheckResult {
  const describeRequirement = (name: string) => `a merge into ${branch} needs ${name} to pass`;
  const enableStatusStep = `Give Assize's step in ${job?.path} the input status: true.`;
  if (requiredChecks.includes(STATUS_CONTEXT) && (!job || job.setsStatus))
    return { status: "ok", detail: describeRequirement(`the status ${STATUS_CONTEXT}`) };
  if (job && requiredChecks.includes(job.name)) {
    const bypassReason = findJobBypassReason(job);
    if (!bypassReason) return { status: "ok", detail: describeRequirement(`the job ${job.name}`) };
    const remedy = `${job.setsStatus ? "" : `${enableStatusStep} `}${REQUIRE_STATUS_STEP}`;
    return { status: "fail", detail: `${describeRequirement(`the job ${job.name}`)}, but ${bypassReason}`, remedy };
  }
  if (requiredChecks.includes(STATUS_CONTEXT))
    return {
      status: "fail",
      detail: `${describeRequirement(`the status ${STATUS_CONTEXT}`)}, but the workflow never sets it`,
      remedy: enableStatusStep,
    };
  const remedy = job && !job.setsStatus ? `${enableStatusStep} ${REQUIRE_STATUS_STEP}` : REQUIRE_STATUS_STEP;
  return { status: "fail", detail: `a failed review does not block a merge into ${branch}`, remedy };
}
