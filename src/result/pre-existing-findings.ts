// Pre-existing findings are stored apart from `StoredState.findings`. They therefore take no part in matching, merging,
// rechecks, threads or the verdict, and cannot absorb or suppress an ordinary finding.

import type { ChangeView } from "../change/change.ts";
import { hasLineOverlap } from "../findings/decisions.ts";
import { compareDefects } from "../findings/defect-identity.ts";
import { compareFindings, type DroppedFinding, type Finding } from "../findings/finding.ts";
import { matchEarlierFindings } from "../history/match-findings.ts";
import { isOnPreExistingCode } from "../history/pre-existing-code.ts";
import { relocateFinding } from "../history/relocate-finding.ts";
import {
  type PreExistingFinding,
  preExistingFindingSchema,
  type StoredFinding,
  type StoredState,
} from "../history/state.ts";

interface PreExistingInput {
  /** The pre-existing findings of this run. */
  reported: PreExistingFinding[];
  /** All other findings, after reconciliation. */
  ordinary: StoredFinding[];
  previousState: StoredState;
  view: ChangeView;
}

/** Returns the stored pre-existing findings whose lines remain, and the reported ones that repeat no other finding. */
export async function reconcilePreExistingFindings(
  input: PreExistingInput,
): Promise<{ preExisting: PreExistingFinding[]; dropped: DroppedFinding[] }> {
  const { reported } = input;
  const earlier = await relocateStoredFindings(input.previousState, input.view);
  const matches = matchEarlierFindings(reported, earlier, (current, previous) => isSameDefect(current, previous));
  const dropped: DroppedFinding[] = [];
  const ordinary = input.ordinary.filter(({ status }) => status === "open" || status === "dismissed");

  const preExisting: PreExistingFinding[] = [];
  for (const finding of [...earlier, ...reported.filter(({ id }) => !matches.has(id)).sort(compareFindings)]) {
    const original = [...ordinary, ...preExisting].find((other) => isSameDefect(finding, other));
    if (original) dropped.push({ ...finding, reason: `repeats the finding "${original.headline}"` });
    else preExisting.push(finding);
  }
  return { preExisting: preExisting.map((finding) => preExistingFindingSchema.parse(finding)), dropped };
}

async function relocateStoredFindings(state: StoredState, view: ChangeView): Promise<PreExistingFinding[]> {
  const relocated = (state.preExisting ?? []).map(async (stored) => {
    const finding = await relocateFinding(stored, state.baselines[state.patch] ?? [], view);
    return (await isOnPreExistingCode(finding, view)) ? [finding] : [];
  });
  return (await Promise.all(relocated)).flat();
}

function isSameDefect(finding: Finding, other: Finding): boolean {
  const isSameLocation = hasLineOverlap(finding, other) || (other.startLine === null && other.file === finding.file);
  return isSameLocation && compareDefects(finding, other) === "same";
}
