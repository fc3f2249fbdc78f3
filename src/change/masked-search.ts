import { splitLines } from "../git/diff.ts";
import { createLiteralPathspecs, type SearchMatch } from "../git/search.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { MASK_PLACEHOLDER } from "../secrets/masker.ts";
import { isNotebookPath } from "../syntax/notebook.ts";
import { globMatcher } from "../util/glob.ts";
import { listAncestorDirectories } from "./paths.ts";

const MAX_PATHSPECS = 50;

export interface TextSearch {
  pattern: string;
  regex?: boolean;
  glob?: string;
}

/**
 * Returns up to `limit` matches in the text that `snapshot` lets a model read. Git searches the unmasked text, so
 * reporting a match in masked text would leak a secret to repeated guesses.
 */
export async function searchMaskedText(
  snapshot: Snapshot,
  { pattern, regex, glob }: TextSearch,
  limit: number,
): Promise<SearchMatch[]> {
  const matchesGlob = glob ? globMatcher(glob) : () => true;
  const globPaths = glob ? (await snapshot.paths()).filter(matchesGlob) : undefined;
  if (globPaths?.length === 0) return [];
  const linesByPath = new Map<string, Promise<string[]>>();
  const readLines = async (path: string) => splitLines((await snapshot.read(path)) ?? "");
  async function shouldKeepMatch({ path, line }: SearchMatch): Promise<boolean> {
    if (!matchesGlob(path)) return false;
    const text = (await linesByPath.getOrInsertComputed(path, readLines))[line - 1];
    // The match may be in a notebook output, which `text` does not have.
    if (isNotebookPath(path) && !(regex ? text : text?.includes(pattern))) return false;
    const unmaskedParts = text?.split(MASK_PLACEHOLDER) ?? [];
    return unmaskedParts.length === 1 || (!regex && unmaskedParts.some((part) => part.includes(pattern)));
  }
  const pathspecs = globPaths && createCoveringPathspecs(globPaths);
  return snapshot.search({ patterns: [pattern], regex, pathspecs, keep: shouldKeepMatch, limit });
}

/** Returns pathspecs that cover at least `paths`, so that git need not read the whole tree. */
function createCoveringPathspecs(paths: string[]): string[] | undefined {
  const commonDirectory = listAncestorDirectories(paths[0] ?? "").findLast((directory) =>
    paths.every((path) => path.startsWith(`${directory}/`)),
  );
  return createLiteralPathspecs(paths.length <= MAX_PATHSPECS ? paths : [commonDirectory ?? []].flat());
}
