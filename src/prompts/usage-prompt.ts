import type { IdentifierUsage, ReviewUnit } from "../protocol/job.ts";
import { escapeLineBreaks, renderSection } from "./sections.ts";

const USAGE_NOTE =
  "Results of whole-word searches of text files after the change; * adds the spellings aB, AB, a_b, A_B and a-b. A complete list needs no search. Lines shown earlier are not repeated.";

/**
 * Renders the occurrences that the rest of the prompt lacks. They are subtracted here, not during planning, so that
 * each statement stays true for a unit whose hunks or excerpts were removed later.
 */
export function renderUsages({ parts, excerpts, usages = [] }: ReviewUnit, files: readonly { path: string }[]): string {
  const shownKeys = new Set([
    ...parts.flatMap(({ file, hunks }) =>
      hunks
        .flatMap(({ lines }) => lines)
        .flatMap(({ kind, newLine }) => (kind === "removed" ? [] : `${newLine} ${files[file]?.path}`)),
    ),
    ...excerpts.flatMap(({ path, startLine, lines }) => lines.map((_, index) => `${startLine + index} ${path}`)),
  ]);
  const lists: string[] = [];
  const labelsByStatement = new Map<string, string[]>();
  for (const { name, isAnyConvention, scope, isComplete, occurrences } of usages) {
    const label = isAnyConvention ? `${name}*` : name;
    const newOccurrences = occurrences.filter(({ path, line }) => !shownKeys.has(`${line} ${path}`));
    for (const { path, line } of newOccurrences) shownKeys.add(`${line} ${path}`);
    if (newOccurrences.length > 0) {
      lists.push(`${label}, ${describeList({ scope, isComplete })}:`, ...renderOccurrences(newOccurrences));
    } else if (isComplete) {
      const statement =
        occurrences.length === 0
          ? `No occurrence remains ${describeScope(scope)}`
          : `No definition, caller or use ${describeScope(scope)}, except in the lines shown`;
      labelsByStatement.getOrInsert(statement, []).push(label);
    }
  }
  const rows = [...lists, ...[...labelsByStatement].map(([statement, labels]) => `${statement}: ${labels.join(", ")}`)];
  return renderSection("identifier_uses", rows.join("\n"), { note: USAGE_NOTE });
}

function renderOccurrences(occurrences: IdentifierUsage["occurrences"]): string[] {
  return [...Map.groupBy(occurrences, ({ path }) => path)].flatMap(([path, fileOccurrences]) => [
    ` ${escapeLineBreaks(path)}`,
    ...fileOccurrences.toSorted((a, b) => a.line - b.line).map(({ line, text }) => `  ${line}: ${text}`),
  ]);
}

function describeList({ scope, isComplete }: Pick<IdentifierUsage, "scope" | "isComplete">): string {
  if (isComplete) return `complete list ${describeScope(scope)}`;
  return typeof scope === "string" ? "INCOMPLETE list, search for the rest" : "last of several lines in its file";
}

function describeScope(scope: IdentifierUsage["scope"]): string {
  if (scope === "repository") return "in the repository";
  return scope === "non-test" ? "outside tests" : `in ${escapeLineBreaks(scope.path)}`;
}
