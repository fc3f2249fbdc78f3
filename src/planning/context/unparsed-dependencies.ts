import type { ChangedFile } from "../../change/change.ts";
import { isLockFile, isProgramFile, isTestFile } from "../../change/paths.ts";
import { splitLines } from "../../git/diff.ts";
import type { Snapshot } from "../../git/snapshot.ts";
import { searchWords } from "../../git/word-search.ts";
import { isProseFile } from "../../syntax/comments.ts";
import { DEFINITION_PREFIX_PATTERN } from "./definitions.ts";

/** A name before a bracket, or at the start of a line, as in a shell command. */
const CALLED_NAME_PATTERN = /[\p{L}_][\p{L}\p{N}_]+(?=[!?]?\s*[({])|(?<=^\s*|\$\()[\p{L}_][\p{L}\p{N}_]+/gmu;
const DEFINED_NAME_PATTERN = /([\p{L}\p{N}_]+)[!?]?\s*(?:[({:=<]|$)/u;
const MAX_SEARCHED_NAMES = 1000;
const MAX_SEARCH_MATCHES = 2000;

/**
 * For each hunk of `files`, which have no parser, returns the names that it calls and the paths that it depends on: its
 * own file, and each file that appears to define one of those names.
 */
export async function findUnparsedDependencies(files: ChangedFile[], head: Snapshot) {
  const hunks = files.flatMap(({ path, hunks }) =>
    hunks.map(({ id, lines }) => {
      const code = isProgramFile(path) ? lines.map(({ text }) => text).join("\n") : "";
      return { hunkId: id, path, calledNames: [...new Set(code.match(CALLED_NAME_PATTERN))] };
    }),
  );
  const matches = await searchWords(head, {
    words: [...new Set(hunks.flatMap(({ calledNames }) => calledNames))].slice(0, MAX_SEARCHED_NAMES),
    buildPatterns: (name) => [`(${DEFINITION_PREFIX_PATTERN}|^const )${name}`, `^${name} *\\(\\)`],
    limit: MAX_SEARCH_MATCHES,
  }).catch(() => []);
  const definitions = await Promise.all(
    matches
      .filter(({ path }) => isProgramFile(path) && !isTestFile(path))
      .map(async ({ path, line }) => {
        const text = splitLines((await head.read(path)) ?? "")[line - 1] ?? "";
        return { path, name: DEFINED_NAME_PATTERN.exec(text)?.[1] };
      }),
  );
  const definitionsByName = Map.groupBy(definitions, ({ name }) => name);
  return hunks.map(({ hunkId, path, calledNames }) => {
    const definingPaths = calledNames.flatMap((name) => definitionsByName.get(name) ?? []).map((entry) => entry.path);
    // Paragraphs of prose do not depend on each other, and neither do the entries of a lock file.
    return { hunkId, calledNames, paths: isProseFile(path) || isLockFile(path) ? [] : [path, ...definingPaths] };
  });
}
