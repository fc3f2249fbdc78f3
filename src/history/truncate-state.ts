import { SEVERITIES } from "../findings/finding.ts";
import { truncateEachSection } from "./absorbed-text.ts";
import { encodeMarker } from "./markers.ts";
import type { LookupGroup, StoredFinding, StoredState } from "./state.ts";

const TRUNCATED_FIELD_CHARACTERS = { explanation: 200, quote: 2000 };

/** Returns the state marker, with `state` truncated until the marker fits in `maxCharacters`. */
export function encodeStateWithinLimit(state: StoredState, maxCharacters: number): string {
  let marker = "";
  for (const candidate of generateTruncatedStates(state)) {
    marker = encodeMarker("state", candidate);
    if (marker.length <= maxCharacters) break;
  }
  return marker;
}

/**
 * Yields successively smaller states. Data that only avoids repeated work is removed first, the most severe findings
 * last.
 */
function* generateTruncatedStates(fullState: StoredState): Generator<StoredState> {
  const lastBaselineEntries = Object.entries(fullState.baselines).filter(([patch]) => patch === fullState.patch);
  const groupsWithoutLookups = fullState.lookupGroups?.map((group) => ({ ...group, lookups: undefined }));
  const truncationSteps: Partial<StoredState>[] = [
    {},
    { dropped: [] },
    { preExisting: undefined },
    { lookupGroups: groupsWithoutLookups },
    { baselines: Object.fromEntries(lastBaselineEntries) },
    { baselines: {} },
    {
      coverage: {},
      dependencies: fullState.dependencies && { ...fullState.dependencies, hunks: {}, guards: [] },
      lookupGroups: groupsWithoutLookups && collapseReviewerGroups(groupsWithoutLookups),
    },
    {
      findings: fullState.findings.map(truncateFinding).sort((a, b) => getRetentionRank(a) - getRetentionRank(b)),
      questions: [],
    },
  ];
  let state = fullState;
  for (const step of truncationSteps) {
    state = { ...state, ...step };
    yield state;
  }
  while (state.findings.length > 0) {
    const keptCount = Math.floor(state.findings.length * 0.75);
    // Only a complete review can report a removed open finding again, so `readWhole` is cleared.
    const isOpenFindingRemoved = state.findings.slice(keptCount).some(({ status }) => status === "open");
    state = {
      ...state,
      findings: state.findings.slice(0, keptCount),
      readWhole: isOpenFindingRemoved ? undefined : state.readWhole,
    };
    yield state;
  }
}

/** Replaces each reviewer's groups with one that applies to all hunks and is valid only for the same head. */
function collapseReviewerGroups(groups: LookupGroup[]): LookupGroup[] {
  return [...Map.groupBy(groups, ({ reviewer }) => reviewer)].flatMap(([reviewer, reviewerGroups]) =>
    reviewer ? [{ reviewer, files: [] }] : reviewerGroups,
  );
}

function truncateFinding(finding: StoredFinding): StoredFinding {
  const canBlock = finding.severity === "critical" || finding.loweredBy !== undefined;
  return {
    ...finding,
    explanation: canBlock
      ? truncateEachSection(finding.explanation, TRUNCATED_FIELD_CHARACTERS.explanation)
      : finding.explanation.slice(0, TRUNCATED_FIELD_CHARACTERS.explanation),
    quote: finding.quote.slice(0, TRUNCATED_FIELD_CHARACTERS.quote),
    suggestedCode: undefined,
    verifierNote: undefined,
    evidence: finding.status === "open" ? [] : finding.evidence,
  };
}

function getRetentionRank({ status, severity }: StoredFinding): number {
  if (status === "open") return SEVERITIES.indexOf(severity);
  return status === "dismissed" ? SEVERITIES.length : SEVERITIES.length + 1;
}
