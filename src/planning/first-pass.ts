import type { Change } from "../change/change.ts";
import { sumTokens, type Usage } from "../models/usage.ts";
import { renderUnitPrompt } from "../prompts/unit-prompt.ts";
import type { ModelRoutes, ReviewJob, ReviewUnit } from "../protocol/job.ts";
import { joinParagraphs } from "../util/text.ts";
import { estimateTokens } from "../util/tokens.ts";
import type { AgentSelection } from "./agent-selection.ts";
import { buildContextPacks } from "./context/pack.ts";
import { estimateUsage } from "./estimate.ts";
import type { PendingWork } from "./pending-work.ts";
import { deduplicateHunks, sortUnitsByRisk } from "./risk.ts";
import { excludeSummaryHunks, partitionIntoUnits, type UnitPart } from "./units.ts";

const UNIT_FILE_LIMITS = { maxFiles: 10, smallFileTokens: 600 };
/** A reviewer overlooks more defects in a longer diff, and takes longer to write its findings. */
const MAX_UNIT_DIFF_TOKENS = 12_000;
/** The token limit of a context pack, as a fraction of `maxUnitTokens`. */
const CONTEXT_PACK_TOKEN_FRACTION = 0.3;

export interface FirstPassPlan extends Pick<ReviewJob, "promptPreamble" | "units" | "assignments"> {
  /** By the id of a planned hunk, the ids of the identical hunks that count as reviewed with it. */
  duplicateHunks: Map<string, string[]>;
  estimate: Usage;
}

/** The prompt sections that are not code. */
export interface PromptTexts {
  intent: string;
  outline: string;
  buildGuidance(paths: string[]): Promise<string>;
}

/**
 * Partitions the unreviewed hunks into units and assigns reviewers to them. If the estimate exceeds the budget,
 * duplicate hunks are removed; if it still does, the required reviewers are scheduled first.
 */
export async function planFirstPass(
  { change, agentSelection }: { change: Change; agentSelection: AgentSelection },
  routes: ModelRoutes,
  work: PendingWork,
  texts: PromptTexts,
): Promise<FirstPassPlan> {
  const { maxUnitTokens, budget } = routes.limits;
  const coverage = work.createEarlierCoverage();
  const reviewers = agentSelection.reviewers.map(({ name, files }) => ({ name, paths: new Set(files) }));

  async function planPass(parts: UnitPart[]): Promise<Omit<FirstPassPlan, "duplicateHunks">> {
    const groups = sortUnitsByRisk(
      await partitionIntoUnits(parts, change, {
        ...UNIT_FILE_LIMITS,
        maxTokens: Math.min(maxUnitTokens, MAX_UNIT_DIFF_TOKENS),
      }),
    );
    const units = await buildReviewUnits(groups, change, maxUnitTokens, texts.buildGuidance);
    const isEntireChangeInOneUnit = groups.length === 1 && groups[0]?.length === change.files.length;
    const promptPreamble = joinParagraphs(texts.intent, !isEntireChangeInOneUnit && texts.outline);
    const assignments = groups.flatMap((group, unit) =>
      reviewers
        .filter(({ name, paths }) =>
          group.some(
            ({ file, hunks }) => paths.has(file.path) && hunks.some(({ id }) => !coverage.isCovered(name, id)),
          ),
        )
        .map(({ name }) => ({ unit, reviewer: name })),
    );
    const unitTokens = units.map((unit) =>
      estimateTokens(renderUnitPrompt({ promptPreamble, files: change.reviewable }, unit)),
    );
    return {
      promptPreamble,
      units,
      assignments,
      estimate: estimateUsage(routes, agentSelection.sharedPrompt, unitTokens, assignments),
    };
  }
  const isWithinBudget = ({ estimate }: { estimate: Usage }) =>
    sumTokens(estimate) <= budget.tokens && (estimate.costUsd ?? 0) <= budget.usd;

  const fullPass = await planPass(work.unreviewedParts);
  if (isWithinBudget(fullPass)) return { ...fullPass, duplicateHunks: new Map() };
  const { parts, duplicateHunks } = deduplicateHunks(work.unreviewedParts);
  const pass = duplicateHunks.values().some((duplicateIds) => duplicateIds.length > 0)
    ? await planPass(parts)
    : fullPass;
  const getPriorityRank = ({ reviewer }: { reviewer: string }) =>
    Number(!agentSelection.requiredReviewers.includes(reviewer));
  return {
    ...pass,
    duplicateHunks,
    assignments: isWithinBudget(pass)
      ? pass.assignments
      : pass.assignments.toSorted((a, b) => getPriorityRank(a) - getPriorityRank(b)),
  };
}

export async function buildReviewUnits(
  groups: UnitPart[][],
  change: Change,
  maxUnitTokens: number,
  buildGuidance?: PromptTexts["buildGuidance"],
): Promise<ReviewUnit[]> {
  const fileIndexByPath = new Map(change.reviewable.map(({ path }, index) => [path, index]));
  const contextPacks = await buildContextPacks(
    groups.map(excludeSummaryHunks),
    change,
    maxUnitTokens * CONTEXT_PACK_TOKEN_FRACTION,
  );
  return Promise.all(
    groups.map(async (group, index) => ({
      parts: group.map(({ file, hunks }) => ({ file: fileIndexByPath.get(file.path) ?? -1, hunks })),
      excerpts: contextPacks[index]?.excerpts ?? [],
      usages: contextPacks[index]?.usages ?? [],
      guidance: (await buildGuidance?.(group.map(({ file }) => file.path))) ?? "",
    })),
  );
}
