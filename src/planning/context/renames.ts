import { getChangedLines, type Hunk } from "../../git/diff.ts";

const TOKEN_PATTERN = /[\p{L}\p{N}_]+|\S/gu;

/**
 * Finds the hunks that only rename identifiers, and the old names. A substitution is a rename if it occurs on several
 * lines, and the old name is on no line that replaces it: one substitution is more likely a change of behavior.
 */
export function findRenames(hunks: Hunk[]): { renameHunks: Set<Hunk>; renamedNames: Set<string> } {
  const substitutionsByHunk = new Map(hunks.map((hunk) => [hunk, listSubstitutions(hunk)]));
  const substitutionsByKey = Map.groupBy(
    [...substitutionsByHunk.values()].flatMap((substitutions) => substitutions ?? []),
    ({ key }) => key,
  );
  const addedTokens = new Set(
    getChangedLines(hunks).flatMap(({ kind, text }) => (kind === "added" && text.match(TOKEN_PATTERN)) || []),
  );
  const renames = [...substitutionsByKey.values()].flatMap(([first, second]) =>
    first && second && !addedTokens.has(first.oldName) ? first : [],
  );
  const renameKeys = new Set(renames.map(({ key }) => key));
  return {
    renameHunks: new Set(
      hunks.filter((hunk) => substitutionsByHunk.get(hunk)?.every(({ key }) => renameKeys.has(key))),
    ),
    renamedNames: new Set(renames.map(({ oldName }) => oldName)),
  };
}

/** Returns undefined unless the hunk replaces at least one name with another, and changes no other token. */
function listSubstitutions(hunk: Hunk): { key: string; oldName: string }[] | undefined {
  const listTokens = (side: string) =>
    hunk.lines.flatMap(({ kind, text }) => (kind === side && text.match(TOKEN_PATTERN)) || []);
  const [oldTokens, newTokens] = [listTokens("removed"), listTokens("added")];
  if (oldTokens.length !== newTokens.length) return undefined;
  const substitutions = oldTokens.flatMap((oldName, index) =>
    oldName === newTokens[index] ? [] : { key: `${oldName} ${newTokens[index]}`, oldName },
  );
  const hasOnlyNames = substitutions.every(({ key }) => /^[\p{L}_]\S* [\p{L}_]/u.test(key));
  return substitutions.length > 0 && hasOnlyNames ? substitutions : undefined;
}
