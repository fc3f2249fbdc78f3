import { countChangedLines } from "../git/diff.ts";
import { NO_PROVIDER_MESSAGE } from "../models/providers.ts";
import { buildOpenCodeConfig } from "../opencode/config.ts";
import { createRuntimeOptions } from "../opencode/subprocess.ts";
import type { AgentSelection } from "../planning/agent-selection.ts";
import { findPendingWork } from "../planning/pending-work.ts";
import { renderUnitPrompt } from "../prompts/unit-prompt.ts";
import { COORDINATOR_AGENT } from "../protocol/job.ts";
import type { ReviewPreview } from "../report/preview.ts";
import { MASK_PLACEHOLDER } from "../secrets/masker.ts";
import { createPrivateDirectory } from "../util/private-directory.ts";
import { joinParagraphs } from "../util/text.ts";
import { estimateTokens } from "../util/tokens.ts";
import { listReuseNotices, openLocalHistory } from "./local-history.ts";
import type { RunOptions } from "./options.ts";
import { configureOpenCode, createReviewPlan } from "./plan-review.ts";
import { loadReviewInputs } from "./review-inputs.ts";
import { readSubjectHistory, startRun } from "./run-context.ts";

/** Runs every step of a review before the start of OpenCode. Calls no model and writes nothing to the host. */
export async function previewReview(options: RunOptions): Promise<ReviewPreview> {
  using privateDirectory = createPrivateDirectory();
  const run = await startRun(options, privateDirectory.path);
  const subject = await run.host.open(run.workspace);
  const history = await readSubjectHistory(run, subject);
  const inputs = await loadReviewInputs(run, subject, history);
  const localHistory = await openLocalHistory(run, subject, inputs);
  const work = await findPendingWork(inputs, run.flags, history, { localState: localHistory?.state });
  if (localHistory) inputs.notices.push(...listReuseNotices(inputs, work));
  const { spentUsd } = work.previousState;
  const configInput = await configureOpenCode(run, inputs, { spentUsd, shouldProbeServers: false });
  const { routes } = configInput;
  const { job, prompt, estimate, notices } = await createReviewPlan(run, subject, inputs, routes, work);
  await run.lifecycle.closeListeners();

  const { change, agentSelection, revisions, origins, providers } = inputs;
  const unreviewedPaths = new Set(work.unreviewedParts.map(({ file }) => file.path));
  return {
    commits: { base: revisions.base, head: revisions.head },
    tier: change.tier,
    tierReason: change.tierReason,
    files: change.reviewable.map(({ path, status, hunks }) => ({
      path,
      status,
      ...countChangedLines(hunks),
      alreadyReviewed: !unreviewedPaths.has(path),
    })),
    skipped: change.skipped,
    missed: change.unreadable,
    units: job.units.map((unit, index) => {
      const text = joinParagraphs(renderUnitPrompt(job, unit), unit.discussion);
      const reviewers = job.assignments
        .filter((assignment) => assignment.unit === index)
        .map(({ reviewer }) => reviewer);
      return {
        files: unit.parts.flatMap(({ file }) => job.files[file]?.path ?? []),
        tokens: estimateTokens(text),
        seats: reviewers,
        text,
      };
    }),
    agents: [...agentSelection.reviewers, ...agentSelection.supportAgents].map(({ name, modelClass }) => ({
      name,
      role: getAgentRole(name, agentSelection),
      modelClass,
      models: routes.agents[name]?.models ?? [],
    })),
    selection: [...agentSelection.reasons].map(([reviewer, reason]) => {
      const files = agentSelection.reviewers.find(({ name }) => name === reviewer)?.files ?? [];
      return { reviewer, selected: files.length > 0, reason, files };
    }),
    estimate,
    budget: routes.limits.budget,
    settings: [...origins].map(([key, { value, source }]) => ({
      key,
      source,
      value: /\.(headers|env|options)\./.test(key) ? MASK_PLACEHOLDER : value,
    })),
    notices: [...inputs.notices, ...notices, ...(providers.length === 0 ? [NO_PROVIDER_MESSAGE] : [])],
    prompts: {
      coordinator: joinParagraphs(routes.agents[COORDINATOR_AGENT]?.prompt, prompt),
      shared: agentSelection.sharedPrompt,
      roles: Object.fromEntries(agentSelection.reviewers.map((reviewer) => [reviewer.name, reviewer.prompt])),
    },
    opencodeConfig: JSON.parse(buildOpenCodeConfig(configInput, createRuntimeOptions(privateDirectory.path))),
  };
}

function getAgentRole(
  agent: string,
  { requiredReviewers, reviewers }: AgentSelection,
): ReviewPreview["agents"][number]["role"] {
  if (requiredReviewers.includes(agent)) return "required";
  return reviewers.some(({ name }) => name === agent) ? "reviewer" : "support";
}
