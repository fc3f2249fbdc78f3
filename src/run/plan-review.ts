// Connects a run to `planning/`, for both a review and its preview.

import type { Subject } from "../host/host.ts";
import type { OpenCodeConfigInput } from "../opencode/config.ts";
import { resolveModelRoutes } from "../planning/model-routes.ts";
import type { PendingWork } from "../planning/pending-work.ts";
import type { ReviewPlan } from "../planning/plan.ts";
import type { ModelRoutes } from "../protocol/job.ts";
import { authorizeMcpServer } from "./mcp-servers.ts";
import type { ReviewInputs } from "./review-inputs.ts";
import type { RunContext } from "./run-context.ts";

/** Resolves OpenCode's configuration. It does not depend on the plan, so OpenCode can boot during planning. */
export async function configureOpenCode(
  run: RunContext,
  inputs: ReviewInputs,
  options: { spentUsd: number; shouldProbeServers?: boolean },
): Promise<OpenCodeConfigInput & { routes: ModelRoutes }> {
  const { config, providers, agentSelection, registry } = inputs;
  const { startedAt, budgetLimit } = run;
  const routes = await resolveModelRoutes(inputs, providers, agentSelection, { ...options, startedAt, budgetLimit });
  const mcpServers = Object.entries({ ...registry.mcpServers, ...config.mcp }).map(
    ([name, server]) => [name, authorizeMcpServer(name, server, run)] as const,
  );
  return {
    providers,
    routes,
    sharedPrompt: agentSelection.sharedPrompt,
    mcpServers: Object.fromEntries(mcpServers),
    mcpPermissions: registry.mcpPermissions,
  };
}

export async function createReviewPlan(
  { workspace, masker, flags, lifecycle }: RunContext,
  subject: Subject,
  { change, agentSelection, revisions, policy, config, staticFindings }: ReviewInputs,
  routes: ModelRoutes,
  work: PendingWork,
): Promise<ReviewPlan> {
  // Imported on demand: a run that calls no model does not load the parsers.
  const { planReview } = await import("../planning/plan.ts");
  const sources = { subject, repository: workspace.repository, revisions, change, policy, config };
  const options = { masker, scope: flags, captureContent: lifecycle.wantsContent };
  return planReview({ ...sources, ...options, agentSelection, staticFindings }, routes, work);
}
