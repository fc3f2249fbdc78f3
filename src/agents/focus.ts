import type { ModelClass } from "../config/remote.ts";
import type { FocusRequest } from "../findings/decision-schemas.ts";
import { escapeLineBreaks, truncateWithNote } from "../prompts/sections.ts";
import { renderDiff } from "../prompts/unit-prompt.ts";
import type { ReviewJob, ReviewUnit } from "../protocol/job.ts";
import { joinParagraphs } from "../util/text.ts";
import { estimateTokens } from "../util/tokens.ts";
import type { ReviewAssignment } from "./reviewer.ts";

const MAX_FOCUS_UNITS = 4;
const MAX_FOCUS_FILES = 10;
const MAX_QUESTION_CHARACTERS = 1000;
const MODEL_CLASS_BY_DEPTH: Record<FocusRequest["depth"], ModelClass> = {
  light: "light",
  standard: "standard",
  power: "top",
};

export interface FocusAssignment extends ReviewAssignment {
  /** The first-pass units that contain the assignment's files. */
  firstPassUnits: ReviewUnit[];
  /** The index of the open question that the assignment is to answer. */
  questionIndex?: number;
}

/** Converts the coordinator's `requests` to assignments, and returns a message for each rejected request. */
export function planFocusAssignments(
  job: ReviewJob,
  requests: FocusRequest[],
): { assignments: FocusAssignment[]; rejections: string[] } {
  const assignments: FocusAssignment[] = [];
  const rejections: string[] = [];
  for (const [index, request] of requests.entries()) {
    const files = [...new Set(request.files)];
    const rejectionReason = getRejectionReason(job, { ...request, files }, assignments.length);
    if (rejectionReason) rejections.push(`Focus unit ${index + 1} was not run: ${rejectionReason}.`);
    else assignments.push(createFocusAssignment(job, { ...request, files }, `focus ${assignments.length + 1}`));
  }
  return { assignments, rejections };
}

function getRejectionReason(
  job: ReviewJob,
  { files, reviewer, question }: FocusRequest,
  acceptedCount: number,
): string | undefined {
  if (job.secondPass === "never") return "this review has no second pass";
  if (acceptedCount === MAX_FOCUS_UNITS) return `at most ${MAX_FOCUS_UNITS} are allowed`;
  if (!job.focusReviewers.includes(reviewer)) return `the reviewer must be one of ${job.focusReviewers.join(", ")}`;
  if (files.length === 0 || files.length > MAX_FOCUS_FILES) return `it needs 1 to ${MAX_FOCUS_FILES} files`;
  if (files.some((index) => job.files[index] === undefined)) return "it names a file that is not in the outline";
  return question.trim() === "" ? "it asks no question" : undefined;
}

function createFocusAssignment(
  job: ReviewJob,
  { files, reviewer, depth, question, open_question: questionIndex }: FocusRequest,
  subject: string,
): FocusAssignment {
  const firstPassUnits = job.units.filter((unit) => unit.parts.some((part) => files.includes(part.file)));
  // A first-pass unit that contains all the files is already in the provider's prompt cache.
  const cachedUnit =
    firstPassUnits.length === 1 &&
    firstPassUnits.find((unit) => files.every((index) => unit.parts.some((part) => part.file === index)));
  const paths = files.map((index) => escapeLineBreaks(job.files[index]?.path ?? ""));
  const extraInstructions = joinParagraphs(
    `This is a second pass over ${paths.join(", ")}; use read_diff for any that is not shown. Answer this question, and report only defects that are new. If it cannot be answered, repeat it as an open question:`,
    truncateWithNote(question, MAX_QUESTION_CHARACTERS),
  );
  const unit = cachedUnit || buildFocusUnit(job, files, firstPassUnits);
  return {
    reviewer,
    unit,
    subject,
    extraInstructions,
    firstPassUnits,
    questionIndex,
    models: job.modelsByClass[MODEL_CLASS_BY_DEPTH[depth]],
  };
}

/** Builds a unit from the hunks of `files`, then their excerpts in `firstPassUnits`, up to `maxUnitTokens`. */
function buildFocusUnit(job: ReviewJob, files: number[], firstPassUnits: ReviewUnit[]): ReviewUnit {
  let remainingTokens = job.limits.maxUnitTokens;
  function tryReserveTokens(text: string): boolean {
    remainingTokens -= estimateTokens(text);
    return remainingTokens >= 0;
  }
  const parts = files.map((file) => ({
    file,
    hunks: (job.files[file]?.hunks ?? []).filter((hunk) => tryReserveTokens(renderDiff([hunk]))),
  }));
  const excerpts = files.flatMap((file) => {
    // Uses the excerpts of one unit only, because those of two units may overlap.
    const sourceUnit = firstPassUnits.find((unit) => unit.parts.some((part) => part.file === file));
    return (
      sourceUnit?.excerpts.filter(
        ({ path, lines }) => path === job.files[file]?.path && tryReserveTokens(lines.join("\n")),
      ) ?? []
    );
  });
  const usages = firstPassUnits
    .filter((unit) => unit.parts.some(({ file }) => files.includes(file)))
    .flatMap((unit) => unit.usages ?? [])
    .filter(({ name, occurrences }) => tryReserveTokens([name, ...occurrences.map(({ text }) => text)].join("\n")));
  return {
    parts,
    excerpts,
    usages,
    guidance: firstPassUnits[0]?.guidance ?? "",
    discussion: firstPassUnits[0]?.discussion,
  };
}
