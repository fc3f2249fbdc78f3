// Decides which excerpts fit the token budgets of one unit's context pack.

import { isTestFile } from "../../change/paths.ts";
import { estimateDiffTokens, type UnitPart } from "../units.ts";
import type { AnalyzedUnitPart } from "./analyze-part.ts";
import { createCallerCandidate, listCallerBodyCandidates } from "./caller-candidates.ts";
import type { SymbolCaller } from "./callers.ts";
import type { ChangedSymbol } from "./changed-symbols.ts";
import { countCandidateLines, type ExcerptCandidate, ExcerptSelection } from "./excerpts.ts";

/** Callers to include for a removed or re-declared symbol, for one whose body alone changed, and in full. */
const MAX_CALLERS_PER_SYMBOL = { breakingChange: 6, bodyChange: 2, wholeBody: 4 };
/** A file is included in full if its remaining lines need at most this many tokens. */
const MAX_SMALL_FILE_TOKENS = { source: 1_000, test: 300 };
/** Each kind of optional context gets `baseTokens` plus `diffRatio` times the diff's tokens. */
const BUDGETS = {
  smallFiles: { baseTokens: 1_000, diffRatio: 0 },
  definitions: { baseTokens: 1_400, diffRatio: 0.1 },
  callers: { baseTokens: 500, diffRatio: 0.05 },
  usages: { baseTokens: 800, diffRatio: 0.04 },
  // For a small diff, the pack can hold all that a reviewer would look up. For a large one, it cannot.
  extended: { baseTokens: 3_800, diffRatio: -0.45 },
};
/** No kind of extended context may use more than this share of its budget. */
const MAX_EXTENDED_FRACTION = 0.45;
/** The share of the token limit after which a change gets only its surrounding lines, which leaves room for definitions. */
const MAX_ENCLOSING_FRACTION = 0.8;

export function computeBudget(kind: keyof typeof BUDGETS, parts: UnitPart[]): number {
  return BUDGETS[kind].baseTokens + BUDGETS[kind].diffRatio * estimateDiffTokens(parts.flatMap(getHunkLines));
}

function getHunkLines({ hunks }: UnitPart) {
  return hunks.flatMap(({ lines }) => lines);
}

export function selectExcerpts(
  parts: AnalyzedUnitPart[],
  callers: Map<ChangedSymbol, SymbolCaller[]>,
  definitionCandidates: ExcerptCandidate[][],
  maxTokens: number,
): ExcerptSelection {
  const getDiffLineNumbers = (part: AnalyzedUnitPart) =>
    new Set(getHunkLines(part).flatMap(({ kind, newLine }) => (kind === "removed" ? [] : newLine)));
  const selection = new ExcerptSelection(new Map(parts.map((part) => [part.file.path, getDiffLineNumbers(part)])));
  const addCandidates = (candidates: ExcerptCandidate[], tokenLimit: number) => {
    for (const candidate of candidates) selection.tryAddCandidate(candidate, Math.min(tokenLimit, maxTokens));
  };
  const listCallerCandidates = (symbol: ChangedSymbol, isInTestFile: boolean, maxCount: number) =>
    (callers.get(symbol) ?? [])
      .filter((caller) => isTestFile(caller.source.path) === isInTestFile && isRelevantCaller(caller, symbol))
      .slice(0, maxCount)
      .map((caller) => createCallerCandidate(caller, symbol));

  const symbols = parts.flatMap((part) => part.symbols);
  const breakingChangeCandidates = symbols
    .filter(({ changeKind }) => changeKind !== "body")
    .map((symbol) => [
      ...listCallerCandidates(symbol, false, MAX_CALLERS_PER_SYMBOL.breakingChange - 1),
      ...listCallerCandidates(symbol, true, 1),
    ]);
  addCandidates(
    breakingChangeCandidates.flatMap((candidates) => candidates.slice(0, 1)),
    maxTokens / 2,
  );

  // Smallest first, so that one large function does not displace many small ones.
  const surroundingCandidates = parts
    .flatMap((part) => part.surroundingCandidates)
    .sort(([a], [b]) => countCandidateLines(a) - countCandidateLines(b));
  for (const alternatives of surroundingCandidates)
    alternatives.some((candidate) =>
      selection.tryAddCandidate(
        candidate,
        maxTokens * (candidate === alternatives.at(-1) ? 1 : MAX_ENCLOSING_FRACTION),
      ),
    );
  addCandidates(interleaveLists(breakingChangeCandidates), maxTokens);

  const definitionTokenLimit = Math.min(selection.tokenCount + computeBudget("definitions", parts), maxTokens);
  addCandidates(
    parts.flatMap((part) => part.calleeCandidates),
    definitionTokenLimit,
  );
  for (const alternatives of definitionCandidates)
    alternatives.some((candidate) => selection.tryAddCandidate(candidate, definitionTokenLimit));

  const wholeFileTokenLimit = selection.tokenCount + computeBudget("smallFiles", parts);
  for (const { file, lines } of parts.filter((part) => !part.file.condensed)) {
    const fileTokens = MAX_SMALL_FILE_TOKENS[isTestFile(file.path) ? "test" : "source"];
    const wholeFileCandidate = {
      file: { path: file.path, lines },
      ranges: [{ startLine: 1, endLine: lines.length }],
      reason: "whole file",
    };
    addCandidates([wholeFileCandidate], Math.min(selection.tokenCount + fileTokens, wholeFileTokenLimit));
  }

  const bodyChangedSymbols = symbols.filter(({ changeKind }) => changeKind === "body");
  addCandidates(
    interleaveLists([
      interleaveLists(
        bodyChangedSymbols.map((symbol) => listCallerCandidates(symbol, false, MAX_CALLERS_PER_SYMBOL.bodyChange)),
      ),
      bodyChangedSymbols.flatMap((symbol) => listCallerCandidates(symbol, true, 1)),
    ]),
    selection.tokenCount + computeBudget("callers", parts),
  );
  return selection;
}

/** Adds whole callers, the definitions that the changed functions use, and more of the changed files. */
export function extendSelection(
  selection: ExcerptSelection,
  parts: AnalyzedUnitPart[],
  callers: Map<ChangedSymbol, SymbolCaller[]>,
  definitionCandidates: ExcerptCandidate[][],
  maxTokens: number,
): void {
  const budget = computeBudget("extended", parts);
  if (budget <= 0) return;
  const totalLimit = Math.min(selection.tokenCount + budget, maxTokens);
  const programParts = parts.filter(({ file }) => !isTestFile(file.path));
  const callerCandidates = interleaveLists([
    ...programParts.map((part) => part.blockCallerCandidates),
    ...programParts
      .flatMap((part) => part.symbols)
      .map((symbol) =>
        (callers.get(symbol) ?? [])
          .filter((caller) => !isTestFile(caller.source.path) && isRelevantCaller(caller, symbol))
          .slice(0, MAX_CALLERS_PER_SYMBOL.wholeBody)
          .map((caller) => listCallerBodyCandidates(caller, symbol)),
      ),
  ]);
  const neighborCandidates = interleaveLists(programParts.map((part) => part.neighborCandidates));
  for (const candidateLists of [callerCandidates, definitionCandidates, neighborCandidates]) {
    const tokenLimit = Math.min(selection.tokenCount + budget * MAX_EXTENDED_FRACTION, totalLimit);
    for (const alternatives of candidateLists)
      alternatives.some((candidate) => selection.tryAddCandidate(candidate, tokenLimit));
  }
}

/** Excludes matches that are usually another symbol of the same name, or that the change cannot affect. */
function isRelevantCaller(caller: SymbolCaller, { path, definition, changeKind }: ChangedSymbol): boolean {
  if (changeKind === "body" && !caller.isCertain) return false;
  if (definition.isConstructor && changeKind !== "removed") return caller.isCall || caller.isDeclaration;
  const isOwnField =
    caller.receiver === "this" && caller.source.path !== path && caller.source.symbols.has(caller.name);
  return !isOwnField || definition.kind !== "value";
}

/** Returns the first item of each list, then the second of each, and so on. */
export function interleaveLists<T>(lists: T[][]): T[] {
  return lists
    .flatMap((list) => list.map((item, index) => ({ item, turn: index })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ item }) => item);
}
