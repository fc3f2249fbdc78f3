import type { CoordinatorDecision } from "./decision-schemas.ts";
import { normalizeCategory } from "./fields.ts";
import { type CodeLocation, type Finding, getHigherSeverity } from "./finding.ts";

/** Above this length, an explanation is extended only by headlines. */
const MAX_MERGED_EXPLANATION_CHARACTERS = 6000;

interface DecisionResult<TFinding> {
  kept: TFinding[];
  /** For a merged finding, `into` is the id of the final merge target. */
  dropped: { finding: TFinding; reason: string; into?: string }[];
}

/**
 * Applies the permitted coordinator decisions and ignores the rest: a critical finding is never dropped or downgraded.
 * A finding for which `isDecidable` returns false can only be a merge target.
 */
export function applyDecisions<TFinding extends Finding>(
  findings: TFinding[],
  decisions: CoordinatorDecision[],
  isDecidable: (finding: TFinding) => boolean,
  canMerge: (source: TFinding, target: TFinding) => boolean,
): DecisionResult<TFinding> {
  const keptFindings = new Map(findings.map((finding) => [finding.id, finding]));
  const mergeTargetIds = new Map<string, string>();
  const dropped: DecisionResult<TFinding>["dropped"] = [];
  function* iterateDecisions(action: CoordinatorDecision["action"]): Generator<[TFinding, CoordinatorDecision]> {
    for (const decision of decisions) {
      const finding = keptFindings.get(decision.id);
      if (decision.action === action && finding && isDecidable(finding)) yield [finding, decision];
    }
  }
  function resolveMergeTargetId(id: string): string {
    const targetId = mergeTargetIds.get(id);
    return targetId === undefined ? id : resolveMergeTargetId(targetId);
  }

  // Apply merges first, so that a critical finding cannot be merged into a less severe one that is then dropped.
  for (const [source, decision] of iterateDecisions("merge")) {
    const target = keptFindings.get(resolveMergeTargetId(decision.into ?? ""));
    if (!target || source === target || !canMerge(source, target)) continue;
    keptFindings.set(target.id, mergeFindingPair(source, target));
    keptFindings.delete(source.id);
    mergeTargetIds.set(source.id, target.id);
    dropped.push({ finding: source, reason: appendDecisionReason(`merged into "${target.headline}"`, decision) });
  }
  for (const mergedEntry of dropped) mergedEntry.into = resolveMergeTargetId(mergedEntry.finding.id);
  for (const [finding, decision] of iterateDecisions("regrade"))
    keptFindings.set(finding.id, regradeFinding(finding, decision));
  for (const [finding, decision] of iterateDecisions("drop")) {
    if (finding.severity === "critical") continue;
    keptFindings.delete(finding.id);
    dropped.push({ finding, reason: appendDecisionReason("dropped by the coordinator", decision) });
  }
  return { kept: [...keptFindings.values()], dropped };
}

/** Whether two locations share a line. */
export function hasLineOverlap(a: CodeLocation, b: CodeLocation): boolean {
  if (a.startLine === null || a.endLine === null || b.startLine === null || b.endLine === null) return false;
  return a.startLine <= b.endLine && b.startLine <= a.endLine && a.side === b.side && a.file === b.file;
}

/**
 * Returns the explanation of `target` with the text of `source`, which may be another defect. The verifier then has to
 * show that both are fixed.
 */
export function appendFindingText(target: Finding, source: Finding): string {
  const heading = `Also, in \`${source.file}\`: ${source.headline}`;
  const isSameLocation = hasLineOverlap(source, target) || source.startLine === null || target.startLine === null;
  const isRepeat = source.headline === target.headline && isSameLocation;
  if (isRepeat || `${target.explanation}\n`.includes(`${heading}\n`)) {
    // `source` may itself contain the text of other findings.
    const appendedText = /^Also, in `.*/ms.exec(source.explanation)?.[0] ?? "";
    return target.explanation.includes(appendedText)
      ? target.explanation
      : `${target.explanation}\n\n${appendedText}`.trim();
  }
  const isTooLong = target.severity === "critical" && target.explanation.length >= MAX_MERGED_EXPLANATION_CHARACTERS;
  const details = isTooLong ? (source.explanation.match(/^Also, in `.*/gm) ?? []) : [source.explanation];
  return [target.explanation, heading, ...details].join("\n\n").trim();
}

function mergeFindingPair<TFinding extends Finding>(source: TFinding, target: TFinding): TFinding {
  const { verification, evidence, verifierNote } =
    target.verification !== "confirmed" && source.verification === "confirmed" ? source : target;
  const isEscalated = source.severity === "critical" && target.severity !== "critical";
  return {
    ...target,
    severity: getHigherSeverity(source.severity, target.severity),
    reviewer: isEscalated ? source.reviewer : target.reviewer,
    explanation: source.severity === "critical" ? appendFindingText(target, source) : target.explanation,
    verification,
    evidence,
    verifierNote,
    standard: target.standard ?? source.standard,
    rule: target.rule ?? source.rule,
  };
}

function regradeFinding<TFinding extends Finding>(finding: TFinding, decision: CoordinatorDecision): TFinding {
  // The coordinator has not seen the verifier's citations against a disputed finding.
  const shouldKeepSeverity = finding.severity === "critical" || finding.verification === "disputed";
  return {
    ...finding,
    category: normalizeCategory(decision.category) ?? finding.category,
    severity: shouldKeepSeverity ? finding.severity : (decision.severity ?? finding.severity),
  };
}

function appendDecisionReason(outcome: string, { reason }: CoordinatorDecision): string {
  return reason.trim() ? `${outcome}: ${reason.trim().slice(0, 500)}` : outcome;
}
