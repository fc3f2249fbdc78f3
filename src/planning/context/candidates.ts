import { isTestFile } from "../../change/paths.ts";
import { getChangedLines, type Hunk } from "../../git/diff.ts";
import { isProseFile } from "../../syntax/comments.ts";
import type { LineRange, SymbolDefinition } from "../../syntax/outline.ts";
import { getAddedLineNumbers } from "./callers.ts";
import type { UsedDefinition } from "./definitions.ts";
import { type ExcerptCandidate, estimateLineTokens } from "./excerpts.ts";
import type { ParsedSource } from "./source-cache.ts";

/** A longer function is never included in full: it adds tokens for every reviewer, and few need it. */
export const MAX_FUNCTION_LINES = 300;
/** For a longer function, a nested function that contains the change is preferred. */
const MAX_OUTER_FUNCTION_LINES = 120;
/** A type, constant or caller is included in full up to this many lines. */
export const MAX_FULL_DEFINITION_LINES = 20;
/** A function that changed lines call is included in full up to this many lines. */
const MAX_CALLEE_LINES = 130;
/** The same limit for a type without methods. */
const MAX_DATA_TYPE_LINES = 60;
/** A longer function in a test file is usually a suite or a table of unrelated cases. */
const MAX_TEST_FUNCTION_LINES = 40;
/** Limits on the surrounding lines on each side of a change. */
const MARGIN_LIMITS = { maxLines: 12, maxTokens: 120 };
/** The start of a definition that omits fewer lines saves few tokens and causes a lookup. */
const MIN_OMITTED_LINES = 10;
const MAX_COMMENT_LINES = 6;

/**
 * Returns, for each run of changed lines, the alternative context excerpts in order of preference.
 * `source` is undefined for a file without an outline.
 */
export function listSurroundingCandidates(
  file: ExcerptCandidate["file"],
  source: ParsedSource | undefined,
  hunks: Hunk[],
): ExcerptCandidate[][] {
  return hunks.flatMap((hunk) => {
    const lines = [...new Set(getChangedLines([hunk]).map(({ newLine }) => newLine))];
    const [firstLine = 1, lastLine = firstLine] = [lines[0], lines.at(-1)];
    // The lines of a hunk are enough context for prose.
    if (isProseFile(file.path)) return [];
    if (!source)
      return [[{ file, ranges: [computeMarginRange(file.lines, firstLine, lastLine)], reason: "surrounding lines" }]];
    const overlappingDefinitions = source.definitions.filter(
      ({ startLine, endLine }) => startLine <= lastLine && firstLine <= endLine,
    );
    const addedLines = getAddedLineNumbers([hunk]);
    const chains = lines.flatMap((line) => {
      // Lines removed directly above a definition were not part of it.
      const chain = overlappingDefinitions.filter(
        (definition) => definition.startLine < line + Number(addedLines.has(line)) && line <= definition.endLine,
      );
      // Comments and blank lines added with a new method or test need no surrounding context.
      const isAddedNonCodeLine = addedLines.has(line) && !source.codeLines[line - 1]?.trim();
      return isAddedNonCodeLine && !chain.some(({ kind, name }) => kind === "function" && name) ? [] : { line, chain };
    });
    return [...Map.groupBy(chains, ({ chain }) => chain.at(-1)).values()].flatMap((group) => {
      const [firstEntry, lastEntry] = [group[0], group.at(-1)];
      return firstEntry && lastEntry && firstEntry.chain.length > 0
        ? [listEnclosingCandidates(source, firstEntry.chain, firstEntry.line, lastEntry.line)]
        : [];
    });
  });
}

/** Returns, for each notebook cell with a changed line, the whole cell. `file` has only cell sources. */
export function listCellCandidates(file: ExcerptCandidate["file"], hunks: Hunk[]): ExcerptCandidate[][] {
  const changedLines = new Set(getChangedLines(hunks).map(({ newLine }) => newLine));
  const cellRanges: LineRange[] = [];
  for (const [index, text] of file.lines.entries()) {
    const currentRange = cellRanges.at(-1);
    if (text === "") continue;
    if (currentRange?.endLine === index) currentRange.endLine++;
    else cellRanges.push({ startLine: index + 1, endLine: index + 1 });
  }
  return cellRanges
    .filter(({ startLine, endLine }) => changedLines.values().some((line) => startLine <= line && line <= endLine))
    .map((range) => [{ file, ranges: [range], reason: "whole cell" }]);
}

/** `chain` contains the definitions that enclose the lines, outermost first. */
function listEnclosingCandidates(
  source: ParsedSource,
  chain: SymbolDefinition[],
  firstLine: number,
  lastLine: number,
): ExcerptCandidate[] {
  const functions = chain.filter(({ kind }) => kind === "function");
  const outerFunction = functions.find(
    (definition) => definition.name && countRangeLines(definition) <= MAX_OUTER_FUNCTION_LINES,
  );
  const namedFunction =
    outerFunction ??
    functions.findLast((definition) => definition.name && countRangeLines(definition) <= MAX_FUNCTION_LINES);
  const innermost = functions.at(-1) ?? chain.at(-1);
  const maxLineCount = functions.length > 0 ? MAX_OUTER_FUNCTION_LINES : MAX_FULL_DEFINITION_LINES * 2;
  const fullDefinitions = [
    namedFunction ?? [],
    innermost && countRangeLines(innermost) <= maxLineCount ? innermost : [],
  ]
    .flat()
    .filter((definition) => !isTestFile(source.path) || countRangeLines(definition) <= MAX_TEST_FUNCTION_LINES);
  const nameRanges = chain.map(({ nameLine }) => ({ startLine: nameLine, endLine: nameLine }));
  const marginRange = isTestFile(source.path)
    ? { startLine: firstLine, endLine: lastLine }
    : computeMarginRange(source.lines, firstLine, lastLine);
  const signatureRanges = functions
    .slice(-1)
    .map(({ startLine, signatureEndLine }) => ({ startLine, endLine: signatureEndLine }));
  return [
    ...fullDefinitions.map((definition) => ({
      file: source,
      ranges: [definition, ...nameRanges],
      reason: definition.name ? `all of ${describeDefinition(definition)}` : "enclosing block",
    })),
    {
      file: source,
      ranges: [marginRange, ...signatureRanges, ...nameRanges],
      reason: "surrounding lines",
    },
  ];
}

/**
 * Returns the alternative excerpts of a definition, with its leading comment: all of it unless it is long, then its
 * signature or first fields. A long class has none, because its header says nothing and its members have their own.
 */
export function listDefinitionCandidates({ source, definition }: UsedDefinition): ExcerptCandidate[] {
  const { startLine, signatureEndLine, kind } = definition;
  const isData = isDataDefinition(source, definition);
  // A field is shown with the other fields of its type.
  const dataType =
    kind === "value" &&
    source.symbols
      .get(definition.owner ?? "")
      ?.find(
        (type) =>
          type.startLine < startLine &&
          definition.endLine <= type.endLine &&
          countRangeLines(type) <= MAX_DATA_TYPE_LINES / 2 &&
          isDataDefinition(source, type),
      );
  const previewEndLine = Math.min(
    signatureEndLine + (isData ? MAX_FULL_DEFINITION_LINES / 2 : 0),
    startLine + MAX_FULL_DEFINITION_LINES,
  );
  let commentStartLine = startLine;
  while (source.lines[commentStartLine - 2]?.trim() && !source.codeLines[commentStartLine - 2]?.trim())
    commentStartLine--;
  const createCandidate = (endLine: number, reason: string) => ({
    file: source,
    ranges: [{ startLine: startLine - commentStartLine <= MAX_COMMENT_LINES ? commentStartLine : startLine, endLine }],
    reason,
  });
  const label = describeDefinition(definition);
  const maxLineCount =
    kind === "function" ? MAX_CALLEE_LINES : isData ? MAX_DATA_TYPE_LINES : MAX_FULL_DEFINITION_LINES;
  const hasPreview = (kind === "function" || isData) && previewEndLine + MIN_OMITTED_LINES <= definition.endLine;
  return [
    dataType ? listDefinitionCandidates({ source, definition: dataType }).slice(0, 1) : [],
    countRangeLines(definition) <= maxLineCount ? createCandidate(definition.endLine, `defines ${label}`) : [],
    hasPreview ? createCandidate(previewEndLine, `start of ${label}, which ends at line ${definition.endLine}`) : [],
  ].flat();
}

/** Whether it is a value, or a type with no method inside its own lines. */
function isDataDefinition(
  { definitions }: ParsedSource,
  { kind, name, startLine, endLine }: SymbolDefinition,
): boolean {
  return (
    kind !== "function" &&
    !definitions.some(
      (member) =>
        member.owner === name &&
        member.kind === "function" &&
        startLine <= member.startLine &&
        member.endLine <= endLine,
    )
  );
}

/** A constructor has the name of its class, so the name alone would suggest the whole class. */
function describeDefinition({ name, isConstructor }: SymbolDefinition): string {
  return isConstructor ? `the constructor of ${name}` : name;
}

export function countRangeLines({ startLine, endLine }: LineRange): number {
  return endLine - startLine + 1;
}

function computeMarginRange(lines: string[], firstLine: number, lastLine: number): LineRange {
  const countMarginLines = (adjacentLines: string[]) => {
    let tokenCount = 0;
    const overflowIndex = adjacentLines.findIndex((line) => {
      tokenCount += estimateLineTokens(line);
      return tokenCount > MARGIN_LIMITS.maxTokens;
    });
    return overflowIndex < 0 ? adjacentLines.length : overflowIndex;
  };
  return {
    startLine:
      firstLine -
      countMarginLines(
        lines.slice(Math.max(firstLine - 1 - MARGIN_LIMITS.maxLines, 0), Math.max(firstLine - 1, 0)).reverse(),
      ),
    endLine: lastLine + countMarginLines(lines.slice(lastLine, lastLine + MARGIN_LIMITS.maxLines)),
  };
}
