import { posix } from "node:path";
import { isTestFile } from "../../change/paths.ts";
import { detectLanguageFamily } from "../../syntax/languages.ts";
import type { SymbolDefinition } from "../../syntax/outline.ts";
import type { OccurrenceIndex } from "./occurrence-index.ts";
import {
  findImportBinding,
  findLineReferences,
  isCommonName,
  matchReference,
  type SymbolReference,
} from "./references.ts";
import type { ParsedSource, SourceCache } from "./source-cache.ts";

export interface UsedDefinition {
  source: ParsedSource;
  definition: SymbolDefinition;
}

/** Matches the text before the name in a definition, for languages that have a definition keyword. */
export const DEFINITION_PREFIX_PATTERN =
  "(function|defp?|func?|fn|sub|class|struct|interface|enum|trait|type|record|module|define|export const) (\\([^()]*\\) |self\\.)?";
const MAX_FILES_PER_UNIT = 12;
/** A name that matches more files, or has more definitions, is too ambiguous to resolve. */
const MAX_FILES_PER_NAME = 3;
const MAX_DEFINITIONS_PER_NAME = 50;

/**
 * Returns one reference for each distinct symbol used on `lines`, calls first. A one-word name that is not called is
 * usually a local variable, so it is omitted unless `includeCommonNames` is set.
 */
export function findDistinctReferences(
  source: ParsedSource,
  lines: Set<number>,
  { includeCommonNames = false } = {},
): SymbolReference[] {
  const references = [...lines].flatMap((line) => findLineReferences(source, line, (name) => name.length > 1));
  const referencesByKey = Map.groupBy(references, ({ receiver, name, isCall }) => `${receiver} ${name} ${isCall}`);
  return [...referencesByKey.values()]
    .flatMap(([first]) => first ?? [])
    .filter(
      ({ name, isCall, receiver }) =>
        includeCommonNames ||
        isCall ||
        /^[A-Z]/.test(name) ||
        !isCommonName(name) ||
        (source.family === "ruby" && receiver),
    )
    .sort((a, b) => Number(b.isCall) - Number(a.isCall));
}

/**
 * Resolves each reference that has exactly one definition. Each list in `referencesByUnit` is in priority order.
 * `index` replaces the search for definition keywords, and also finds definitions that have none.
 */
export async function findDefinitions(
  referencesByUnit: SymbolReference[][],
  sources: SourceCache,
  index?: Promise<OccurrenceIndex>,
): Promise<Map<SymbolReference, UsedDefinition>> {
  const references = referencesByUnit.flat();
  const names = new Set(references.map(({ name }) => name));
  const definitionsByName = new Map<string, UsedDefinition[]>();
  const indexedSources = new Set<ParsedSource>();
  const resolvedDefinitions = new Map<SymbolReference, UsedDefinition>();

  function resolveFromSources(newSources: ParsedSource[]): void {
    for (const source of newSources) {
      if (indexedSources.has(source)) continue;
      indexedSources.add(source);
      for (const [name, definitions] of source.symbols) {
        if (!names.has(name)) continue;
        const sameNameDefinitions = definitionsByName.get(name) ?? [];
        definitionsByName.set(name, sameNameDefinitions);
        for (const definition of definitions) sameNameDefinitions.push({ source, definition });
      }
    }
    for (const reference of references) {
      const resolved =
        resolvedDefinitions.get(reference) ?? resolveDefinition(reference, definitionsByName.get(reference.name) ?? []);
      if (resolved) resolvedDefinitions.set(reference, resolved);
    }
  }

  resolveFromSources(references.map(({ source }) => source));
  const importedPaths = referencesByUnit.flatMap((unitReferences) =>
    [
      ...new Set(
        unitReferences.flatMap((reference) =>
          resolvedDefinitions.has(reference) ? [] : findDefinitionFiles(reference, sources),
        ),
      ),
    ].slice(0, MAX_FILES_PER_UNIT),
  );
  resolveFromSources(await sources.parseMatchingFiles([...new Set(importedPaths)], names));

  const unresolvedReferences = references.filter(
    (reference) => !resolvedDefinitions.has(reference) && canBeProjectSymbol(reference),
  );
  if (index) {
    const occurrenceIndex = await index;
    const unresolvedSet = new Set(unresolvedReferences);
    const paths = referencesByUnit.flatMap((unitReferences) => {
      const unitPaths = unitReferences.flatMap((reference) =>
        unresolvedSet.has(reference) ? findIndexedDefinitionFiles(reference, occurrenceIndex) : [],
      );
      return [...new Set(unitPaths)].slice(0, MAX_FILES_PER_UNIT);
    });
    resolveFromSources(await sources.parseMatchingFiles([...new Set(paths)], names));
    return resolvedDefinitions;
  }
  const families = unresolvedReferences.map(({ source }) => source.family);
  const definingPaths = await sources.searchFiles(
    unresolvedReferences.map(({ name }) => name),
    families,
    { prefix: DEFINITION_PREFIX_PATTERN },
  );
  const importers = [...new Set(unresolvedReferences.map(({ source }) => source))];
  const linkedPaths = importers.flatMap(({ path, imports }) => [path, ...imports.flatMap(({ files }) => files)]);
  const directories = new Set(linkedPaths.map(posix.dirname));
  const rankedPaths = definingPaths
    .filter((path) => !isTestFile(path))
    .sort((a, b) => Number(directories.has(posix.dirname(b))) - Number(directories.has(posix.dirname(a))));
  resolveFromSources(
    await sources.parseMatchingFiles(rankedPaths.slice(0, MAX_FILES_PER_UNIT * referencesByUnit.length), names),
  );
  return resolvedDefinitions;
}

/** Returns the files that the reference's import resolves to, or that are named after it. */
function findDefinitionFiles({ source, name, receiver, isCall }: SymbolReference, sources: SourceCache): string[] {
  const words = receiver ? [receiver, name] : [name];
  const binding = findImportBinding(source, receiver || name);
  if (binding) return binding.files.length <= MAX_FILES_PER_NAME ? binding.files : [];
  const typeNames = words.filter((word) => /^[A-Z]/.test(word) || (word === receiver && !isCommonName(word)));
  const filesByTypeName = typeNames.map((word) => sources.moduleResolver.findFilesByName(source.family, word));
  const wildcardImports =
    isCall && receiver === undefined ? source.imports.filter(({ names }) => names.includes("*")) : [];
  return [...filesByTypeName, ...wildcardImports.map(({ files }) => files)]
    .filter((files) => files.length <= MAX_FILES_PER_NAME)
    .flat();
}

/** Returns the files with a line that looks like the definition, or those in the reference's directory if many do. */
function findIndexedDefinitionFiles({ source, name }: SymbolReference, index: OccurrenceIndex): string[] {
  const occurrences = index.get(name)?.occurrences ?? [];
  const paths = [...new Set(occurrences.flatMap(({ path, isDefinition }) => (isDefinition ? path : [])))].filter(
    (path) => detectLanguageFamily(path) === source.family && !isTestFile(path),
  );
  if (paths.length <= MAX_FILES_PER_NAME) return paths;
  const directories = new Set([source.path, ...source.imports.flatMap(({ files }) => files)].map(posix.dirname));
  return paths.filter((path) => directories.has(posix.dirname(path))).slice(0, MAX_FILES_PER_NAME);
}

/** Whether the name is likely enough to be defined in the project to justify a search. */
export function canBeProjectSymbol({ source, name, receiver, isCall }: SymbolReference): boolean {
  const binding = findImportBinding(source, receiver ?? name);
  if (binding) return binding.files.length > 0 || (source.family === "js" && !receiver && !isCommonName(name));
  if (receiver !== undefined) return isCall && !isCommonName(name);
  return !/^(js|python)$/.test(source.family) && (/^[A-Z]/.test(name) || (isCall && !isCommonName(name)));
}

function resolveDefinition(
  reference: SymbolReference,
  sameNameDefinitions: UsedDefinition[],
): UsedDefinition | undefined {
  if (sameNameDefinitions.length > MAX_DEFINITIONS_PER_NAME) return undefined;
  const matches = Map.groupBy(
    sameNameDefinitions.filter(({ source }) => !isTestFile(source.path) || isTestFile(reference.source.path)),
    ({ source, definition }) => matchReference(reference, { path: source.path, definition }),
  );
  const candidates = matches.get("sure") ?? matches.get("likely") ?? [];
  const implementations = candidates.filter(({ definition }) => !definition.isDeclarationOnly);
  const preferred = implementations.length > 0 ? implementations : candidates;
  // With several implementations, only the interface declaration is certain to apply.
  if (new Set(preferred.map(({ source, definition }) => `${source.path} ${definition.owner}`)).size > 1) {
    return candidates.find(({ definition }) => definition.isDeclarationOnly);
  }
  return (reference.isCall && preferred.find(({ definition }) => definition.isConstructor)) || preferred[0];
}
