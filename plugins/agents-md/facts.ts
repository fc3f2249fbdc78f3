import type { Change, ChangedFile } from "assize/plugin";
import { isInstructionFile, isPrerequisiteFile, isSetupFile, isToolingChange } from "./files.ts";

export interface InstructionFacts {
  /** The instruction files that apply to a changed file, at the head commit. */
  instructionFiles: { path: string; lineCount: number; status: ChangedFile["status"] | "untouched" }[];
  /** Deleted or renamed files whose old path, or its removed directory, still appears in `instructionFiles`. */
  staleReferences: ChangedFile[];
  toolingFiles: ChangedFile[];
  /** The tooling and setup files whose change can make `instructionFiles` stale. */
  documentedToolingFiles: ChangedFile[];
}

const MAX_LISTED_ITEMS = 15;
/** A word of at least three characters. A version has none, so an upgrade removes no term. */
const TERM_PATTERN = /[a-z][\w:-]+\w/gi;

export async function collectFacts({ files, head }: Change): Promise<InstructionFacts> {
  const headPaths = await head.paths();
  const applicablePaths = headPaths
    .filter(isInstructionFile)
    .filter((path) =>
      files.some((file) => [file.path, file.oldPath].some((name) => name.startsWith(getScopeDirectory(path)))),
    );
  const loadedFiles = await Promise.all(
    applicablePaths.map(async (path) => ({ path, text: (await head.read(path)) ?? "" })),
  );
  const removedPathsByDirectory = new Map<string, string>();
  /** Returns the outermost directory of `path` that no longer exists, or else `path`. */
  function findRemovedPath(path: string): string {
    const directory = path.slice(0, path.lastIndexOf("/") + 1);
    const ancestors = [...directory.matchAll(/\//g)].map(({ index }) => directory.slice(0, index + 1));
    const findAncestor = () => ancestors.find((name) => !headPaths.some((other) => other.startsWith(name))) ?? "";
    return removedPathsByDirectory.getOrInsertComputed(directory, findAncestor).replace(/(?<=\/.+)\/$/, "") || path;
  }
  const documentedTerms = listTerms(loadedFiles.map(({ text }) => text));
  return {
    instructionFiles: loadedFiles.map(({ path, text }) => ({
      path,
      lineCount: text.trim() ? text.trimEnd().split("\n").length : 0,
      status: files.find((file) => file.path === path)?.status ?? "untouched",
    })),
    staleReferences: files.filter(
      ({ status, oldPath }) =>
        (status === "deleted" || status === "renamed") &&
        loadedFiles.some(({ path, text }) =>
          [oldPath, findRemovedPath(oldPath)].some((name) => hasPathReference(path, text, name)),
        ),
    ),
    toolingFiles: files.filter(isToolingChange),
    documentedToolingFiles: files.filter(
      (file) =>
        isPrerequisiteFile(file.path) ||
        (isToolingChange(file) && file.status !== "modified") ||
        ((isToolingChange(file) || isSetupFile(file.path)) && removesAnyTerm(file, documentedTerms)),
    ),
  };
}

/** Whether the file loses a command, script, tool or variable that is among `terms`. */
function removesAnyTerm({ hunks }: ChangedFile, terms: Set<string>): boolean {
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const listLineTerms = (kind: string) => listTerms(lines.filter((line) => line.kind === kind).map(({ text }) => text));
  return !listLineTerms("removed").difference(listLineTerms("added")).isDisjointFrom(terms);
}

function listTerms(texts: string[]): Set<string> {
  return new Set(texts.join("\n").toLowerCase().match(TERM_PATTERN));
}

export function renderFacts({ instructionFiles, staleReferences, toolingFiles }: InstructionFacts): string {
  const fileDescriptions = instructionFiles.map(
    ({ path, lineCount, status }) => `${quotePath(path)} (${lineCount} lines, ${status})`,
  );
  return [
    "Facts computed by static analysis:",
    `- Instruction files after the change: ${formatList(fileDescriptions)}`,
    `- Deleted or renamed paths that still appear in them: ${formatList(staleReferences.map(({ oldPath }) => quotePath(oldPath)))}`,
    `- Build and test tool files changed: ${formatList(toolingFiles.map(({ path, status }) => `${quotePath(path)} (${status})`))}`,
  ].join("\n");
}

/** Returns the directory that the instruction file applies to, with a trailing slash, or "" for the repository root. */
function getScopeDirectory(path: string): string {
  return path.slice(0, path.lastIndexOf("/") + 1).replace(/^\.(github|claude)\/$/, "");
}

function hasPathReference(instructionFile: string, text: string, path: string): boolean {
  const scope = getScopeDirectory(instructionFile);
  return text.includes(path.startsWith(scope) ? path.slice(scope.length) : path);
}

function formatList(items: string[]): string {
  const overflowSuffix = items.length > MAX_LISTED_ITEMS ? `, and ${items.length - MAX_LISTED_ITEMS} more` : "";
  return items.slice(0, MAX_LISTED_ITEMS).join(", ") + overflowSuffix || "none";
}

/** Escapes `path`, because the author controls file names and they go into the trusted part of the prompt. */
function quotePath(path: string): string {
  return JSON.stringify(path).replaceAll("<", "\\u003c");
}
