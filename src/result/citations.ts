import type { ChangeView } from "../change/change.ts";
import { findFileByPath } from "../change/diff-index.ts";
import { resolveReportedPath } from "../change/reported-path.ts";
import { anchorQuote, findQuoteOccurrences } from "../findings/anchor.ts";
import type { Citation, VerificationResult } from "../findings/decision-schemas.ts";
import { type CodeLocation, type Finding, isFixableByProse } from "../findings/finding.ts";
import { type CheckedVerification, isClearingResult } from "../findings/verification.ts";
import { splitLines } from "../git/diff.ts";
import type { CodeDelta } from "../history/code-delta.ts";
import { hasCodeInRange, isProseFile } from "../syntax/comments.ts";
import { checkEmptySearches } from "./empty-searches.ts";

const MAX_CITATIONS = 5;
const MAX_REASON_CHARACTERS = 1200;

type ResolvedCitation = CheckedVerification["citations"][number];
/** Whether a line range of a file is acceptable as evidence. */
type EvidencePredicate = typeof hasCodeInRange;

/**
 * Resolves the citations of `result` in the repository. The verdict becomes `unsure` unless one citation exists and
 * is more than a comment; to clear or lower a critical finding, it must also be connected to the finding.
 * An empty search can support any verdict but `fixed`, and cannot clear or lower a critical finding.
 * `deltas` are the changes since the finding was reported; without them, `fixed` is rejected.
 */
export async function checkVerificationResult(
  result: VerificationResult,
  finding: Finding,
  view: ChangeView,
  deltas: CodeDelta[] = [],
): Promise<CheckedVerification> {
  const { verdict, severity } = result;
  const statedReason = result.reason.trim().slice(0, MAX_REASON_CHARACTERS);
  const unsureResult: CheckedVerification = { verdict: "unsure", reason: statedReason, citations: [] };
  if (verdict === "unsure") return unsureResult;

  const { evidence, emptySearches } = collectEvidence(result, finding);
  const searchNotes = await checkEmptySearches(emptySearches, finding, view.head);
  if (!searchNotes) return unsureResult;
  const reason = [statedReason, ...searchNotes].join(" ").trim();

  const isEvidence = createEvidencePredicate(verdict, finding);
  const isClearingCritical = finding.severity === "critical" && isClearingResult(result);
  // Imported on demand, because most runs clear no critical finding.
  const criticalChecks = isClearingCritical
    ? await (await import("./critical-citations.ts")).createCriticalCitationChecks(finding, view)
    : undefined;
  const resolveCitations = (citations: Citation[]) =>
    Promise.all(
      citations.slice(0, MAX_CITATIONS).map((citation) => resolveCitation(citation, finding, view, isEvidence)),
    );
  const occurrencesPerCitation = await resolveCitations(verdict === "confirmed" ? evidence : result.mitigation);
  const isChanged = (location: CodeLocation) => deltas.some(({ isLocationChanged }) => isLocationChanged(location));
  const isSupportingCitation = {
    confirmed: () => true,
    // A guard that the change deletes does not refute a finding.
    refuted: (citation: ResolvedCitation) => citation.side === "new",
    fixed: isChanged,
  }[verdict];
  const citations = occurrencesPerCitation.flatMap((occurrences) => occurrences.find(isSupportingCitation) ?? []);
  const supportedResult = { verdict, severity, reason, citations };

  if (verdict === "fixed") {
    const canFix = async (citation: ResolvedCitation) =>
      criticalChecks?.canFix(citation, (line) => isChanged({ ...citation, startLine: line, endLine: line })) ?? true;
    const isRemovalEvidence: EvidencePredicate = async (path, text, startLine, endLine) =>
      (await isEvidence(path, text, startLine, endLine)) &&
      (criticalChecks?.canFixByRemoval(path, splitLines(text)[startLine - 1] ?? "") ?? true);
    const isFixed =
      (await Promise.all(citations.map(canFix))).includes(true) ||
      (await hasRevertedCitation(result.mitigation.slice(0, MAX_CITATIONS), deltas, isRemovalEvidence));
    return isFixed ? supportedResult : unsureResult;
  }
  if (!criticalChecks) return citations.length + searchNotes.length > 0 ? supportedResult : unsureResult;

  // A verifier that lowers a finding may cite the code that limits the consequence in either list.
  if (verdict === "confirmed") occurrencesPerCitation.push(...(await resolveCitations(result.mitigation)));
  const mitigations = (await Promise.all(occurrencesPerCitation.map(criticalChecks.findMitigation))).flatMap(
    (citation) => citation ?? [],
  );
  if (mitigations.length > 0) return { ...supportedResult, citations: [...new Set([...citations, ...mitigations])] };
  return verdict === "confirmed" && citations.length > 0
    ? { ...supportedResult, severity: "critical", reason: "" }
    : unsureResult;
}

/** Adds the finding's own citations and quote to those of a confirmation that is `as_reported`. */
function collectEvidence(result: VerificationResult, { file, quote, citations = [] }: Finding) {
  const { evidence, empty_searches: emptySearches = [] } = result;
  if (result.verdict !== "confirmed" || !result.as_reported) return { evidence, emptySearches };
  return {
    evidence: [
      ...evidence,
      { file_path: file, quoted_code: quote },
      ...citations.flatMap((citation) => ("absent" in citation ? [] : citation)),
    ],
    emptySearches: [
      ...emptySearches,
      ...citations.flatMap((citation) =>
        "absent" in citation ? { pattern: citation.absent, glob: citation.glob } : [],
      ),
    ],
  };
}

function createEvidencePredicate(
  verdict: VerificationResult["verdict"],
  { severity, category, file }: Finding,
): EvidencePredicate {
  if (verdict === "fixed" && isFixableByProse({ severity, category })) return async (_path, text) => text.trim() !== "";
  // Like a comment, documentation that claims "this is safe" is not evidence, unless the finding is about prose.
  const isAboutProse = isProseFile(file) || category === "documentation";
  return async (path, ...lines) => (isAboutProse || !isProseFile(path)) && hasCodeInRange(path, ...lines);
}

/** Returns the locations of `citation` that satisfy `isEvidence`, the most likely first. */
async function resolveCitation(
  citation: Citation,
  finding: Finding,
  view: ChangeView,
  isEvidence: EvidencePredicate,
): Promise<ResolvedCitation[]> {
  const { file_path, quoted_code } = citation;
  const file = await resolveReportedPath(file_path, view);
  if (file === undefined) return [];
  const changedFile = findFileByPath(view.files, file);
  const [text, oldText] = await Promise.all([view.head.read(file), changedFile && view.base.read(changedFile.oldPath)]);

  const anchor = anchorQuote(quoted_code, { hunks: changedFile?.hunks ?? [], text, oldText });
  const referenceLine = file === finding.file ? (finding.startLine ?? 0) : 0;
  const otherOccurrences = findQuoteOccurrences(quoted_code, splitLines(text ?? ""))
    .sort((a, b) => Math.abs(a.start - referenceLine) - Math.abs(b.start - referenceLine))
    .slice(0, MAX_CITATIONS)
    .filter(({ start }) => !("lines" in anchor && anchor.side === "new" && anchor.startLine === start))
    .map(({ start, end }) => ({ side: "new" as const, startLine: start, endLine: end }));

  const resolvedCitations: ResolvedCitation[] = [];
  for (const { side, startLine, endLine } of "lines" in anchor ? [anchor, ...otherOccurrences] : otherOccurrences) {
    const fileText = (side === "new" ? text : oldText) ?? "";
    if (!(await isEvidence(file, fileText, startLine, endLine, quoted_code))) continue;
    const lines = splitLines(fileText).slice(startLine - 1, endLine);
    resolvedCitations.push({ file, side, startLine, endLine, quote: lines.join("\n") });
  }
  return resolvedCitations;
}

/** Checks the quoted lines against `deltas`, because removed lines cannot be resolved at the reviewed commit. */
async function hasRevertedCitation(
  citations: Citation[],
  deltas: CodeDelta[],
  isEvidence: EvidencePredicate,
): Promise<boolean> {
  const isReverted = (line: string) =>
    line.trim() !== "" &&
    deltas.some(({ isLineReverted }) => isLineReverted(line) || isLineReverted(line.replace(/^[+-]/, "")));
  for (const { file_path, quoted_code } of citations) {
    for (const [index, line] of splitLines(quoted_code).entries())
      if (isReverted(line) && (await isEvidence(file_path, quoted_code, index + 1, index + 1))) return true;
  }
  return false;
}
