import { basename } from "node:path/posix";
import { formatLocation } from "../report/wording.ts";
import { formatCount, formatTruncatedList, truncateText } from "../util/text.ts";
import {
  buildEarlierRunsSection,
  buildFindingItem,
  buildReadingSection,
  type Explanation,
  type ExplanationItem,
  formatGuidance,
  formatTaskTitle,
  getTaskAnchor,
  selectTasks,
} from "./explanation.ts";
import {
  getMessageText,
  type LineRange,
  type Transcript,
  type TranscriptFile,
  type TranscriptFinding,
  type TranscriptHunk,
  type TranscriptTask,
} from "./transcript.ts";

const MAX_MENTIONS_PER_TASK = 3;
const MAX_MENTION_CHARACTERS = 400;
const NO_REPORT_TEXT =
  "These reviewers received the code and reported nothing on it; no finding was filtered out. To have them check for a kind of defect, add it to `rules` in .assize.yml.";
const DISCUSSION_TEXT =
  "They also received the human discussion, and omit a warning or a suggestion that a person has already raised there.";
const DISCUSSION_SECTION_PATTERN = /^<human_discussion\b/m;
const REVIEW_STATUS_TEXTS = {
  reviewed: "reviewed it",
  earlier: "reviewed it in an earlier run",
  duplicate: "reviewed an identical hunk instead, to stay within the budget",
  missed: "did not review it",
} satisfies Record<TranscriptHunk["reviews"][number]["status"], string>;

/** Explains what was reported on `path` or on its lines in `range`, or why nothing was. */
export function explainFile(transcript: Transcript, path: string, range?: LineRange): Explanation {
  const file = transcript.files.find((candidate) => candidate.path === path);
  const fileHunks = file?.hunks ?? [];
  const hunksInRange = fileHunks.filter((hunk) => !range || (hunk.range && hasOverlap(hunk.range, range)));
  const hunks = hunksInRange.length > 0 ? hunksInRange : fileHunks;
  const hunkIds = new Set(hunks.map(({ id }) => id));
  const reviews = hunks.flatMap((hunk) => hunk.reviews);
  const fileFindings = transcript.findings.filter((finding) => finding.file === path);
  const findings = fileFindings.filter(
    ({ startLine, endLine }) =>
      !range || (startLine !== null && hasOverlap({ startLine, endLine: endLine ?? startLine }, range)),
  );
  const findingTaskIds = new Set(findings.flatMap(({ taskIds }) => taskIds));
  const tasks = selectTasks(
    transcript,
    (task) => findingTaskIds.has(task.id) || task.hunks.some((id) => hunkIds.has(id)),
  );

  const isInDiff = file !== undefined && (!range || hunksInRange.length > 0 || fileHunks.length === 0);
  const coverageText = isInDiff ? describeCoverage(file, hunks) : describeUnchangedCode(transcript, path, file, range);
  const isMissedByModels =
    isInDiff &&
    findings.length === 0 &&
    !fileFindings.some(({ startLine }) => startLine === null) &&
    reviews.some(({ status }) => status === "reviewed");
  const hasEarlierReview = reviews.some(({ status }) => status === "earlier");
  return {
    title: range ? formatLocation({ file: path, side: "new", ...range }) : path,
    summary: [
      describeFindings(findings),
      coverageText,
      file?.note ? `Reviewers received ${file.note}.` : "",
      isMissedByModels ? NO_REPORT_TEXT : "",
      isMissedByModels && tasks.some((task) => hasDiscussion(transcript, task)) ? DISCUSSION_TEXT : "",
    ],
    sections: [
      { title: "Findings", items: findings.map(buildDecidedFindingItem) },
      {
        title: "Findings elsewhere in the file",
        items: fileFindings.filter((finding) => !findings.includes(finding)).map(buildFindingItem),
      },
      {
        title: "Open questions",
        items: transcript.questions
          .filter((question) => question.file === path)
          .map(({ reviewer, text }) => ({ text: `${reviewer}: ${text}` })),
      },
      buildEarlierRunsSection(hasEarlierReview ? transcript.earlierRuns : []),
      {
        title: isInDiff ? "Reviewers" : "Reviewers of the file's diff",
        items: hunks.length > 0 ? listReviewerItems(transcript, hunks) : [],
      },
      { title: "Rules and instructions", items: file && hunks.length > 0 ? listGuidanceItems(transcript, file) : [] },
      buildReadingSection(tasks),
      {
        title: "What the reviewers wrote about the file, apart from findings",
        items: tasks.flatMap((task) => listMentionItems(transcript, task, path)),
      },
    ],
    tasks,
  };
}

function hasDiscussion(transcript: Transcript, { messages }: TranscriptTask): boolean {
  return messages.some(
    (message) => message.kind === "prompt" && DISCUSSION_SECTION_PATTERN.test(getMessageText(transcript, message)),
  );
}

function hasOverlap(a: LineRange, b: LineRange): boolean {
  return a.startLine <= b.endLine && b.startLine <= a.endLine;
}

function buildDecidedFindingItem(finding: TranscriptFinding): ExplanationItem {
  const item = buildFindingItem(finding);
  return { ...item, details: [...(item.details ?? []), ...finding.steps.map(({ text }) => text)] };
}

function describeFindings(findings: TranscriptFinding[]): string {
  const openCount = findings.filter(({ status }) => status === "open").length;
  if (findings.length === 0) return "No finding was reported here.";
  const openText = openCount === 0 ? "none is" : `${openCount} ${openCount === 1 ? "is" : "are"}`;
  return `Of ${formatCount(findings.length, "finding")} reported here, ${openText} open.`;
}

function describeCoverage(file: TranscriptFile, hunks: TranscriptHunk[]): string {
  if (file.status === "skipped") return `The file was skipped, so no reviewer received it: ${file.reason}.`;
  const reviews = hunks.flatMap((hunk) => hunk.reviews);
  const listAgents = (status: string) =>
    [...new Set(reviews.filter((review) => review.status === status).map(({ agent }) => agent))].join(", ");
  const sentences = [
    file.status === "missed" && `The file was not fully reviewed: ${file.reason}.`,
    listAgents("reviewed") && `Reviewed in this run by ${listAgents("reviewed")}.`,
    listAgents("earlier") && `Reviewed in an earlier run by ${listAgents("earlier")}, and unchanged since.`,
    listAgents("duplicate") && "An identical hunk in another file was reviewed instead.",
    listAgents("missed") && `Not reviewed by ${listAgents("missed")}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function describeUnchangedCode(transcript: Transcript, path: string, file?: TranscriptFile, range?: LineRange): string {
  if (transcript.outcome !== "reviewed" && transcript.files.length === 0)
    return `This run did not load the change ("${transcript.title}").`;
  const excerpts = transcript.excerpts.filter((item) => item.path === path && (!range || hasOverlap(item, range)));
  const readers = [...new Set(excerpts.flatMap(({ agent }) => agent ?? []))];
  const hunkRanges = (file?.hunks ?? []).flatMap(({ range }) => (range ? `${range.startLine}-${range.endLine}` : []));
  const sentences = [
    !file && "The change does not modify this file.",
    file &&
      `This is outside the diff${hunkRanges.length > 0 ? `, which shows lines ${formatTruncatedList(hunkRanges)}` : ""}.`,
    "Reviewers do not look for defects that predate the change.",
    excerpts.some(({ agent }) => !agent) && "A prompt included it as related code.",
    readers.length > 0 && `Read with a tool by ${readers.join(", ")}.`,
    excerpts.length === 0 && "In this run, it was neither included as related code nor read with read_file.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function listReviewerItems({ selection }: Transcript, hunks: TranscriptHunk[]): ExplanationItem[] {
  const reviewsByAgent = Map.groupBy(
    hunks.flatMap((hunk) => hunk.reviews),
    ({ agent }) => agent,
  );
  return selection
    .toSorted((a, b) => Number(reviewsByAgent.has(b.agent)) - Number(reviewsByAgent.has(a.agent)))
    .map(({ agent, isSelected, reason }) => {
      const reviews = reviewsByAgent.get(agent);
      if (!reviews)
        return { text: `${agent} was ${isSelected ? "selected only for other files" : "not selected"}: ${reason}` };
      const reviewsByOutcome = Map.groupBy(
        reviews,
        (review) => REVIEW_STATUS_TEXTS[review.status] + (review.reason ? ` (${review.reason})` : ""),
      );
      const outcomes = [...reviewsByOutcome].map(([text, { length }]) =>
        length < hunks.length ? `${text} (${length} of ${hunks.length} hunks)` : text,
      );
      return { text: `${agent} ${outcomes.join("; ")}. Selected: ${reason}` };
    });
}

/** Includes the rules that do not apply, because a glob that does not match is a common cause of a miss. */
function listGuidanceItems({ guidance }: Transcript, { guidanceIndexes }: TranscriptFile): ExplanationItem[] {
  const applied = guidance.filter((_item, index) => guidanceIndexes.includes(index));
  const otherRules = guidance.filter((item) => item.kind === "rule" && !applied.includes(item));
  return [
    ...(applied.length > 0 ? applied.map(formatGuidance) : ["None applies to this file."]),
    ...otherRules.map((item) => `Does not match this file · ${formatGuidance(item)}`),
  ].map((text) => ({ text }));
}

/** Quotes the lines of a reviewer's thinking and prose that name the file. */
function listMentionItems(transcript: Transcript, task: TranscriptTask, path: string): ExplanationItem[] {
  if (task.hunks.length === 0) return [];
  const details = task.messages
    .filter(({ kind }) => kind === "thinking" || kind === "response")
    .flatMap((message) =>
      getMessageText(transcript, message)
        .replace(/<findings\b.*/s, "")
        .split("\n"),
    )
    .filter((line) => line.includes(basename(path)))
    .slice(-MAX_MENTIONS_PER_TASK)
    .map((line) => truncateText(line.trim(), MAX_MENTION_CHARACTERS));
  return details.length > 0 ? [{ text: formatTaskTitle(task), details, anchor: getTaskAnchor(task) }] : [];
}
