import { escapeHtmlText } from "../report/plain-text.ts";
import { formatDuration } from "../report/wording.ts";
import { formatCount } from "../util/text.ts";
import { explainFinding } from "./explain-finding.ts";
import {
  type Explanation,
  type ExplanationItem,
  formatTaskOutcome,
  formatTaskTitle,
  formatToolCall,
  getFindingAnchor,
  getTaskAnchor,
} from "./explanation.ts";
import { getMessageText, type Transcript, type TranscriptMessage, type TranscriptTask } from "./transcript.ts";

/** A longer text is shown once, and linked from the other messages that contain it. */
const MAX_REPEATED_CHARACTERS = 500;
const MESSAGE_LABELS: Record<TranscriptMessage["kind"], string> = {
  system: "System prompt",
  prefix: "Shared prompt",
  prompt: "Prompt",
  thinking: "Thinking",
  response: "Response",
  tool: "Tool",
  tool_error: "Failed tool",
  external_tool: "MCP tool",
  failure: "Failed call",
};
const STYLESHEET = `
:root { color-scheme: light dark; --muted: light-dark(#5b6370, #a8b0bd); --accent: light-dark(#1d5fd1, #6ea8ff); --error: light-dark(#c62828, #ff8a80); --rule: light-dark(#e2e5ea, #343a44); --fill: light-dark(#f5f6f8, #1e2228); }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; line-height: 1.3; } h2 { font-size: 1.1rem; margin: 2rem 0 0.5rem; } h3 { font-size: 1rem; margin: 1rem 0 0.25rem; }
p { margin: 0.4rem 0; white-space: pre-line; } ul { margin: 0; padding-left: 1.2rem; } li { margin: 0.25rem 0; } li p, small { color: var(--muted); font-size: 0.9em; margin: 0; }
a { color: var(--accent); text-decoration: none; } a:hover { text-decoration: underline; }
details { border-top: 1px solid var(--rule); } summary { cursor: pointer; padding: 0.4rem 0; } details > div { padding: 0 0 0.75rem 1rem; }
pre { font: 12.5px/1.45 ui-monospace, monospace; white-space: pre-wrap; background: var(--fill); margin: 0 0 0.5rem; padding: 0.6rem; border-radius: 4px; max-height: 36rem; overflow-y: auto; }
.row { display: grid; grid-template-columns: 19rem 1fr; gap: 0 1rem; align-items: center; font-size: 0.9em; padding: 0.15rem 0; }
.axis { display: flex; justify-content: space-between; color: var(--muted); border-bottom: 1px solid var(--rule); grid-column: -2; }
.track { position: relative; height: 0.8rem; background: var(--fill); }
.track i { position: absolute; inset-block: 0; min-width: 2px; background: var(--accent); box-shadow: -1px 0 var(--fill); }
.track .task { opacity: 0.25; } .track .failed { background: var(--error); } .error { color: var(--error); }
@media (max-width: 40rem) { .row { grid-template-columns: 1fr; } details > div { padding-left: 0.5rem; } }`;

/** Returns a self-contained HTML page without scripts or external resources. */
export function renderExplanationPage(transcript: Transcript, explanation: Explanation): string {
  const { tasks = transcript.tasks } = explanation;
  const anchors = new Set(explanation.sections.flatMap(({ items }) => items.map(({ anchor }) => anchor)));
  const findings = transcript.findings.filter((finding) => anchors.has(getFindingAnchor(finding)));
  const linkableAnchors = new Set([...tasks.map(getTaskAnchor), ...findings.map(getFindingAnchor)]);
  const findingBlocks = findings.map((finding) => {
    const details = explainFinding(transcript, finding);
    const body = renderExplanationBody(details, "h3", linkableAnchors);
    return renderDetails(escapeHtmlText(`${finding.id} · ${details.title}`), body, getFindingAnchor(finding));
  });
  const renderedTextIndexes = new Set<number>();
  const conversationBlocks = tasks.map((task) => renderConversation(transcript, task, renderedTextIndexes));
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${escapeHtmlText(explanation.title)}</title>
<style>${STYLESHEET}</style>
<small>Assize review, started ${escapeHtmlText(transcript.startTime.replace(/T(\d\d:\d\d).*/, " $1 UTC"))}</small>
<h1>${escapeHtmlText(explanation.title)}</h1>
${renderExplanationBody(explanation, "h2", linkableAnchors)}
${renderBlocks("Timeline", tasks.length > 0 ? [renderTimeline(tasks, transcript.durationMs)] : [])}
${renderBlocks("Decisions on each finding", findingBlocks)}
${renderBlocks("Conversations", conversationBlocks)}
</html>
`;
}

function renderBlocks(title: string, blocks: string[]): string {
  return blocks.length > 0 ? `<h2>${title}</h2>\n${blocks.join("\n")}` : "";
}

/** The id is on the content, because a browser opens the `<details>` that contain a link's target. */
function renderDetails(summaryHtml: string, bodyHtml: string, anchor?: string, isOpen = false): string {
  const idAttribute = anchor ? ` id="${escapeHtmlText(anchor)}" style="scroll-margin-top:4rem"` : "";
  return `<details${isOpen ? " open" : ""}><summary>${summaryHtml}</summary><div${idAttribute}>${bodyHtml}</div></details>`;
}

function renderParagraphs(texts: string[]): string {
  return texts.map((text) => text && `<p>${escapeHtmlText(text)}</p>`).join("");
}

function renderExplanationBody({ summary, sections }: Explanation, heading: "h2" | "h3", anchors: Set<string>): string {
  function renderItem({ text, details = [], anchor }: ExplanationItem): string {
    const [label = "", ...otherParts] = escapeHtmlText(text).split(" · ");
    const labelHtml = anchor && anchors.has(anchor) ? `<a href="#${escapeHtmlText(anchor)}">${label}</a>` : label;
    return `<li>${[labelHtml, ...otherParts].join(" · ")}${renderParagraphs(details)}</li>`;
  }
  const sectionBlocks = sections
    .filter(({ items }) => items.length > 0)
    .map(
      ({ title, items }) =>
        `<${heading}>${escapeHtmlText(title)}</${heading}><ul>${items.map(renderItem).join("")}</ul>`,
    );
  return [renderParagraphs(summary), ...sectionBlocks].join("\n");
}

function renderTimeline(tasks: TranscriptTask[], durationMs: number): string {
  const formatPercent = (timeMs: number) => `${((100 * timeMs) / Math.max(1, durationMs)).toFixed(2)}%`;
  const renderBar = (className: string, startedAt: number, endedAt: number) =>
    `<i class="${className}" style="left:${formatPercent(startedAt)};width:${formatPercent(endedAt - startedAt)}"></i>`;
  const rows = tasks.map((task) => {
    const bars = [
      renderBar(task.failure ? "task failed" : "task", task.startedAt, task.endedAt ?? durationMs),
      ...task.calls.map(({ startedAt, endedAt, isFailed }) =>
        renderBar(isFailed ? "failed" : "call", startedAt, endedAt),
      ),
    ];
    const link = `<a href="#${getTaskAnchor(task)}">${escapeHtmlText(formatTaskTitle(task))}</a>`;
    return `<div class="row">${link}<div class="track" title="${escapeHtmlText(formatTaskOutcome(task))}">${bars.join("")}</div></div>`;
  });
  return `<p><small>A solid bar is a model call, a red one a failure, and a pale one the time in tools or waiting.</small></p>
<div class="row"><div class="axis"><span>0 s</span><span>${formatDuration(durationMs)}</span></div></div>
${rows.join("\n")}`;
}

/** Adds the indexes of the long texts that it shows to `renderedTextIndexes`, and links to those already in it. */
function renderConversation(transcript: Transcript, task: TranscriptTask, renderedTextIndexes: Set<number>): string {
  function renderText(index: number): string {
    const text = transcript.texts[index]?.trimEnd() ?? "";
    if (text.length <= MAX_REPEATED_CHARACTERS) return text && `<pre>${escapeHtmlText(text)}</pre>`;
    if (renderedTextIndexes.has(index))
      return `<p><small><a href="#text-${index}">Shown above: ${escapeHtmlText(text.slice(0, 200).split("\n", 1).join())}</a></small></p>`;
    renderedTextIndexes.add(index);
    return `<pre id="text-${index}">${escapeHtmlText(text)}</pre>`;
  }
  const messageBlocks = task.messages.map((message) => {
    const { kind, at, tool, input, textIndexes } = message;
    const size = formatCount(getMessageText(transcript, message).length, "character");
    const label = escapeHtmlText(tool ? `${MESSAGE_LABELS[kind]}: ${formatToolCall(message)}` : MESSAGE_LABELS[kind]);
    const inputHtml = input ? `<pre>${escapeHtmlText(input)}</pre>` : "";
    const summary = `${label} <small>at ${formatDuration(at)} · ${size}</small>`;
    const isOpen = kind === "response" || kind === "failure";
    return renderDetails(summary, inputHtml + textIndexes.map(renderText).join(""), undefined, isOpen);
  });
  const outcome = `<small${task.failure ? ' class="error"' : ""}>${escapeHtmlText(formatTaskOutcome(task))}</small>`;
  return renderDetails(
    `${escapeHtmlText(formatTaskTitle(task))} ${outcome}`,
    messageBlocks.join("\n"),
    getTaskAnchor(task),
  );
}
