// Hosts have no conditional write, so concurrent runs can create two summaries or overwrite one. This file combines
// what they left in the merge request into one state.

import { appendFindingText } from "../findings/decisions.ts";
import { SEVERITIES } from "../findings/finding.ts";
import { addMissingSections } from "./absorbed-text.ts";
import type { SpendMarker } from "./markers.ts";
import { matchEarlierFindings } from "./match-findings.ts";
import { addRuns, findRun, includesRun, selectLatestCopy } from "./run-ledger.ts";
import type { LookupGroup, RunEntry, StoredFinding, StoredState } from "./state.ts";

const DUPLICATE_REASON = "a concurrent run reported the same defect";

export interface ThreadEvidence {
  /** The finding as the thread displays it. */
  finding: StoredFinding;
  /** The runs that wrote the thread's comments. */
  runs: RunEntry[];
}

export function isConcurrentDuplicate({ status, reason }: StoredFinding): boolean {
  return status === "withdrawn" && reason === DUPLICATE_REASON;
}

export function isOpenCritical(finding: StoredFinding | undefined): boolean {
  return finding?.status === "open" && finding.severity === "critical";
}

export function mergeSummaryStates(state: StoredState, other: StoredState): StoredState {
  const missingRuns = other.runs?.filter((run) => !includesRun(state, run)) ?? [];
  const isConcurrent = missingRuns.length > 0;
  const merged = addRuns(state, missingRuns);
  return {
    ...merged,
    findings: isConcurrent
      ? mergeConcurrentFindings(state.findings, other.findings)
      : addMissingFindings(state.findings, other.findings),
    preExisting: isConcurrent
      ? addMissingFindings(state.preExisting ?? [], other.preExisting ?? [])
      : state.preExisting,
    overridden: state.overridden ?? (isConcurrent ? other.overridden : undefined),
    lookupGroups: mergeLookupGroups(state, other),
    baselines: { ...other.baselines, ...state.baselines },
    spentUsd: Math.max(merged.spentUsd, other.spentUsd),
    remoteConfig: selectLatestCopy(state.remoteConfig, other.remoteConfig),
  };
}

/**
 * The coverage of `other` is not merged, so only its verifiers' groups are needed. A group's results are checked
 * against the changes since the state's head, so a group of another head loses them.
 */
function mergeLookupGroups(state: StoredState, other: StoredState): LookupGroup[] | undefined {
  const knownIds = new Set(state.findings.map(({ id }) => id));
  const addedGroups = (other.lookupGroups ?? [])
    .filter(({ findingIds }) => findingIds?.some((id) => !knownIds.has(id)))
    .map((group) => (other.head === state.head ? group : { ...group, lookups: undefined }));
  return addedGroups.length > 0 ? [...(state.lookupGroups ?? []), ...addedGroups] : state.lookupGroups;
}

/** Each thread stores its finding, so that deleting or overwriting the summary does not unblock the merge request. */
export function mergeThreads(state: StoredState, threads: ThreadEvidence[]): StoredState {
  const threadRuns = new Map(threads.flatMap(({ runs }) => runs.map((run) => [run.id, run] as const)));
  const missingRuns = [...threadRuns.values()].filter((run) => !includesRun(state, run));
  const listFindings = (selected: ThreadEvidence[]) => selected.map(({ finding }) => finding);
  // Version 0.1.0 removes `runs` from a state that it rewrites, but keeps their spend.
  if (!state.runs && state.spentUsd > 0)
    return {
      ...addRuns(state, missingRuns),
      spentUsd: state.spentUsd,
      findings: addMissingFindings(state.findings, listFindings(threads)),
    };

  const merged = addRuns(
    state,
    missingRuns.map((run) => ({ ...run, isOverwritten: true })),
  );
  let { findings } = state;
  for (const runId of threadRuns.keys()) {
    if (!findRun(merged, runId)?.isOverwritten) continue;
    const runThreads = threads.filter(({ runs }) => runs.some(({ id }) => id === runId));
    findings = mergeConcurrentFindings(findings, listFindings(runThreads));
  }
  return { ...merged, findings: addMissingFindings(findings, listFindings(threads)) };
}

export function mergeSpendMarkers(state: StoredState, markers: SpendMarker[]): StoredState {
  const missingRuns = markers.map(({ run }) => run).filter((run) => !includesRun(state, run));
  const remoteConfig = selectLatestCopy(state.remoteConfig, ...markers.map((marker) => marker.remoteConfig));
  return { ...addRuns(state, missingRuns), ...(remoteConfig && { remoteConfig }) };
}

function addMissingFindings<Item extends { id: string }>(findings: Item[], candidates: Item[]): Item[] {
  const findingsById = new Map(findings.map((finding) => [finding.id, finding]));
  for (const finding of candidates) if (!findingsById.has(finding.id)) findingsById.set(finding.id, finding);
  return [...findingsById.values()];
}

/**
 * Merges the findings of two runs that did not see each other. A finding that either holds open and critical stays so,
 * with the text that either absorbed into it. Of two reports of one defect, every run keeps the same one, so that no
 * two runs delete each other's thread.
 */
function mergeConcurrentFindings(findings: StoredFinding[], others: StoredFinding[]): StoredFinding[] {
  const findingsById = new Map(addMissingFindings(findings, others).map((finding) => [finding.id, finding]));
  for (const other of others) {
    const finding = findingsById.get(other.id);
    if (!finding || !(isOpenCritical(finding) || isOpenCritical(other))) continue;
    if (isConcurrentDuplicate(finding)) {
      const kept = findingsById.get(finding.mergedInto ?? "");
      if (kept) findingsById.set(kept.id, addMissingSections(kept, other));
    } else {
      const [kept, replaced] = isOpenCritical(finding) ? [finding, other] : [other, finding];
      findingsById.set(other.id, addMissingSections(kept, replaced));
    }
  }

  function listExclusiveFindings(included: StoredFinding[], excluded: StoredFinding[]): StoredFinding[] {
    const excludedIds = new Set(excluded.map(({ id }) => id));
    return included.filter(({ id, status }) => status === "open" && !excludedIds.has(id));
  }
  const addedFindings = listExclusiveFindings(others, findings);
  // Line numbers are comparable only within one patch. Static findings have deterministic ids.
  const matches = matchEarlierFindings(
    addedFindings.filter(({ foundAs }) => !foundAs),
    listExclusiveFindings(findings, others).filter(({ foundAs }) => !foundAs),
    (added, existing) => findingsById.get(added.id)?.raisedOn === existing.raisedOn,
  );
  for (const added of addedFindings) {
    const existing = matches.get(added.id);
    if (!existing) continue;
    const severityOrder = SEVERITIES.indexOf(added.severity) - SEVERITIES.indexOf(existing.severity);
    const isAddedKept = severityOrder === 0 ? added.id < existing.id : severityOrder < 0;
    const [kept, duplicate] = isAddedKept ? [added, existing] : [existing, added];
    if (duplicate.severity === "critical" || duplicate.loweredBy)
      findingsById.set(kept.id, { ...kept, explanation: appendFindingText(kept, duplicate) });
    findingsById.set(duplicate.id, {
      ...duplicate,
      status: "withdrawn",
      reason: DUPLICATE_REASON,
      mergedInto: kept.id,
    });
  }
  return [...findingsById.values()];
}
