import type { ChangedFile } from "../change/change.ts";
import { isDocumentation, isMigration, isTestFile } from "../change/paths.ts";
import { getChangedLines } from "../git/diff.ts";
import type { UnitPart } from "./units.ts";

function computeRiskScore({ path, sensitive }: ChangedFile): number {
  if (isTestFile(path) || isDocumentation(path)) return 0;
  return sensitive ? 3 : isMigration(path) ? 2 : 1;
}

/** Sorts by descending risk, so that an exhausted budget leaves the lowest-risk units unreviewed. */
export function sortUnitsByRisk(units: UnitPart[][]): UnitPart[][] {
  const computeUnitRisk = (unit: UnitPart[]) => Math.max(...unit.map(({ file }) => computeRiskScore(file)));
  return units
    .map((unit) => ({ unit, risk: computeUnitRisk(unit) }))
    .sort((a, b) => b.risk - a.risk)
    .map(({ unit }) => unit);
}

/** Keeps the first of each set of hunks with identical changed lines. `duplicateHunks` maps its id to the other ids. */
export function deduplicateHunks(parts: UnitPart[]): { parts: UnitPart[]; duplicateHunks: Map<string, string[]> } {
  const fileHunks = parts.flatMap(({ file, hunks }) => hunks.map((hunk) => ({ file, hunk })));
  const groups = Map.groupBy(fileHunks, ({ file, hunk }) =>
    // Hunks in sensitive files are never deduplicated, because the same edit has a higher risk there.
    // A summary hunk has no lines to compare.
    file.sensitive || hunk.summary
      ? hunk.id
      : getChangedLines([hunk])
          .map(({ kind, text }) => `${kind} ${text}`)
          .join("\n"),
  );
  const duplicateHunks = new Map(
    groups.values().map(([first, ...rest]) => [first?.hunk.id ?? "", rest.map(({ hunk }) => hunk.id)]),
  );
  const uniqueParts = parts.map(({ file, hunks }) => ({
    file,
    hunks: hunks.filter(({ id }) => duplicateHunks.has(id)),
  }));
  return { parts: uniqueParts.filter(({ hunks }) => hunks.length > 0), duplicateHunks };
}

/** Returns `hunkIds` with the duplicates that count as reviewed with them. */
export function includeDuplicateHunks(duplicateHunks: Map<string, string[]>, hunkIds: string[]): string[] {
  return hunkIds.flatMap((id) => [id, ...(duplicateHunks.get(id) ?? [])]);
}
