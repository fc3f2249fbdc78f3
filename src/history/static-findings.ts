import type { Finding } from "../findings/finding.ts";
import type { StoredFinding } from "./state.ts";

export const POLICY_REVIEWER_NAME = "policy_files";
export const STATIC_REVIEWER_NAMES = ["secrets", "lock_files", "lint", POLICY_REVIEWER_NAME];

/**
 * Static findings come from the secret scan, a lock file, a linter or a policy file. Each run recomputes them; no model
 * can change them.
 */
export function isStaticFinding({ reviewer }: Finding): boolean {
  return STATIC_REVIEWER_NAMES.includes(reviewer);
}

/**
 * Merges the `reported` static findings with the `earlier` ones, which must already be relocated to the current change.
 */
export function reconcileStaticFindings(
  reported: StoredFinding[],
  earlier: StoredFinding[],
  allocateId: (id: string) => string,
): StoredFinding[] {
  const getDetectedId = ({ id, foundAs }: StoredFinding) => foundAs?.id ?? id;
  const getLocationKey = ({ reviewer, file, startLine }: StoredFinding) => `${reviewer} ${startLine} ${file}`;
  const reportedIds = new Set(reported.map(({ id }) => id));
  const earlierByDetectedId = new Map(earlier.map((finding) => [getDetectedId(finding), finding]));
  const missingFindings = earlier.filter(
    (finding) => finding.status !== "fixed" && !reportedIds.has(getDetectedId(finding)),
  );
  const missingByLocation = Map.groupBy(missingFindings, getLocationKey);

  const findingsById = new Map(
    earlier.map((finding) => [finding.id, finding.status === "open" ? markFixed(finding) : finding]),
  );
  const matchedEarlier = new Set<StoredFinding>();
  for (const current of reported) {
    const previous =
      earlierByDetectedId.get(current.id) ??
      missingByLocation
        .get(getLocationKey(current))
        ?.find((candidate) => !matchedEarlier.has(candidate) && hasMoved(candidate, current));
    if (previous) matchedEarlier.add(previous);
    const id = previous?.id ?? allocateId(current.id);
    findingsById.set(
      id,
      previous?.status === "dismissed" ? { ...previous, foundAs: current.foundAs } : { ...current, id },
    );
  }
  return [...findingsById.values()];
}

function markFixed(finding: StoredFinding): StoredFinding {
  const alternative = finding.reviewer === "secrets" ? ", or `allow_secrets` lists its file" : "";
  return { ...finding, status: "fixed", reason: `It is no longer in the change${alternative}.` };
}

/**
 * Masked secrets are indistinguishable, so the dismissal of a critical finding moves only if the file's blob is
 * unchanged.
 */
function hasMoved(previous: StoredFinding, current: StoredFinding): boolean {
  if (previous.headline !== current.headline || previous.foundAs?.file === current.file) return false;
  return (
    previous.status !== "dismissed" ||
    current.severity !== "critical" ||
    previous.foundAs?.blob === current.foundAs?.blob
  );
}

export function isOpenModelFinding(finding: StoredFinding): boolean {
  return finding.status === "open" && !isStaticFinding(finding);
}
