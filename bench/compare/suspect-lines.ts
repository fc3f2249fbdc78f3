import { getChangedLines, splitLines } from "../../src/git/diff.ts";
import { createSnapshot } from "../../src/git/snapshot.ts";
import { detectLanguageFamily } from "../../src/syntax/languages.ts";
import { computeShortHash } from "../../src/util/hash.ts";
import type { Passage, RequiredCode } from "./lookups.ts";
import type { BenchRepo, CommitRange } from "./repository.ts";
import { ChangeAnalysis, listIdentifiers, MAX_FUNCTION_LINES } from "./required-code.ts";
import { describeDefect, type SuspectLine } from "./reviewer.ts";

/** With this many, the simulated main reviewers of both tools start with a lookup as often as a recorded model did. */
const SUSPECT_LINE_COUNT = 12;
const MIN_CODE_CHARACTERS = 16;
const UNPREDICTABLE_FILE_LINES = { min: 30, max: 300 };

/**
 * Selects added lines in hash order, so the selection is deterministic and independent of either tool's prompts. Lines
 * in functions are preferred. The `defectCount` that depend on the most other code are the defects, and come first. If
 * there are fewer candidates than defects, lines are reused.
 */
export async function selectSuspectLines(
  repo: BenchRepo,
  range: CommitRange,
  paths: Set<string>,
  defectCount: number,
): Promise<SuspectLine[]> {
  const count = Math.max(SUSPECT_LINE_COUNT, defectCount);
  const analysis = await ChangeAnalysis.create(repo, range);
  const addedLines = analysis.diffs
    .filter(({ path }) => paths.has(path))
    .flatMap(({ path, hunks }) =>
      getChangedLines(hunks).flatMap(({ kind, text, newLine }) =>
        kind === "added" ? [{ path, code: text, line: newLine }] : [],
      ),
    );
  const inFunctions: typeof addedLines = [];
  const outsideFunctions: typeof addedLines = [];
  for (const candidate of sortByHash(addedLines, ({ path, code }) => path + code)) {
    if (inFunctions.length === count) break;
    const { path, code, line } = candidate;
    const { lines, codeLines } = await analysis.readFile(path);
    const codeWithoutWhitespace = (codeLines?.[line - 1] ?? code).replace(/\s/g, "");
    if (codeWithoutWhitespace.length < MIN_CODE_CHARACTERS || lines.join("\n").split(code.trim()).length !== 2)
      continue;

    const { passage, functionName } = await analysis.findEnclosingCode(path, line);
    if (passage.lines.length > MAX_FUNCTION_LINES) continue;
    (functionName === undefined ? outsideFunctions : inFunctions).push(candidate);
  }
  const candidates = await Array.fromAsync(
    [...inFunctions, ...outsideFunctions].slice(0, count),
    async (candidate) => ({
      ...candidate,
      ...(await analysis.findRequiredCode(candidate.path, candidate.line)),
    }),
  );
  candidates.sort((a, b) => countDependencies(b) - countDependencies(a));
  return Array.from({ length: Math.max(candidates.length, defectCount) }, (_, index) => {
    const candidate = candidates[index % candidates.length];
    if (!candidate) throw new Error("The change adds no line of code to a file that both tools review.");
    return { ...candidate, ...describeDefect(index), isDefective: index < defectCount };
  });
}

function countDependencies({ callees, changedIdentifiers }: RequiredCode): number {
  return callees.length + changedIdentifiers.length;
}

/** Selects an unchanged source file whose length is within `UNPREDICTABLE_FILE_LINES`. */
export async function selectUnpredictableFile(repo: BenchRepo, range: CommitRange): Promise<Passage> {
  const changedPaths = new Set((await repo.objects.diffRevisions(range.base, range.head)).map(({ path }) => path));
  const head = createSnapshot(repo.objects, range.head);
  const sources = (await head.paths()).filter((path) => detectLanguageFamily(path) && !changedPaths.has(path));
  for (const path of sortByHash(sources, String)) {
    const lines = splitLines((await head.read(path)) ?? "");
    const isWithinLimits = lines.length >= UNPREDICTABLE_FILE_LINES.min && lines.length <= UNPREDICTABLE_FILE_LINES.max;
    if (isWithinLimits) return { path, startLine: 1, lines, fileLineCount: lines.length };
  }
  throw new Error("The repository has no unchanged source file to read.");
}

/** Commits a one-line fix of the first defect. The reviewer still inspects that line, but no longer reports it. */
export async function fixFirstDefect(
  repo: BenchRepo,
  range: CommitRange,
  suspectLines: SuspectLine[],
): Promise<{ range: CommitRange; suspectLines: SuspectLine[] }> {
  const [first] = suspectLines;
  if (!first) throw new Error("suspectLines is empty, so there is no defect to fix.");
  const { path, line } = first;
  // The fix keeps the names that the reviewer looks up, so that the second review needs the same code as the first.
  const requiredNames = [...first.callees, ...first.changedIdentifiers].map(({ name }) => name);
  const [renamedIdentifier] = listIdentifiers(first.code).sort(
    (a, b) => Number(requiredNames.includes(a)) - Number(requiredNames.includes(b)) || b.length - a.length,
  );
  const code = first.code.replace(new RegExp(`\\b${renamedIdentifier ?? ""}\\b`), "$&Checked");
  const text = (await createSnapshot(repo.objects, range.head).read(path)) ?? "";
  const head = await repo.commit("Check the value first", { [path]: text.replace(first.code, () => code) }, range.head);

  const fixedRange = { base: range.base, head };
  const analysis = await ChangeAnalysis.create(repo, fixedRange);
  const updatedLines = suspectLines.map(async (suspectLine) => ({
    ...suspectLine,
    ...(await analysis.findRequiredCode(suspectLine.path, suspectLine.line)),
    ...(suspectLine.path === path && suspectLine.line === line && { code, isDefective: false }),
  }));
  return { range: fixedRange, suspectLines: await Promise.all(updatedLines) };
}

function sortByHash<Item>(items: Item[], getKey: (item: Item) => string): Item[] {
  return items
    .map((item) => ({ item, key: Number.parseInt(computeShortHash(12, getKey(item)), 16) }))
    .sort((a, b) => a.key - b.key)
    .map(({ item }) => item);
}
