// Asks a model which feedback recurs.

import { z } from "zod";
import type { Config } from "../config/schema.ts";
import { NO_PROVIDER_MESSAGE } from "../models/providers.ts";
import { addUsage, sumTokens, type Usage, ZERO_USAGE } from "../models/usage.ts";
import { resolveModelRoutes } from "../planning/model-routes.ts";
import { readPromptFile } from "../prompts/library.ts";
import { escapeLineBreaks, renderSection } from "../prompts/sections.ts";
import { COORDINATOR_AGENT } from "../protocol/job.ts";
import { executePrompts, type PromptContext } from "../run/execute-prompts.ts";
import { ReviewError, UsageError } from "../util/errors.ts";
import { joinParagraphs } from "../util/text.ts";
import { estimateTokens, getTokenizerRatio } from "../util/tokens.ts";
import type { Feedback } from "./feedback.ts";

const LEARN_AGENT = "learn";
const MAX_PROMPT_TOKENS = 100_000;
/** Of the context window and of `budget.tokens`. The rest is for the response. */
const PROMPT_TOKEN_FRACTION = 0.5;
const MAX_ATTEMPTS = 2;
const FORMAT_REMINDER = 'Answer with only one valid JSON object of the form {"rules": [...]}.';

const responseSchema = z.object({
  rules: z.array(
    z.object({
      check: z.string(),
      files: z
        .union([z.string(), z.array(z.string())])
        .nullish()
        .transform((files) => [files ?? []].flat()),
      threads: z.array(z.union([z.number(), z.string()]).transform(Number)).default([]),
    }),
  ),
});

/** Unchecked. `threads` are one-based indexes into the feedback that the model received. */
export type RuleCandidate = z.infer<typeof responseSchema>["rules"][number];

/** Sends as much of `feedback`, from its start, as fits in one prompt, and returns that part as `sentFeedback`. */
export async function requestRules(
  promptContext: PromptContext,
  feedback: Feedback[],
): Promise<{ candidates: RuleCandidate[]; sentFeedback: Feedback[]; usage: Usage }> {
  const { config, origins, providers } = promptContext.inputs;
  if (providers.length === 0) throw new UsageError(NO_PROVIDER_MESSAGE);
  const systemPrompt = joinParagraphs(readPromptFile("learn.md"), `Write rules in this language: ${config.language}.`);
  const routes = await resolveModelRoutes(
    { config: { ...config, reviewers: { [LEARN_AGENT]: { turns: 1 } } }, origins },
    providers,
    {
      supportAgents: [LEARN_AGENT, COORDINATOR_AGENT].map((name) => ({ name, modelClass: "standard", prompt: "" })),
      sharedPrompt: systemPrompt,
    },
  );
  const [model] = routes.agents[LEARN_AGENT]?.models ?? [];
  if (!model) throw new UsageError("Every model provider is disabled. Enable one under `providers`.");

  const { budget } = routes.limits;
  const availableTokens = Math.min(routes.models[model]?.contextTokens ?? Infinity, budget.tokens);
  const maxTokens = Math.min(MAX_PROMPT_TOKENS, availableTokens * PROMPT_TOKEN_FRACTION) / getTokenizerRatio(model);
  const rulesSection = renderRules(config.rules);
  let tokenCount = estimateTokens(systemPrompt) + estimateTokens(rulesSection);
  const threadSections: string[] = [];
  for (const [index, item] of feedback.entries()) {
    const section = renderThread(item, index + 1);
    tokenCount += estimateTokens(section);
    if (tokenCount > maxTokens) break;
    threadSections.push(section);
  }
  const sentFeedback = feedback.slice(0, threadSections.length);
  if (!spansSeveralMergeRequests(sentFeedback))
    throw new UsageError(
      `The threads of two merge requests do not fit in half of ${availableTokens} tokens. Raise budget.tokens, or use a model with a larger context than ${model}.`,
    );

  let usage = ZERO_USAGE;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const remainingBudget = { usd: budget.usd - (usage.costUsd ?? 0), tokens: budget.tokens - sumTokens(usage) };
    const text = joinParagraphs(rulesSection, ...threadSections, attempt > 1 && FORMAT_REMINDER);
    const result = await executePrompts(
      promptContext,
      { ...routes, limits: { ...routes.limits, budget: remainingBudget } },
      systemPrompt,
      [{ agent: LEARN_AGENT, text }],
    );
    usage = addUsage(usage, result.usage);
    const [outcome] = result.outcomes;
    if (!outcome || outcome.failure)
      throw new ReviewError(`No rules were proposed, because the call to ${model} failed: ${outcome?.failure}.`);
    const candidates = parseRuleCandidates(outcome.text);
    if (candidates) return { candidates, sentFeedback, usage };
  }
  throw new ReviewError(
    `No rules were proposed, because ${model} returned invalid JSON in ${MAX_ATTEMPTS} attempts. Try again, or set models.standard to another model.`,
  );
}

export function spansSeveralMergeRequests(feedback: Feedback[]): boolean {
  return new Set(feedback.map(({ mergeRequestNumber }) => mergeRequestNumber)).size > 1;
}

function renderRules(rules: Config["rules"]): string {
  return renderSection("house_rules", rules.map(({ files, check }) => `- ${files.join(", ")}: ${check}`).join("\n"));
}

function renderThread({ mergeRequestNumber, path, isDismissal, findings, comments }: Feedback, id: number): string {
  const entries = [
    ...findings.map(({ file, text }) => `Automated finding in ${escapeLineBreaks(file)}: ${text}`),
    ...comments.map(({ isByAuthor, text }) => `${isByAuthor ? "Author" : "Reviewer"}: ${text}`),
  ];
  return renderSection("thread_replies", entries.map((entry) => entry.replaceAll("\n", "\n  ")).join("\n"), {
    id: String(id),
    merge_request: String(mergeRequestNumber),
    kind: isDismissal ? "dismissal" : "review comment",
    file: path,
  });
}

/** Parses the last `{"rules": ...}` object, which may be surrounded by prose or a code fence. */
export function parseRuleCandidates(responseText: string): RuleCandidate[] | undefined {
  const startIndex = [...responseText.matchAll(/\{\s*"rules"\s*:/g)].at(-1)?.index ?? 0;
  for (const { index } of responseText.matchAll(/\]\s*\}/g)) {
    try {
      const json = responseText.slice(startIndex, responseText.indexOf("}", index) + 1);
      return responseSchema.safeParse(JSON.parse(json)).data?.rules;
    } catch {
      // The object ends at a later brace.
    }
  }
  return undefined;
}
