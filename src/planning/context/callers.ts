import { posix } from "node:path";
import { isTestFile, listAncestorDirectories } from "../../change/paths.ts";
import { getChangedLines, type Hunk } from "../../git/diff.ts";
import { getModulePath } from "../../syntax/imports.ts";
import { detectLanguageFamily } from "../../syntax/languages.ts";
import type { SymbolDefinition } from "../../syntax/outline.ts";
import type { UnitPart } from "../units.ts";
import type { ChangedSymbol } from "./changed-symbols.ts";
import {
  findLineReferences,
  isCommonName,
  isTypeReferenced,
  matchReference,
  type SymbolReference,
} from "./references.ts";
import { extractIdentifiers, type ParsedSource, type SourceCache } from "./source-cache.ts";

/** A line that depends on a changed symbol, and that the diff of that symbol's unit does not add. */
export interface SymbolCaller extends SymbolReference {
  isCertain: boolean;
  /** The reference is the symbol's prototype or another implementation of it, not a call. */
  isDeclaration: boolean;
}

const MAX_FILES_PER_UNIT = 12;
const MAX_SEARCH_ROUNDS = 4;
const MAX_CALLERS_PER_FILE = 3;
/** Matching one reference may scan its whole file. */
const MAX_REFERENCES_PER_FILE = 100;

/**
 * Returns the callers of each symbol, best first. A search does not report which name matched, so each round parses the
 * nearest candidate files, and the next searches the rest only for names that still have no caller. This prevents a
 * frequent name from using up the file limit before a rare one is found.
 */
export async function findCallers(
  units: (UnitPart & { symbols: ChangedSymbol[] })[][],
  sources: SourceCache,
): Promise<Map<ChangedSymbol, SymbolCaller[]>> {
  const symbols = units.flat().flatMap((part) => part.symbols);
  const symbolsByName = Map.groupBy(symbols, ({ definition }) => definition.name);
  const names = new Set(symbolsByName.keys());
  const addedLinesBySymbol = new Map(
    units.flatMap((parts) => {
      const partsByPath = Map.groupBy(parts, ({ file }) => file.path);
      const addedLinesByPath = new Map(
        partsByPath
          .entries()
          .map(([path, fileParts]) => [path, getAddedLineNumbers(fileParts.flatMap(({ hunks }) => hunks))]),
      );
      return parts.flatMap((part) => part.symbols.map((symbol) => [symbol, addedLinesByPath] as const));
    }),
  );
  const callersBySymbol = new Map(symbols.map((symbol): [ChangedSymbol, SymbolCaller[]] => [symbol, []]));
  const ambiguousSymbols = new Set<ChangedSymbol>();
  const visitedPaths = new Set<string>();

  async function collectCallers(paths: string[]): Promise<void> {
    for (const path of paths) visitedPaths.add(path);
    for (const source of await sources.parseMatchingFiles(paths, names)) {
      for (const [name, references] of findNameReferences(source, names)) {
        for (const symbol of selectNearbySymbols(symbolsByName.get(name) ?? [], source.path)) {
          if (hasConflictingSymbol(source, symbol)) ambiguousSymbols.add(symbol);
          const addedLines = addedLinesBySymbol.get(symbol)?.get(source.path);
          const unshownReferences = references.filter(({ line }) => !addedLines?.has(line));
          callersBySymbol.get(symbol)?.push(...selectCallers(unshownReferences, symbol));
        }
      }
    }
  }

  function getCallers(symbol: ChangedSymbol): SymbolCaller[] {
    return (callersBySymbol.get(symbol) ?? []).filter(({ isCertain }) => isCertain || !ambiguousSymbols.has(symbol));
  }

  let pendingSymbols = symbols
    .filter(({ definition }) => definition.visibility === "public")
    .sort((a, b) => Number(a.changeKind === "body") - Number(b.changeKind === "body"));
  const initialSearch = findCandidateFiles(pendingSymbols, sources);
  await collectCallers([...new Set(units.flat().map(({ file }) => file.path))]);
  let candidatePaths = await initialSearch;
  for (let round = 1; round <= MAX_SEARCH_ROUNDS; round++) {
    candidatePaths = sortPathsByProximity(
      candidatePaths.filter((path) => !visitedPaths.has(path)),
      pendingSymbols,
    );
    await collectCallers(candidatePaths.splice(0, MAX_FILES_PER_UNIT * units.length));
    pendingSymbols = pendingSymbols.filter(
      (symbol) =>
        (round === 1 || symbol.changeKind !== "body") &&
        !getCallers(symbol).some(
          ({ source, isDeclaration }) => source.path !== symbol.path && !isDeclaration && !isTestFile(source.path),
        ),
    );
    candidatePaths = round < MAX_SEARCH_ROUNDS ? await findCandidateFiles(pendingSymbols, sources, candidatePaths) : [];
  }
  return new Map(symbols.map((symbol) => [symbol, rankCallers(getCallers(symbol), symbol)]));
}

export function getAddedLineNumbers(hunks: Hunk[]): Set<number> {
  return new Set(getChangedLines(hunks).flatMap(({ kind, newLine }) => (kind === "added" ? newLine : [])));
}

/** A common name is searched for only in its symbol's directory and in files that mention its type or module. */
async function findCandidateFiles(
  symbols: ChangedSymbol[],
  sources: SourceCache,
  allowedPaths?: string[],
): Promise<string[]> {
  const families = symbols.flatMap(({ path }) => detectLanguageFamily(path) ?? []);
  const names = symbols.map(({ definition }) => definition.name);
  const commonSymbols = new Set(
    symbols.filter(
      ({ definition }) => isCommonName(definition.name) && definition.kind !== "type" && !definition.isConstructor,
    ),
  );
  if (commonSymbols.size === 0) return sources.searchFiles(names, families, { allowedPaths });
  const qualifierNames = symbols.flatMap((symbol) => {
    const { name, owner } = symbol.definition;
    return commonSymbols.has(symbol) ? [owner ?? [], posix.basename(getModulePath(symbol.path))].flat() : name;
  });
  const pathsWithName = await sources.searchFiles(names, families, { allowedPaths });
  const pathsWithQualifier = await sources.searchFiles(qualifierNames, families, { allowedPaths: pathsWithName });
  const qualifiedPaths = new Set(pathsWithQualifier);
  const directories = new Set([...commonSymbols].map(({ path }) => posix.dirname(path)));
  return pathsWithName.filter((path) => qualifiedPaths.has(path) || directories.has(posix.dirname(path)));
}

function findNameReferences(source: ParsedSource, names: Set<string>) {
  const presentNames = source.identifiers.intersection(names);
  const references = source.codeLines.flatMap((_, index) =>
    presentNames.size === 0 ? [] : findLineReferences(source, index + 1, (name) => presentNames.has(name)),
  );
  return Map.groupBy(references, ({ name }) => name);
}

/** If more than 20 changed symbols share a name, returns up to 20 of them from under the directory of `path`. */
function selectNearbySymbols(sameNameSymbols: ChangedSymbol[], path: string): ChangedSymbol[] {
  const directory = path.slice(0, path.lastIndexOf("/") + 1);
  return sameNameSymbols.length <= 20
    ? sameNameSymbols
    : sameNameSymbols.filter((symbol) => symbol.path.startsWith(directory)).slice(0, 20);
}

function selectCallers(references: SymbolReference[], symbol: ChangedSymbol): SymbolCaller[] {
  const callers: SymbolCaller[] = [];
  for (const reference of references.slice(0, MAX_REFERENCES_PER_FILE)) {
    const { source, line, name } = reference;
    const localDefinitions = source.symbols.get(name) ?? [];
    const declaration = localDefinitions.find(({ nameLine }) => nameLine === line);
    const isRecursive =
      source.path === symbol.path &&
      localDefinitions.some((definition) => definition.startLine <= line && line <= definition.endLine);
    if (isRecursive || line === callers.at(-1)?.line) continue;
    const confidence = declaration
      ? isRelatedDeclaration(source, declaration, symbol) && "sure"
      : matchReference(reference, symbol);
    if (confidence)
      callers.push({ ...reference, isCertain: confidence === "sure", isDeclaration: declaration !== undefined });
    if (callers.length === MAX_CALLERS_PER_FILE) break;
  }
  return callers;
}

/** Whether `candidate` is the symbol's prototype, or overrides or implements it. */
function isRelatedDeclaration(
  source: ParsedSource,
  candidate: SymbolDefinition,
  { path, definition, changeKind }: ChangedSymbol,
): boolean {
  if (source.family !== detectLanguageFamily(path)) return false;
  const { name, owner, isDeclarationOnly } = definition;
  if (owner && isSubtype(source, candidate.owner, owner) && isTypeReferenced(source, owner, path)) return true;
  if (changeKind === "body") return false;
  if (!owner)
    return (
      source.family === "c" &&
      !candidate.owner &&
      candidate.visibility === "public" &&
      candidate.isDeclarationOnly !== isDeclarationOnly
    );
  return (
    isTypeReferenced(source, owner, path) && (isDeclarationOnly || candidate.owner === owner || !isCommonName(name))
  );
}

/** Whether the header of the type `name` in `source` mentions `baseName`. */
function isSubtype(source: ParsedSource, name: string | undefined, baseName: string): boolean {
  const type = name === baseName ? undefined : source.symbols.get(name ?? "")?.find(({ kind }) => kind === "type");
  const header = type ? source.codeLines.slice(type.nameLine - 1, type.signatureEndLine).join(" ") : "";
  return extractIdentifiers(header).includes(baseName);
}

/** Whether `source` defines another symbol with the same name, which makes name-only matches ambiguous. */
function hasConflictingSymbol(source: ParsedSource, { path, definition }: ChangedSymbol): boolean {
  const sameNameDefinitions =
    source.path === path || isTestFile(source.path) ? [] : (source.symbols.get(definition.name) ?? []);
  return sameNameDefinitions.some(({ owner, isDeclarationOnly }) => !isDeclarationOnly && !owner === !definition.owner);
}

/** Sorts `paths` by the depth of the deepest directory shared with any of `symbols`, deepest first. */
function sortPathsByProximity(paths: string[], symbols: ChangedSymbol[]): string[] {
  const directories = new Set(symbols.flatMap(({ path }) => listAncestorDirectories(path)));
  return paths
    .map((path) => ({
      path,
      depth: listAncestorDirectories(path).filter((directory) => directories.has(directory)).length,
    }))
    .sort((a, b) => b.depth - a.depth)
    .map(({ path }) => path);
}

/** Orders one caller from each file before a second from any, and other files before the symbol's own file. */
function rankCallers(callers: SymbolCaller[], symbol: ChangedSymbol): SymbolCaller[] {
  return [...Map.groupBy(callers, ({ source }) => source.path)]
    .flatMap(([path, fileCallers]) =>
      fileCallers.map((caller, index) => ({
        caller,
        rank:
          index * 8 +
          Number(!caller.isCertain) * 2 +
          Number(!caller.isCall || caller.isDeclaration) * 4 +
          Number(path === symbol.path),
      })),
    )
    .sort((a, b) => a.rank - b.rank)
    .map(({ caller }) => caller);
}
