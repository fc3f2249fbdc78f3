// Selects the identifiers of a diff that a reviewer would search the repository for.

import { posix } from "node:path";
import { isTestFile } from "../../change/paths.ts";
import { type DiffLine, getChangedLines } from "../../git/diff.ts";
import type { IdentifierUsage } from "../../protocol/job.ts";
import { isProseFile } from "../../syntax/comments.ts";
import type { IndentedBlock } from "../../syntax/indented-blocks.ts";
import type { UnitPart } from "../units.ts";
import { findChangedBlocks } from "./block-candidates.ts";
import type { ChangedSymbol } from "./changed-symbols.ts";
import { findImportBinding, IMPORT_LINE_PATTERN, isCommonName } from "./references.ts";
import { isSymbol, type ParsedSource } from "./source-cache.ts";

/** Why a term is searched for, in priority order. */
const TERM_ROLES = ["broken", "dropped", "declared", "edited", "introduced", "used"] as const;

export interface SearchTerm extends Pick<IdentifierUsage, "name" | "isAnyConvention"> {
  /**
   * `broken`: the change removes, renames or redeclares it. `dropped`: its file no longer mentions it. `declared`: the
   * change defines it. `edited`: its body changed. `introduced`: it is new to its file. `used`: a changed line has it.
   */
  role: (typeof TERM_ROLES)[number];
  /** The changed file that it is from. */
  path: string;
  /** The lines of that file at head. */
  fileLines: string[];
  /** The name is bound by an import, and the change removes that import or a use of it, so only the uses in its file matter. */
  isFileScoped: boolean;
  /** The line that it is from calls it. */
  isCall: boolean;
}

/** One side of a changed file. `source` is undefined for a file without an outline. */
export interface FileVersion {
  lines: string[];
  source: ParsedSource | undefined;
  /** The functions of a program file without an outline. */
  blocks: IndentedBlock[];
}

/** A name never starts inside a token, such as `0xFFFF`. */
const WORD_PATTERN = /(?<![\p{L}\p{N}_])[\p{L}_][\p{L}\p{N}_]*/gu;
const HYPHENATED_WORD_PATTERN = /(?<![\p{L}\p{N}_])[\p{L}_][\p{L}\p{N}_]*(?:-\p{L}[\p{L}\p{N}_]*)*/gu;
const TERM_LENGTH = { min: 4, max: 80 };
/** A longer line is data or minified code. */
const MAX_LINE_LENGTH = 500;

/** Returns the terms of one file's hunks. `renamedNames` contains the old names of the unit's renames. */
export function listSearchTerms(
  { file, hunks }: UnitPart,
  { base, head }: Record<"base" | "head", FileVersion>,
  symbols: ChangedSymbol[],
  renamedNames: ReadonlySet<string>,
): SearchTerm[] {
  const changedLines = excludeMovedLines(getChangedLines(hunks));
  const addedLines = new Set(changedLines.flatMap(({ kind, newLine }) => (kind === "added" ? newLine : [])));
  const removedLines = changedLines.flatMap(({ kind, oldLine }) => (kind === "removed" ? oldLine : []));
  const removedNames = removedLines.flatMap((line) => extractLineTerms(file.path, base, line));
  const addedNames = [...addedLines].flatMap((line) => extractLineTerms(file.path, head, line));
  const [baseWords, headWords] = [collectWords(base), collectWords(head)];
  const listSymbolNames = (isBodyChange: boolean) =>
    symbols
      .filter(({ changeKind, definition }) => (changeKind === "body") === isBodyChange && !definition.isConstructor)
      .map(({ definition }) => definition.name);
  const editedBlocks = findChangedBlocks(head.blocks, [{ lines: changedLines }]);
  const importNames = head.source ? listAffectedImportNames(base, head, removedLines, [...addedLines]) : [];
  const newDefinitions = head.source?.definitions.filter(
    (definition) => isSymbol(definition) && addedLines.has(definition.nameLine) && !baseWords.has(definition.name),
  );
  const changedText = changedLines.map(({ text }) => text).join("\n");
  const calledNames = new Set(changedText.match(/\b\w+(?=\()/g));
  const memberAndStringNames = new Set(changedText.match(/(?<=[."'`]|->)\w+/g));
  // The other uses of a type say nothing about a change that only refers to it.
  const isTypeName = (name: string) =>
    /^[A-Z][^_-]*[a-z][^_-]*$/.test(name) && !memberAndStringNames.has(name) && !calledNames.has(name);
  const namesByRole: Record<SearchTerm["role"], string[]> = {
    broken: [
      // The matches of a common name that still exists are mostly unrelated to the symbol.
      ...listSymbolNames(false).filter((name) => !isCommonName(name) || !headWords.has(name)),
      ...removedNames.filter((name) => renamedNames.has(name)),
      ...(file.status === "deleted" || posix.parse(file.oldPath).name !== posix.parse(file.path).name
        ? (posix.parse(file.oldPath).name.match(HYPHENATED_WORD_PATTERN)?.slice(0, 1) ?? [])
        : []),
    ],
    dropped: removedNames.filter((name) => !headWords.has(name)),
    declared: newDefinitions?.map(({ name }) => name) ?? [],
    edited: [...listSymbolNames(true), ...editedBlocks.map(({ name }) => name)],
    introduced: addedNames.filter((name) => !baseWords.has(name) && !isTypeName(name)),
    used: file.status === "added" ? [] : [...addedNames, ...removedNames].filter((name) => !isTypeName(name)),
  };
  const functionNames = new Set(
    [...(newDefinitions ?? []), ...symbols.map(({ definition }) => definition)].flatMap(({ kind, name }) =>
      kind === "value" ? [] : name,
    ),
  );
  // Nothing outside a test depends on its names.
  const isTest = isTestFile(file.path);
  const fileFields = { path: file.path, fileLines: head.lines };
  const terms = TERM_ROLES.flatMap((role) =>
    [...new Set(namesByRole[role])]
      .filter((name) => name.length >= TERM_LENGTH.min && name.length <= TERM_LENGTH.max && !name.includes("$"))
      .filter((name) => !isTest || (role === "broken" && !/^test/i.test(name)))
      .map((name) => ({
        name,
        role,
        ...fileFields,
        isFileScoped: false,
        isCall: calledNames.has(name),
        // Fields and keys are spelled differently in schemas and configuration; a function's variant is another symbol.
        isAnyConvention: role !== "edited" && role !== "used" && !calledNames.has(name) && !functionNames.has(name),
      })),
  );
  const importFields = { role: "dropped", isFileScoped: true, isCall: false, isAnyConvention: false } as const;
  return [
    ...importNames.map((name) => ({ name, ...fileFields, ...importFields })),
    ...terms.filter(({ name, role }) => role === "broken" || !importNames.includes(name)),
  ];
}

/** Returns the imported names whose import is removed, or that removed lines use and added lines do not. */
function listAffectedImportNames(base: FileVersion, head: FileVersion, removedLines: number[], addedLines: number[]) {
  const listCodeWords = ({ source }: FileVersion, lines: number[]) =>
    new Set(lines.flatMap((line) => source?.codeLines[line - 1]?.match(WORD_PATTERN) ?? []));
  const unusedNames = listCodeWords(base, removedLines).difference(listCodeWords(head, addedLines));
  const headNames = listImportNames(head);
  return [...listImportNames(base)].filter(
    (name) => /^(?!(type|as|self|_)$)\w+$/.test(name) && (!headNames.has(name) || unusedNames.has(name)),
  );
}

/** Excludes the lines that are both removed and added, apart from whitespace. */
function excludeMovedLines(lines: DiffLine[]): DiffLine[] {
  const getKey = ({ text }: DiffLine) => text.replace(/\s+/g, "");
  const listKeys = (side: DiffLine["kind"]) => new Set(lines.filter(({ kind }) => kind === side).map(getKey));
  const movedKeys = listKeys("added").intersection(listKeys("removed"));
  return lines.filter((line) => !movedKeys.has(getKey(line)));
}

function listImportNames({ source }: FileVersion): Set<string> {
  return new Set(source?.imports.flatMap(({ names }) => names));
}

/** Keeps the first role of each name, and sorts by role. */
export function rankSearchTerms(terms: SearchTerm[]): SearchTerm[] {
  const sortedTerms = terms.toSorted((a, b) => TERM_ROLES.indexOf(a.role) - TERM_ROLES.indexOf(b.role));
  return [
    ...Map.groupBy(sortedTerms, ({ name, path, isFileScoped }) => (isFileScoped ? `${name} ${path}` : name)).values(),
  ].flatMap(([first]) => first ?? []);
}

/** Searches on demand, because a file has many more words than its changed lines. */
function collectWords({ lines }: FileVersion): Pick<Set<string>, "has"> {
  const text = lines.join("\n");
  const results = new Map<string, boolean>();
  function containsWord(word: string): boolean {
    for (let offset = text.indexOf(word); offset >= 0 && word; offset = text.indexOf(word, offset + 1))
      if (!/[\p{L}\p{N}_]/u.test(text.charAt(offset - 1) + text.charAt(offset + word.length))) return true;
    return false;
  }
  return { has: (word) => results.getOrInsertComputed(word, containsWord) };
}

/** Returns the multi-word names on `line`, in code and in strings, except local variables and members of packages. */
function extractLineTerms(path: string, { lines, source }: FileVersion, line: number): string[] {
  const text = lines[line - 1] ?? "";
  const code = source?.codeLines[line - 1];
  const isImport = IMPORT_LINE_PATTERN.test(code ?? "") && !/^\s*(export|pub)\b/.test(text);
  if (text.length > MAX_LINE_LENGTH || code?.trim() === "" || isImport) return [];
  const isInFunction = source?.definitions.some(
    ({ kind, startLine, endLine }) => kind === "function" && startLine <= line && line <= endLine,
  );
  const codeNames = [...(code ?? "").matchAll(WORD_PATTERN)].flatMap(({ 0: name, index }) => {
    const isLocalVariable =
      isInFunction &&
      /^[a-z]/.test(name) &&
      !source?.symbols.has(name) &&
      !/(\.|->|::|@)$/.test(text.slice(0, index)) &&
      !/^(\(|[:=](?!=))/.test(text.slice(index + name.length));
    const receiver = /(?<![\w.])(\w+)\.$/.exec(text.slice(0, index))?.[1];
    const isExternal = source && receiver && findImportBinding(source, receiver)?.files.length === 0;
    return isLocalVariable || isExternal ? [] : name;
  });
  const textNames = [...text.matchAll(HYPHENATED_WORD_PATTERN)].flatMap(({ 0: name, index }) => {
    const isHyphenatedProse = name.includes("-") && (isProseFile(path) || source) && text[index - 1] === " ";
    return code?.[index]?.trim() || isHyphenatedProse || text[index - 1] === "\\" ? [] : name;
  });
  return [...codeNames, ...textNames].filter((name) => !isCommonName(name.replaceAll("-", "_")));
}
