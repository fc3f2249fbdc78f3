import { CONTINUATION_PROMPT, type ParsedFindings, parseFindings } from "../findings/parse-findings.ts";
import type { Conversation } from "../models/conversation.ts";
import { ModelFailure } from "../models/failure.ts";
import { renderDiff, renderUnitPrompt } from "../prompts/unit-prompt.ts";
import type { ReviewJob, ReviewUnit } from "../protocol/job.ts";
import { joinParagraphs } from "../util/text.ts";
import { estimateTokens } from "../util/tokens.ts";
import { type CollectedOutput, type FindingCollector, MAX_FINDINGS_PER_RESPONSE } from "./finding-collector.ts";
import { listUnitHunkIds } from "./finding-store.ts";
import type { Lookup } from "./lookups.ts";
import type { TaskRunner } from "./task-runner.ts";

/** The maximum number of continuation prompts for a response that is truncated and still contains findings. */
const MAX_CONTINUATIONS = 3;
const MAX_SPLIT_DEPTH = 6;

export interface ReviewAssignment {
  reviewer: string;
  unit: ReviewUnit;
  subject: string;
  /** Prompt sections that precede the role prompt. */
  context?: string;
  /** Appended to the reviewer's role prompt. */
  extraInstructions?: string;
  models?: string[];
}

/** What a reviewer has produced so far. It is filled as responses arrive. */
export interface ReviewerOutput extends CollectedOutput {
  lookups: Lookup[];
}

export interface ReviewerDependencies {
  job: Pick<ReviewJob, "promptPreamble" | "files" | "limits">;
  taskRunner: Pick<TaskRunner, "runTask">;
  createCollector(assignment: ReviewAssignment, output: CollectedOutput): FindingCollector;
}

/** Runs one reviewer on one unit, and splits the unit if it overflows the context window. Returns the missed hunks. */
export async function runReviewer(
  dependencies: ReviewerDependencies,
  assignment: ReviewAssignment,
  output: ReviewerOutput,
  splitDepth = 0,
): Promise<{ hunks: string[]; reason: string }[]> {
  const { job, taskRunner, createCollector } = dependencies;
  const { reviewer, unit, subject, context, extraInstructions, models } = assignment;
  const smallerUnits = splitDepth < MAX_SPLIT_DEPTH ? splitUnit(unit) : [];
  async function reviewSmallerUnits() {
    const reviews = smallerUnits.map((smallerUnit) =>
      runReviewer(dependencies, { ...assignment, unit: smallerUnit, context: undefined }, output, splitDepth + 1),
    );
    return (await Promise.all(reviews)).flat();
  }
  // The planner never splits a hunk. A server may accept an oversized one and have no context left for the response.
  const [firstHunk, ...otherHunks] = unit.parts.flatMap(({ hunks }) => hunks);
  const isOversized =
    firstHunk && otherHunks.length === 0 && estimateTokens(renderDiff([firstHunk])) > job.limits.maxUnitTokens;
  if (isOversized && smallerUnits.length > 0) return reviewSmallerUnits();

  const canRecover = (failure: ModelFailure) => failure.kind === "overflow" && smallerUnits.length > 0;
  const collector = createCollector(assignment, output);
  const request = {
    agent: reviewer,
    subject,
    models,
    canRecover,
    prefix: renderUnitPrompt(job, unit),
    hunks: listUnitHunkIds(unit),
    onLookup: (lookup: Lookup) => output.lookups.push(lookup),
    onText: (text: string) => collector.collectFindings(text),
  };

  const failure = await taskRunner.runTask(request, async ({ conversation, buildInstructions }) => {
    try {
      await requestCompleteResponse(
        conversation,
        joinParagraphs(context, unit.discussion, buildInstructions(extraInstructions)),
        collector,
      );
      // Failures are ignored: a finding with an invalid quote stays at file level.
      await collector.requestCorrectedQuotes(conversation).catch(() => {});
    } finally {
      await collector.pendingCollection;
    }
  });
  if (!failure) return [];
  return canRecover(failure) ? reviewSmallerUnits() : [{ hunks: listUnitHunkIds(unit), reason: failure.message }];
}

async function requestCompleteResponse(
  conversation: Conversation,
  instructions: string,
  collector: FindingCollector,
): Promise<void> {
  let response = await conversation.sendPrompt(instructions);
  const earlierResponses: ParsedFindings[] = [];
  for (let retryCount = 0; ; retryCount++) {
    await collector.pendingCollection;
    const parsed = parseFindings(response.text);
    const {
      findings,
      parseError = collector.hasCopiedExample ? "It repeats the example, which is not part of this change." : undefined,
    } = parsed;
    if (findings.length > MAX_FINDINGS_PER_RESPONSE)
      throw new ModelFailure("no_answer", `it reported more than ${MAX_FINDINGS_PER_RESPONSE} findings`);
    if (parseError === undefined && !response.isTruncated) return assertContentRecovered(earlierResponses, parsed);
    earlierResponses.push(parsed);
    const shouldContinue = response.isTruncated && findings.length > 0 && retryCount < MAX_CONTINUATIONS;
    if (retryCount > 0 && !shouldContinue)
      throw new ModelFailure(
        "no_answer",
        response.isTruncated ? "it was truncated at the output token limit" : "it was not in the required format",
      );
    // A model that was truncated before its first finding has not finished, so it is not offered an empty element.
    const hasFindings = earlierResponses.some((earlierResponse) => earlierResponse.findings.length > 0);
    const problem = response.isTruncated ? "It was truncated at the token limit. Finish the review." : parseError;
    response = await conversation.sendPrompt(
      response.isTruncated && hasFindings
        ? CONTINUATION_PROMPT
        : `Your response could not be parsed: ${problem} Respond again with one <findings> element in the format described, and nothing else.`,
    );
  }
}

/** Throws if an earlier response was a report or a refusal, and the later ones do not contain what it lacked. */
function assertContentRecovered(earlierResponses: ParsedFindings[], finalResponse: ParsedFindings): void {
  const responses = [...earlierResponses, finalResponse];
  const hasCriticalFinding = responses.some(({ findings }) => findings.some(({ severity }) => severity === "critical"));
  for (const [index, { unparsedContent }] of earlierResponses.entries()) {
    const hasLaterFindings = responses.slice(index + 1).some(({ findings }) => findings.length > 0);
    if (unparsedContent === "refusal" && !hasLaterFindings)
      throw new ModelFailure("no_answer", "it refused or was unable to review the change");
    if (unparsedContent && (!hasLaterFindings || (unparsedContent === "critical_report" && !hasCriticalFinding)))
      throw new ModelFailure("no_answer", "it reported a defect in another format, and omitted it when asked again");
  }
}

/**
 * Splits `unit` in two and removes its excerpts. A single hunk first loses only its excerpts. Returns [] for one line.
 */
function splitUnit(unit: ReviewUnit): ReviewUnit[] {
  const fileHunks = unit.parts.flatMap(({ file, hunks }) => hunks.map((hunk) => ({ file, hunk })));
  const [firstFileHunk] = fileHunks;
  if (firstFileHunk && fileHunks.length === 1) {
    if (unit.excerpts.length > 0 || unit.usages?.length) return [{ ...unit, excerpts: [], usages: [] }];
    fileHunks.splice(
      0,
      1,
      ...splitInHalf(firstFileHunk.hunk.lines).map((lines) => ({
        file: firstFileHunk.file,
        hunk: { ...firstFileHunk.hunk, lines },
      })),
    );
  }
  return splitInHalf(fileHunks).map((half) => ({
    guidance: unit.guidance,
    excerpts: [],
    parts: [...Map.groupBy(half, (fileHunk) => fileHunk.file)].map(([file, hunksInFile]) => ({
      file,
      hunks: hunksInFile.map(({ hunk }) => hunk),
    })),
  }));
}

function splitInHalf<Item>(items: Item[]): Item[][] {
  const middle = Math.ceil(items.length / 2);
  return items.length < 2 ? [] : [items.slice(0, middle), items.slice(middle)];
}
