import { getChangedLines } from "../../git/diff.ts";
import type { FileOutline, SymbolDefinition } from "../../syntax/outline.ts";
import type { UnitPart } from "../units.ts";
import type { ReferenceTarget } from "./references.ts";
import { isSymbol, type ParsedSource } from "./source-cache.ts";

export interface ChangedSymbol extends ReferenceTarget {
  /** A renamed symbol is `removed` under its old name. */
  changeKind: "removed" | "signature" | "body";
}

/** Returns the changed symbols that exist at base. New symbols are omitted, because unchanged code cannot use them. */
export function compareOutlines(
  { file, hunks }: UnitPart,
  head: ParsedSource | undefined,
  base: FileOutline | undefined,
): ChangedSymbol[] {
  if (!base || file.status === "added" || (!head && file.status !== "deleted")) return [];
  const lines = getChangedLines(hunks);
  const removedLines = lines.filter(({ kind }) => kind === "removed").map(({ oldLine }) => oldLine);
  const addedLines = lines.filter(({ kind }) => kind === "added").map(({ newLine }) => newLine);
  const keysWithRemovals = new Set(findEnclosingSymbols(base, removedLines).map(getSymbolKey));
  const changedKeys = keysWithRemovals.union(
    new Set(head ? findEnclosingSymbols(head, addedLines).map(getSymbolKey) : []),
  );
  const headSymbolsByKey = Map.groupBy(head?.definitions.filter(isSymbol) ?? [], getSymbolKey);

  return [...Map.groupBy(base.definitions.filter(isSymbol), getSymbolKey)].flatMap(([key, overloads]) => {
    if (!changedKeys.has(key)) return [];
    const headOverloads = headSymbolsByKey.get(key) ?? [];
    const headSignatures = new Set(headOverloads.map(({ signature }) => signature));
    const removedOverload = overloads.find(({ signature }) => !headSignatures.has(signature));
    const definition = removedOverload ?? overloads[0];
    // A type or constant with only added lines does not affect its existing users.
    if (headOverloads.length > 0 && !removedOverload && definition?.kind !== "function" && !keysWithRemovals.has(key))
      return [];
    const changeKind = headOverloads.length === 0 ? "removed" : removedOverload ? "signature" : "body";
    return definition ? { path: file.path, definition, changeKind } : [];
  });
}

/** A class and its constructor have the same name, and therefore the same key. */
function getSymbolKey({ owner, name }: SymbolDefinition): string {
  return `${owner}.${name}`;
}

/** Returns the innermost enclosing symbol for each of `lines` that contains code. */
function findEnclosingSymbols({ definitions, codeLines }: FileOutline, lines: number[]): SymbolDefinition[] {
  const innermostByLine: (SymbolDefinition | undefined)[] = new Array(codeLines.length + 1);
  const symbolsByNameLine = Map.groupBy(definitions.filter(isSymbol), ({ nameLine }) => nameLine);
  for (const symbol of definitions.filter(isSymbol)) innermostByLine.fill(symbol, symbol.startLine, symbol.endLine + 1);
  return lines
    .filter((line) => codeLines[line - 1]?.trim())
    .flatMap((line) => [innermostByLine[line] ?? [], symbolsByNameLine.get(line) ?? []].flat());
}
