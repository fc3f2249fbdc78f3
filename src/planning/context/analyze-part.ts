import type { ChangeView } from "../../change/change.ts";
import { isProgramFile, isTestFile } from "../../change/paths.ts";
import { getChangedLines, splitLines } from "../../git/diff.ts";
import { findIndentedBlocks } from "../../syntax/indented-blocks.ts";
import { listLineNumbers } from "../../syntax/outline.ts";
import type { UnitPart } from "../units.ts";
import { listBlockCallees, listBlockCallers, listBlockCandidates } from "./block-candidates.ts";
import { getAddedLineNumbers } from "./callers.ts";
import { listCellCandidates, listSurroundingCandidates, MAX_FUNCTION_LINES } from "./candidates.ts";
import { type ChangedSymbol, compareOutlines } from "./changed-symbols.ts";
import { findDistinctReferences } from "./definitions.ts";
import type { ExcerptCandidate } from "./excerpts.ts";
import { listNeighborCandidates } from "./neighbor-candidates.ts";
import type { SymbolReference } from "./references.ts";
import type { findRenames } from "./renames.ts";
import { type FileVersion, listSearchTerms, type SearchTerm } from "./search-terms.ts";
import { type ParsedSource, parseSource, type SourceCache } from "./source-cache.ts";

/** A unit part with the results of analyzing its own file. */
export interface AnalyzedUnitPart extends UnitPart {
  lines: string[];
  surroundingCandidates: ExcerptCandidate[][];
  /** In a file without an outline, the functions that changed lines call. */
  calleeCandidates: ExcerptCandidate[];
  /** In a file without an outline, the functions that call a changed function. */
  blockCallerCandidates: ExcerptCandidate[][];
  neighborCandidates: ExcerptCandidate[][];
  symbols: ChangedSymbol[];
  references: ChangedReference[];
  terms: SearchTerm[];
}

export interface ChangedReference extends SymbolReference {
  /**
   * `kept` is on added and on removed lines. `inherited` is in the header of a type with a changed method. `nearby` is
   * on an unchanged line of a hunk. `enclosing` is on any line of a changed function, or is the type of a changed method.
   */
  origin: "added" | "removed" | "kept" | "inherited" | "nearby" | "enclosing";
  /** For an inherited type, the names of the changed methods, which may override its own. */
  methodNames?: string[];
}

export async function analyzeUnitPart(
  part: UnitPart,
  view: ChangeView,
  headSources: SourceCache,
  { renameHunks, renamedNames }: ReturnType<typeof findRenames>,
): Promise<AnalyzedUnitPart> {
  const { file, hunks } = part;
  // The context of a sample would be more rows, and that of a notebook is its changed cells.
  if (file.condensed) {
    const lines = file.condensed.kind === "notebook" ? splitLines((await view.head.read(file.path)) ?? "") : [];
    const surroundingCandidates = listCellCandidates({ path: file.path, lines }, hunks);
    const candidates = {
      surroundingCandidates,
      calleeCandidates: [],
      blockCallerCandidates: [],
      neighborCandidates: [],
    };
    return { ...part, ...candidates, lines: [], symbols: [], references: [], terms: [] };
  }
  async function loadVersion(side: "base" | "head", path: string): Promise<FileVersion> {
    const [text, source] = await Promise.all([
      view[side].read(path),
      side === "head" ? headSources.parseFile(path) : parseSource(view.base, headSources.moduleResolver, path),
    ]);
    const lines = source?.lines ?? splitLines(text ?? "");
    const isUnparsedCode = !source && side === "head" && (isProgramFile(path) || /\.(mm?|cuh?|zig)$/.test(path));
    return { lines, source, blocks: isUnparsedCode ? findIndentedBlocks(lines) : [] };
  }
  const [base, head] = await Promise.all([loadVersion("base", file.oldPath), loadVersion("head", file.path)]);
  const symbols = compareOutlines(part, head.source, base.source);
  const editHunks = hunks.filter((hunk) => !renameHunks.has(hunk));
  const codeHunks = editHunks.filter((hunk) =>
    getChangedLines([hunk]).some(({ kind, oldLine, newLine, text }) =>
      ((kind === "added" ? head.source?.codeLines[newLine - 1] : base.source?.codeLines[oldLine - 1]) ?? text).trim(),
    ),
  );
  const headFile = { path: file.path, lines: head.lines };
  return {
    ...part,
    lines: head.lines,
    surroundingCandidates: editHunks.flatMap((hunk) =>
      listSurroundingCandidates(headFile, head.source, [hunk]).map((alternatives) => [
        ...listBlockCandidates(headFile, head.blocks, hunk),
        ...alternatives,
      ]),
    ),
    calleeCandidates: listBlockCallees(headFile, head.blocks, editHunks),
    blockCallerCandidates: listBlockCallers(headFile, head.blocks, codeHunks),
    neighborCandidates: listNeighborCandidates(file.path, head, codeHunks),
    symbols,
    references: head.source
      ? [
          ...findChangedReferences(part, head.source, base.source),
          ...findInheritedTypes(part, head.source),
          ...findNearbyReferences(codeHunks, head.source),
          ...findEnclosingReferences(codeHunks, head.source),
        ]
      : [],
    terms: listSearchTerms(part, { base, head }, symbols, renamedNames),
  };
}

function findChangedReferences({ hunks }: UnitPart, head: ParsedSource, base?: ParsedSource): ChangedReference[] {
  const addedReferences = findDistinctReferences(head, getAddedLineNumbers(hunks));
  if (!base) return addedReferences.map((reference) => ({ ...reference, origin: "added" }));
  const newLineByOldLine = new Map(
    getChangedLines(hunks).flatMap(({ kind, oldLine, newLine }) => (kind === "removed" ? [[oldLine, newLine]] : [])),
  );
  const removedReferences = findDistinctReferences(base, new Set(newLineByOldLine.keys()));
  const addedNames = new Set(addedReferences.map(({ name }) => name));
  const removedNames = new Set(removedReferences.map(({ name }) => name));
  // A removed call is resolved at head, but its import may have been removed with it.
  const source = { ...head, imports: [...head.imports, ...base.imports] };
  return [
    ...addedReferences.map(
      (reference): ChangedReference => ({ ...reference, origin: removedNames.has(reference.name) ? "kept" : "added" }),
    ),
    ...removedReferences
      .filter(({ name, isCall }) => isCall && !addedNames.has(name))
      .map(
        (call): ChangedReference => ({
          ...call,
          source,
          line: newLineByOldLine.get(call.line) ?? 1,
          origin: "removed",
        }),
      ),
  ];
}

/** Returns only the references to the file's own symbols, which need no search. */
function findNearbyReferences(hunks: UnitPart["hunks"], source: ParsedSource): ChangedReference[] {
  const lines = hunks.flatMap((hunk) => hunk.lines).flatMap(({ kind, newLine }) => (kind === "context" ? newLine : []));
  return findDistinctReferences(source, new Set(lines))
    .filter(({ name, line }) => source.symbols.get(name)?.every(({ nameLine }) => nameLine !== line))
    .map((reference) => ({ ...reference, origin: "nearby" }));
}

function findEnclosingReferences(hunks: UnitPart["hunks"], source: ParsedSource): ChangedReference[] {
  if (isTestFile(source.path)) return [];
  const changedLines = getChangedLines(hunks).map(({ newLine }) => newLine);
  const functions = source.definitions.filter(
    ({ kind, startLine, endLine }) =>
      kind === "function" &&
      endLine - startLine < MAX_FUNCTION_LINES &&
      changedLines.some((line) => startLine <= line && line <= endLine),
  );
  const ownerReferences = functions.flatMap(({ owner, nameLine }) =>
    owner ? { source, line: nameLine, name: owner, receiver: undefined, isScoped: false, isCall: false } : [],
  );
  const ownNames = new Set(functions.map(({ name }) => name));
  return [...ownerReferences, ...findDistinctReferences(source, new Set(functions.flatMap(listLineNumbers)))]
    .filter(({ name }) => !ownNames.has(name))
    .map((reference) => ({ ...reference, origin: "enclosing" }));
}

function findInheritedTypes({ hunks }: UnitPart, source: ParsedSource): ChangedReference[] {
  const changedLines = getChangedLines(hunks).map(({ newLine }) => newLine);
  const changedDefinitions = source.definitions.filter(({ startLine, endLine }) =>
    changedLines.some((line) => startLine <= line && line <= endLine),
  );
  return changedDefinitions
    .filter(({ kind }) => kind === "type")
    .flatMap((type) => {
      const methodNames = changedDefinitions.flatMap(({ kind, name, startLine, endLine }) =>
        kind === "function" && name && type.startLine <= startLine && endLine <= type.endLine ? name : [],
      );
      return findDistinctReferences(source, new Set([type.nameLine, type.signatureEndLine]))
        .filter(({ name }) => methodNames.length > 0 && name !== type.name && /^[A-Z]/.test(name))
        .map((reference): ChangedReference => ({ ...reference, origin: "inherited", methodNames }));
    });
}
