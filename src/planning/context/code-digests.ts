// Hashes the code that the review of a hunk depends on, so that a later run can detect that it has changed.

import { posix } from "node:path";
import type { ChangedFile, ChangeView, IdentifiedHunk } from "../../change/change.ts";
import { hasDiffLines } from "../../change/hunks.ts";
import { isProgramFile, isTestFile } from "../../change/paths.ts";
import { getChangedLines } from "../../git/diff.ts";
import { type LineRange, listLineNumbers, type SymbolDefinition } from "../../syntax/outline.ts";
import { computeShortHash } from "../../util/hash.ts";
import { memoizeByIdentity } from "../../util/memoize.ts";
import { findDefinitions, findDistinctReferences } from "./definitions.ts";
import { FILES_PER_SEARCH_GROUP, findDependentLines } from "./dependents.ts";
import { findImportBinding, IMPORT_LINE_PATTERN, type SymbolReference } from "./references.ts";
import { extractIdentifiers, isSymbol, loadModuleResolver, type ParsedSource, SourceCache } from "./source-cache.ts";
import { findUnparsedDependencies } from "./unparsed-dependencies.ts";

/** Files in a batch share searches and parsed files. A larger batch would only use more memory. */
const FILE_BATCH_SIZE = 200;
/** How many calls deep the definitions that a hunk uses are followed. */
const MAX_CALL_DEPTH = 3;
const RELATIVE_FILE_PATTERN = /["'](\.\.?\/[^"']+\.\w+)["']/;

/** Lines of one file, and what they use. */
interface CodeBlock {
  hash: string;
  /** The files that it depends on as a whole, because no single definition in them could be identified. */
  paths: string[];
  references: SymbolReference[];
  dependencies: CodeBlock[];
  /** The names that it calls and that could not be resolved to one definition. */
  unresolvedNames: string[];
}

/**
 * Returns a digest for each hunk of `files`, by hunk id. It covers the functions that enclose the hunk, the code of its
 * file that is outside any function, the definitions that these functions use, directly or indirectly, and the code
 * that depends on its file.
 */
export async function computeCodeDigests(files: ChangedFile[], view: ChangeView): Promise<Map<string, string>> {
  const moduleResolver = await loadModuleResolver(view);
  const fileHashes = new Map<string, Promise<string>>();
  const hashFile = (path: string) =>
    fileHashes.getOrInsertComputed(path, async () => computeShortHash(20, path, (await view.head.read(path)) ?? ""));
  const closures = new Map<string, { hashes: string[]; unresolvedNames: Set<string> }>();
  /** A call that cannot be resolved may be to any function of that name that the change edits. */
  const changedFunctions: { name: string; hash: string }[] = [];
  for (let startIndex = 0; startIndex < files.length; startIndex += FILE_BATCH_SIZE) {
    if (startIndex > 0) Bun.gc(true);
    const sources = new SourceCache(view.head, moduleResolver);
    const batch = files.slice(startIndex, startIndex + FILE_BATCH_SIZE);
    const [rootsByHunkId, dependentLines] = await Promise.all([
      createRootBlocks(batch, view, sources),
      findDependentLines(batch, view, sources),
    ]);
    const pendingClosures = batch.flatMap(({ path, hunks }) => {
      const dependentsHash = computeShortHash(20, [...new Set(dependentLines.get(path))].sort().join("\n"));
      return hunks.map(async ({ id }) => {
        const blocks = collectReachableBlocks(rootsByHunkId.get(id));
        const usedFileHashes = await Promise.all([...new Set(blocks.flatMap(({ paths }) => paths))].map(hashFile));
        closures.set(id, {
          hashes: [dependentsHash, ...usedFileHashes, ...blocks.map(({ hash }) => hash)],
          unresolvedNames: new Set(blocks.flatMap(({ unresolvedNames }) => unresolvedNames)),
        });
      });
    });
    await Promise.all(pendingClosures);
    for (const file of batch) changedFunctions.push(...listChangedFunctions(file, await sources.parseFile(file.path)));
  }

  const changedFunctionsByName = Map.groupBy(changedFunctions, ({ name }) => name);
  return new Map(
    closures.entries().map(([hunkId, { hashes, unresolvedNames }]) => {
      const candidates = [...unresolvedNames].flatMap((name) => changedFunctionsByName.get(name) ?? []);
      const allHashes = new Set([...hashes, ...candidates.map(({ hash }) => hash)]);
      return [hunkId, computeShortHash(20, [...allHashes].sort().join())];
    }),
  );
}

/** Returns the linked block of each hunk, by hunk id. A summary hunk has no lines, and therefore no block. */
async function createRootBlocks(files: ChangedFile[], view: ChangeView, sources: SourceCache) {
  const entries = await Promise.all(
    files.map(async (file) => ({
      ...file,
      hunks: file.hunks.filter(hasDiffLines),
      source: await sources.parseFile(file.path),
    })),
  );
  const rootsByFile = entries.flatMap(({ source, hunks }) =>
    source ? [hunks.map((hunk) => ({ hunkId: hunk.id, block: createHunkBlock(source, hunk) }))] : [],
  );
  const [unparsedHunks] = await Promise.all([
    findUnparsedDependencies(
      entries.filter(({ source }) => !source),
      view.head,
    ),
    linkDependencies(rootsByFile, sources),
  ]);
  const blocks = new Map(rootsByFile.flat().map(({ hunkId, block }) => [hunkId, block]));
  for (const { hunkId, paths, calledNames } of unparsedHunks)
    blocks.set(hunkId, { hash: "", paths, references: [], dependencies: [], unresolvedNames: calledNames });
  return blocks;
}

/** The outermost named functions. An anonymous one, such as a route's middleware, is part of the code around it. */
const listFunctions = memoizeByIdentity(({ definitions }: ParsedSource) =>
  definitions.filter((definition) => definition.kind === "function" && isSymbol(definition)),
);

/** The lines outside `listFunctions` that contain code, separated into imports and the rest. */
const indexModuleLines = memoizeByIdentity((source: ParsedSource) => {
  const functionLines = new Set(listFunctions(source).flatMap(listLineNumbers));
  const moduleLines = source.codeLines.flatMap((code, index) =>
    code.trim() === "" || functionLines.has(index + 1) ? [] : index + 1,
  );
  const { imports = [], statements = [] } = Object.groupBy(moduleLines, (line) =>
    IMPORT_LINE_PATTERN.test(source.codeLines[line - 1] ?? "") ? "imports" : "statements",
  );
  return { imports, statements: new Set(statements), statementsHash: hashLines(source, statements) };
});

function createHunkBlock(source: ParsedSource, hunk: IdentifiedHunk): CodeBlock {
  const changedLines = getChangedLines([hunk]).map(({ newLine }) => newLine);
  const enclosingFunctions = listFunctions(source).filter((range) => containsAnyLine(range, changedLines));
  // A comment above the code must not change the digest, which also limits the dismissal of a critical finding.
  const changedCodeLines = changedLines.filter((line) => source.codeLines[line - 1]?.trim());
  const lines = [...new Set([...enclosingFunctions.flatMap(listLineNumbers), ...changedCodeLines])];
  const block = createBlock(source, lines);
  return { ...block, hash: computeShortHash(20, block.hash, indexModuleLines(source).statementsHash) };
}

/**
 * Includes every overload of `definition`. A type's block excludes its methods, each of which is a dependency only of
 * the code that calls it.
 */
function createDefinitionBlock(source: ParsedSource, definition: SymbolDefinition): CodeBlock {
  const { statements } = indexModuleLines(source);
  const overloads = source.symbols
    .get(definition.name)
    ?.filter(({ kind, owner }) => kind === definition.kind && owner === definition.owner);
  const lines = (overloads ?? [definition]).flatMap(listLineNumbers);
  const ownLines = lines.filter((line) => line === definition.nameLine || statements.has(line));
  return createBlock(source, definition.kind === "type" ? ownLines : lines);
}

/** Includes the imports that `lines` use. */
function createBlock(source: ParsedSource, lines: number[]): CodeBlock {
  const listWords = (line: number) => extractIdentifiers(source.codeLines[line - 1] ?? "");
  const usedWords = new Set(lines.flatMap(listWords));
  const importLines = indexModuleLines(source).imports.filter((line) => {
    const words = listWords(line);
    // An import that binds no name exists for its side effects.
    return words.length === 1 || words.some((word) => usedWords.has(word));
  });
  const dataPaths = importLines.flatMap((line) => {
    const specifier = RELATIVE_FILE_PATTERN.exec(source.lines[line - 1] ?? "")?.[1];
    return specifier && !isProgramFile(specifier) ? posix.join(posix.dirname(source.path), specifier) : [];
  });
  return {
    hash: hashLines(source, [...importLines, ...lines]),
    paths: dataPaths,
    references: findDistinctReferences(source, new Set(lines), { includeCommonNames: true }),
    dependencies: [],
    unresolvedNames: [],
  };
}

/** Fills in `dependencies` and `unresolvedNames`, breadth first, for all blocks within `MAX_CALL_DEPTH` of a root. */
async function linkDependencies(rootsByFile: { block: CodeBlock }[][], sources: SourceCache): Promise<void> {
  const blocksByDefinition = new Map<SymbolDefinition, CodeBlock>();
  let groups = rootsByFile.map((roots) => roots.map(({ block }) => block));
  for (let depth = 0; depth < MAX_CALL_DEPTH; depth++) {
    const referencesByGroup = groups.map((blocks) => blocks.flatMap(({ references }) => references));
    const resolved = await findDefinitions(referencesByGroup, sources);
    const newBlocksByGroup = groups.map((blocks) => {
      const newBlocks: CodeBlock[] = [];
      for (const block of blocks) {
        for (const reference of block.references) {
          const target = resolved.get(reference);
          if (!target) {
            if (reference.isCall) block.unresolvedNames.push(reference.name);
            const importedPaths =
              findImportBinding(reference.source, reference.receiver || reference.name)?.files ?? [];
            if (importedPaths.length === 1) block.paths.push(...importedPaths);
            continue;
          }
          const dependency = blocksByDefinition.getOrInsertComputed(target.definition, () => {
            const newBlock = createDefinitionBlock(target.source, target.definition);
            newBlocks.push(newBlock);
            return newBlock;
          });
          block.dependencies.push(dependency);
        }
      }
      return newBlocks;
    });
    const groupSize = depth === 0 ? FILES_PER_SEARCH_GROUP : 1;
    const mergedGroups = Map.groupBy(newBlocksByGroup, (_blocks, index) => Math.floor(index / groupSize));
    groups = [...mergedGroups.values()].map((blocks) => blocks.flat());
  }
}

/** The depth is limited here too, because another root may have linked a block that is too deep for this one. */
function collectReachableBlocks(root: CodeBlock | undefined): CodeBlock[] {
  const blocks = new Set(root && [root]);
  for (let depth = 0; depth < MAX_CALL_DEPTH; depth++)
    for (const dependency of [...blocks].flatMap(({ dependencies }) => dependencies)) blocks.add(dependency);
  return [...blocks];
}

function listChangedFunctions({ path, hunks }: ChangedFile, source: ParsedSource | undefined) {
  if (!source || isTestFile(path)) return [];
  const changedLines = getChangedLines(hunks).map(({ newLine }) => newLine);
  return listFunctions(source)
    .filter((definition) => containsAnyLine(definition, changedLines))
    .map((definition) => ({ name: definition.name, hash: hashLines(source, listLineNumbers(definition)) }));
}

function hashLines({ path, lines }: ParsedSource, lineNumbers: number[]): string {
  return computeShortHash(20, path, lineNumbers.map((line) => lines[line - 1]).join("\n"));
}

function containsAnyLine({ startLine, endLine }: LineRange, lineNumbers: number[]): boolean {
  return lineNumbers.some((line) => startLine <= line && line <= endLine);
}
