import type { Change } from "../change/change.ts";
import { type Config, TIERS } from "../config/schema.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { STATIC_REVIEWER_NAMES } from "../history/static-findings.ts";
import type { PluginRegistry } from "../plugin/lifecycle.ts";
import type { Reviewer } from "../plugin/plugin.ts";
import {
  listRepositoryReviewerFiles,
  loadPromptOverrides,
  loadRepositoryReviewers,
  readBuiltInPrompt,
  readSharedPrompt,
  SHARED_PROMPT_NAME,
} from "../prompts/library.ts";
import { COORDINATOR_AGENT } from "../protocol/job.ts";
import { UsageError } from "../util/errors.ts";
import { formatCount, joinParagraphs } from "../util/text.ts";
import {
  BUILT_IN_REVIEWERS,
  getRequiredReviewers,
  type SelectionRule,
  SUPPORT_AGENT_NAMES,
  SUPPORT_AGENTS,
} from "./agent-definitions.ts";
import type { ReviewScope } from "./scope.ts";

export type SelectedAgent = Pick<Reviewer, "name" | "modelClass" | "prompt">;

/** The agents of one review, with their final prompts. */
export interface AgentSelection {
  /** The selected reviewers, the required ones first. */
  reviewers: Reviewer[];
  /** Includes a required reviewer that is disabled, which `reviewers` omits. */
  requiredReviewers: string[];
  /** By name, why each reviewer was or was not selected. */
  reasons: Map<string, string>;
  supportAgents: SelectedAgent[];
  sharedPrompt: string;
}

interface AgentSelectionSources {
  change: Change;
  policy: Snapshot;
  registry: Pick<PluginRegistry, "reviewers" | "promptSections">;
  config: Pick<Config, "reviewers" | "language" | "thorough">;
  scope: ReviewScope;
}

interface ReviewerCandidates {
  reviewers: Reviewer[];
  requiredReviewers: string[];
}

/** Lists every reviewer that exists for this repository. One with no `files` will not be selected. */
export async function listReviewerCandidates(sources: AgentSelectionSources): Promise<ReviewerCandidates> {
  const { change, policy, registry, config, scope } = sources;
  const isSecurityOnly = scope.profile === "security";
  const requiredReviewers = getRequiredReviewers(change.tier, {
    isGeneralDisabled: config.reviewers.general?.enabled === false,
    isSecurityOnly,
  });
  const builtInReviewers = await Promise.all(
    BUILT_IN_REVIEWERS.map(async ({ name, modelClass, selectionRule }): Promise<Reviewer> => {
      const reviewer = { name, modelClass, prompt: readBuiltInPrompt(name) };
      if (requiredReviewers.includes(name)) {
        const files = change.reviewable.map(({ path }) => path);
        const reason = isSecurityOnly ? "required by --profile security" : `required on the ${change.tier} tier`;
        return { ...reviewer, files, reason: files.length > 0 ? reason : "no file needs a review" };
      }
      if (!selectionRule || isSecurityOnly || isDisabled(name, config))
        return { ...reviewer, files: [], reason: `not used on the ${change.tier} tier` };
      return { ...reviewer, ...(await applySelectionRule(selectionRule, change)) };
    }),
  );
  const reviewers = [
    ...builtInReviewers,
    ...registry.reviewers,
    ...(await loadRepositoryReviewers(policy, change)),
  ].map((reviewer) => applySettings(reviewer, sources));
  await assertUniqueAgentNames(
    [...builtInReviewers, ...registry.reviewers].map(({ name }) => name),
    policy,
  );
  return { reviewers: isSecurityOnly ? reviewers.map(applySecurityProfile) : reviewers, requiredReviewers };
}

/** `reviewerNames` are those of the built-in reviewers and of the plugins' reviewers. */
export async function assertUniqueAgentNames(reviewerNames: string[], policy: Snapshot): Promise<void> {
  const otherNames = [SHARED_PROMPT_NAME, ...STATIC_REVIEWER_NAMES, ...SUPPORT_AGENT_NAMES, ...reviewerNames];
  const agents = [...otherNames.map((name) => ({ name, path: "" })), ...(await listRepositoryReviewerFiles(policy))];
  const duplicate = agents.find(({ name }, index) => agents.findIndex((agent) => agent.name === name) !== index);
  if (!duplicate) return;
  const { name, path } = duplicate;
  throw new UsageError(
    `${path && `${path}: `}The agent name ${name} is already in use. Rename the new reviewer, or extend the existing one in .assize/prompts/${name}.md.`,
  );
}

async function applySelectionRule(
  { minTier, findSignals, noSignalReason, listFilesOnRequest }: SelectionRule,
  change: Change,
): Promise<Pick<Reviewer, "files" | "filesOnRequest" | "reason">> {
  const filesOnRequest = listFilesOnRequest?.(change.reviewable).map(({ path }) => path);
  if (TIERS.indexOf(change.tier) < TIERS.indexOf(minTier))
    return { files: [], filesOnRequest, reason: `runs from the ${minTier} tier` };
  const signals = await findSignals(change);
  const files = [...new Set(signals.map(({ path }) => path))];
  const [signal] = signals;
  const suffix = files.length > 1 ? ` (and ${formatCount(files.length - 1, "more file")})` : "";
  return { files, filesOnRequest, reason: signal ? `${signal.path} ${signal.description}${suffix}` : noSignalReason };
}

function isDisabled(name: string, config: AgentSelectionSources["config"]): boolean {
  return config.reviewers[name]?.enabled === false;
}

/** Applies the flags and settings that disable or request `reviewer`. */
function applySettings(reviewer: Reviewer, { change, config, scope }: AgentSelectionSources): Reviewer {
  const { name, files, filesOnRequest = [] } = reviewer;
  if (isDisabled(name, config)) return { ...reviewer, files: [], reason: `reviewers.${name}.enabled is false` };
  const request =
    (scope.tier === "full" && "--tier full") ||
    (config.thorough && "thorough") ||
    (config.reviewers[name]?.enabled && `reviewers.${name}.enabled`);
  if (!request || change.tier === "trivial" || filesOnRequest.length === 0) return reviewer;
  return { ...reviewer, files: [...new Set([...files, ...filesOnRequest])], reason: `requested by ${request}` };
}

function applySecurityProfile(reviewer: Reviewer): Reviewer {
  if (reviewer.name !== "security") return { ...reviewer, files: [], reason: "excluded by --profile security" };
  const prompt = joinParagraphs(reviewer.prompt, readBuiltInPrompt("security_profile"));
  return { ...reviewer, modelClass: "top", prompt };
}

export async function selectAgents(
  { reviewers: candidates, requiredReviewers }: ReviewerCandidates,
  { change, policy, registry, config, scope }: AgentSelectionSources,
): Promise<AgentSelection> {
  const applyOverride = await loadPromptOverrides(policy, [
    ...candidates.map(({ name }) => name),
    ...SUPPORT_AGENT_NAMES,
  ]);
  const languageInstruction =
    !/^(en|english)$/i.test(config.language) &&
    `Write headlines, explanations, reasons, questions and summaries in this language: ${config.language}. Keep tags, attribute values and quoted code as they are.`;
  function buildPrompt(name: string, basePrompt: string): string {
    const sections = registry.promptSections.filter(({ agent }) => agent === name).map(({ text }) => text);
    const focusInstruction =
      scope.focus &&
      requiredReviewers.includes(name) &&
      `The user who started this review also asks: ${scope.focus}\nReport each defect that this reveals as a finding.`;
    return joinParagraphs(
      applyOverride(name, basePrompt),
      ...sections,
      focusInstruction,
      (name === SHARED_PROMPT_NAME || name === COORDINATOR_AGENT) && languageInstruction,
    );
  }

  const reviewers = candidates
    .filter(({ files }) => files.length > 0)
    .map((reviewer) => ({ ...reviewer, prompt: buildPrompt(reviewer.name, reviewer.prompt) }));
  const supportAgents = SUPPORT_AGENTS.filter(
    ({ name }) => name === COORDINATOR_AGENT || !isDisabled(name, config),
  ).map(({ name, modelClass, trivialModelClass = modelClass }) => ({
    name,
    modelClass: change.tier === "trivial" ? trivialModelClass : modelClass,
    prompt: buildPrompt(name, readBuiltInPrompt(name)),
  }));
  const sharedPrompt = buildPrompt(SHARED_PROMPT_NAME, readSharedPrompt(config.thorough));
  const reasons = new Map(
    candidates.map(({ name, files, reason }) => [
      name,
      reason ?? `its plugin selected ${formatCount(files.length, "file")}`,
    ]),
  );
  return { reviewers, requiredReviewers, reasons, supportAgents, sharedPrompt };
}
