import type { Change } from "../change/change.ts";
import { collectHunkIds } from "../change/diff-index.ts";
import { resolvePath } from "../findings/anchor.ts";
import { createLiteralPathspecs } from "../git/search.ts";
import { MASK_PLACEHOLDER } from "../secrets/masker.ts";
import { isProseFile } from "../syntax/comments.ts";
import { createMatchFilter, type FileTree, hashPath, LookupEvaluator } from "./lookup-results.ts";
import type { ValidCoverage } from "./stale-coverage.ts";
import type { LookupGroup, StoredLookup, StoredState } from "./state.ts";

/** Git compares each file with each pathspec, so with more paths a search of the whole tree is no slower. */
const MAX_SEARCHED_PATHS = 200;

export interface LookupSources {
  change: Change;
  /** Rejects if `commit` is not in the clone. */
  readTree(commit: string): Promise<FileTree>;
  revisions: { head: string };
}

export interface CheckedLookups {
  validCoverage: ValidCoverage;
  /** The stored groups whose results are the same at the current head. */
  validGroups: LookupGroup[];
  /** The findings that a verifier cleared, lowered or found fixed after a lookup whose result has changed. */
  staleFindingIds: Set<string>;
}

/** Removes from `earlierCoverage` the hunks whose reviewer made a lookup that now has a different result. */
export async function checkStoredLookups(
  state: StoredState,
  earlierCoverage: ValidCoverage,
  { change, readTree, revisions: { head } }: LookupSources,
): Promise<CheckedLookups> {
  const currentHunkIds = collectHunkIds(change.files);
  const groups = (state.lookupGroups ?? [])
    .map((group) => ({ ...group, hunks: group.hunks?.filter((id) => currentHunkIds.has(id)) ?? [...currentHunkIds] }))
    .filter(({ hunks, findingIds }) => hunks.length > 0 || findingIds);
  if (groups.length === 0 || state.head === head)
    return { validCoverage: earlierCoverage, validGroups: groups, staleFindingIds: new Set() };

  const [tree, storedTree] = await Promise.all([
    readTree(head),
    // A shallow clone or a force push can remove the stored head. Every lookup is then repeated in full.
    readTree(state.head).catch(() => undefined),
  ]);
  const evaluator = new LookupEvaluator(change, tree);
  const changedPaths = storedTree && listChangedPaths(storedTree, tree);
  const checkedGroups = await Promise.all(
    groups.map(async (group) => {
      const treeDigest = evaluator.digestTree(group.files);
      const lookups = treeDigest === group.treeDigest ? [] : group.lookups;
      const changedResults = (lookups ?? []).map(async (lookup) =>
        (await hasSameResult(lookup, group.files, evaluator, changedPaths).catch(() => false)) ? [] : lookup,
      );
      const changedLookups = (await Promise.all(changedResults)).flat();
      const hasNewBase = group.baseDigest !== undefined && group.baseDigest !== evaluator.digestBase(group.files);
      const isStale = hasNewBase || !lookups || changedLookups.length > 0;
      return { group: { ...group, treeDigest }, changedLookups, isStale };
    }),
  );

  const coverage = { ...earlierCoverage.coverage };
  const staleHunkIds = new Set(earlierCoverage.staleHunkIds);
  let { readWhole } = earlierCoverage;
  const staleGroups = checkedGroups.filter(({ isStale }) => isStale);
  for (const { group, changedLookups } of staleGroups) {
    if (!group.reviewer) continue;
    coverage[group.reviewer] = [...new Set(coverage[group.reviewer]).difference(new Set(group.hunks))];
    readWhole = undefined;
    // Open findings on `staleHunkIds` are verified again, which a change to prose does not justify.
    if (changedLookups.some((lookup) => !("path" in lookup && isProseFile(lookup.path))))
      for (const id of group.hunks) staleHunkIds.add(id);
  }
  return {
    validCoverage: { coverage, readWhole, staleHunkIds },
    validGroups: checkedGroups.flatMap(({ group, isStale }) => (isStale ? [] : group)),
    staleFindingIds: new Set(staleGroups.flatMap(({ group }) => group.findingIds ?? [])),
  };
}

/** `changedPaths` are those that differ from the stored head, or undefined if that commit is unavailable. */
async function hasSameResult(
  lookup: StoredLookup,
  unitPaths: string[],
  evaluator: LookupEvaluator,
  changedPaths: string[] | undefined,
): Promise<boolean> {
  // A later run masks a stored argument if it knows more secrets.
  if (JSON.stringify(lookup).includes(MASK_PLACEHOLDER)) return false;
  switch (lookup.kind) {
    case "lines":
      return changedPaths?.includes(lookup.path) === false || evaluator.hasRange(lookup);
    case "diff":
      return evaluator.digestDiff(lookup.path) === lookup.digest;
    case "missing_file":
      return resolvePath(lookup.name, [...evaluator.tree.keys()]) === undefined;
    case "paths":
      return evaluator.digestPaths(lookup.glob, unitPaths) === lookup.digest;
    case "words":
      return (await evaluator.digestWords(lookup.words, unitPaths)) === lookup.digest;
    case "search": {
      const paths = changedPaths?.filter(createMatchFilter(unitPaths));
      const canSearchChangedPaths =
        paths &&
        paths.length <= MAX_SEARCHED_PATHS &&
        createLiteralPathspecs(paths) !== undefined &&
        paths.every((path) => !lookup.pathHashes.includes(hashPath(path)));
      if (canSearchChangedPaths && (paths.length === 0 || !(await evaluator.findMatches(lookup, unitPaths, paths))[0]))
        return true;
      return (await evaluator.digestSearch(lookup, unitPaths)).digest === lookup.digest;
    }
  }
}

function listChangedPaths(before: FileTree, after: FileTree): string[] {
  const paths = new Set([...before.keys(), ...after.keys()]);
  return [...paths].filter((path) => before.get(path)?.id !== after.get(path)?.id);
}
