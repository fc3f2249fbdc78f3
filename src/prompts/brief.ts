import type { Change, ChangedFile } from "../change/change.ts";
import type { OpenQuestion } from "../findings/finding.ts";
import { countChangedLines, getChangedLines } from "../git/diff.ts";
import type { ReviewJob } from "../protocol/job.ts";
import { joinParagraphs } from "../util/text.ts";
import { escapeLineBreaks, renderSection, truncateWithNote } from "./sections.ts";
import { shareCharacterLimit } from "./shared-limit.ts";

/** The limits for a model with a large context. */
const INTENT_LIMITS = {
  titleCharacters: 500,
  descriptionCharacters: 8000,
  totalCommitCharacters: 4000,
  issueCharacters: 3000,
  issueCount: 3,
};
const MAX_OUTLINE_ROWS = 100;
const MAX_QUESTION_ROWS = 20;
const MAX_QUESTION_CHARACTERS = 1000;
/** The coordinator sees no diff, so for a second pass its outline lists the declarations that each file changes. */
const DECLARATION_LIMITS = { maxPerFile: 3, maxFiles: 300, maxCharacters: 120 };
const DECLARATION_PATTERN =
  /^\s*(?:export |pub |public |async |static |default )*(?:function|class|interface|type|def|func|fn|struct|enum|trait|CREATE|ALTER|DROP)\b|^(?:export|\s*public) /;

export interface ChangeIntent {
  title: string;
  description: string;
  commits: string[];
  issues: { title: string; description: string }[];
}

/** Renders the author's description of the change. `sizeFraction` below 1 scales the limits for a small context. */
export function renderIntentSection(
  { title, description, commits, issues }: ChangeIntent,
  sizeFraction: number,
): string {
  const truncateScaled = (text: string, maxCharacters: number) =>
    truncateWithNote(text.trim(), Math.ceil(maxCharacters * sizeFraction));
  const commitTexts = commits
    .filter((message) => message !== title)
    .map((message) => message.trim().replace(/\n+/g, "\n  "));
  const commitLimits = shareCharacterLimit(commitTexts, INTENT_LIMITS.totalCommitCharacters * sizeFraction);
  const messages = commitTexts.map((text, index) => `- ${truncateWithNote(text, commitLimits[index] ?? 0)}`);
  return renderSection(
    "merge_request",
    joinParagraphs(
      title && `Title: ${truncateScaled(title, INTENT_LIMITS.titleCharacters)}`,
      description.trim()
        ? `Description:\n${truncateScaled(description, INTENT_LIMITS.descriptionCharacters)}`
        : "There is no description.",
      messages.length > 0 &&
        `Commit messages, newest first. They describe history: a later commit may have reverted any of them.\n${messages.join("\n")}`,
      ...issues
        .slice(0, INTENT_LIMITS.issueCount)
        .map(
          (issue) =>
            `Linked issue: ${truncateScaled(`${issue.title}\n${issue.description}`, INTENT_LIMITS.issueCharacters)}`,
        ),
    ),
  );
}

/** Lists every changed file, since a reviewer receives only some diffs. `pushedPaths` changed since the last review. */
export function renderOutlineSection(change: Change, pushedPaths: Set<string>, sizeFraction: number): string {
  const skipReasons = new Map(change.skipped.map(({ file, reason }) => [file, reason]));
  const rows = change.files
    .toSorted((a, b) => Number(pushedPaths.has(b.path)) - Number(pushedPaths.has(a.path)))
    .map((file) => [
      describeChangedFile(file),
      skipReasons.get(file.path),
      pushedPaths.has(file.path) && "changed since the last review",
    ])
    .map((row) => escapeLineBreaks(row.filter(Boolean).join("; ")));
  const maxRowCount = Math.ceil(MAX_OUTLINE_ROWS * sizeFraction);
  const omissionRows = rows.length > maxRowCount ? [`and ${rows.length - maxRowCount} more files`] : [];
  return renderSection("change_outline", [...rows.slice(0, maxRowCount), ...omissionRows].join("\n"));
}

/** Without this, models report the current year as a future date. It belongs after the cached prefix. */
export function renderDateNote(): string {
  return `Today's date is ${new Date().toISOString().slice(0, 10)}.`;
}

/** Numbers `questions` as a focus unit's `open_question` refers to them. Returns "" if there are none. */
export function renderOpenQuestions(questions: OpenQuestion[]): string {
  const rows = questions
    .slice(0, MAX_QUESTION_ROWS)
    .map(({ reviewer, file, text }, index) =>
      escapeLineBreaks(
        `[${index}] ${reviewer}${file ? `, on ${file}` : ""}: ${truncateWithNote(text, MAX_QUESTION_CHARACTERS)}`,
      ),
    );
  return rows.length > 0 ? `Open questions, which reviewers could not answer:\n${rows.join("\n")}` : "";
}

export function renderCoordinatorPrompt(
  intent: string,
  { files, secondPass }: Pick<ReviewJob, "files" | "secondPass">,
  pathsToReview: Set<string>,
): string {
  const hasDeclarations = secondPass === "always" && pathsToReview.size <= DECLARATION_LIMITS.maxFiles;
  const rows = files.flatMap((file, index) => {
    if (!pathsToReview.has(file.path)) return [];
    const declarations = hasDeclarations ? listChangedDeclarations(file) : [];
    return [escapeLineBreaks(`[${index}] ${describeChangedFile(file)}`), ...declarations];
  });
  return joinParagraphs(
    intent,
    renderSection("change_outline", rows.join("\n")),
    renderSection("your_task", joinParagraphs("Get the findings of the first pass.", renderDateNote())),
  );
}

function describeChangedFile({ path, oldPath, status, hunks }: ChangedFile): string {
  const { added, removed } = countChangedLines(hunks);
  return `${path} (${status === "renamed" ? `renamed from ${oldPath}` : status}, +${added} -${removed})`;
}

function listChangedDeclarations(file: ChangedFile): string[] {
  return getChangedLines(file.hunks)
    .filter((line) => DECLARATION_PATTERN.test(line.text.slice(0, DECLARATION_LIMITS.maxCharacters)))
    .slice(0, DECLARATION_LIMITS.maxPerFile)
    .map(
      (line) =>
        `    ${line.kind === "added" ? "+" : "-"} ${line.text.trim().slice(0, DECLARATION_LIMITS.maxCharacters)}`,
    );
}
