import type { Node } from "web-tree-sitter";
import { detectLanguageFamily, type LanguageFamily } from "./languages.ts";
import { withSyntaxTree } from "./parse.ts";
import { COMMENT_NODE_TYPES, replaceSpansWithSpaces, STRING_CONTENT_NODE_TYPES, type TextSpan } from "./spans.ts";

/** An inclusive range of 1-based line numbers. */
export interface LineRange {
  startLine: number;
  endLine: number;
}

export function listLineNumbers({ startLine, endLine }: LineRange): number[] {
  return Array.from({ length: endLine - startLine + 1 }, (_, index) => startLine + index);
}

type DefinitionKind = "function" | "type" | "value";

export interface SymbolDefinition extends LineRange {
  kind: DefinitionKind;
  /** The name that callers use, so a constructor has its class's name. Empty for a callback or a Rust `impl` block. */
  name: string;
  /** The type that it is a member of. */
  owner: string | undefined;
  nameLine: number;
  /** The line on which the signature ends. */
  signatureEndLine: number;
  /** The text before the body, without comments and whitespace. */
  signature: string;
  /** `local` is inside a function; `file` cannot be used from another file. */
  visibility: "local" | "file" | "public";
  isConstructor: boolean;
  /** A prototype or an abstract method, whose body is elsewhere. */
  isDeclarationOnly: boolean;
}

export interface FileOutline {
  /** In source order, with outer definitions before nested ones. */
  definitions: SymbolDefinition[];
  /** The file's lines, with comments and string contents replaced by spaces. */
  codeLines: string[];
}

/** Space-separated tree-sitter node types for each definition kind. */
const DEFINITION_NODE_TYPES: Record<LanguageFamily, Record<DefinitionKind, string>> = {
  js: {
    function:
      "function_declaration generator_function_declaration function_signature method_definition method_signature abstract_method_signature arrow_function function_expression generator_function",
    type: "class_declaration abstract_class_declaration interface_declaration enum_declaration type_alias_declaration",
    value: "variable_declarator public_field_definition field_definition",
  },
  python: { function: "function_definition", type: "class_definition", value: "assignment" },
  go: {
    function: "function_declaration method_declaration method_elem func_literal",
    type: "type_spec type_alias",
    value: "const_spec var_spec",
  },
  java: {
    function: "method_declaration constructor_declaration compact_constructor_declaration static_initializer",
    type: "class_declaration interface_declaration enum_declaration record_declaration annotation_type_declaration",
    value: "field_declaration constant_declaration",
  },
  rust: {
    function: "function_item function_signature_item macro_definition",
    type: "struct_item enum_item union_item trait_item type_item impl_item",
    value: "const_item static_item",
  },
  c: {
    function: "function_definition preproc_function_def",
    type: "class_specifier struct_specifier union_specifier enum_specifier type_definition alias_declaration",
    value: "declaration field_declaration preproc_def",
  },
  csharp: {
    function:
      "method_declaration constructor_declaration destructor_declaration operator_declaration local_function_statement",
    type: "class_declaration interface_declaration struct_declaration enum_declaration record_declaration delegate_declaration",
    value: "property_declaration field_declaration",
  },
  ruby: { function: "method singleton_method do_block", type: "class module", value: "assignment" },
  php: {
    function: "function_definition method_declaration anonymous_function",
    type: "class_declaration interface_declaration trait_declaration enum_declaration",
    value: "const_element property_element",
  },
};

const CONSTRUCTOR_NAMES: Partial<Record<LanguageFamily, string>> = {
  js: "constructor",
  python: "__init__",
  ruby: "initialize",
  php: "__construct",
};
const FUNCTION_EXPRESSION_NODE_PATTERN =
  /^(arrow_function|function_expression|generator_function|func_literal|anonymous_function|do_block)$/;
/** Node types that bind a name to a function expression. */
const BINDING_NODE_PATTERN = /^(variable_declarator|(public_)?field_definition|pair|assignment_expression)$/;
const WRAPPER_NODE_PATTERN = /^(decorated_definition|template_declaration)$/;
/** Bounds the work on pathologically nested or chained code. */
const MAX_NESTING_DEPTH = 40;
const MAX_SIGNATURE_CHARACTERS = 2_000;

interface DefinitionScope {
  definition: SymbolDefinition;
  endIndex: number;
  /** The `owner` of definitions in this scope. */
  owner: string | undefined;
}

/** Returns undefined if the file has no language family or exceeds the parser's limits. */
export async function parseOutline(path: string, lines: string[]): Promise<FileOutline | undefined> {
  const family = detectLanguageFamily(path);
  if (!family) return undefined;
  const kindByNodeType = new Map(
    (["function", "type", "value"] as const).flatMap((kind) =>
      DEFINITION_NODE_TYPES[family][kind].split(" ").map((type) => [type, kind] as const),
    ),
  );
  const text = lines.join("\n");
  return withSyntaxTree(path, text, (root) => {
    const nodes = root.descendantsOfType([
      ...kindByNodeType.keys(),
      ...COMMENT_NODE_TYPES,
      ...STRING_CONTENT_NODE_TYPES,
    ]);
    const comments: TextSpan[] = nodes.filter((node) => COMMENT_NODE_TYPES.includes(node.type));
    const textWithoutComments = replaceSpansWithSpaces(text, comments);
    const definitions: SymbolDefinition[] = [];
    const scopes: DefinitionScope[] = [];
    for (const node of nodes) {
      const kind = kindByNodeType.get(node.type);
      if (!kind || !node.isNamed) continue;
      while ((scopes.at(-1)?.endIndex ?? Infinity) <= node.startIndex) scopes.pop();
      const scope =
        scopes.length < MAX_NESTING_DEPTH &&
        createDefinitionScope(node, kind, family, scopes.at(-1), textWithoutComments);
      if (!scope) continue;
      definitions.push(scope.definition);
      scopes.push(scope);
    }
    const strings = nodes.filter((node) => STRING_CONTENT_NODE_TYPES.includes(node.type));
    return { definitions, codeLines: replaceSpansWithSpaces(textWithoutComments, strings).split("\n") };
  });
}

function createDefinitionScope(
  node: Node,
  nodeKind: DefinitionKind,
  family: LanguageFamily,
  parentScope: DefinitionScope | undefined,
  text: string,
): DefinitionScope | undefined {
  const isLocal =
    parentScope !== undefined &&
    (parentScope.definition.kind === "function" || parentScope.definition.visibility === "local");
  if (!isDefinitionNode(node, nodeKind, isLocal)) return undefined;
  const isExpression = FUNCTION_EXPRESSION_NODE_PATTERN.test(node.type);
  const bindingNode = (isExpression && node.parent) || node;
  const definitionName: DefinitionName =
    isExpression && !BINDING_NODE_PATTERN.test(bindingNode.type) ? { name: "" } : extractDefinitionName(bindingNode);
  const kind = definitionName.isCallable ? "function" : nodeKind;
  const definitionNode = definitionName.name || node.type === "do_block" ? bindingNode : node;
  const owner = definitionName.owner ?? (isLocal ? undefined : parentScope?.owner);
  const constructedType =
    kind === "function" && [CONSTRUCTOR_NAMES[family], owner].includes(definitionName.name) ? owner : undefined;

  const body = node.childForFieldName("body");
  const headerEnd = kind === "value" ? definitionNode.startIndex : (body?.previousSibling?.endIndex ?? node.endIndex);
  const header = text.slice(
    definitionNode.startIndex,
    Math.min(headerEnd, definitionNode.startIndex + MAX_SIGNATURE_CHARACTERS),
  );
  const isExported = /\bexport [\w ]*$/.test(
    text.slice(Math.max(definitionNode.startIndex - 20, 0), definitionNode.startIndex),
  );
  const isFilePrivate =
    /^[^(]*\bprivate\b/.test(header) || (family === "c" && !owner && /^static (?!inline)/.test(header));
  const wrapper = family === "python" || family === "c" ? definitionNode.parent : null;
  const { row, column } = node.endPosition;
  const definition: SymbolDefinition = {
    kind,
    name: constructedType ?? definitionName.name,
    owner: constructedType ? undefined : owner,
    startLine: (wrapper && WRAPPER_NODE_PATTERN.test(wrapper.type) ? wrapper : definitionNode).startPosition.row + 1,
    endLine: column === 0 ? row : row + 1,
    nameLine: (definitionName.row ?? definitionNode.startPosition.row) + 1,
    signatureEndLine: definitionNode.startPosition.row + header.trimEnd().split("\n").length,
    signature: (isExported ? "export " : "") + header.replace(/\s+/g, "").replace(/,(?=[)}\]>])/g, ""),
    visibility: isLocal ? "local" : isFilePrivate ? "file" : "public",
    isConstructor: constructedType !== undefined,
    isDeclarationOnly: kind === "function" && !body && family !== "ruby" && !/macro|preproc/.test(node.type),
  };
  const memberOwner = node.type === "impl_item" ? extractTypeName(node.childForFieldName("type")) : definitionName.name;
  return { definition, endIndex: node.endIndex, owner: memberOwner || undefined };
}

function isDefinitionNode(node: Node, kind: DefinitionKind, isLocal: boolean): boolean {
  // A function assigned to a variable is recorded from its function node instead.
  if (kind === "value")
    return !isLocal && !FUNCTION_EXPRESSION_NODE_PATTERN.test(node.childForFieldName("value")?.type ?? "");
  // `struct order *next` references a type without defining it.
  if (node.type.endsWith("_specifier")) return node.childForFieldName("body") !== null;
  return !isLocal || node.startPosition.row !== node.endPosition.row;
}

interface DefinitionName {
  name: string;
  row?: number;
  /** Set for a member that is defined outside its type. */
  owner?: string;
  /** Set if a C declaration declares a function. */
  isCallable?: boolean;
}

function extractDefinitionName(node: Node): DefinitionName {
  let owner = extractTypeName(node.childForFieldName("receiver"));
  let isCallable = false;
  let nameNode = node;
  for (
    let child = findNameChild(node), depth = 0;
    child && depth < MAX_NESTING_DEPTH;
    child = findNameChild(child), depth++
  ) {
    isCallable ||= child.type === "function_declarator";
    if (child.type === "qualified_identifier") owner = child.childForFieldName("scope")?.text.match(/\w+/)?.[0];
    if (child.type === "member_expression") owner = /^(\w+)\.prototype\./.exec(child.text)?.[1];
    nameNode = child;
  }
  const isName = nameNode.childCount === 0 && /identifier$|^name$|^constant$/.test(nameNode.type);
  if (!isName) return { name: "", isCallable };
  // Strip the suffix of Ruby's `valid?` and `save!`, because references are matched without it.
  return { name: nameNode.text.replace(/[?!]$/, ""), row: nameNode.startPosition.row, owner, isCallable };
}

/** Returns the child of `node` that is or contains the name token. */
function findNameChild(node: Node): Node | null {
  if (/^(reference_declarator|parenthesized_declarator|const_element|variable_name|setter)$/.test(node.type)) {
    return node.firstNamedChild;
  }
  for (const field of ["name", "declarator", "left", "key", "property"]) {
    const child = node.childForFieldName(field);
    if (child) return child;
  }
  const isDeclaration = /^(field|variable)_declaration$/.test(node.type);
  return (isDeclaration && node.namedChildren.find((child) => child.type.startsWith("variable_declara"))) || null;
}

function extractTypeName(node: Node | null): string | undefined {
  return node?.descendantsOfType("type_identifier")[0]?.text;
}
