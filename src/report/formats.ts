import { toCodeQuality } from "./code-quality.ts";
import { toJsonReport } from "./json.ts";
import { sanitizeText, stringifySafeJson } from "./plain-text.ts";
import type { Review } from "./review.ts";
import { toSarif } from "./sarif.ts";
import { renderTerminal, type TerminalOptions } from "./terminal.ts";

export const REPORT_FORMATS = ["text", "markdown", "json", "sarif", "codequality"] as const;
export type ReportFormat = (typeof REPORT_FORMATS)[number];
/** The formats of `--report`. A transcript is recorded during the run, so `renderReport` cannot render it. */
export const REPORT_FILE_FORMATS = [...REPORT_FORMATS, "transcript"] as const;
export type ReportFileFormat = (typeof REPORT_FILE_FORMATS)[number];

/** The result ends in a newline and is safe to print in a terminal or a job log. `options` apply only to `text`. */
export async function renderReport(format: ReportFormat, review: Review, options: TerminalOptions): Promise<string> {
  switch (format) {
    case "text":
      return renderTerminal(review, options);
    case "markdown": {
      const { renderComment } = await import("./comment.ts");
      return `${sanitizeText(renderComment(review))}\n`;
    }
    case "json":
      return stringifySafeJson(toJsonReport(review));
    case "sarif":
      return stringifySafeJson(toSarif(review));
    case "codequality":
      return stringifySafeJson(toCodeQuality(review));
  }
}
