import { sanitizeLine } from "../report/plain-text.ts";
import { TerminalFormatter, type TerminalOptions } from "../report/terminal.ts";
import type { Explanation } from "./explanation.ts";

const OVERVIEW_HINT = "Pass a finding's id, FILE or FILE:LINE for details, or --html FILE for the timeline.";
const CONVERSATIONS_HINT = "Pass --html FILE to read these conversations in full.";

export function renderExplanationText(explanation: Explanation, options: TerminalOptions): string {
  const { title, summary, sections, tasks } = explanation;
  const formatter = new TerminalFormatter(options);
  const sectionBlocks = sections
    .filter(({ items }) => items.length > 0)
    .map((section) => [
      ...formatter.formatText(section.title, "", "bold"),
      ...section.items.flatMap(({ text, details = [] }) => [
        ...formatter.formatList("", [text]).slice(1),
        ...details.flatMap((detail) => formatter.formatText(detail, "      ", "dim")),
      ]),
    ]);
  const blocks = [
    [
      ...formatter.formatText(sanitizeLine(title), "", "bold"),
      ...summary.flatMap((text) => formatter.formatText(text)),
    ],
    ...sectionBlocks,
    tasks?.length === 0 ? [] : formatter.formatText(tasks ? CONVERSATIONS_HINT : OVERVIEW_HINT, "", "dim"),
  ];
  return `${blocks.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n")}\n`;
}
