// Searches for hundreds of words at once. On such an alternation, git's default regular expression engine takes up to
// a hundred times as long as reading the files. PCRE's JIT compiler, given a prefix tree, adds almost nothing.

import { getErrorMessage } from "../util/errors.ts";
import type { SearchMatch, SearchQuery } from "./search.ts";
import type { Snapshot } from "./snapshot.ts";

/** PCRE limits a compiled pattern to 64 KB, and a literal byte takes two. */
const MAX_PATTERN_BYTES = 16_000;

export interface WordQuery extends Pick<SearchQuery, "pathspecs" | "pathsOnly" | "includeText" | "keep" | "limit"> {
  words: string[];
  /** Embeds the pattern that matches one of `words`. The result must be valid in both POSIX ERE and PCRE. */
  buildPatterns?(wordPattern: string): string[];
}

/** Returns the matches that have no ASCII letter, digit or underscore on either side. */
export async function searchWords(
  snapshot: Pick<Snapshot, "search">,
  { words, buildPatterns = (wordPattern) => [wordPattern], ...query }: WordQuery,
): Promise<SearchMatch[]> {
  const sortedWords = [...new Set(words)].filter(Boolean).sort();
  if (sortedWords.length === 0) return [];
  let byteCount = 0;
  const wordGroups = Map.groupBy(sortedWords, (word) => {
    byteCount += Buffer.byteLength(word) + 2;
    return Math.floor(byteCount / MAX_PATTERN_BYTES);
  });
  const patterns = [...wordGroups.values()]
    .flatMap((group) => buildPatterns(buildPrefixTreePattern(group)))
    .map((pattern) => `(?<!\\w)(?:${pattern})(?!\\w)`);
  try {
    return await snapshot.search({ ...query, patterns, regex: "perl" });
  } catch (error) {
    // Git can be built without PCRE, and a sandbox can forbid JIT compilation.
    if (!/pcre/i.test(getErrorMessage(error))) throw error;
    const alternation = `(${sortedWords.map(escapePattern).join("|")})`;
    return snapshot.search({ ...query, patterns: buildPatterns(alternation), regex: true, wholeWords: true });
  }
}

/** For example, `load`, `loadAll` and `lock` give `lo(?:ad(?:|All)|ck)`. `words` must be distinct. */
function buildPrefixTreePattern(words: string[]): string {
  const branches = [...Map.groupBy(words, ([firstCharacter = ""]) => firstCharacter)].map(([character, group]) =>
    group.length === 1
      ? escapePattern(group.join(""))
      : escapePattern(character) + buildPrefixTreePattern(group.map((word) => word.slice(character.length))),
  );
  return branches.length === 1 ? branches.join("") : `(?:${branches.join("|")})`;
}

/** Git reads one pattern per line, so a control character becomes a wildcard. */
function escapePattern(text: string): string {
  return text.replace(/[$()*+.?[\\^{|]/g, "\\$&").replace(/\p{Cc}/gu, ".");
}
