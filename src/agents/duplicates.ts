import { hasLineOverlap } from "../findings/decisions.ts";
import { compareDefects, computeWordSimilarity } from "../findings/defect-identity.ts";
import type { Finding } from "../findings/finding.ts";

const MIN_HEADLINE_SIMILARITY = 0.7;

/**
 * Whether `finding` evidently repeats `original`, so that no model has to compare them. A merge keeps the text of a
 * critical finding only, so any other must have nearly the same headline.
 */
export function isEvidentDuplicate(finding: Finding, original: Finding): boolean {
  if (!hasLineOverlap(finding, original) || compareDefects(finding, original) !== "same") return false;
  const similarity = computeWordSimilarity(finding, original, "headline");
  if (finding.reviewer === original.reviewer) return similarity === 1;
  return finding.severity === "critical" || similarity >= MIN_HEADLINE_SIMILARITY;
}

/**
 * Whether a model has to compare `findings`, which are grouped by the response or earlier run that reported them. A
 * reviewer reports each cause once, so two of its findings need a comparison only if they share lines or wording.
 */
export function hasPossibleDuplicates(findingGroups: Finding[][]): boolean {
  const [findings = [], ...otherGroups] = findingGroups.filter((group) => group.length > 0);
  return (
    otherGroups.length > 0 ||
    findings.some((a, index) =>
      findings.slice(index + 1).some((b) => hasLineOverlap(a, b) || compareDefects(a, b) === "same"),
    )
  );
}
