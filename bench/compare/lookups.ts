// The rule by which every simulated agent of both tools searches and reads.

import type { ModelRequest, ToolCall } from "./server.ts";

/** The most lines that `ocr` returns per read. In a longer file, the reviewer reads only the function and a margin. */
const WHOLE_FILE_LINES = 500;
const MARGIN_LINES = 50;
/** One turn to search and read, and one to read the search hits. */
const MAX_LOOKUP_TURNS = 2;
/** Matches `7|`, `7:`, `7-` and `path:7:`, which start the rows of both tools' reads and searches. */
const LINE_NUMBER_PATTERN = /^(\S+:)?\d+[:|-]/;

export interface Passage {
  path: string;
  startLine: number;
  lines: string[];
  fileLineCount: number;
}

export interface Callee {
  name: string;
  passage: Passage;
  /** Whether it is in the caller's file or in a module that the file names, so that it can be read without a search. */
  isPathKnown: boolean;
}

/** An identifier that the change declares, removes or renames. */
export interface ChangedIdentifier {
  name: string;
  /** The trimmed lines that contain it after the change, outside the enclosing function. */
  otherUses: string[];
}

export interface RequiredCode {
  enclosingCode: Passage;
  callees: Callee[];
  changedIdentifiers: ChangedIdentifier[];
  /** An unchanged file that no analysis can predict. */
  unpredictableFile?: Passage;
}

/** One tool's encoding of lookups. */
export interface LookupProtocol {
  readToolName: string;
  createSearchCall(names: string[]): ToolCall;
  /** Returns the names that were searched for, in this conversation or in one whose results `prompt` contains. */
  listSearchedNames(prompt: string): string[];
  /** Returns the names of which `prompt` states that they occur only in the lines that it shows. */
  listNamesWithoutOtherUses(prompt: string): string[];
}

/** Returns the calls, all for one turn, that fetch the part of `requirements` that the request lacks. */
export function listLookupCalls(
  requirements: RequiredCode[],
  { prompt, turnIndex }: Pick<ModelRequest, "prompt" | "turnIndex">,
  protocol: LookupProtocol,
): ToolCall[] {
  if (requirements.length === 0) return [];
  const containsPassage = createPassageMatcher(prompt);
  const searchedNames = protocol.listSearchedNames(prompt);
  const namesWithoutOtherUses = protocol.listNamesWithoutOtherUses(prompt);
  const passages: Passage[] = [];
  const names = new Set<string>();
  for (const { enclosingCode, callees, changedIdentifiers, unpredictableFile } of requirements) {
    passages.push(enclosingCode, ...(unpredictableFile ? [unpredictableFile] : []));
    for (const { name, passage, isPathKnown } of callees) {
      if (isPathKnown || searchedNames.includes(name)) passages.push(passage);
      else if (!containsPassage(passage)) names.add(name);
    }
    for (const { name, otherUses } of changedIdentifiers) {
      // A statement of completeness does not replace a use that exists.
      const isAnswered = otherUses.length > 0 ? containsLines(prompt, otherUses) : namesWithoutOtherUses.includes(name);
      if (!isAnswered && !searchedNames.includes(name)) names.add(name);
    }
  }

  const reads = listReadArguments(passages.filter((passage) => !containsPassage(passage)));
  const calls = [
    ...(names.size > 0 ? [protocol.createSearchCall([...names])] : []),
    ...reads.map((args) => ({ name: protocol.readToolName, args })),
  ];
  if (calls.length > 0 && turnIndex >= MAX_LOOKUP_TURNS)
    throw new Error(`After ${turnIndex} turns of lookups, the request still lacks ${JSON.stringify(calls)}.`);
  return calls;
}

function listReadArguments(passages: Passage[]): object[] {
  const reads = passages.map(({ path, startLine, lines, fileLineCount }) => ({
    file_path: path,
    ...(fileLineCount > WHOLE_FILE_LINES && {
      start_line: Math.max(1, startLine - MARGIN_LINES),
      end_line: Math.min(fileLineCount, startLine + lines.length + MARGIN_LINES),
    }),
  }));
  return [...new Map(reads.map((read) => [JSON.stringify(read), read])).values()];
}

/** The matcher accepts consecutive lines as the new side of a diff, as plain text, or as numbered tool output. */
export function createPassageMatcher(text: string): (passage: Pick<Passage, "lines">) => boolean {
  const rows = text.split("\n");
  const decodedTexts = [
    rows.filter((row) => !/^(-|@@)/.test(row)).map((row) => row.slice(1)),
    rows.map((row) => row.replace(LINE_NUMBER_PATTERN, "")),
  ].map(normalizeRows);
  return ({ lines }) => decodedTexts.some((decodedText) => decodedText.includes(normalizeRows(lines)));
}

function normalizeRows(rows: string[]): string {
  return `\n${rows.flatMap((row) => row.trim() || []).join("\n")}\n`;
}

/** A line that is repeated in `lines` must occur as often in `text`. */
function containsLines(text: string, lines: string[]): boolean {
  return [...Map.groupBy(lines, String)].every(([line, copies]) => text.split(line).length > copies.length);
}
