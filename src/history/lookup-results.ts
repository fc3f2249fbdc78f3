// Digests the results of lookups. All text is read from the masked snapshot, so no digest depends on a secret.

import pLimit from "p-limit";
import type { Change } from "../change/change.ts";
import { findFileByPath } from "../change/diff-index.ts";
import { searchMaskedText, type TextSearch } from "../change/masked-search.ts";
import { getChangedLines, splitLines } from "../git/diff.ts";
import { createLiteralPathspecs, type SearchMatch } from "../git/search.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { searchWords } from "../git/word-search.ts";
import { globMatcher } from "../util/glob.ts";
import { computeShortHash } from "../util/hash.ts";
import { isRuntimeFile } from "./guard-lines.ts";
import type { StoredLookup } from "./state.ts";

const DIGEST_LENGTH = 12;
/** More than the `search` tool returns. */
const MAX_MATCHES = 64;
/** Far more than a context pack lists. */
const MAX_WORD_MATCHES = 5000;
const MAX_CONCURRENT_SEARCHES = 4;
/** Bounds the time spent on a repetitive file. Lines that are not found within it count as changed. */
const MAX_COMPARED_RANGES = 1000;

/** The blob id of each file of a commit, by path. */
export type FileTree = Map<string, { id: string }>;

type StoredRange = Extract<StoredLookup, { kind: "lines" }>;

export function hashPath(path: string): string {
  return computeShortHash(4, path);
}

/** Whether a match in a path can affect the review of `unitPaths`, other than through its own hunks. */
export function createMatchFilter(unitPaths: string[]): (path: string) => boolean {
  const hasRuntimeFile = unitPaths.some(isRuntimeFile);
  return (path) => !unitPaths.includes(path) && (!hasRuntimeFile || isRuntimeFile(path));
}

/** Evaluates lookups on the head of `change`, whose files are `tree`. */
export class LookupEvaluator {
  readonly #searchCache = new Map<string, Promise<SearchMatch[]>>();
  readonly #limitSearches = pLimit(MAX_CONCURRENT_SEARCHES);
  #unchangedFilesDigest: string | undefined;

  constructor(
    private readonly change: Change,
    readonly tree: FileTree,
  ) {}

  /** Digests every file except `unitPaths`. */
  digestTree(unitPaths: string[]): string {
    const { files } = this.change;
    const digestPaths = (paths: string[]) =>
      computeShortHash(20, JSON.stringify(paths.map((path) => [path, this.tree.get(path)])));
    this.#unchangedFilesDigest ??= digestPaths([...this.tree.keys()].filter((path) => !findFileByPath(files, path)));
    const otherPaths = files.map(({ path }) => path).filter((path) => !unitPaths.includes(path));
    return computeShortHash(DIGEST_LENGTH, this.#unchangedFilesDigest, digestPaths(otherPaths));
  }

  /** Digests the versions of `unitPaths` at the merge base. */
  digestBase(unitPaths: string[]): string {
    const blobs = unitPaths.map((path) => {
      const file = findFileByPath(this.change.files, path);
      if (!file) return this.tree.get(path)?.id;
      return file.status === "added" ? undefined : file.oldBlob;
    });
    return computeShortHash(DIGEST_LENGTH, JSON.stringify(blobs));
  }

  /**
   * Digests the lines that contain one of `words`, except those that the change adds, which have their own review.
   * Throws if the search fails or has too many matches.
   */
  async digestWords(words: string[], unitPaths: string[]): Promise<string> {
    const { head, files } = this.change;
    const matches = await this.#searchCache.getOrInsertComputed(JSON.stringify({ words }), () =>
      this.#limitSearches(() => searchWords(head, { words, limit: MAX_WORD_MATCHES })),
    );
    if (matches.length >= MAX_WORD_MATCHES) throw new Error(`The words occur on ${MAX_WORD_MATCHES} or more lines.`);
    const isRelevantPath = createMatchFilter(unitPaths);
    const relevantMatches = matches.filter(({ path }) => isRelevantPath(path));
    const rows = [...Map.groupBy(relevantMatches, ({ path }) => path)].map(async ([path, fileMatches]) => {
      const changedLines = getChangedLines(findFileByPath(files, path)?.hunks ?? []);
      const addedLines = new Set(changedLines.flatMap(({ kind, newLine }) => (kind === "added" ? newLine : [])));
      const lines = await this.#readLines(path);
      return fileMatches.flatMap(({ line }) => (addedLines.has(line) ? [] : `${path} ${lines[line - 1]?.trim()}`));
    });
    return computeShortHash(DIGEST_LENGTH, JSON.stringify((await Promise.all(rows)).flat()));
  }

  digestDiff(path: string): string {
    const hunks = findFileByPath(this.change.reviewable, path)?.hunks ?? [];
    return computeShortHash(DIGEST_LENGTH, ...hunks.map(({ id }) => id));
  }

  digestPaths(glob: string, unitPaths: string[]): string {
    const paths = [...this.tree.keys()].filter(globMatcher(glob)).filter(createMatchFilter(unitPaths));
    return computeShortHash(DIGEST_LENGTH, paths.join("\0"));
  }

  async digestRange(path: string, startLine: number, endLine: number): Promise<StoredRange> {
    const fileLines = await this.#readLines(path);
    const lines = fileLines.slice(startLine - 1, endLine);
    return {
      kind: "lines",
      path,
      lineCount: lines.length,
      characterCount: lines.join("").length,
      isAtStart: startLine <= 1 || undefined,
      isAtEnd: endLine >= fileLines.length || undefined,
      digest: digestLines(lines),
    };
  }

  async hasRange({ path, lineCount, characterCount, isAtStart, isAtEnd, digest }: StoredRange): Promise<boolean> {
    if (!this.tree.has(path)) return false;
    const lines = await this.#readLines(path);
    if (isAtStart) return digestLines(isAtEnd ? lines : lines.slice(0, lineCount)) === digest;
    if (isAtEnd) return digestLines(lines.slice(-lineCount)) === digest;
    let [windowLength, comparisonCount] = [0, 0];
    for (const [index, line] of lines.entries()) {
      windowLength += line.length - (lines[index - lineCount]?.length ?? 0);
      if (windowLength !== characterCount || index + 1 < lineCount) continue;
      if (++comparisonCount > MAX_COMPARED_RANGES) break;
      if (digestLines(lines.slice(index + 1 - lineCount, index + 1)) === digest) return true;
    }
    return false;
  }

  /** Throws if the pattern is invalid, or the search exceeds its time or memory limit. */
  async digestSearch(search: TextSearch, unitPaths: string[]): Promise<{ digest: string; pathHashes: string }> {
    const matches = await this.findMatches(search, unitPaths);
    const rows = [...Map.groupBy(matches, ({ path }) => path)].map(async ([path, fileMatches]) => {
      const lines = await this.#readLines(path);
      return [path, fileMatches.map(({ line }) => lines[line - 1]?.trim())];
    });
    return {
      digest: computeShortHash(DIGEST_LENGTH, JSON.stringify(await Promise.all(rows))),
      pathHashes: [...new Set(matches.map(({ path }) => hashPath(path)))].join(""),
    };
  }

  /** Searches only `searchedPaths`, if it is set and has pathspecs. It must not be empty. */
  findMatches({ pattern, regex, glob }: TextSearch, unitPaths: string[], searchedPaths?: string[]) {
    const { head } = this.change;
    const isRelevantPath = createMatchFilter(unitPaths);
    const filteredHead: Snapshot = {
      ...head,
      search: (query) =>
        head.search({
          ...query,
          pathspecs: (searchedPaths && createLiteralPathspecs(searchedPaths)) ?? query.pathspecs,
          keep: async (match) => isRelevantPath(match.path) && ((await query.keep?.(match)) ?? true),
        }),
    };
    return this.#searchCache.getOrInsertComputed(JSON.stringify([pattern, regex, glob, unitPaths, searchedPaths]), () =>
      this.#limitSearches(() => searchMaskedText(filteredHead, { pattern, regex, glob }, MAX_MATCHES)),
    );
  }

  async #readLines(path: string): Promise<string[]> {
    return splitLines((await this.change.head.read(path)) ?? "");
  }
}

function digestLines(lines: string[]): string {
  return computeShortHash(DIGEST_LENGTH, lines.join("\n"));
}
