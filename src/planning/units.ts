import { posix } from "node:path";
import type { ChangedFile, ChangeView, IdentifiedHunk } from "../change/change.ts";
import { hasDiffLines } from "../change/hunks.ts";
import { getTestSubjectName, isTestFile } from "../change/paths.ts";
import type { DiffLine } from "../git/diff.ts";
import { ModuleResolver } from "../syntax/imports.ts";
import { detectLanguageFamily } from "../syntax/languages.ts";
import { estimateTokens } from "../util/tokens.ts";
import { estimateLineTokens } from "./context/excerpts.ts";

export interface UnitPart {
  file: ChangedFile;
  hunks: IdentifiedHunk[];
}

interface UnitLimits {
  maxFiles: number;
  maxTokens: number;
  /** A smaller diff counts as a fraction of a file, in proportion to its size. */
  smallFileTokens?: number;
}

interface SegmentGroup {
  segments: FileSegment[];
  tokenCount: number;
  /** Compared with `maxFiles`. */
  fileWeight: number;
}

/** A file that has only a summary, such as a renamed one, counts as this fraction of a file. */
const SUMMARY_FILE_WEIGHT = 1 / 32;
const MIN_FILE_WEIGHT = 1 / 2;
/** To avoid a unit for a small remainder, `maxFiles` may be exceeded by this fraction. */
const FILE_LIMIT_TOLERANCE = 0.25;
/** A unit below this fraction of `maxTokens` is small: it counts as a remainder, and is not split for balance. */
const SMALL_UNIT_FRACTION = 0.1;
/** Related files stay together up to this multiple of the mean unit size. */
const MAX_GROUP_IMBALANCE = 1.5;
/** The tags and attributes of a file's prompt section, excluding its paths. */
const SECTION_TOKENS = 25;

/** A file's hunks, or as many of them as fit one unit. */
class FileSegment {
  group: SegmentGroup;

  constructor(
    readonly part: UnitPart,
    readonly order: number,
    tokenCount: number,
    smallFileTokens = 1,
  ) {
    const fileWeight = part.hunks.some(hasDiffLines)
      ? Math.min(1, Math.max(MIN_FILE_WEIGHT, tokenCount / smallFileTokens))
      : SUMMARY_FILE_WEIGHT;
    this.group = { segments: [this], tokenCount, fileWeight };
  }

  get path(): string {
    return this.part.file.path;
  }
}

/** A Go package import resolves to all files of the package. Pairing more files than fit in a unit has no effect. */
const MAX_FILES_PER_IMPORT = 16;
/** A group may join only this many of the latest units, which keeps packing linear and adjacent paths together. */
const MAX_OPEN_UNITS = 16;

/** Assigns every hunk to exactly one unit. The result does not depend on the order of `parts`. */
export async function partitionIntoUnits(
  parts: UnitPart[],
  view: ChangeView,
  limits: UnitLimits,
): Promise<UnitPart[][]> {
  const segments = parts
    .toSorted((a, b) => Number(a.file.path > b.file.path) - Number(a.file.path < b.file.path))
    .flatMap((part) => splitUnitPart(part, limits.maxTokens))
    .map(({ part, tokenCount }, order) => new FileSegment(part, order, tokenCount, limits.smallFileTokens));
  const listGroups = () => [...new Set(segments.map(({ group }) => group))];
  const minUnitCount = packGroups(listGroups(), relaxFileLimit(listGroups(), limits)).length;
  if (minUnitCount > 1) {
    const meanTokens = segments.reduce((sum, { group }) => sum + group.tokenCount, 0) / minUnitCount;
    const groupTokens = Math.max(meanTokens * MAX_GROUP_IMBALANCE, limits.maxTokens * SMALL_UNIT_FRACTION);
    const groupLimits = { ...limits, maxTokens: Math.min(limits.maxTokens, groupTokens) };
    const diffSegments = segments.filter(({ part }) => part.hunks.some(hasDiffLines));
    for (const [a, b] of [...pairSegmentsByName(diffSegments), ...(await pairSegmentsByImport(diffSegments, view))])
      tryMergeGroups(a.group, b.group, groupLimits);
  }

  const groups = listGroups();
  const { maxFiles } = relaxFileLimit(groups, limits);
  return packEvenly((maxTokens) => packGroups(groups, { maxFiles, maxTokens }), limits.maxTokens).map((unit) => {
    const unitParts = unit.segments.toSorted((a, b) => a.order - b.order).map(({ part }) => part);
    return [...Map.groupBy(unitParts, ({ file }) => file)].map(([file, fileParts]) => ({
      file,
      hunks: fileParts.flatMap(({ hunks }) => hunks),
    }));
  });
}

/** Adds each group to the first open unit that has capacity. Does not modify `groups`. */
function packGroups(groups: SegmentGroup[], limits: UnitLimits): SegmentGroup[] {
  const units: SegmentGroup[] = [];
  for (const group of groups) {
    const unit = units.slice(-MAX_OPEN_UNITS).find((openUnit) => canMergeGroups(openUnit, group, limits));
    if (unit) appendGroup(unit, group);
    else units.push({ ...group, segments: [...group.segments] });
  }
  return units;
}

/** Raises `maxFiles` by the tolerance if that avoids a unit for a small remainder. */
function relaxFileLimit(groups: SegmentGroup[], limits: UnitLimits): UnitLimits {
  const units = packGroups(groups, limits);
  const relaxedLimits = { ...limits, maxFiles: limits.maxFiles * (1 + FILE_LIMIT_TOLERANCE) };
  const hasRemainder = units.some(({ tokenCount }) => tokenCount < limits.maxTokens * SMALL_UNIT_FRACTION);
  return hasRemainder && packGroups(groups, relaxedLimits).length < units.length ? relaxedLimits : limits;
}

/** Balances the bins of `pack`, by a binary search for the lowest token limit that needs no more than `maxTokens` does. */
function packEvenly<TBin>(pack: (maxTokens: number) => TBin[], maxTokens: number): TBin[] {
  let bins = pack(maxTokens);
  let [low, high] = [0, Math.floor(maxTokens)];
  while (bins.length > 1 && low < high) {
    const middle = Math.floor((low + high) / 2);
    const candidateBins = pack(middle);
    if (candidateBins.length > bins.length) low = middle + 1;
    else [bins, high] = [candidateBins, middle];
  }
  return bins;
}

export function excludeSummaryHunks(parts: UnitPart[]): UnitPart[] {
  return parts
    .map(({ file, hunks }) => ({ file, hunks: hunks.filter(hasDiffLines) }))
    .filter(({ hunks }) => hunks.length > 0);
}

export function estimateDiffTokens(lines: readonly DiffLine[]): number {
  return lines.reduce((sum, line) => sum + estimateLineTokens(line.text), 0);
}

function splitUnitPart({ file, hunks }: UnitPart, maxTokens: number): { part: UnitPart; tokenCount: number }[] {
  const sizedHunks = hunks.map((hunk) => ({
    hunk,
    tokenCount: hunk.summary
      ? SECTION_TOKENS + estimateTokens([file.path, file.oldPath, ...hunk.summary].join("\n"))
      : estimateDiffTokens(hunk.lines),
  }));
  return packEvenly((segmentTokens) => {
    let currentSegment = { part: { file, hunks: [] as IdentifiedHunk[] }, tokenCount: 0 };
    const segments = [currentSegment];
    for (const { hunk, tokenCount } of sizedHunks) {
      if (currentSegment.part.hunks.length > 0 && currentSegment.tokenCount + tokenCount > segmentTokens) {
        currentSegment = { part: { file, hunks: [] }, tokenCount: 0 };
        segments.push(currentSegment);
      }
      currentSegment.part.hunks.push(hunk);
      currentSegment.tokenCount += tokenCount;
    }
    return segments;
  }, maxTokens);
}

function canMergeGroups(target: SegmentGroup, source: SegmentGroup, { maxFiles, maxTokens }: UnitLimits): boolean {
  return target.fileWeight + source.fileWeight <= maxFiles && target.tokenCount + source.tokenCount <= maxTokens;
}

function appendGroup(target: SegmentGroup, source: SegmentGroup): void {
  target.segments.push(...source.segments);
  target.fileWeight += source.fileWeight;
  target.tokenCount += source.tokenCount;
}

function tryMergeGroups(target: SegmentGroup, source: SegmentGroup, limits: UnitLimits): void {
  if (target === source || !canMergeGroups(target, source, limits)) return;
  for (const segment of source.segments) segment.group = target;
  appendGroup(target, source);
}

/**
 * Pairs a source file with its header or test: first in the same directory, then in directories with the same name,
 * then in any directory. Across directories, the source file's name must be unique.
 */
function pairSegmentsByName(segments: FileSegment[]): [FileSegment, FileSegment][] {
  const directoryKeyFunctions = [posix.dirname, (path: string) => posix.basename(posix.dirname(path)), () => ""];
  return directoryKeyFunctions.flatMap((getDirectoryKey, distance) =>
    [
      ...Map.groupBy(
        segments,
        ({ path }) => `${detectLanguageFamily(path)} ${getDirectoryKey(path)}/${getTestSubjectName(path)}`,
      ).values(),
    ].flatMap((sameNameSegments) => {
      const [source, ...otherSources] = sameNameSegments.filter(({ path }) => !isTestFile(path));
      if (!source || (distance > 0 && otherSources.length > 0)) return [];
      return sameNameSegments.map((segment): [FileSegment, FileSegment] => [source, segment]);
    }),
  );
}

/** Files with few importers are first, because a widely imported file is weak evidence that two files are related. */
async function pairSegmentsByImport(segments: FileSegment[], view: ChangeView): Promise<[FileSegment, FileSegment][]> {
  const segmentByPath = new Map(segments.map((segment) => [segment.path, segment]));
  const resolver = new ModuleResolver([...segmentByPath.keys()]);
  const importPairs = await Promise.all(
    segments.map(async (segment) => {
      const snapshot = segment.part.file.status === "deleted" ? view.base : view.head;
      const text = detectLanguageFamily(segment.path) && (await snapshot.read(segment.path));
      return resolver
        .parseImports(segment.path, text ?? "")
        .flatMap(({ files }) => files.slice(0, MAX_FILES_PER_IMPORT).flatMap((path) => segmentByPath.get(path) ?? []))
        .map((imported): [FileSegment, FileSegment] => [imported, segment]);
    }),
  );
  return [...Map.groupBy(importPairs.flat(), ([imported]) => imported).values()]
    .sort((a, b) => a.length - b.length)
    .flat();
}
