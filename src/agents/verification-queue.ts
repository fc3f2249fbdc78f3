import { compareFindings, type Finding, getHigherSeverity } from "../findings/finding.ts";
import type { ReviewUnit } from "../protocol/job.ts";
import { isEvidentDuplicate } from "./duplicates.ts";
import { type VerificationRequest, type VerifierDependencies, verifyFindings } from "./verifier.ts";

/** Verifies this run's findings as they arrive, and each evident duplicate only once. */
export class VerificationQueue {
  /** The ids of the findings that duplicate another. The coordinator does not receive them. */
  readonly duplicateIds = new Set<string>();
  readonly #originals: { finding: Finding; isUpheld: Promise<boolean> }[] = [];

  constructor(private readonly dependencies: VerifierDependencies) {}

  /** Updates `duplicateIds` before its first `await`. */
  async verifyFindings(unit: ReviewUnit, request: VerificationRequest): Promise<void> {
    const batchResults = Promise.withResolvers<Awaited<ReturnType<typeof verifyFindings>>>();
    const isUpheld = async ({ id, severity }: Finding) =>
      (await batchResults.promise).some(
        (result) => result.id === id && result.verdict === "confirmed" && (result.severity ?? severity) === severity,
      );
    const batch: Finding[] = [];
    const duplicates: { finding: Finding; into: string; isOriginalUpheld: Promise<boolean> }[] = [];
    for (const finding of request.findings.toSorted(compareFindings)) {
      const original = this.#originals.find((candidate) => isCoveredBy(finding, candidate.finding));
      if (original) {
        duplicates.push({ finding, into: original.finding.id, isOriginalUpheld: original.isUpheld });
        this.duplicateIds.add(finding.id);
      } else if (finding.severity !== "suggestion") {
        batch.push(finding);
        this.#originals.push({ finding, isUpheld: isUpheld(finding) });
      }
    }
    batchResults.resolve(verifyFindings(this.dependencies, unit, { ...request, findings: batch }));
    await batchResults.promise;

    // The verifier has not seen a duplicate's text, so a verdict against the original must not close the duplicate.
    const unconfirmedDuplicates: Finding[] = [];
    for (const { finding, isOriginalUpheld } of duplicates)
      if (!(await isOriginalUpheld) && finding.severity !== "suggestion") unconfirmedDuplicates.push(finding);
    await verifyFindings(this.dependencies, unit, { ...request, findings: unconfirmedDuplicates });
    for (const { finding, into } of duplicates) this.dependencies.record({ type: "duplicate", id: finding.id, into });
  }
}

function isCoveredBy(finding: Finding, original: Finding): boolean {
  return (
    finding.id !== original.id &&
    getHigherSeverity(finding.severity, original.severity) === original.severity &&
    isEvidentDuplicate(finding, original)
  );
}
