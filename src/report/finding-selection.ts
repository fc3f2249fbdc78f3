import type { Finding } from "../findings/finding.ts";
import type { Review } from "./review.ts";

const MAX_BRIEF_SUGGESTIONS = 5;

interface FindingSelection {
  /** The findings to show in full. */
  detailed: Finding[];
  /** The suggestions to show on one line each. */
  brief: Finding[];
  /** The number of suggestions that are in neither list. */
  omittedCount: number;
}

/** Selects what the comment and the terminal report show. The other formats contain every finding. */
export function selectDisplayedFindings({ findings, isThorough }: Review): FindingSelection {
  if (isThorough) return { detailed: findings, brief: [], omittedCount: 0 };
  const suggestions = findings.filter(({ severity }) => severity === "suggestion");
  const optionalSuggestions = suggestions.filter((finding) => !isTeamRuleViolation(finding));
  const brief = [...suggestions.filter(isTeamRuleViolation), ...optionalSuggestions.slice(0, MAX_BRIEF_SUGGESTIONS)];
  return {
    detailed: findings.filter(({ severity }) => severity !== "suggestion"),
    brief,
    omittedCount: suggestions.length - brief.length,
  };
}

/** The team configured these checks, so their results are exempt from `MAX_BRIEF_SUGGESTIONS`. */
function isTeamRuleViolation({ reviewer, standard, category }: Finding): boolean {
  return reviewer === "lint" || Boolean(standard) || category === "compliance";
}
