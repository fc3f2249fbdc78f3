import type { Snapshot } from "../../git/snapshot.ts";
import { searchWords } from "../../git/word-search.ts";

export interface Occurrence {
  path: string;
  line: number;
  /** The line looks like a definition of the word. */
  isDefinition: boolean;
}

/** The lines at head that contain a word. They come from unmasked text, so a prompt must not use them unchecked. */
interface WordOccurrences {
  occurrences: Occurrence[];
  /** False if the search failed or stopped at its limit. */
  isComplete: boolean;
}

export type OccurrenceIndex = ReadonlyMap<string, WordOccurrences>;

/** More words would reach `MAX_SEARCH_MATCHES`. */
const MAX_SEARCH_WORDS = 2_000;
const MAX_SEARCH_MATCHES = 20_000;
/**
 * If a search reaches its limit, it is repeated once without the words that had more matches than this. The
 * maximum applies if the search covered all files, and decreases with the share that it covered.
 */
const FREQUENT_WORD_MATCH_COUNT = { min: 8, max: 100 };
const MAX_DEFINITION_LINE_LENGTH = 300;
const KEYWORD_PREFIX_PATTERN =
  /\b(function|def|func|fn|class|struct|interface|enum|trait|type|record|module|define|const|static)\s+(\([^()]*\) |self\.)?[*&]?$/;
/** A return type or modifiers, as before the name of a C function or a Java method. */
const TYPE_PREFIX_PATTERN =
  /^\s*(?!.*\b(return|new|await|else|throw|yield|if|not|in|go|defer)\b)\w[\w\s<>[\],?:*&]*[\s*&:]$/;

/** Returns the whole-word occurrences of the first `MAX_SEARCH_WORDS` of `words`, in all text files at head. */
export async function buildOccurrenceIndex(words: string[], head: Snapshot): Promise<OccurrenceIndex> {
  const index = await indexWords([...new Set(words)].slice(0, MAX_SEARCH_WORDS), head);
  if (index.values().every(({ isComplete }) => isComplete)) return index;
  const matchedPaths = new Set(index.values().flatMap(({ occurrences }) => occurrences.map(({ path }) => path)));
  const paths = await head.paths();
  const searchedFraction = (paths.findLastIndex((path) => matchedPaths.has(path)) + 1) / paths.length;
  const maxMatchCount = Math.max(FREQUENT_WORD_MATCH_COUNT.min, FREQUENT_WORD_MATCH_COUNT.max * searchedFraction);
  const rareWords = [...index].flatMap(([word, { occurrences }]) => (occurrences.length <= maxMatchCount ? word : []));
  return rareWords.length === index.size ? index : new Map([...index, ...(await indexWords(rareWords, head))]);
}

/** Returns a function that finds each of `words` in a line, with the word boundaries of `git grep -w`. */
export function createWordFinder(words: string[]): (text: string) => { word: string; offset: number }[] {
  const wordsByPrefix = Map.groupBy(words, (word) => /^\w+/.exec(word)?.[0] ?? "");
  const unprefixedWords = wordsByPrefix.get("") ?? [];
  return (text) => {
    const candidates = unprefixedWords.flatMap((word) =>
      [...text.matchAll(new RegExp(`(?<!\\w)${RegExp.escape(word)}`, "g"))].map(({ index }) => ({
        word,
        offset: index,
      })),
    );
    for (const { 0: prefix, index } of text.matchAll(/\w+/g))
      for (const word of wordsByPrefix.get(prefix) ?? []) candidates.push({ word, offset: index });
    return candidates.filter(
      ({ word, offset }) => text.startsWith(word, offset) && !/\w/.test(text.charAt(offset + word.length)),
    );
  };
}

async function indexWords(words: string[], head: Snapshot): Promise<OccurrenceIndex> {
  if (words.length === 0) return new Map();
  // Context is optional: if the search fails or times out, the review continues without its results.
  const matches = await searchWords(head, { words, includeText: true, limit: MAX_SEARCH_MATCHES }).catch(
    () => undefined,
  );
  const isComplete = matches !== undefined && matches.length < MAX_SEARCH_MATCHES;
  const index = new Map(words.map((word): [string, WordOccurrences] => [word, { occurrences: [], isComplete }]));
  const findWords = createWordFinder(words);
  for (const { path, line, unmaskedText = "" } of matches ?? []) {
    for (const [word, [first]] of Map.groupBy(findWords(unmaskedText), ({ word }) => word)) {
      const isDefinition = isDefinitionLine(unmaskedText, first?.offset ?? 0, word.length);
      index.get(word)?.occurrences.push({ path, line, isDefinition });
    }
  }
  return index;
}

function isDefinitionLine(text: string, offset: number, length: number): boolean {
  if (text.length > MAX_DEFINITION_LINE_LENGTH) return false;
  const [before, after] = [text.slice(0, offset), text.slice(offset + length)];
  if (KEYWORD_PREFIX_PATTERN.test(before)) return true;
  if (before.trim() === "") return /^\(.*\{\s*$/.test(after) || (before === "" && /^(\(|\s*[:=])/.test(after));
  return /^(<.*>)?\s*\(/.test(after) && TYPE_PREFIX_PATTERN.test(before);
}
