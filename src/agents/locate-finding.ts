import { posix } from "node:path";
import type { ChangeView } from "../change/change.ts";
import { findFileByPath } from "../change/diff-index.ts";
import { resolveReportedPath } from "../change/reported-path.ts";
import { anchorQuote, resolvePath } from "../findings/anchor.ts";
import type { Finding, ReportedFinding } from "../findings/finding.ts";
import { isExposedByChange, isOnPreExistingCode } from "../history/pre-existing-code.ts";
import type { ReviewUnit } from "../protocol/job.ts";
import { computeShortHash } from "../util/hash.ts";

export interface LocatedFinding {
  finding: Finding;
  /** The model's original quote, which may be part of a line. */
  quoted: string;
  /** Why the finding is at file level. This text is sent to the model. */
  locationError?: string;
}

/**
 * Resolves the path and line range of `reported`. A finding that cannot be located is kept at file level.
 * `isPreExisting` is kept only if the located lines are not new, and the change does not expose a critical defect in them.
 */
export async function locateFinding(
  { isPreExisting, ...reported }: ReportedFinding,
  reviewer: string,
  unit: ReviewUnit,
  view: ChangeView,
): Promise<LocatedFinding> {
  const unitPaths = unit.parts.flatMap((part) => view.files[part.file]?.path ?? []);
  const path =
    (await resolveReportedPath(reported.file, view)) ??
    resolvePath(reported.file, unitPaths) ??
    view.files.find((file) => file.oldPath === reported.file)?.path;

  // If the path is unresolved, the quote identifies the file when exactly one file of the unit contains it.
  const attempts = await Promise.all(
    (path === undefined ? unitPaths : [path]).map((candidatePath) =>
      anchorQuoteInFile(candidatePath, reported.quote, view),
    ),
  );
  const matches = attempts.filter((attempt) => "lines" in attempt);
  const match = matches.length === 1 ? matches[0] : undefined;
  // An unresolved path is kept as reported, so that the finding is neither lost nor attributed to another file.
  const file = match?.path ?? path ?? (posix.normalize(`/${reported.file}`).slice(1) || unitPaths[0] || "");
  const location = match
    ? { side: match.side, startLine: match.startLine, endLine: match.endLine, quote: match.lines.join("\n") }
    : { side: "new" as const, startLine: null, endLine: null };
  const id = computeShortHash(8, file, location.side, location.startLine, reported.category, reported.headline);
  const finding: Finding = { ...reported, ...location, id, file, reviewer, verification: "unverified", evidence: [] };
  const isOld = isPreExisting && (await isOnPreExistingCode(finding, view));
  if (isOld && !(finding.severity === "critical" && (await isExposedByChange(finding, view)))) {
    // A separate id prevents it from replacing an unmarked report of the same defect.
    const markedFinding = { ...finding, id: computeShortHash(8, id, "pre-existing"), isPreExisting };
    return { finding: markedFinding, quoted: reported.quote };
  }
  // A summary has no lines to anchor to, so another quote would not help.
  const hasOnlySummary = findFileByPath(view.files, file)?.hunks.every(({ summary }) => summary);
  if (match || hasOnlySummary) return { finding, quoted: reported.quote };

  const isAmbiguous =
    matches.length > 1 || attempts.some((attempt) => "problem" in attempt && attempt.problem === "ambiguous");
  const notFoundError = path === undefined ? "there is no such file" : "its quote is not in that file";
  return {
    finding,
    quoted: reported.quote,
    locationError: isAmbiguous ? "its quote matches several locations" : notFoundError,
  };
}

async function anchorQuoteInFile(path: string, quote: string, { files, head }: ChangeView) {
  const hunks = files.find((file) => file.path === path)?.hunks ?? [];
  return { path, ...anchorQuote(quote, { hunks, text: await head.read(path) }) };
}
