import { extname } from "node:path";
import type { ChangedFile, ChangeView } from "../change/change.ts";
import { collectHunkIds, findFileByPath, getChangedLinesAtLocation } from "../change/diff-index.ts";
import { memoizeByIdentity } from "../util/memoize.ts";
import { type Baseline, computePatchId, createNewFileFinder, findSuccessorFile, indexBaseline } from "./baseline.ts";
import { relocateGuards } from "./lowered-findings.ts";
import { relocateFinding } from "./relocate-finding.ts";
import type { StoredFinding, StoredState } from "./state.ts";

const EMPTY_BASELINE: Baseline = [];
const CLEARED_EVIDENCE = { evidence: [], verifierNote: undefined };

/**
 * Relocates the stored findings to the current change, and applies the status changes that the diff alone proves.
 * A finding in `staleFindingIds` is treated as if the code that cleared or lowered it had been removed.
 */
export function updateStoredFindings(
  state: StoredState,
  view: ChangeView,
  staleFindingIds = new Set<string>(),
): Promise<StoredFinding[]> {
  const { files } = view;
  const hasPatchChanged = computePatchId(files) !== state.patch;
  const isHunkInChange = (hunkId: string) => collectHunkIds(files).has(hunkId);

  async function updateFinding(earlier: StoredFinding): Promise<StoredFinding> {
    const originalBaseline = state.baselines[earlier.raisedOn] ?? EMPTY_BASELINE;
    const lastBaseline = state.baselines[state.patch] ?? originalBaseline;
    const relocated = await relocateFindingAndEvidence(earlier, lastBaseline, view);
    const { finding, hasLostGuard } = await relocateGuards(relocated, lastBaseline, view);
    // A hunk that was added while the origin hunks still existed is not a replacement for them.
    const baseline = finding.origin.every((hunkId) => indexBaseline(lastBaseline).pathByHunkId.has(hunkId))
      ? lastBaseline
      : originalBaseline;
    const hasLostCitation = finding.evidence.length < earlier.evidence.length;
    const isInChange = finding.origin.some(isHunkInChange) || getChangedLinesAtLocation(files, finding).length > 0;
    const isRemoved = !isInChange && isOriginRemoved(finding, baseline, files);
    const mayStillApply = isInChange || (!isRemoved && (finding.startLine !== null || finding.wholeFile === true));

    const isDefectPresent = finding.status === "open" ? !isRemoved : mayStillApply;
    const isStale = staleFindingIds.has(finding.id);
    if ((hasLostGuard || (isStale && finding.loweredBy)) && isDefectPresent) return restoreCriticalSeverity(finding);

    switch (finding.status) {
      case "open": {
        if (isRemoved)
          return {
            ...finding,
            ...CLEARED_EVIDENCE,
            status: "fixed",
            reason: "The change that caused it was reverted.",
            fixedBy: [],
          };
        // If the patch is unchanged, the target branch changed these lines, which may have fixed the defect.
        const shouldRecheck = hasLostCitation || (earlier.startLine !== null && finding.startLine === null);
        return shouldRecheck ? { ...finding, checkedOn: undefined } : finding;
      }
      case "fixed": {
        const { fixedBy } = finding;
        if (isStale && mayStillApply) return reopenFinding(finding);
        if (!fixedBy || !(hasPatchChanged || hasLostCitation)) return finding;
        const hasCitedFix = fixedBy.length + earlier.evidence.length > 0;
        const hasRegressed = hasCitedFix
          ? mayStillApply && (hasLostCitation || !fixedBy.every(isHunkInChange))
          : isInChange;
        return hasRegressed ? reopenFinding(finding) : finding;
      }
      case "withdrawn": {
        if (finding.severity !== "critical" || !mayStillApply) return finding;
        if (finding.mergedInto === undefined) return hasLostCitation || isStale ? reopenFinding(finding) : finding;
        // Version 0.1.0 merged critical findings across files, where a fix of the target proves nothing about them.
        const mergeTarget = state.findings.find(({ id }) => id === finding.mergedInto);
        const isCovered = mergeTarget?.status === "dismissed" || mergeTarget?.file === earlier.file;
        return isCovered ? finding : reopenFinding(finding);
      }
      case "dismissed":
        return finding;
    }
  }
  return Promise.all(state.findings.map(updateFinding));
}

async function relocateFindingAndEvidence(
  earlier: StoredFinding,
  lastBaseline: Baseline,
  view: ChangeView,
): Promise<StoredFinding> {
  const [finding, evidence] = await Promise.all([
    relocateFinding(earlier, lastBaseline, view),
    Promise.all(earlier.evidence.map((citation) => relocateFinding(citation, lastBaseline, view))),
  ]);
  return {
    ...finding,
    suggestedCode: finding.startLine === null ? undefined : finding.suggestedCode,
    evidence: evidence.filter(({ startLine }) => startLine !== null),
  };
}

/**
 * The defective lines exist and the evidence that closed the finding may not, so it is open until verified again. No
 * existing comment dismisses it as critical, since it referred to a closed or lowered finding. `finalizeFindings` sets
 * the actual `criticalSince`.
 */
function reopenFinding(finding: StoredFinding): StoredFinding {
  const clearedResolution = { reason: undefined, fixedBy: undefined, mergedInto: undefined, checkedOn: undefined };
  const criticalSince = finding.severity === "critical" ? Number.MAX_SAFE_INTEGER : undefined;
  return {
    ...finding,
    ...CLEARED_EVIDENCE,
    ...clearedResolution,
    status: "open",
    verification: "unverified",
    criticalSince,
  };
}

function restoreCriticalSeverity(finding: StoredFinding): StoredFinding {
  const clearedFields = { loweredBy: undefined, by: undefined, lastingReason: undefined };
  return reopenFinding({ ...finding, ...clearedFields, severity: "critical" });
}

const createAddedExtensionFinder = memoizeByIdentity((files: readonly ChangedFile[]) =>
  memoizeByIdentity((baseline: Baseline) => {
    const addedFiles = createNewFileFinder(files)(baseline).filter(
      ({ path }) => findFileByPath(files, path)?.status === "added",
    );
    return new Set(addedFiles.map(({ path }) => extname(path)));
  }),
);

/**
 * A missing hunk is not sufficient, because the defect may have been rewritten. The origin counts as removed only if
 * there is no new hunk in its file or, if that file is gone, no new file with the same extension.
 */
function isOriginRemoved(
  { origin, originFiles }: StoredFinding,
  baseline: Baseline,
  files: readonly ChangedFile[],
): boolean {
  const { pathByHunkId } = indexBaseline(baseline);
  const originPaths = originFiles ?? origin.flatMap((id) => pathByHunkId.get(id) ?? []);
  function hasNoNewHunks(path: string): boolean {
    const successor = findSuccessorFile(path, baseline, files);
    if (!successor) return !createAddedExtensionFinder(files)(baseline).has(extname(path));
    return !successor.binary && successor.hunks.every(({ id }) => pathByHunkId.has(id));
  }
  return originPaths.length > 0 && originPaths.every(hasNoNewHunks);
}
