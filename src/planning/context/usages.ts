// Lists the occurrences of a unit's search terms, so that a reviewer does not have to search for them.

import { isTestFile, listAncestorDirectories } from "../../change/paths.ts";
import { splitLines } from "../../git/diff.ts";
import type { Snapshot } from "../../git/snapshot.ts";
import type { IdentifierUsage } from "../../protocol/job.ts";
import { listSpellings } from "../../util/spellings.ts";
import { estimateTokens } from "../../util/tokens.ts";
import { createWordFinder, type Occurrence, type OccurrenceIndex } from "./occurrence-index.ts";
import { isCommonName } from "./references.ts";
import type { SearchTerm } from "./search-terms.ts";

/** The most lines that a term may add to the prompt. Of a `broken` term with more, this many are listed. */
const MAX_LINES_BY_ROLE: Record<SearchTerm["role"], number> = {
  broken: 24,
  dropped: 10,
  declared: 12,
  edited: 12,
  introduced: 10,
  used: 10,
};
/** With more new lines in tests, a list omits the tests, unless the term is `broken`. */
const MAX_TEST_LINES = 2;
/** An imported name on more lines is clearly in use, so one of them is listed. */
const MAX_IMPORT_LINES = 3;
/** The most names, other than removed ones, of which the prompt says only that they occur nowhere else. */
const MAX_ABSENT_NAME_COUNT = 12;
const MAX_LINE_CHARACTERS = 140;
/** The estimated size of a line that has not been read. Reading a file includes scanning it for secrets. */
const TOKENS_PER_LINE = 24;

type LinePredicate = (path: string, line: number) => boolean;

interface UsageCandidate extends Omit<IdentifierUsage, "occurrences"> {
  occurrences: Occurrence[];
}

/**
 * Returns the usages that fit `maxTokens`. Those of `broken` terms are first, and may use twice `optionalTokens`; the
 * total with the rest is at most `optionalTokens`. A line for which `isShown` is true is in the prompt, and is free.
 */
export async function selectUsages(
  terms: SearchTerm[],
  index: OccurrenceIndex,
  head: Snapshot,
  { isShown, maxTokens, optionalTokens }: { isShown: LinePredicate; maxTokens: number; optionalTokens: number },
): Promise<IdentifierUsage[]> {
  const listedKeys = new Set<string>();
  const isNew = ({ path, line }: Occurrence) => !isShown(path, line) && !listedKeys.has(`${line} ${path}`);
  const estimateCandidateTokens = ({ name, occurrences }: UsageCandidate) => {
    const newOccurrences = occurrences.filter(isNew);
    const paths = new Set(newOccurrences.map(({ path }) => path));
    return estimateTokens([name, ...paths].join("\n")) + newOccurrences.length * TOKENS_PER_LINE;
  };
  const entries = terms.flatMap((term) => {
    const candidate = createCandidate(term, index, isNew);
    if (!candidate) return [];
    return {
      term,
      candidate,
      rank: term.role === "broken" || term.isFileScoped ? 0 : rankCandidate(term, candidate, isNew),
    };
  });
  const selected: UsageCandidate[] = [];
  let totalTokens = 0;
  let absentNameCount = 0;
  for (const { term, candidate, rank } of entries.sort((a, b) => a.rank - b.rank)) {
    const tokenCount = estimateCandidateTokens(candidate);
    const isAbsent = !candidate.occurrences.some(isNew);
    if (isAbsent && rank > 0 && (!isAbsenceInformative(term, candidate) || ++absentNameCount > MAX_ABSENT_NAME_COUNT))
      continue;
    const isPreferred = rank === 0 || isAbsent;
    if (totalTokens + tokenCount > Math.min(optionalTokens * (isPreferred ? 2 : 1), maxTokens)) continue;
    totalTokens += tokenCount;
    selected.push(candidate);
    for (const { path, line } of candidate.occurrences) listedKeys.add(`${line} ${path}`);
  }
  return readUsages(selected, head);
}

/** A reviewer asks who else uses what the change defines or removes, and where a new call or key is defined. */
function isAbsenceInformative({ role, isCall }: SearchTerm, { scope }: UsageCandidate): boolean {
  return typeof scope === "string" && (role !== "used" || isCall);
}

/** A short list for a name whose definition changed is the most likely to save a search for each token. */
function rankCandidate({ role }: SearchTerm, { occurrences }: UsageCandidate, isNew: (use: Occurrence) => boolean) {
  const weight = { broken: 0, dropped: 1, declared: 1, edited: 1, introduced: 1.5, used: 2.5 }[role];
  return weight * (occurrences.filter(isNew).length + 4);
}

/** Returns the widest complete list that is short enough, or for a `broken` term an incomplete one. */
function createCandidate(
  term: SearchTerm,
  index: OccurrenceIndex,
  isNew: (occurrence: Occurrence) => boolean,
): UsageCandidate | undefined {
  const { name, role } = term;
  if (term.isFileScoped) {
    const candidate = searchOwnFile(term);
    const { occurrences } = candidate;
    return occurrences.length <= MAX_IMPORT_LINES
      ? candidate
      : { ...candidate, isComplete: false, occurrences: occurrences.slice(-1) };
  }
  const maxLineCount = MAX_LINES_BY_ROLE[role];
  const isShort = ({ isComplete, occurrences }: UsageCandidate) =>
    isComplete && occurrences.filter(isNew).length <= maxLineCount;
  const widest = lookUpTerm(term, index);
  if (role === "broken") {
    if (isShort(widest)) return widest;
    // The matches of a common name are mostly unrelated to the symbol.
    if (isCommonName(name.replaceAll("-", "_"))) return undefined;
    const occurrences = sortByRelevance(widest.occurrences.filter(isNew), term.path).slice(0, maxLineCount / 2);
    return [excludeTests(widest)].find(isShort) ?? { ...widest, isComplete: false, occurrences };
  }
  const exact = lookUpTerm({ ...term, isAnyConvention: false }, index);
  const definitionPaths = new Set(exact.occurrences.flatMap(({ path, isDefinition }) => (isDefinition ? path : [])));
  // Other files' calls of a library function, or of their own function of that name, say nothing about this change.
  const isUnrelatedElsewhere =
    role === "introduced" || role === "used"
      ? term.isCall && definitionPaths.size === 0
      : isCommonName(name.replaceAll("-", "_"));
  const repositoryCandidates = [widest, exact]
    .filter(({ occurrences }) => !isUnrelatedElsewhere || !occurrences.some(isNew))
    .map((candidate) => {
      const testLineCount = candidate.occurrences.filter((use) => isNew(use) && isTestFile(use.path)).length;
      return testLineCount > MAX_TEST_LINES ? excludeTests(candidate) : candidate;
    });
  const fileCandidates = isUnrelatedElsewhere || (role === "used" && term.isCall) ? [] : [searchOwnFile(term)];
  return [...repositoryCandidates, ...fileCandidates].find(isShort);
}

/** A list is incomplete if it lacks a line of the term's own file: git skips files that it treats as binary. */
function lookUpTerm(term: SearchTerm, index: OccurrenceIndex): UsageCandidate {
  const { name, isAnyConvention } = term;
  const results = listSpellings({ name, isAnyConvention }).map((spelling) => index.get(spelling));
  const occurrences = results.flatMap((result) => result?.occurrences ?? []);
  const ownLines = new Set(occurrences.flatMap(({ path, line }) => (path === term.path ? line : [])));
  return {
    name,
    isAnyConvention: results.length > 1,
    scope: "repository",
    isComplete:
      results.every((result) => result?.isComplete) &&
      searchOwnFile(term).occurrences.every(({ line }) => ownLines.has(line)),
    occurrences: [...new Map(occurrences.map((use) => [`${use.line} ${use.path}`, use])).values()],
  };
}

function excludeTests(candidate: UsageCandidate): UsageCandidate {
  return {
    ...candidate,
    scope: "non-test",
    occurrences: candidate.occurrences.filter(({ path }) => !isTestFile(path)),
  };
}

function searchOwnFile({ name, path, fileLines }: SearchTerm): UsageCandidate {
  const findWords = createWordFinder([name]);
  const occurrences = fileLines.flatMap((text, index) =>
    text.includes(name) && findWords(text).length > 0 ? { path, line: index + 1, isDefinition: false } : [],
  );
  // A file that is deleted or too large to read has no lines.
  return { name, isAnyConvention: false, scope: { path }, isComplete: fileLines.length > 0, occurrences };
}

/** Orders one line of each file before a second of any; then tests last, and files near `changedPath` first. */
function sortByRelevance(occurrences: Occurrence[], changedPath: string): Occurrence[] {
  const directories = new Set(listAncestorDirectories(changedPath));
  return [...Map.groupBy(occurrences, ({ path }) => path)]
    .flatMap(([path, fileOccurrences]) => {
      const depth = listAncestorDirectories(path).filter((directory) => directories.has(directory)).length;
      const fileRank = Number(isTestFile(path)) * 50 - depth;
      return fileOccurrences.map((occurrence, position) => ({ occurrence, rank: position * 100 + fileRank }));
    })
    .sort((a, b) => a.rank - b.rank)
    .map(({ occurrence }) => occurrence);
}

/** Omits a match that the masked text lacks: reporting it would confirm a guess of a secret. */
async function readUsages(candidates: UsageCandidate[], head: Snapshot): Promise<IdentifierUsage[]> {
  const paths = new Set(candidates.flatMap(({ occurrences }) => occurrences.map(({ path }) => path)));
  const linesByPath = new Map(
    await Promise.all(
      [...paths].map(async (path) => {
        const text = await head.read(path);
        return [path, text === undefined ? undefined : splitLines(text)] as const;
      }),
    ),
  );
  return candidates.map(({ occurrences, ...usage }) => {
    const findWords = createWordFinder(listSpellings(usage));
    return {
      ...usage,
      isComplete: usage.isComplete && occurrences.every(({ path }) => linesByPath.get(path)),
      occurrences: occurrences.flatMap(({ path, line }) => {
        const text = linesByPath.get(path)?.[line - 1]?.trim() ?? "";
        const [match] = findWords(text);
        return match ? { path, line, text: truncateAround(text, match.offset) } : [];
      }),
    };
  });
}

function truncateAround(text: string, offset: number): string {
  const start = Math.max(Math.min(offset - MAX_LINE_CHARACTERS / 3, text.length - MAX_LINE_CHARACTERS), 0);
  const end = start + MAX_LINE_CHARACTERS;
  return `${start > 0 ? "…" : ""}${text.slice(start, end).toWellFormed()}${end < text.length ? "…" : ""}`;
}
