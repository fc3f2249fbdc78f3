// Determines the code that a reviewer needs to evaluate a line. It must not import Assize's context selection
// (src/planning/), or the benchmark would ask for exactly what Assize sends.

import { posix } from "node:path";
import { type FileDiff, getChangedLines, splitLines } from "../../src/git/diff.ts";
import { createSnapshot, type Snapshot } from "../../src/git/snapshot.ts";
import { detectLanguageFamily } from "../../src/syntax/languages.ts";
import { type FileOutline, type LineRange, parseOutline } from "../../src/syntax/outline.ts";
import type { Callee, ChangedIdentifier, Passage, RequiredCode } from "./lookups.ts";
import type { BenchRepo, CommitRange } from "./repository.ts";

/** A longer function, with its margins, would not fit in one read. */
export const MAX_FUNCTION_LINES = 390;
/** For a line outside any function, this many lines on each side replace the enclosing function. */
const NEARBY_LINES = 10;
/** A name with more matches is too common to search for. */
const MAX_SEARCH_MATCHES = 30;
const IDENTIFIER_PATTERN = /[A-Za-z_]\w*/g;
const CALLED_NAME_PATTERN = /[A-Za-z_]\w*(?=\s*\()/g;

interface SourceFile extends Partial<FileOutline> {
  path: string;
  lines: string[];
}

export function listIdentifiers(text: string): string[] {
  return [...new Set(text.match(IDENTIFIER_PATTERN))];
}

export class ChangeAnalysis {
  readonly #snapshots: Record<keyof CommitRange, Snapshot>;
  readonly #files = new Map<string, Promise<SourceFile>>();

  private constructor(
    repo: BenchRepo,
    range: CommitRange,
    readonly diffs: FileDiff[],
  ) {
    this.#snapshots = {
      base: createSnapshot(repo.objects, range.base),
      head: createSnapshot(repo.objects, range.head),
    };
  }

  static async create(repo: BenchRepo, range: CommitRange): Promise<ChangeAnalysis> {
    return new ChangeAnalysis(repo, range, await repo.objects.diffRevisions(range.base, range.head));
  }

  readFile(path: string, side: keyof CommitRange = "head"): Promise<SourceFile> {
    return this.#files.getOrInsertComputed(`${side}:${path}`, async () => {
      const lines = splitLines((await this.#snapshots[side].read(path)) ?? "");
      return { path, lines, ...(await parseOutline(path, lines)) };
    });
  }

  /** `functionName` is undefined if `line` is outside any function. */
  async findEnclosingCode(path: string, line: number): Promise<{ passage: Passage; functionName?: string }> {
    const file = await this.readFile(path);
    const functions = (file.definitions ?? []).filter(
      ({ kind, startLine, endLine }) => kind === "function" && startLine <= line && line <= endLine,
    );
    // The innermost named function, or else the outermost anonymous one.
    const enclosing = functions.findLast(({ name }) => name !== "") ?? functions[0];
    const nearbyLines = { startLine: Math.max(1, line - NEARBY_LINES), endLine: line + NEARBY_LINES };
    return { passage: createPassage(file, enclosing ?? nearbyLines), functionName: enclosing?.name };
  }

  /** The identifiers are those of `line`, of its function's name, and of the lines removed from that function. */
  async findRequiredCode(path: string, line: number): Promise<RequiredCode> {
    const file = await this.readFile(path);
    const { passage, functionName = "" } = await this.findEnclosingCode(path, line);
    const code = (file.codeLines ?? file.lines)[line - 1] ?? "";
    const removedLines = getChangedLines(this.diffs.find((diff) => diff.path === path)?.hunks ?? []).flatMap(
      ({ kind, text, newLine }) => (kind === "removed" && containsLine(passage, path, newLine) ? text : []),
    );
    const calledNames = [...new Set(code.match(CALLED_NAME_PATTERN))].filter((name) => name !== functionName);
    const names = listIdentifiers([code, functionName, ...removedLines].join("\n"));
    return {
      enclosingCode: passage,
      callees: (await Promise.all(calledNames.map((name) => this.#findCallee(name, file)))).flat(),
      changedIdentifiers: (await Promise.all(names.map((name) => this.#findChangedIdentifier(name, passage)))).flat(),
    };
  }

  /** Returns the definition in the caller's file, or else the only one in its language. Types are not resolved. */
  async #findCallee(name: string, caller: SourceFile): Promise<Callee[]> {
    const listDefinitions = (file: SourceFile) =>
      (file.definitions ?? [])
        .filter((symbol) => symbol.name === name && symbol.kind === "function" && !symbol.isDeclarationOnly)
        .filter(({ visibility }) => file === caller || visibility === "public")
        .map((symbol) => createPassage(file, symbol));
    let passages = listDefinitions(caller);
    if (passages.length === 0) {
      const paths = ((await this.#searchWord(name, true)) ?? [])
        .map(({ path }) => path)
        .filter((path) => detectLanguageFamily(path) === detectLanguageFamily(caller.path));
      passages = (await Promise.all(paths.map((path) => this.readFile(path)))).flatMap(listDefinitions);
    }
    const [passage] = passages;
    if (!passage || passages.length > 1 || passage.lines.length > MAX_FUNCTION_LINES) return [];
    const isImported = listIdentifiers(caller.lines.join("\n").replaceAll("-", "_")).includes(
      posix.parse(passage.path).name.replaceAll("-", "_"),
    );
    return [{ name, passage, isPathKnown: passage.path === caller.path || isImported }];
  }

  /** Returns nothing unless the change adds, removes or alters a non-local declaration of `name`. */
  async #findChangedIdentifier(name: string, enclosingCode: Passage): Promise<ChangedIdentifier[]> {
    const diffs = this.diffs.filter(({ hunks }) => getChangedLines(hunks).some(({ text }) => text.includes(name)));
    if (diffs.length > MAX_SEARCH_MATCHES) return [];
    const formatSignatures = async (path: string, side: keyof CommitRange) =>
      ((await this.readFile(path, side)).definitions ?? [])
        .flatMap((symbol) => (symbol.name === name && symbol.visibility !== "local" ? `${symbol.signature};` : []))
        .join("");
    const differences = diffs.map(
      async ({ path, oldPath }) => (await formatSignatures(oldPath, "base")) !== (await formatSignatures(path, "head")),
    );
    const matches = (await Promise.all(differences)).includes(true) && (await this.#searchWord(name, false));
    if (!matches) return [];
    const otherUses = matches
      .filter(({ path, line }) => !containsLine(enclosingCode, path, line))
      .map(async ({ path, line }) => (await this.readFile(path)).lines[line - 1]?.trim() ?? "");
    return [{ name, otherUses: await Promise.all(otherUses) }];
  }

  /** Returns undefined if there are more than `MAX_SEARCH_MATCHES` matches. */
  async #searchWord(name: string, pathsOnly: boolean) {
    const query = { patterns: [name], wholeWords: true, pathsOnly, includeText: true, limit: MAX_SEARCH_MATCHES + 1 };
    const matches = await this.#snapshots.head.search(query);
    return matches.length > MAX_SEARCH_MATCHES ? undefined : matches;
  }
}

function createPassage({ path, lines }: SourceFile, { startLine, endLine }: LineRange): Passage {
  return { path, startLine, lines: lines.slice(startLine - 1, endLine), fileLineCount: lines.length };
}

function containsLine(passage: Passage, path: string, line: number): boolean {
  return passage.path === path && passage.startLine <= line && line < passage.startLine + passage.lines.length;
}
