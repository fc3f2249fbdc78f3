import type { Severity } from "../findings/finding.ts";
import { computeShortHash } from "../util/hash.ts";
import { sanitizeLine } from "./plain-text.ts";
import type { Review } from "./review.ts";
import { getRuleId } from "./sarif.ts";
import { describeOutcome, formatMarkedHeadline } from "./wording.ts";

const CODE_QUALITY_SEVERITIES: Record<Severity, string> = {
  critical: "critical",
  warning: "major",
  suggestion: "minor",
};

/** Builds GitLab's Code Quality report. The format has no run status, so each unreviewed file is also an entry. */
export function toCodeQuality(review: Review) {
  const { missed } = review.coverage;
  const isIncompleteWithoutFiles = review.verdict === "incomplete" && missed.length === 0;
  const unreviewedEntries = isIncompleteWithoutFiles
    ? [{ file: "", reason: describeOutcome(review, sanitizeLine) }]
    : missed;
  return [
    ...[...review.findings, ...review.preExisting].map((finding) => ({
      description: sanitizeLine(formatMarkedHeadline(finding)),
      check_name: getRuleId(finding),
      fingerprint: finding.id,
      severity: finding.isPreExisting ? "info" : CODE_QUALITY_SEVERITIES[finding.severity],
      location: toCodeQualityLocation(finding.file, finding.side === "new" ? finding.startLine : null),
    })),
    ...unreviewedEntries.map(({ file, reason }) => ({
      description: sanitizeLine(`Not reviewed: ${reason}`),
      check_name: "assize/incomplete",
      fingerprint: computeShortHash(16, "incomplete", file, reason),
      severity: "major",
      location: toCodeQualityLocation(file, null),
    })),
  ];
}

/** The format requires both a path and a line. */
function toCodeQualityLocation(file: string, line: number | null) {
  return { path: file || ".", lines: { begin: line ?? 1 } };
}
