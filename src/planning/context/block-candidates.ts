// Excerpts of a program file without an outline, whose functions are found by indentation.

import { getChangedLines, type Hunk } from "../../git/diff.ts";
import type { IndentedBlock } from "../../syntax/indented-blocks.ts";
import { CALL_MARGIN_LINES, MAX_CALLER_BODY_LINES } from "./caller-candidates.ts";
import { countRangeLines, MAX_FUNCTION_LINES } from "./candidates.ts";
import type { ExcerptCandidate } from "./excerpts.ts";
import { createWordFinder } from "./occurrence-index.ts";

const MAX_BLOCK_LINES = 120;

type SourceFile = ExcerptCandidate["file"];

/** Returns the functions that contain the changed lines of `hunk`, as one candidate. */
export function listBlockCandidates(file: SourceFile, blocks: IndentedBlock[], hunk: Hunk): ExcerptCandidate[] {
  const changedBlocks = findChangedBlocks(blocks, [hunk]).filter(
    (block) => countRangeLines(block) <= MAX_FUNCTION_LINES,
  );
  return changedBlocks.slice(0, 1).map(({ name }) => ({ file, ranges: changedBlocks, reason: `all of ${name}` }));
}

/** Returns the alternative excerpts of each function of `file` that calls a changed function. */
export function listBlockCallers(file: SourceFile, blocks: IndentedBlock[], hunks: Hunk[]): ExcerptCandidate[][] {
  const changedBlocks = findChangedBlocks(blocks, hunks);
  if (changedBlocks.length === 0) return [];
  const findNames = createWordFinder(changedBlocks.map(({ name }) => name));
  return blocks
    .filter((block) => !changedBlocks.includes(block))
    .flatMap(({ startLine, endLine }) => {
      const callNames = file.lines.slice(startLine, endLine).map((text) => findNames(text)[0]?.word);
      const callOffset = callNames.findIndex(Boolean);
      if (callOffset < 0) return [];
      const callLine = startLine + callOffset + 1;
      const marginRange = {
        startLine: Math.max(callLine - CALL_MARGIN_LINES.before, startLine),
        endLine: Math.min(callLine + CALL_MARGIN_LINES.after, endLine),
      };
      const ranges = endLine - startLine < MAX_CALLER_BODY_LINES ? [{ startLine, endLine }] : [];
      const reason = `calls ${callNames[callOffset]}`;
      return [
        [...ranges, marginRange].map((range) => ({ file, ranges: [range, { startLine, endLine: startLine }], reason })),
      ];
    });
}

export function findChangedBlocks(blocks: IndentedBlock[], hunks: Hunk[]): IndentedBlock[] {
  const lines = getChangedLines(hunks);
  return blocks.filter((block) => lines.some(({ newLine }) => containsLine(block, newLine)));
}

/** Returns the functions of `file` that the changed lines call. */
export function listBlockCallees(file: SourceFile, blocks: IndentedBlock[], hunks: Hunk[]): ExcerptCandidate[] {
  if (blocks.length === 0) return [];
  const calledNames = new Set(getChangedLines(hunks).flatMap(({ text }) => text.match(/\b\w+(?=\()/g) ?? []));
  return blocks
    .filter((block) => isShort(block) && calledNames.has(block.name))
    .map((block) => ({ file, ranges: [block], reason: `defines ${block.name}` }));
}

function isShort({ startLine, endLine }: IndentedBlock): boolean {
  return endLine - startLine < MAX_BLOCK_LINES;
}

function containsLine({ startLine, endLine }: IndentedBlock, line: number): boolean {
  return startLine <= line && line <= endLine;
}
