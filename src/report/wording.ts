/** Text shared by the comment and the terminal report. Results are not escaped and may contain untrusted text. */

import type { FileReason } from "../change/change.ts";
import { type CodeLocation, type Finding, SEVERITIES, type Severity } from "../findings/finding.ts";
import type { Verdict } from "../findings/verdict.ts";
import { sumTokens, type Usage } from "../models/usage.ts";
import { formatCount } from "../util/text.ts";
import type { Review, SettledFinding } from "./review.ts";

/** A completed review has no entry: its title is its finding counts. */
const VERDICT_TITLES: Partial<Record<Verdict, string>> = {
  overridden: "Overridden",
  incomplete: "Review incomplete",
  skipped: "Review skipped",
};

const VERIFICATION_DEFINITIONS = {
  unverified: "Unverified: the verifier neither confirmed nor refuted the finding with cited code.",
  disputed: "Disputed: the verifier cited code against the finding, but this kind of defect is hard to rule out.",
} satisfies Record<Exclude<Finding["verification"], "confirmed">, string>;

export const SEVERITY_NAMES: Record<Severity, { label: string; heading: string; noun: string }> = {
  critical: { label: "Critical", heading: "Critical", noun: "critical finding" },
  warning: { label: "Warning", heading: "Warnings", noun: "warning" },
  suggestion: { label: "Suggestion", heading: "Suggestions", noun: "suggestion" },
};

const STATIC_REVIEWER_LABELS = new Map([
  ["secrets", "secret scan"],
  ["lock_files", "lock file check"],
  ["lint", "linter"],
]);

const COMPACT_NUMBER_FORMAT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function isApprovalWithheld(review: Review): boolean {
  return review.verdict.startsWith("approved") && !review.approvable;
}

/** Returns the title for the comment, the terminal report and the commit status. */
export function getVerdictTitle(review: Review): string {
  const title = VERDICT_TITLES[review.verdict] ?? formatCompletedTitle(review);
  return isApprovalWithheld(review) ? `${title}, approval withheld` : title;
}

function formatCompletedTitle(review: Review): string {
  const counts = formatFindingCounts(review);
  if (!counts) return review.preExisting.length > 0 ? "No new issues found" : "No issues found";
  return review.findings.every(({ severity }) => severity === "suggestion") ? `${counts} only` : counts;
}

export function formatPreExistingTitle(findingCount: number): string {
  return `${formatCount(findingCount, "possible issue")} in existing code (not blocking)`;
}

/** Returns the text of a one-line suggestion. */
export function formatBriefHeadline({ headline, standard, rule }: Finding): string {
  const sources = [standard && `standard: ${standard}`, rule && `rule: ${rule}`].filter(Boolean);
  return sources.length > 0 ? `${headline} (${sources.join("; ")})` : headline;
}

/** Returns the headline for formats that list pre-existing findings among the others. */
export function formatMarkedHeadline({ headline, isPreExisting }: Finding): string {
  return isPreExisting ? `Pre-existing, unverified: ${headline}` : headline;
}

/** Returns, for example, "1 critical finding, 2 warnings", or "" if no finding is open. */
function formatFindingCounts({ findings }: Review): string {
  return SEVERITIES.flatMap((severity) => {
    const findingCount = findings.filter((finding) => finding.severity === severity).length;
    return findingCount > 0 ? [formatCount(findingCount, SEVERITY_NAMES[severity].noun)] : [];
  }).join(", ");
}

export function formatShortCommit(review: Review): string {
  return review.commits.head.slice(0, 8);
}

/**
 * Returns the sentences that follow the title. They include the finding counts only if the title does not.
 * `formatUsername` must escape its argument; the result contains no other untrusted text.
 */
export function describeOutcome(review: Review, formatUsername: (username: string) => string): string {
  const { reviewed, skipped, missed } = review.coverage;
  const counts = review.verdict in VERDICT_TITLES ? formatFindingCounts(review) : "";
  if (review.verdict === "overridden") {
    const user = review.overriddenBy ? formatUsername(review.overriddenBy) : "An authorized user";
    return `${user} overrode this review with break glass.${counts && ` Still open: ${counts}.`}`;
  }
  if (review.verdict === "skipped") {
    if (skipped.length > 0) return "Nothing was reviewed: every changed file was skipped.";
    return `Nothing was reviewed: ${review.notices.length > 0 ? "see the notes" : "the change is empty"}.`;
  }
  if (!isPartialReview(review)) return `Reviewed ${formatCount(reviewed.length, "file")}.`;
  const missedText =
    missed.length > 0 ? `${formatCount(listDistinctFiles(missed).length, "file")} could not be` : "not everything was";
  const coverageText =
    reviewed.length > 0
      ? `The review is partial: ${missedText} fully reviewed.`
      : "The review failed: no file was fully reviewed.";
  return `${coverageText}${counts && ` Found so far: ${counts}.`}`;
}

export function isPartialReview(review: Review): boolean {
  return review.verdict === "incomplete" || review.coverage.missed.length > 0;
}

/** Describes whether the merge is blocked. `isSevere` is false only if the review passes under every gate. */
export function describeMergeImpact(review: Review): { text: string; isSevere: boolean } {
  if (review.isLocal) return describeLocalResult(review);
  const { verdict, gate, exitCode } = review;
  const unblockCondition =
    verdict === "significant_concerns"
      ? "every critical finding is fixed or dismissed"
      : verdict === "incomplete" && "a review completes";
  if (exitCode !== 0) {
    const text = unblockCondition ? `This blocks the merge until ${unblockCondition}.` : "However, the run failed.";
    return { text, isSevere: true };
  }
  if (!unblockCondition) return { text: "This does not block the merge.", isSevere: false };
  return {
    text: `The gate is set to ${gate}, so this does not block the merge. It is not an approval.`,
    isSevere: true,
  };
}

function describeLocalResult({ verdict, gate, exitCode }: Review): { text: string; isSevere: boolean } {
  const passCondition =
    verdict === "significant_concerns" ? "every critical finding is fixed" : verdict === "incomplete" && "it completes";
  if (!passCondition) return { text: exitCode === 0 ? "" : "However, the run failed.", isSevere: exitCode !== 0 };
  const text =
    exitCode === 0
      ? `The gate is set to ${gate}, so the exit code is 0. This is not an approval.`
      : `The review does not pass until ${passCondition}.`;
  return { text, isSevere: true };
}

/** Returns `review.withheld`, followed by each agent failure that it does not already mention. */
export function listApprovalProblems(review: Review): string[] {
  const failures = review.agents.flatMap(({ agent, failure }) =>
    !failure || review.withheld.some((reason) => reason.includes(agent) && reason.includes(failure))
      ? []
      : [`The ${agent} agent failed: ${failure}`],
  );
  return [...review.withheld, ...failures];
}

export function formatLocation({ file, side, startLine, endLine }: CodeLocation): string {
  if (startLine === null) return file || "(no file)";
  const lines = endLine === null || endLine === startLine ? startLine : `${startLine}-${endLine}`;
  return `${file}:${lines}${side === "old" ? " (deleted)" : ""}`;
}

export function listFindingLabels({ category, verification, reviewer }: Finding): string[] {
  const verificationLabel = verification === "confirmed" ? "" : verification;
  const categoryLabel = category === reviewer ? "" : category.replaceAll("_", " ");
  return [categoryLabel, formatReviewerLabel(reviewer), verificationLabel].filter(Boolean);
}

export function formatReviewerLabel(reviewer: string): string {
  return STATIC_REVIEWER_LABELS.get(reviewer) ?? `${reviewer.replaceAll("_", " ")} reviewer`;
}

/** Returns one definition for each verification label that `listFindingLabels` returns for any of `findings`. */
export function listVerificationDefinitions(findings: Finding[]): string[] {
  return Object.entries(VERIFICATION_DEFINITIONS)
    .filter(([label]) => findings.some(({ verification }) => verification === label))
    .map(([, definition]) => definition);
}

/** Returns the non-empty optional fields of `finding`, with their display names. */
export function listFindingDetails(finding: Finding): [name: string, text: string][] {
  const details: [string, string | undefined][] = [
    ["Standard", finding.standard],
    ["Rule", finding.rule],
    ["Risk", finding.risk],
    ["Attack scenario", finding.attackScenario],
    ["Classification", [finding.cwe, finding.owasp].filter(Boolean).join(" · ")],
    ["Verifier", finding.verifierNote],
  ];
  return details.flatMap(([name, text]) => (text?.trim() ? [[name, text]] : []));
}

export function getEvidenceLabel(finding: Finding): string {
  return finding.verification === "disputed" ? "Evidence against" : "Evidence";
}

export function formatClosedStatus({ status, by }: SettledFinding, formatUsername: (user: string) => string): string {
  return status === "fixed" ? "Fixed" : `Dismissed${by ? ` by ${formatUsername(by)}` : ""}`;
}

export function groupFilesByReason(files: FileReason[]): { reason: string; files: string[] }[] {
  return [...Map.groupBy(files, ({ reason }) => reason)].map(([reason, group]) => ({
    reason,
    files: listDistinctFiles(group),
  }));
}

function listDistinctFiles(fileReasons: FileReason[]): string[] {
  return [...new Set(fileReasons.map(({ file }) => file))];
}

export function formatRunTotals({ tier, durationMs, usage }: Review): string {
  const usageParts =
    usage.calls > 0 ? [`${formatTokenUsage(usage)} tokens`, `cost ${formatUsageCost(usage)}`] : ["no model calls"];
  return [...(tier ? [`${tier} tier`] : []), formatDuration(durationMs), ...usageParts].join(" · ");
}

/** Every model call uses tokens, so a total of 0 after a call means that the server did not report usage. */
export function formatTokenUsage(usage: Usage): string {
  return usage.calls > 0 && sumTokens(usage) === 0 ? "unknown" : COMPACT_NUMBER_FORMAT.format(sumTokens(usage));
}

export function formatUsageCost({ costUsd }: Usage): string {
  if (costUsd === null) return "unknown";
  return costUsd > 0 && costUsd < 0.01 ? "under $0.01" : `$${costUsd.toFixed(2)}`;
}

export function formatDuration(durationMs: number): string {
  const seconds = Math.round(durationMs / 1000);
  if (seconds < 60) return durationMs < 950 ? `${(durationMs / 1000).toFixed(1)} s` : `${seconds} s`;
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}
