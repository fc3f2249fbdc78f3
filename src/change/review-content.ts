// Decides what a reviewer receives for each changed file: its diff, its whole content, a summary, or nothing.

import pLimit from "p-limit";
import type { Finding } from "../findings/finding.ts";
import { type DiffLine, splitLines } from "../git/diff.ts";
import type { Repository } from "../git/repository.ts";
import type { Snapshot } from "../git/snapshot.ts";
import type { Masker } from "../secrets/masker.ts";
import { tryDecodeText } from "./binary.ts";
import type { ChangedFile, IdentifiedHunk } from "./change.ts";
import { assignHunkIds, createMetadataHunks, createSummaryHunks, replaceHunkLines } from "./hunks.ts";
import type { NoiseClassification } from "./noise.ts";

/**
 * Limits, in characters, on the skipped content that is reviewed after all: one hunk, which may be a single line; the
 * diff of one generated file whose review is optional; and all such content in a change.
 */
const FALLBACK_LIMITS = { hunk: 32_000, diff: 32_000, total: 200_000 };
const MAX_CONCURRENT_FILES = 4;
const DELETION_SUMMARY = "deleted, but other code may still use it; its minified or generated content is not shown";

export interface ReviewContent extends Pick<NoiseClassification, "reason" | "hasUnreviewedCode"> {
  /** Empty if the file is skipped or unreadable. */
  hunks: IdentifiedHunk[];
  /** Set if content that requires review is not in `hunks`. */
  missedReason?: string;
  isUnparsedLockFile?: boolean;
  findings?: Finding[];
}

export interface ContentSources {
  repository: Repository;
  unmaskedSnapshots: { base: Snapshot; head: Snapshot };
  masker: Masker;
}

/** Returns the content for each of the masked `files`, in the same order. */
export async function selectReviewContent(
  files: ChangedFile[],
  classifyNoise: (file: ChangedFile) => Promise<NoiseClassification>,
  sources: ContentSources,
): Promise<ReviewContent[]> {
  const limitConcurrency = pLimit(MAX_CONCURRENT_FILES);
  const candidates = await Promise.all(
    files.map(async (file) => {
      const classification = await classifyNoise(file);
      const { reason, hasUnreviewedCode, isReviewRequired, fallback, lockFile } = classification;
      const metadataHunks = createMetadataHunks(file);
      const { hunks: summaryHunks, ...lockFileFields } = lockFile
        ? await summarizeLockFile(file, classification, sources)
        : { hunks: undefined };
      if (summaryHunks) return { content: { ...lockFileFields, hunks: [...metadataHunks, ...summaryHunks] } };
      if (!reason)
        return { content: { ...lockFileFields, hunks: file.binary ? [] : [...metadataHunks, ...file.hunks] } };
      if (fallback === "deletion") return { content: { hunks: createSummaryHunks(file.path, [DELETION_SUMMARY]) } };

      // A rename is judged even if the content that it exposes cannot be shown.
      const isExposed = fallback === "content" && !file.binary;
      const content: ReviewContent = {
        ...lockFileFields,
        hunks: isExposed ? [...metadataHunks, ...file.hunks] : [],
        ...(isReviewRequired
          ? { missedReason: describeMissedCode(reason) }
          : { reason: isExposed ? undefined : reason, hasUnreviewedCode }),
      };
      const fallbackHunks =
        fallback === "content" ? await limitConcurrency(readWholeContent, file, sources) : fallback && file.hunks;
      const sizes = fallbackHunks?.map(countHunkCharacters) ?? [];
      const size = sizes.reduce((sum, hunkSize) => sum + hunkSize, 0);
      const isWithinLimits =
        sizes.every((hunkSize) => hunkSize <= FALLBACK_LIMITS.hunk) &&
        (fallback !== "diff" || isReviewRequired || size <= FALLBACK_LIMITS.diff);
      if (!fallbackHunks || !isWithinLimits) return { content };
      return { content, size, fallbackContent: { ...lockFileFields, hunks: [...metadataHunks, ...fallbackHunks] } };
    }),
  );

  let remainingCharacters = FALLBACK_LIMITS.total;
  const getPriority = ({ content }: { content: ReviewContent }) => (content.missedReason ? 0 : 1);
  const orderedCandidates = candidates.toSorted(
    (a, b) => getPriority(a) - getPriority(b) || (a.size ?? 0) - (b.size ?? 0),
  );
  for (const candidate of orderedCandidates) {
    if (!candidate.fallbackContent || candidate.size > remainingCharacters) continue;
    remainingCharacters -= candidate.size;
    candidate.content = candidate.fallbackContent;
  }
  return candidates.map(({ content }) => content);
}

function describeMissedCode(noiseReason: string): string {
  return `it may be executable code, and is too large to review or is not text (${noiseReason}); remove it, or list it under \`ignore\` in the trusted branch's .assize.yml`;
}

/** `hunks` is undefined if a summary cannot replace the file's diff. */
async function summarizeLockFile(
  file: ChangedFile,
  { lockFile, fallback }: NoiseClassification,
  { unmaskedSnapshots, masker }: ContentSources,
): Promise<Partial<ReviewContent>> {
  // Imported on demand: most changes have no lock file.
  const { analyzeLockFile, hasLockFileParser } = await import("../lockfiles/analyze.ts");
  if (!hasLockFileParser(file.path)) return { isUnparsedLockFile: lockFile === "data" };
  const analysis = await analyzeLockFile(fallback ? { ...file, status: "added" } : file, unmaskedSnapshots);
  if (!analysis || lockFile === "executed") return { findings: analysis?.findings };
  const maskedText = await masker.maskAllSecrets(analysis.summary.join("\n"));
  return { hunks: createSummaryHunks(file.path, maskedText.split("\n")), findings: analysis.findings };
}

/** Returns the file as added lines, or undefined if it is not text or can never be within `FALLBACK_LIMITS`. */
async function readWholeContent(file: ChangedFile, { repository, masker }: ContentSources) {
  const bytes = await repository.readBlob(file.newBlob);
  const text = bytes && bytes.length <= FALLBACK_LIMITS.total ? tryDecodeText(bytes, true) : undefined;
  if (text === undefined) return undefined;
  const toAddedLines = (content: string) =>
    splitLines(content).map((line, index): DiffLine => ({ kind: "added", text: line, oldLine: 0, newLine: index + 1 }));
  const hunks = assignHunkIds({ ...file, hunks: [{ lines: toAddedLines(text) }] });
  // Detection depends on the file type, so both names are used.
  const maskedText = await masker.maskAllSecrets(await masker.maskAllSecrets(text, file.oldPath), file.path);
  return text === "" ? [] : replaceHunkLines(hunks, toAddedLines(maskedText));
}

function countHunkCharacters({ lines }: IdentifiedHunk): number {
  return lines.reduce((sum, { text }) => sum + text.length + 1, 0);
}
