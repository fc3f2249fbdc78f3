import { getChangedLines, type Hunk } from "../../git/diff.ts";
import type { LineRange } from "../../syntax/outline.ts";
import type { ExcerptCandidate } from "./excerpts.ts";
import { isCommonName } from "./references.ts";
import type { FileVersion } from "./search-terms.ts";
import { extractIdentifiers, isSymbol } from "./source-cache.ts";

const MAX_NEIGHBOR_LINES = 150;
const MAX_NEIGHBOR_COUNT = 6;
/** A name in more functions does not relate them to the change. */
const MAX_FUNCTIONS_PER_NAME = 6;

/**
 * Returns the unchanged parts of a program file that a reviewer is most likely to read: the functions that
 * share the most rare names with the changed lines, since they use the same state, and then the whole file.
 */
export function listNeighborCandidates(
  path: string,
  { lines, source, blocks }: FileVersion,
  hunks: Hunk[],
): ExcerptCandidate[][] {
  const changedLines = getChangedLines(hunks);
  const functions: (LineRange & { name: string })[] =
    source?.definitions.filter((definition) => isSymbol(definition) && definition.kind === "function") ?? blocks;
  if (changedLines.length === 0 || functions.length === 0) return [];
  const changedNames = new Set(
    changedLines.flatMap(({ text }) => extractIdentifiers(text)).filter((name) => !isCommonName(name)),
  );
  const uses = functions.flatMap((range) => {
    const text = (source?.codeLines ?? lines).slice(range.startLine - 1, range.endLine).join("\n");
    return [...changedNames.intersection(new Set(extractIdentifiers(text)))].map((name) => ({ name, range }));
  });
  const rareUses = [...Map.groupBy(uses, ({ name }) => name).values()]
    .filter(({ length }) => length <= MAX_FUNCTIONS_PER_NAME)
    .flat();
  const file = { path, lines };
  const neighbors = [...Map.groupBy(rareUses, ({ range }) => range)]
    .filter(([{ startLine, endLine }]) => endLine - startLine < MAX_NEIGHBOR_LINES)
    .filter(
      ([{ startLine, endLine }]) => !changedLines.some(({ newLine }) => startLine <= newLine && newLine <= endLine),
    )
    .sort(([, a], [, b]) => b.length - a.length)
    .slice(0, MAX_NEIGHBOR_COUNT)
    .map(([range]) => [{ file, ranges: [range], reason: `all of ${range.name}` }]);
  return [...neighbors, [{ file, ranges: [{ startLine: 1, endLine: lines.length }], reason: "whole file" }]];
}
