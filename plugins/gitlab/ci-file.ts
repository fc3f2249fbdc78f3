// Reads and edits .gitlab-ci.yml. Edits are textual, which preserves all other bytes, and are verified by parsing.

import { isCollection, isMap, isNode, isSeq, type Node, type Pair, parseAllDocuments, stringify } from "yaml";
import { z } from "zod";

export const INCLUDE_COMMENT = "# Assize reviews each merge request.";

const MAX_YAML_ALIASES = 10_000;

export type PipelineConfig = Record<string, unknown>;

/** Parses the document after any `spec` header. Returns undefined if `text` is not a YAML mapping. */
export function parsePipeline(text: string): { values: PipelineConfig; pairs: Pair[] } | undefined {
  // GitLab accepts duplicate keys and uses the last one.
  const documents = parseAllDocuments(text, { merge: true, uniqueKeys: false, logLevel: "error" });
  if (documents.some(({ errors }) => errors.length > 0)) return undefined;
  const document = documents.at(-1);
  try {
    const values = z.record(z.string(), z.unknown()).parse(document?.toJS({ maxAliasCount: MAX_YAML_ALIASES }) ?? {});
    return { values, pairs: isMap(document?.contents) ? document.contents.items : [] };
  } catch {
    return undefined;
  }
}

export function listIncludes({ include }: PipelineConfig): unknown[] {
  return [include ?? []].flat();
}

export function renderIncludeBlock(entry: object): string {
  return `include:\n${indentLines(renderIncludeItem(entry), 2)}\n`;
}

/** Adds `entry` to `include`. Returns undefined unless the result parses to the original values plus `entry`. */
export function addInclude(text: string, entry: object): string | undefined {
  const pipeline = parsePipeline(text);
  if (!pipeline) return undefined;
  const pair = pipeline.pairs.findLast(({ key }) => String(key) === "include");
  // A `!reference` parses as a sequence but cannot be appended to.
  if (isNode(pair?.value) && pair.value.tag) return undefined;
  const expected = { ...pipeline.values, include: [...listIncludes(pipeline.values), entry] };
  const candidates = pair
    ? [appendIncludeEntry(text, pair, entry)]
    : listInsertionCandidates(text, pipeline.pairs, renderIncludeBlock(entry));
  return candidates.find((candidate) => Bun.deepEquals(parsePipeline(candidate)?.values, expected));
}

/** Adds the top-level keys in `block`. Returns undefined unless the result parses to the original values plus those. */
export function addTopLevelBlock(text: string, block: string): string | undefined {
  const pipeline = parsePipeline(text);
  const expected = { ...pipeline?.values, ...parsePipeline(block)?.values };
  return listInsertionCandidates(text, pipeline?.pairs ?? [], block).find((candidate) =>
    Bun.deepEquals(parsePipeline(candidate)?.values, expected),
  );
}

/**
 * Inserts `entries` at the start of the sequence or mapping at `path`. Returns undefined unless the result parses to
 * the original values plus those entries, which fails for a collection that an alias shares.
 */
export function prependEntry(text: string, path: string[], entries: object): string | undefined {
  const pipeline = parsePipeline(text);
  const findValue = (pairs: Pair[] | undefined, name: string) =>
    pairs?.findLast(({ key }) => String(key) === name)?.value;
  const node = path
    .slice(1)
    .reduce(
      (parent, name) => findValue(isMap(parent) ? parent.items : [], name),
      findValue(pipeline?.pairs, path[0] ?? ""),
    );
  if (!pipeline || !isCollection(node) || node.tag || isSeq(node) !== Array.isArray(entries)) return undefined;
  const [start] = getNodeRange(node);
  const column = start - text.lastIndexOf("\n", start - 1) - 1;
  const candidate = node.flow
    ? spliceText(text, start + 1, start + 1, `${JSON.stringify(entries).slice(1, -1)}, `)
    : spliceText(text, start, start, indentLines(stringify(entries, { lineWidth: 0 }), column).trimStart());

  function prependAtPath(value: unknown, [name, ...rest]: string[]): unknown {
    if (name !== undefined) return { ...Object(value), [name]: prependAtPath(Object(value)[name], rest) };
    return Array.isArray(entries) ? entries.concat(value) : { ...entries, ...Object(value) };
  }
  return Bun.deepEquals(parsePipeline(candidate)?.values, prependAtPath(pipeline.values, path)) ? candidate : undefined;
}

/** Returns `text` with `block` appended, then with it before the first key, in case appending extends a block scalar. */
function listInsertionCandidates(text: string, [firstPair]: Pair[], block: string): string[] {
  const separator = text.trim() === "" || /\n\r?\n$/.test(text) ? "" : text.endsWith("\n") ? "\n" : "\n\n";
  const [firstKeyOffset] = getNodeRange(firstPair?.key);
  return [
    spliceText(text, text.length, text.length, separator + block),
    spliceText(text, firstKeyOffset, firstKeyOffset, `${block}\n`),
  ];
}

function appendIncludeEntry(text: string, { key, value }: Pair, entry: object): string {
  const [start, end] = getNodeRange(value);
  if (isSeq(value) && value.flow) {
    const lastItem = value.items.at(-1);
    const insertOffset = lastItem ? getNodeRange(lastItem)[1] : start + 1;
    return spliceText(text, insertOffset, insertOffset, `${lastItem ? ", " : ""}${JSON.stringify(entry)}`);
  }
  const lineStart = text.lastIndexOf("\n", start - 1) + 1;
  const isOnKeyLine = lineStart <= getNodeRange(key)[0];
  const column = isOnKeyLine ? 2 : start - lineStart;
  const valueEnd = text.slice(0, getNodeEndOffset(value)).trimEnd().length;
  const lineEnd = valueEnd + text.slice(valueEnd).search(/\r?\n|$/);
  const extendedText = spliceText(text, lineEnd, lineEnd, `\n${indentLines(renderIncludeItem(entry), column)}`);
  if (isSeq(value) || start === end) return extendedText;
  // Convert a single entry to a list.
  const existingEntry = text.slice(start, lineEnd).replace(/\r?\n(?=[^\r\n])/g, isOnKeyLine ? "\n    " : "\n  ");
  const replaceStart = isOnKeyLine ? text.slice(0, start).trimEnd().length : start;
  return spliceText(extendedText, replaceStart, lineEnd, `${isOnKeyLine ? "\n  " : ""}- ${existingEntry}`);
}

/** Returns the end offset of `node` without trailing comments, which a block collection's range includes. */
function getNodeEndOffset(node: unknown): number {
  if (isSeq(node) && !node.flow) return getNodeEndOffset(node.items.at(-1));
  return isMap(node) && !node.flow ? getNodeEndOffset(node.items.at(-1)?.value) : getNodeRange(node)[1];
}

function getNodeRange(node: unknown): NonNullable<Node["range"]> {
  return (isNode(node) && node.range) || [0, 0, 0];
}

function renderIncludeItem(entry: object): string {
  return `${INCLUDE_COMMENT}\n${stringify([entry], { lineWidth: 0 }).trimEnd()}`;
}

function indentLines(lines: string, column: number): string {
  return lines.replace(/^/gm, " ".repeat(column));
}

/** Replaces `start` to `end` with `lines`, converted to the first line ending in `text`. */
function spliceText(text: string, start: number, end: number, lines: string): string {
  return text.slice(0, start) + lines.replace(/\r?\n/g, /\r?\n/.exec(text)?.[0] ?? "\n") + text.slice(end);
}
