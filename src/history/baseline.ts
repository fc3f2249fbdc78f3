import { hash } from "node:crypto";
import type { ChangedFile } from "../change/change.ts";
import { findFileByPath } from "../change/diff-index.ts";
import { hasDiffLines } from "../change/hunks.ts";
import { type DiffLine, getChangedLines, splitLines } from "../git/diff.ts";
import { computeShortHash } from "../util/hash.ts";
import { memoizeByIdentity } from "../util/memoize.ts";
import type { StoredFinding, StoredState } from "./state.ts";

const LINE_HASH_LENGTH = 5;

/**
 * A snapshot of a change: for each file, its hunk ids and a short hash of each changed line. It is sufficient to
 * detect what a push added or removed, even if the earlier commits are unavailable.
 */
export type Baseline = StoredState["baselines"][string];

/** Returns a content hash of the change. A rebase that does not alter the diff preserves it. */
export function computePatchId(files: readonly ChangedFile[]): string {
  const parts = files.flatMap(({ path, oldPath, newMode, newBlob, hunks }) => [
    path,
    oldPath,
    newMode,
    hunks
      .filter(hasDiffLines)
      .map(({ id }) => id)
      .join() || newBlob,
  ]);
  return computeShortHash(20, ...parts);
}

export const computeBaseline = memoizeByIdentity(
  (files: readonly ChangedFile[]): Baseline =>
    files.map(({ path, hunks }) => ({
      path,
      hunks: hunks.map(({ id }) => id),
      lines: getChangedLines(hunks).map(hashLine).join(""),
    })),
);

/** Returns the baseline in which a finding was reported. If it is not stored, builds a partial one from `quote`. */
export function getFindingBaseline(
  { raisedOn, file, side, origin, quote }: StoredFinding,
  state: StoredState,
): Baseline {
  const kind = side === "new" ? "added" : "removed";
  const lines = splitLines(quote).map((text) => hashLine({ kind, text }));
  return state.baselines[raisedOn] ?? [{ path: file, hunks: origin, lines: lines.join("") }];
}

export const indexBaseline = memoizeByIdentity((baseline: Baseline) => ({
  files: new Map(baseline.map((entry) => [entry.path, entry])),
  pathByHunkId: new Map(baseline.flatMap(({ path, hunks }) => hunks.map((id) => [id, path]))),
}));

const groupLineHashes = memoizeByIdentity((baseline: Baseline) =>
  Map.groupBy(baseline.flatMap(splitLineHashes), (lineHash) => lineHash),
);

/** Returns the number of occurrences of `line` in `current` minus the number in `previous`. */
export function computeLineCountDelta(
  line: Pick<DiffLine, "kind" | "text">,
  previous: Baseline,
  current: Baseline,
): number {
  return computeHashCountDelta(hashLine(line), previous, current);
}

function computeHashCountDelta(lineHash: string, previous: Baseline, current: Baseline): number {
  return (groupLineHashes(current).get(lineHash)?.length ?? 0) - (groupLineHashes(previous).get(lineHash)?.length ?? 0);
}

const indexFilesByOldPath = memoizeByIdentity(
  (files: readonly ChangedFile[]) => new Map(files.map((file) => [file.oldPath, file])),
);

/** Maps each line hash to the paths of the files that contain it. */
const indexPathsByLineHash = memoizeByIdentity((baseline: Baseline) =>
  Map.groupBy(
    baseline.flatMap((entry) =>
      [...new Set(splitLineHashes(entry))].map((lineHash) => ({ lineHash, path: entry.path })),
    ),
    ({ lineHash }) => lineHash,
  ),
);

/** Returns a function that lists the entries of `files` that are absent from a baseline. */
export const createNewFileFinder = memoizeByIdentity((files: readonly ChangedFile[]) =>
  memoizeByIdentity((baseline: Baseline) =>
    computeBaseline(files).filter(({ path }) => !indexBaseline(baseline).files.has(path)),
  ),
);

/** A line that occurs in more files than this, such as `}`, does not identify a successor file. */
const MAX_FILES_PER_DISTINCTIVE_LINE = 20;

/**
 * Returns the file at `path`, its renamed version, or a new file with at least half of its changed lines in `baseline`.
 */
export function findSuccessorFile(
  path: string,
  baseline: Baseline,
  files: readonly ChangedFile[],
): ChangedFile | undefined {
  const fileWithSamePath = findFileByPath(files, path) ?? indexFilesByOldPath(files).get(path);
  const entry = indexBaseline(baseline).files.get(path);
  if (fileWithSamePath || !entry) return fileWithSamePath;
  const pathsByLineHash = indexPathsByLineHash(createNewFileFinder(files)(baseline));
  const distinctiveLineMatches = [...new Set(splitLineHashes(entry))]
    .map((lineHash) => pathsByLineHash.get(lineHash) ?? [])
    .filter(({ length }) => length <= MAX_FILES_PER_DISTINCTIVE_LINE);
  const [bestMatch] = [...Map.groupBy(distinctiveLineMatches.flat(), (match) => match.path)].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  return bestMatch && bestMatch[1].length >= distinctiveLineMatches.length / 2
    ? findFileByPath(files, bestMatch[0])
    : undefined;
}

function hashLine({ kind, text }: Pick<DiffLine, "kind" | "text">): string {
  return hash("sha1", `${kind} ${text.trim()}`, "base64url").slice(0, LINE_HASH_LENGTH);
}

function splitLineHashes({ lines }: Baseline[number]): string[] {
  return lines.match(new RegExp(`.{${LINE_HASH_LENGTH}}`, "g")) ?? [];
}

/** Returns the paths from which changed lines were withdrawn, and not moved elsewhere, with no new line in their place. */
export function listReducedPaths(previous: Baseline, current: Baseline): string[] {
  const countDelta = (lineHash: string) => computeHashCountDelta(lineHash, previous, current);
  return previous.flatMap((entry) => {
    const currentEntry = indexBaseline(current).files.get(entry.path);
    const currentHashes = currentEntry ? splitLineHashes(currentEntry) : [];
    const hasWithdrawnLine =
      currentEntry?.lines !== entry.lines && splitLineHashes(entry).some((lineHash) => countDelta(lineHash) < 0);
    if (!hasWithdrawnLine) return [];
    // Counted within the file: a blank line or `}` that the push adds elsewhere replaces nothing here.
    const previousHashes = Map.groupBy(splitLineHashes(entry), (lineHash) => lineHash);
    return currentHashes.some((lineHash) => previousHashes.get(lineHash)?.pop() === undefined) ? [] : entry.path;
  });
}
