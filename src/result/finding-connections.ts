// Decides whether cited code is connected to a finding. Whether that code prevents the defect is the model's judgement.

import { posix } from "node:path";
import type { ChangeView } from "../change/change.ts";
import { getDiffLines } from "../change/diff-index.ts";
import { isProgramFile, isTestFile } from "../change/paths.ts";
import { findQuoteOccurrences } from "../findings/anchor.ts";
import type { Finding } from "../findings/finding.ts";
import { splitLines } from "../git/diff.ts";
import { findDefinitions, findDistinctReferences } from "../planning/context/definitions.ts";
import { isCommonName, matchReference } from "../planning/context/references.ts";
import { extractIdentifiers, loadModuleResolver, SourceCache } from "../planning/context/source-cache.ts";
import { listLineNumbers } from "../syntax/outline.ts";
import { memoizeByIdentity } from "../util/memoize.ts";
import { type CodeScope, findScope, readScopeText, type SourceFile } from "./code-scopes.ts";

/** How many calls deep references are followed, in each direction. */
const MAX_CALL_DEPTH = 3;
const KEYWORD_PATTERN =
  /^(?:const|let|var|val|export|import|from|return|await|async|function|def|new|this|self|if|else|for|in|as|true|false|null)$/i;

const loadSourceCache = memoizeByIdentity(
  async (view: ChangeView) => new SourceCache(view.head, await loadModuleResolver(view)),
);

export async function loadSourceFile(path: string, view: ChangeView): Promise<SourceFile> {
  const source = await (await loadSourceCache(view)).parseFile(path);
  return { path, source, lines: source?.lines ?? splitLines((await view.head.read(path)) ?? "") };
}

export interface FindingConnections {
  /** Whether the line at head is one of the finding's lines, or a copy of one. */
  isOwnLine(path: string, line: number): Promise<boolean>;
  isConnectedLine(path: string, line: number): Promise<boolean>;
  /** For a line that no longer exists, of which only the text is known. */
  isConnectedText(path: string, text: string): Promise<boolean>;
}

export async function loadFindingConnections(finding: Finding, view: ChangeView): Promise<FindingConnections> {
  const sources = await loadSourceCache(view);
  const loadFile = (path: string) => loadSourceFile(path, view);
  const findingFile = await loadFile(finding.file);
  const findingScopes = listFindingScopes(finding, findingFile, view);
  const quotedLines = new Set(splitLines(finding.quote).map((text) => text.trim()));
  const ownLines = new Set(finding.side === "new" ? listFindingLines(finding, findingFile, view) : []);
  let isUsedByFinding: Promise<(target: CodeScope) => boolean> | undefined;

  return {
    async isOwnLine(path, line) {
      // A deleted guard that reappears at head was moved, which does refute the finding.
      if (finding.side === "old") return false;
      const text = (await loadFile(path)).lines[line - 1] ?? "";
      return (path === finding.file && ownLines.has(line)) || quotedLines.has(text.trim());
    },
    async isConnectedLine(path, line) {
      if (isTestFile(path) && !isTestFile(finding.file)) return false;
      const cited = findScope(await loadFile(path), line);
      if (findingScopes.some((scope) => isInEffectFor(cited, scope))) return true;
      isUsedByFinding ??= createUsagePredicate(findingScopes, sources);
      return (await isUsedByFinding)(cited) || findingScopes.some(await createUsagePredicate([cited], sources));
    },
    async isConnectedText(path, text) {
      const names = new Set([...extractIdentifiers(finding.quote), ...findingScopes.flatMap((scope) => scope.names)]);
      if (extractIdentifiers(text).some((name) => names.has(name) && !KEYWORD_PATTERN.test(name))) return true;
      const isDeclaration = findScope({ path, lines: [text] }, 1).kind === "value";
      return !isDeclaration && areFilesLinked(await loadFile(path), findingFile);
    },
  };
}

/** Returns the finding's line numbers at head. For deleted lines, returns the position of the deletion. */
function listFindingLines(finding: Finding, { lines }: SourceFile, { files }: ChangeView): number[] {
  const { side, startLine, endLine, quote } = finding;
  if (startLine === null || endLine === null)
    return findQuoteOccurrences(quote, lines).flatMap(({ start, end }) =>
      listLineNumbers({ startLine: start, endLine: end }),
    );
  if (side === "new") return listLineNumbers({ startLine, endLine });
  return getDiffLines(files, finding).map(({ newLine }) => newLine);
}

/** A finding without lines may be anywhere in its file, except in a constant that its quote does not name. */
function listFindingScopes(finding: Finding, file: SourceFile, view: ChangeView): CodeScope[] {
  const findingLines = listFindingLines(finding, file, view);
  const quotedNames = new Set(extractIdentifiers(finding.quote));
  const scopes: CodeScope[] = [];
  for (const line of findingLines.length > 0 ? findingLines : file.lines.map((_text, index) => index + 1)) {
    const lastScope = scopes.at(-1);
    const isCovered = lastScope !== undefined && line <= lastScope.endLine;
    if (!isCovered && (findingLines.length > 0 || /\w/.test(file.lines[line - 1] ?? "")))
      scopes.push(findScope(file, line));
  }
  const isExact = findingLines.length > 0 && finding.side === "new";
  const candidates = scopes.filter(
    ({ kind, names }) => isExact || kind !== "value" || names.some((name) => quotedNames.has(name)),
  );
  if (isExact) return candidates;
  // The quote is not at head, but it still names the symbols that the code defined and used.
  const quoteFile = { path: file.path, lines: splitLines(finding.quote) };
  return [...candidates, { ...findScope(quoteFile, 1), endLine: quoteFile.lines.length }];
}

/** Whether `cited` applies to the code in `scope` although neither refers to the other. */
function isInEffectFor(cited: CodeScope, scope: CodeScope): boolean {
  if (cited.kind === "statement" && areFilesLinked(cited.file, scope.file)) return true;
  if (cited.file.path !== scope.file.path) return false;
  if (cited.file.lines.length === scope.file.lines.length && cited.startLine === scope.startLine) return true;
  const isTypeSetup = cited.kind === "type" || cited.definition?.isConstructor === true;
  return isTypeSetup && cited.enclosingType !== undefined && cited.enclosingType === scope.enclosingType;
}

function areFilesLinked(a: SourceFile, b: SourceFile): boolean {
  const isImportedBy = (imported: SourceFile, { source }: SourceFile) =>
    source?.imports.some(({ files }) => files.includes(imported.path)) ?? false;
  return a.path === b.path || isImportedBy(a, b) || isImportedBy(b, a);
}

/** Returns a predicate for whether the code in `roots` uses a scope, directly or through the functions that it calls. */
async function createUsagePredicate(roots: CodeScope[], sources: SourceCache): Promise<(target: CodeScope) => boolean> {
  const listReferences = ({ file: { source }, ...range }: CodeScope) =>
    source ? findDistinctReferences(source, new Set(listLineNumbers(range)), { includeCommonNames: true }) : [];
  let references = roots.flatMap(listReferences);
  let newReferences = references;
  for (let depth = 1; depth < MAX_CALL_DEPTH; depth++) {
    const resolved = [...(await findDefinitions([newReferences], sources)).values()];
    newReferences = [...new Map(resolved.map(({ source, definition }) => [definition, source]))].flatMap(
      ([definition, source]) => listReferences(findScope({ ...source, source }, definition.nameLine)),
    );
    references = references.concat(newReferences);
  }
  return (target) => {
    const { definition, file } = target;
    const isResolvable = (root: CodeScope) => definition?.name && root.file.source?.family === file.source?.family;
    return (
      roots.some((root) => !isResolvable(root) && isNamedIn(root, target)) ||
      references.some(
        (reference) =>
          reference.name === definition?.name && matchReference(reference, { path: file.path, definition }),
      )
    );
  };
}

/** Matches by name alone, for languages without a parser and for references between languages. */
function isNamedIn(user: CodeScope, target: CodeScope): boolean {
  const text = readScopeText(user);
  const { path } = target.file;
  const isSameFile = user.file.path === path;
  if (!isSameFile && !isProgramFile(path) && text.includes(posix.basename(path))) return true;
  // An import binds a name only in its own file.
  if (!isSameFile && target.file.source && !target.definition) return false;
  const usedNames = new Set(extractIdentifiers(text));
  const isDistinctive = (name: string) => isSameFile || target.kind !== "value" || !isCommonName(name);
  return target.names.some((name) => usedNames.has(name) && !KEYWORD_PATTERN.test(name) && isDistinctive(name));
}
