import { posix } from "node:path";
import { getModulePath, type ImportStatement } from "../../syntax/imports.ts";
import { detectLanguageFamily, type LanguageFamily } from "../../syntax/languages.ts";
import type { SymbolDefinition } from "../../syntax/outline.ts";
import { memoizeByIdentity } from "../../util/memoize.ts";
import { extractIdentifiers, IDENTIFIER_PATTERN, type ParsedSource } from "./source-cache.ts";

/** An identifier in code. */
export interface SymbolReference {
  source: ParsedSource;
  line: number;
  name: string;
  /** The word before `.`, `->` or `::`. Empty after an expression, as in `load().name`; undefined if unqualified. */
  receiver: string | undefined;
  /** The receiver precedes `::`, so it may be a namespace. */
  isScoped: boolean;
  isCall: boolean;
}

/** A definition and its file. For a removed definition, the line numbers refer to the base. */
export interface ReferenceTarget {
  path: string;
  definition: SymbolDefinition;
}

/** `sure` is based on an import, package or type; `likely` on the name alone. */
export type MatchConfidence = "sure" | "likely" | undefined;

const SELF_RECEIVER_PATTERN = /^(this|self|cls|Self|static|super|base|parent)$/;
export const IMPORT_LINE_PATTERN =
  /^\s*(import\b|from \S+ import\b|(pub )?use\b|using [\w.]+;|package\b|namespace\b|#\s*include\b|export (type )?[{*])/;
/** Multi-word names that are common in standard libraries and frameworks. */
const COMMON_NAME_PATTERN =
  /^(to_?(string|s|a|h|json|array|list|str|dict|owned|vec)|hash_?code|get_?(hash_?code|name|value|id|type|message|key|string|instance|logger|item)|set_?(name|value|up|state|item)|tear_?down|for_?each|index_?of|is_?(empty|valid)|has_?next|compare_?to|value_?of|as_(str|ref)|(starts|ends)_?with|serve_?http|(un)?marshal_?json|(write|read)_?(line|file|string))$/i;
const MEMBER_ACCESS_PATTERN = /(\w*)[?!&]?(?:(?<!\.)\.|->|::)$/;
/** In PHP, a dot is string concatenation. */
const PHP_MEMBER_ACCESS_PATTERN = /(\w*)\??(?:->|::)$/;
const CALL_PATTERN = /^(?:[!?]|\?\.|(?:::)?<[\w\s,.<>[\]]*>)?\s*\(|^\.new\b/;
const LOOKAROUND_CHARACTERS = 80;
/** A longer line is data or minified code. */
const MAX_LINE_LENGTH = 1_000;
/** Language families in which a name from another file must be imported. */
const EXPLICIT_IMPORT_FAMILIES: LanguageFamily[] = ["js", "python", "rust"];
/** Language families in which a member is accessible without `this`. */
const IMPLICIT_SELF_FAMILIES: LanguageFamily[] = ["java", "csharp", "c", "ruby"];

/** Whether `name` is too generic to identify a symbol, such as `get` or `toString`. */
export function isCommonName(name: string): boolean {
  return !/[a-z\d][A-Z]|[A-Z]{2}[a-z]|[^\W_]_+[^\W_]/.test(name) || COMMON_NAME_PATTERN.test(name);
}

/** Returns the references on `line` that `shouldInclude` accepts, with aliases resolved. Import lines have none. */
export function findLineReferences(
  source: ParsedSource,
  line: number,
  shouldInclude: (name: string) => boolean,
): SymbolReference[] {
  const code = source.codeLines[line - 1] ?? "";
  if (code.length > MAX_LINE_LENGTH || IMPORT_LINE_PATTERN.test(code)) return [];
  return [...code.matchAll(IDENTIFIER_PATTERN)].flatMap(({ 0: word, index }) => {
    const name = source.aliases.get(word) ?? word;
    if (!shouldInclude(name)) return [];
    const before = code.slice(Math.max(index - LOOKAROUND_CHARACTERS, 0), index);
    const after = code.slice(index + word.length, index + word.length + LOOKAROUND_CHARACTERS);
    const memberAccess = matchMemberAccess(source, before.trim() ? before : getLineSuffix(source, line - 1));
    const isLabel = !memberAccess && /^(?:\??:(?!:)|=(?!=))/.test(after) && /(?:^|[{(,])\s*$/.test(before);
    const isCall = CALL_PATTERN.test(after) || /(?:\bnew |(?<![\w<])<)$/.test(before);
    return isLabel ? [] : { source, line, name, receiver: memberAccess?.[1], isScoped: before.endsWith("::"), isCall };
  });
}

function matchMemberAccess({ family }: ParsedSource, before: string): RegExpExecArray | null {
  // The patterns are tried at every offset, so the usual case is excluded first.
  if (!before.endsWith(".") && !before.endsWith("->") && !before.endsWith("::")) return null;
  return (family === "php" ? PHP_MEMBER_ACCESS_PATTERN : MEMBER_ACCESS_PATTERN).exec(before);
}

/** Returns the end of `line`. In Go, the dot of a chained call ends the preceding line. */
function getLineSuffix({ codeLines }: ParsedSource, line: number): string {
  return codeLines[line - 1]?.trimEnd().slice(-LOOKAROUND_CHARACTERS) ?? "";
}

/** Returns the confidence that `reference` refers to `target`, using names and imports but no type information. */
export function matchReference(reference: SymbolReference, target: ReferenceTarget): MatchConfidence {
  const { source, isCall } = reference;
  const { kind, owner, visibility } = target.definition;
  if (source.family !== detectLanguageFamily(target.path) || (visibility === "file" && source.path !== target.path))
    return undefined;
  // A common name that is not called is usually a variable.
  const isCallRequired = kind === "function" && source.family !== "ruby" && isCommonName(reference.name);
  if (
    isCallRequired &&
    !isCall &&
    !isImported(reference, target.path) &&
    !SELF_RECEIVER_PATTERN.test(reference.receiver ?? "")
  ) {
    return undefined;
  }
  return owner ? matchMember(reference, target, owner) : matchTopLevelSymbol(reference, target);
}

function matchTopLevelSymbol(
  { source, name, receiver, isScoped }: SymbolReference,
  { path, definition }: ReferenceTarget,
): MatchConfidence {
  const nameConfidence = isCommonName(name) ? undefined : "likely";
  const binding = findImportBinding(source, receiver ?? name);
  if (receiver !== undefined) {
    if (binding?.files.includes(path) || (isScoped && receiver === posix.basename(getModulePath(path)))) return "sure";
    if (binding) return source.family === "go" ? undefined : matchIndirectImport(binding.files, path, nameConfidence);
    if (isScoped && receiver !== "std" && isFileImported(source, path)) return "sure";
    return isScoped || definition.kind === "type" || definition.isConstructor ? nameConfidence : undefined;
  }
  if (source.path === path) return "sure";
  if (source.symbols.get(name)?.some(({ owner, isDeclarationOnly }) => !owner && !isDeclarationOnly)) return undefined;
  if (binding) return binding.files.includes(path) ? "sure" : matchIndirectImport(binding.files, path, nameConfidence);
  if (source.imports.some(({ names, files }) => names.includes("*") && files.includes(path))) return "sure";
  if (isInSamePackage(source, path)) return "sure";
  if (source.family === "go" || (EXPLICIT_IMPORT_FAMILIES.includes(source.family) && source.imports.length > 0))
    return undefined;
  return source.family === "java" ? nameConfidence : "likely";
}

function matchMember(
  reference: SymbolReference,
  { path, definition }: ReferenceTarget,
  owner: string,
): MatchConfidence {
  const { source, line, name, receiver } = reference;
  const isSameFile = source.path === path;
  const isOwnerReferenced = isSameFile || isTypeReferenced(source, owner, path);
  const localDefinitions = source.symbols.get(name) ?? [];
  if (receiver === undefined || SELF_RECEIVER_PATTERN.test(receiver)) {
    if (isImported(reference, path)) return "sure";
    if (!isOwnerReferenced || (receiver === undefined && !IMPLICIT_SELF_FAMILIES.includes(source.family)))
      return undefined;
    const enclosingOwner = source.definitions.findLast(
      (member) => member.owner && member.startLine <= line && line <= member.endLine,
    )?.owner;
    if (isSameFile && enclosingOwner === owner) return "sure";
    const isOverridden =
      localDefinitions.some((member) => member.owner === enclosingOwner) &&
      !/^(super|base|parent)$/.test(receiver ?? "");
    const canBeLocalVariable =
      receiver === undefined && isCommonName(name) && definition.kind !== "type" && !reference.isCall;
    return isOverridden || canBeLocalVariable ? undefined : "sure";
  }
  const isTargetInScope = isOwnerReferenced || isInSamePackage(source, path) || isFileImported(source, path);
  if (
    isTargetInScope &&
    (isReceiverNamedAfterType(receiver, owner) || isReceiverDeclaredAsType(source, receiver, owner))
  )
    return "sure";
  const binding = findImportBinding(source, receiver);
  if (binding && (binding.files.length === 0 || source.family === "go")) return undefined;
  if (binding?.files.includes(path)) return "sure";
  if (isCommonName(name) || (/^[A-Z]/.test(receiver) && reference.isScoped)) return undefined;
  return isTargetInScope && (isSameFile || localDefinitions.length === 0) ? "sure" : "likely";
}

/** Whether `source` refers to the type `name` defined in `path`, rather than another type with the same name. */
export function isTypeReferenced(source: ParsedSource, name: string, path: string): boolean {
  if (!source.identifiers.has(name)) return false;
  if (isInSamePackage(source, path) || isFileImported(source, path)) return true;
  // In these languages a class can span several files.
  const hasPartialClasses = source.family === "ruby" || source.family === "csharp" || source.family === "c";
  if (source.family === "go" || (!hasPartialClasses && source.symbols.has(name))) return false;
  const binding = findImportBinding(source, name);
  return !binding || matchIndirectImport(binding.files, path, "likely") !== undefined;
}

/** An import of other `files` may still reach `path`, through a path alias or a re-exporting ancestor index file. */
function matchIndirectImport(files: string[], path: string, nameConfidence: MatchConfidence): MatchConfidence {
  if (files.length === 0) return nameConfidence;
  const hasAncestorIndexFile = files.some(
    (file) =>
      /(^|\/)(index|__init__|mod|lib)\.\w+$/.test(file) && path.startsWith(posix.dirname(file).replace(/^\.$/, "")),
  );
  return hasAncestorIndexFile ? "likely" : undefined;
}

export function findImportBinding(source: ParsedSource, word: string): ImportStatement | undefined {
  return indexImports(source.imports).statementsByName.get(word);
}

const indexImports = memoizeByIdentity((imports: ImportStatement[]) => ({
  // Reversed, so that the first import of a name has precedence.
  statementsByName: new Map(
    imports.toReversed().flatMap((statement) => statement.names.map((name) => [name, statement])),
  ),
  files: new Set(imports.flatMap(({ files }) => files)),
}));

function isImported({ source, name }: SymbolReference, path: string): boolean {
  return findImportBinding(source, name)?.files.includes(path) ?? false;
}

function isFileImported(source: ParsedSource, path: string): boolean {
  return indexImports(source.imports).files.has(path);
}

function isInSamePackage(source: ParsedSource, path: string): boolean {
  return !EXPLICIT_IMPORT_FAMILIES.includes(source.family) && posix.dirname(source.path) === posix.dirname(path);
}

/** For example, the receivers `_orderStore` and `store` are named after `OrderStore`. */
function isReceiverNamedAfterType(receiver: string, owner: string): boolean {
  const word = receiver.replaceAll("_", "").toLowerCase();
  return receiver === owner || (word.length > 2 && owner.toLowerCase().endsWith(word));
}

/** Whether `receiver` occurs within two words of `owner`, as in `Cache c`, `c: Cache` or `c = new Cache()`. */
function isReceiverDeclaredAsType(source: ParsedSource, receiver: string, owner: string): boolean {
  if (!source.identifiers.has(owner)) return false;
  return source.codeLines.some((code) => {
    if (!code.includes(owner)) return false;
    const words = extractIdentifiers(code).map((word) => word.replace(/^\$/, ""));
    return words.some(
      (word, index) => word === owner && words.slice(Math.max(index - 2, 0), index + 2).includes(receiver),
    );
  });
}
