import { styleText } from "node:util";
import type { FileReason } from "../change/change.ts";
import type { Finding, Severity } from "../findings/finding.ts";
import type { Verdict } from "../findings/verdict.ts";
import { formatCount } from "../util/text.ts";
import { selectDisplayedFindings } from "./finding-selection.ts";
import { sanitizeLine, sanitizeText } from "./plain-text.ts";
import type { Review } from "./review.ts";
import * as wording from "./wording.ts";

export interface TerminalOptions {
  color: boolean;
  /** Shows each finding's code and wraps text to `width`. If false, lines are not wrapped, so logs are searchable. */
  excerpts: boolean;
  width: number;
}

type TextStyle = Parameters<typeof styleText>[0];

const SEVERITY_COLORS = { critical: "red", warning: "yellow", suggestion: "cyan" } satisfies Record<
  Severity,
  TextStyle
>;
const VERDICT_COLORS = {
  overridden: "yellow",
  significant_concerns: "red",
  incomplete: "red",
  skipped: "cyan",
  minor_issues: "yellow",
  approved_with_comments: "green",
  approved: "green",
} satisfies Record<Verdict, TextStyle>;

const MAX_EXCERPT_LINES = 8;
const MIN_WIDTH_COLUMNS = 30;
const MAX_WIDTH_COLUMNS = 110;

/** The verdict is last, because the end of a terminal or a job log is what the user sees first. */
export function renderTerminal(review: Review, options: TerminalOptions): string {
  const { coverage, settled, dropped, preExisting } = review;
  const { detailed, brief, omittedCount } = selectDisplayedFindings(review);
  const formatter = new TerminalFormatter(options);
  const commit = sanitizeLine(wording.formatShortCommit(review));
  const color = wording.isApprovalWithheld(review) ? "yellow" : VERDICT_COLORS[review.verdict];
  const failbackLines = review.failbacks.map(({ agent, from, to }) => `${agent} failed back from ${from} to ${to}.`);
  const totals = [
    wording.formatRunTotals(review),
    dropped.length > 0 && `${formatCount(dropped.length, "finding")} dropped`,
  ];
  const blocks = [
    ...detailed.flatMap((finding) => renderFindingBlocks(finding, formatter)),
    formatter.formatText(wording.listVerificationDefinitions(detailed).join("\n"), "", "dim"),
    formatter.formatList(wording.SEVERITY_NAMES.suggestion.heading, [
      ...brief.map((finding) => `${wording.formatLocation(finding)}: ${wording.formatBriefHeadline(finding)}`),
      ...(omittedCount > 0 ? [`${omittedCount} more in the JSON report`] : []),
    ]),
    formatter.formatList(
      wording.formatPreExistingTitle(preExisting.length),
      preExisting.map((finding) => `${wording.formatLocation(finding)}: ${finding.headline} (unverified)`),
    ),
    formatter.formatList(
      "Open questions",
      review.questions.map(({ file, text }) => (file ? `${file}: ${text}` : text)),
    ),
    formatter.formatList(
      "Resolved",
      settled.map(
        (finding) => `${wording.formatClosedStatus(finding, sanitizeLine)}: ${finding.headline} (${finding.file})`,
      ),
    ),
    formatter.formatList("Skipped", formatFileReasons(coverage.skipped)),
    formatter.formatList("Not reviewed", formatFileReasons(coverage.missed)),
    formatter.formatList(
      review.withheld.length > 0 ? "Approval withheld" : "Failures",
      wording.listApprovalProblems(review),
    ),
    formatter.formatList("Notes", [...review.notices, ...new Set(failbackLines)]),
    formatter.formatText(review.summary),
    [
      formatter.applyStyle(["bold", color], wording.getVerdictTitle(review)) +
        formatter.applyStyle("dim", commit && ` · ${commit}`),
      ...formatter.formatText(
        `${wording.describeOutcome(review, sanitizeLine)} ${wording.describeMergeImpact(review).text}`,
      ),
      ...formatter.formatText(totals.filter(Boolean).join(" · "), "", "dim"),
    ],
  ];
  const nonEmptyBlocks = blocks.filter((lines) => lines.length > 0);
  return `${nonEmptyBlocks.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

function renderFindingBlocks(finding: Finding, formatter: TerminalFormatter): string[][] {
  const { severity, suggestedCode, evidence } = finding;
  const title = `${wording.SEVERITY_NAMES[severity].label}: ${sanitizeLine(finding.headline)}`;
  const locationLine = [wording.formatLocation(finding), ...wording.listFindingLabels(finding)].join(" · ");
  const details = wording.listFindingDetails(finding);
  if (evidence.length > 0)
    details.push([wording.getEvidenceLabel(finding), evidence.map(wording.formatLocation).join(", ")]);
  if (suggestedCode !== undefined) details.push(["Suggested fix", suggestedCode ? "" : "delete these lines."]);
  const blocks = [
    [
      ...formatter.formatText(title, "", ["bold", SEVERITY_COLORS[severity]]),
      `  ${formatter.applyStyle("dim", sanitizeLine(locationLine))}`,
    ],
    formatter.options.excerpts ? renderExcerpt(finding, formatter) : [],
    formatter.formatText(finding.explanation, "  "),
    [
      ...details.flatMap(([name, text]) => formatter.formatText(sanitizeLine(`${name}: ${text}`), "  ")),
      ...splitCodeLines(suggestedCode ?? "").map((line) => formatter.applyStyle("green", `    + ${line}`)),
    ],
  ];
  return formatter.options.excerpts ? blocks : [blocks.flat()];
}

function renderExcerpt({ quote, startLine }: Finding, formatter: TerminalFormatter): string[] {
  const lines = splitCodeLines(quote);
  const digitCount = startLine === null ? 0 : String(startLine + lines.length - 1).length;
  const excerptLines = lines.slice(0, MAX_EXCERPT_LINES).map((line, index) => {
    const gutter = `  ${String(startLine === null ? "" : startLine + index).padStart(digitCount)} │ `;
    // One column is reserved for a double-width character at the truncation point.
    const availableWidth = formatter.width - gutter.length - 1;
    return formatter.applyStyle("dim", gutter) + Bun.sliceAnsi(line.replaceAll("\t", "    "), 0, availableWidth, "…");
  });
  const omittedLineCount = lines.length - excerptLines.length;
  return omittedLineCount > 0
    ? [
        ...excerptLines,
        formatter.applyStyle("dim", `  ${" ".repeat(digitCount)} │ … ${formatCount(omittedLineCount, "more line")}`),
      ]
    : excerptLines;
}

function splitCodeLines(text: string): string[] {
  return text ? text.split("\n").map((line) => sanitizeText(line).replaceAll("\n", " ")) : [];
}

function formatFileReasons(fileReasons: FileReason[]): string[] {
  return wording.groupFilesByReason(fileReasons).map(({ reason, files }) => `${files.join(", ")}: ${reason}`);
}

/** `formatText` and `formatList` accept untrusted text; `applyStyle` requires sanitized text. */
export class TerminalFormatter {
  readonly width: number;

  constructor(readonly options: TerminalOptions) {
    this.width = Math.max(MIN_WIDTH_COLUMNS, Math.min(options.width || MAX_WIDTH_COLUMNS, MAX_WIDTH_COLUMNS));
  }

  applyStyle(style: TextStyle | undefined, text: string): string {
    return this.options.color && style && text ? styleText(style, text, { validateStream: false }) : text;
  }

  formatText(text: string, indent = "", style?: TextStyle): string[] {
    const source = sanitizeText(text).trim();
    if (!source) return [];
    const availableWidth = this.width - indent.length;
    const lines = source.split("\n").map((line) => {
      return this.options.excerpts && Bun.stringWidth(line) > availableWidth
        ? Bun.wrapAnsi(line, availableWidth)
        : line;
    });
    // Wrapping can move a CI command to the start of a line.
    return sanitizeText(lines.join("\n"))
      .split("\n")
      .map((line) => line && indent + this.applyStyle(style, line));
  }

  formatList(title: string, items: string[]): string[] {
    const lines = items.flatMap((item) =>
      this.formatText(sanitizeLine(item), "    ").map((line, index) =>
        index === 0 ? `  - ${line.trimStart()}` : line,
      ),
    );
    return lines.length > 0 ? [this.applyStyle("bold", title), ...lines] : [];
  }
}
