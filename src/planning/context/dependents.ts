// Finds the unchanged code that depends on a changed file, or that protects it. A rebase can add or remove either.

import { posix } from "node:path";
import type { ChangedFile, ChangeView } from "../../change/change.ts";
import { findFileByPath } from "../../change/diff-index.ts";
import { isProgramFile } from "../../change/paths.ts";
import { splitLines } from "../../git/diff.ts";
import { searchWords } from "../../git/word-search.ts";
import { hasGuardLine, isRuntimeFile } from "../../history/guard-lines.ts";
import { getModulePath } from "../../syntax/imports.ts";
import { memoizeByIdentity } from "../../util/memoize.ts";
import { findCallers, getAddedLineNumbers } from "./callers.ts";
import { compareOutlines } from "./changed-symbols.ts";
import { parseSource, type SourceCache } from "./source-cache.ts";

/** As in a unit, this many changed files share one limit on the files to parse. */
export const FILES_PER_SEARCH_GROUP = 10;
const MAX_IMPORTER_COUNT = 300;

const getAddedLines = memoizeByIdentity(({ hunks }: ChangedFile) => getAddedLineNumbers(hunks));

/**
 * Returns, by path, the text of the lines outside the diff that a review of each file depends on: the callers of its
 * changed symbols, the guards in the files that import it, and the imports of a path that no longer exists.
 */
export async function findDependentLines(
  files: ChangedFile[],
  view: ChangeView,
  sources: SourceCache,
): Promise<Map<string, string[]>> {
  const lineLists = await Promise.all([findCallerLines(files, view, sources), findImporterLines(files, view, sources)]);
  const unchangedLines = lineLists.flat().filter(({ path, line }) => {
    const changedFile = findFileByPath(view.files, path);
    return !changedFile || !getAddedLines(changedFile).has(line);
  });
  return new Map(
    Map.groupBy(unchangedLines, ({ dependencyPath }) => dependencyPath)
      .entries()
      .map(([dependencyPath, lines]) => [dependencyPath, lines.map(({ path, text }) => `${path} ${text.trim()}`)]),
  );
}

async function findCallerLines(files: ChangedFile[], view: ChangeView, sources: SourceCache) {
  const parts = await Promise.all(
    files.map(async (file) => {
      const part = { file, hunks: file.hunks };
      const [head, base] = await Promise.all([
        sources.parseFile(file.path),
        file.status === "added" ? undefined : parseSource(view.base, sources.moduleResolver, file.oldPath),
      ]);
      return { ...part, symbols: compareOutlines(part, head, base) };
    }),
  );
  const groups = Map.groupBy(parts, (_part, index) => Math.floor(index / FILES_PER_SEARCH_GROUP));
  return [...(await findCallers([...groups.values()], sources))].flatMap(([symbol, callers]) =>
    callers.map(({ source: { path, lines }, line }) => ({
      dependencyPath: symbol.path,
      path,
      line,
      text: lines[line - 1] ?? "",
    })),
  );
}

async function findImporterLines(files: ChangedFile[], { head }: ChangeView, { moduleResolver }: SourceCache) {
  const getModuleName = ({ oldPath }: ChangedFile) => posix.basename(getModulePath(oldPath));
  const modules = files.filter(({ oldPath }) => isProgramFile(oldPath) && isRuntimeFile(oldPath));
  if (modules.length === 0) return [];
  const matches = await searchWords(head, {
    words: modules.map(getModuleName),
    buildPatterns: (name) => [`(import|from|require|include|use)[ ("_].*${name}`],
    pathsOnly: true,
    keep: async ({ path }) => isProgramFile(path),
    limit: MAX_IMPORTER_COUNT,
  }).catch(() => []);
  const removedModules = modules.filter(({ status }) => status === "deleted" || status === "renamed");
  const linesByImporter = matches.map(async ({ path }) => {
    const fileText = (await head.read(path)) ?? "";
    const lines = splitLines(fileText).map((text, index) => ({ path, line: index + 1, text }));
    const importedPaths = moduleResolver.parseImports(path, fileText).flatMap((statement) => statement.files);
    const guardLines = isRuntimeFile(path) ? lines.filter(({ text }) => hasGuardLine(text)) : [];
    const importLines = lines.filter(({ text }) => /\b(import|from|require|include|use)/.test(text));
    return [
      ...importedPaths.flatMap((dependencyPath) => guardLines.map((line) => ({ ...line, dependencyPath }))),
      ...removedModules.flatMap((file) =>
        importLines
          .filter(({ text }) => text.includes(getModuleName(file)))
          .map((line) => ({ ...line, dependencyPath: file.path })),
      ),
    ];
  });
  return (await Promise.all(linesByImporter)).flat();
}
