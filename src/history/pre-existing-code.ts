import { extname } from "node:path";
import type { ChangedFile, ChangeView } from "../change/change.ts";
import { findFileByPath, getChangedLinesAtLocation } from "../change/diff-index.ts";
import type { Finding } from "../findings/finding.ts";
import { getChangedLines, splitLines } from "../git/diff.ts";
import { hasGuardLine, isRuntimeFile } from "./guard-lines.ts";
import { findQuoteLocations } from "./relocate-finding.ts";

const MAX_HEADER_LENGTH = 200;
/** The name after `def`, or the first that precedes a parameter list or the assignment of a function. */
const DECLARED_NAME_PATTERN =
  /^(?!\W*(?:if|else|elif|for|foreach|while|switch|catch|with|return)\b).*?(?:\bdef (?:self\.)?(\w+)|(?<![.\w])(?!(?:func|function|async)\b)(\w+)\s*(?:<[^()]*>)?(?:\(|[=:]\s*(?:async\b|function\b|\()))/;

/**
 * Whether the lines of `finding` are consecutive lines of the same file in the base, apart from whitespace. An added
 * copy of existing lines is new code, and so are lines between which the change deleted one.
 */
export async function isOnPreExistingCode(finding: Finding, view: ChangeView): Promise<boolean> {
  if (finding.side !== "new" || finding.startLine === null) return false;
  const changedFile = findFileByPath(view.files, finding.file);
  if (!changedFile) return true;
  const [baseLocations, headLocations] = await Promise.all([
    findQuoteLocations({ ...finding, file: changedFile.oldPath }, { ...view, head: view.base }),
    findQuoteLocations(finding, view),
  ]);
  const hasAddedLines = getChangedLinesAtLocation(view.files, finding).length > 0;
  return baseLocations.length > 0 && (!hasAddedLines || headLocations.length <= baseLocations.length);
}

/**
 * Whether the change may make the old lines of `finding` harmful: it adds a use of their function, removes a guard from
 * their file, or renames a file that did not run.
 */
export async function isExposedByChange({ file, startLine }: Finding, { files, head }: ChangeView): Promise<boolean> {
  const changedFile = findFileByPath(files, file);
  if (changedFile) {
    const { oldPath } = changedFile;
    if (extname(oldPath) !== extname(file) || (isRuntimeFile(file) && !isRuntimeFile(oldPath))) return true;
    if (countNetAddedLines([changedFile], hasGuardLine) < 0) return true;
  }
  const runtimeFiles = files.filter(({ path }) => isRuntimeFile(path));
  return listEnclosingNames(splitLines((await head.read(file)) ?? ""), startLine ?? 1).some((name) => {
    const namePattern = new RegExp(`\\b${name}\\b`);
    return countNetAddedLines(runtimeFiles, (text) => namePattern.test(text)) > 0;
  });
}

function countNetAddedLines(files: readonly ChangedFile[], predicate: (text: string) => boolean): number {
  return files
    .flatMap(({ hunks }) => getChangedLines(hunks))
    .reduce((count, { kind, text }) => count + (predicate(text) ? (kind === "added" ? 1 : -1) : 0), 0);
}

/** Returns the names that `line` and its less indented headers declare. The agents' process loads no parser. */
function listEnclosingNames(lines: string[], line: number): string[] {
  let indentation = Infinity;
  return lines
    .slice(0, line)
    .reverse()
    .flatMap((text, index) => {
      if (text.search(/\S/) >= indentation || /^\s*(?:[){]|$)/.test(text)) return [];
      indentation = text.search(/\S/);
      if (index === 0 && indentation > 0 && !/(?:[{:]|=>)\s*$|^\s*def /.test(text)) return [];
      return text.slice(0, MAX_HEADER_LENGTH).match(DECLARED_NAME_PATTERN)?.slice(1).find(Boolean) ?? [];
    });
}
