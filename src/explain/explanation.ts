// The structure that the terminal and the page both render, and the items that several explanations share.

import { formatDuration, formatLocation, formatReviewerLabel, SEVERITY_NAMES } from "../report/wording.ts";
import { formatCount, truncateText } from "../util/text.ts";
import type { Transcript, TranscriptFinding, TranscriptMessage, TranscriptTask } from "./transcript.ts";

const MAX_INPUT_CHARACTERS = 200;
const MAX_EARLIER_RUNS = 5;

const FINDING_STATUS_LABELS: Record<TranscriptFinding["status"], string> = {
  open: "open",
  pre_existing: "pre-existing",
  dropped: "dropped",
  fixed: "fixed",
  dismissed: "dismissed",
  repeated: "repeats an earlier finding",
  pending: "not decided",
};

/** Any text in an explanation may be untrusted. */
export interface Explanation {
  title: string;
  /** The answer, as paragraphs. */
  summary: string[];
  sections: ExplanationSection[];
  /** The conversations that it is based on. Absent in an overview, which concerns all of them. */
  tasks?: TranscriptTask[];
}

interface ExplanationSection {
  title: string;
  items: ExplanationItem[];
}

export interface ExplanationItem {
  text: string;
  details?: string[];
  /** The element id of the finding or the conversation on the page. */
  anchor?: string;
}

export function getFindingAnchor({ id, status }: TranscriptFinding): string {
  return `finding-${id}-${status}`;
}

export function getTaskAnchor({ id }: TranscriptTask): string {
  return `task-${id}`;
}

/** A review lists a merged finding as dropped, with the reason that `applyDecisions` gives it. */
export function isMerged({ status, reason = "" }: TranscriptFinding): boolean {
  return status === "dropped" && reason.startsWith("merged into ");
}

export function buildFindingItem(finding: TranscriptFinding): ExplanationItem {
  const { id, severity, status, headline, reason } = finding;
  const statusLabel = isMerged(finding) ? "merged" : FINDING_STATUS_LABELS[status];
  return {
    text: `${id} · ${SEVERITY_NAMES[severity].label}, ${statusLabel}: ${headline}`,
    details: [`${formatLocation(finding)} · ${formatReviewerLabel(finding.reviewer)}`, ...(reason ? [reason] : [])],
    anchor: getFindingAnchor(finding),
  };
}

export function formatTaskTitle({ id, agent, subject }: TranscriptTask): string {
  return `#${id} ${agent}, ${subject}`;
}

export function formatTaskOutcome({ models, calls, startedAt, endedAt, failure }: TranscriptTask): string {
  const duration = endedAt === undefined ? "did not finish" : formatDuration(endedAt - startedAt);
  const parts = [models.join(", "), formatCount(calls.length, "call"), duration, failure && `failed: ${failure}`];
  return parts.filter(Boolean).join(" · ");
}

export function formatToolCall({ tool, input = "" }: TranscriptMessage): string {
  return `${tool} ${truncateText(input, MAX_INPUT_CHARACTERS)}`.trim();
}

/** Returns the tasks for which `predicate` is true, and the helpers that they called. */
export function selectTasks({ tasks }: Transcript, predicate: (task: TranscriptTask) => boolean): TranscriptTask[] {
  const ids = new Set(tasks.filter(predicate).map(({ id }) => id));
  return tasks.filter(({ id, parent }) => ids.has(id) || ids.has(parent ?? -1));
}

/** Lists each task with its lookups, which are what it read in addition to its prompt. */
export function buildReadingSection(tasks: TranscriptTask[]): ExplanationSection {
  const items = tasks.map((task) => {
    const toolCalls = task.messages.filter(({ tool }) => tool && !/^(?:submit_|spawn_)/.test(tool));
    const details = toolCalls.map((call) => `${formatToolCall(call)}${call.kind === "tool_error" ? " (failed)" : ""}`);
    return {
      text: `${formatTaskTitle(task)} · ${formatTaskOutcome(task)}`,
      details: details.length > 0 ? details : ["Only its prompt."],
      anchor: getTaskAnchor(task),
    };
  });
  return { title: "What the agents read", items };
}

export function buildEarlierRunsSection(earlierRuns: Transcript["earlierRuns"]): ExplanationSection {
  const items = earlierRuns
    .slice(0, MAX_EARLIER_RUNS)
    .map(({ head, jobUrl }) => ({ text: `The run of commit ${head.slice(0, 8)}${jobUrl ? `: ${jobUrl}` : ""}` }));
  const omittedCount = earlierRuns.length - items.length;
  if (omittedCount > 0) items.push({ text: `And ${formatCount(omittedCount, "older run")}.` });
  return { title: "Earlier runs that reviewed code, each with its own transcript", items };
}

export function formatGuidance({ kind, name, globs }: Transcript["guidance"][number]): string {
  const label = { rule: "Rule", instructions: "Instruction file", checklist: "Checklist" }[kind];
  return `${label}${globs && globs.join() !== "**" ? ` for ${globs.join(", ")}` : ""}: ${name}`;
}
