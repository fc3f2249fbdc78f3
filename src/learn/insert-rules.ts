// Adds rules to the text of `.assize.yml`. Reserializing the document would reformat it, so text is spliced in.

import { isMap, isNode, isScalar, isSeq, type Node, type Pair, parseAllDocuments } from "yaml";
import { parseRepositoryConfig } from "../config/sources.ts";
import { UsageError } from "../util/errors.ts";
import type { ProposedRule } from "./check-rules.ts";

interface TextEdit {
  start: number;
  end: number;
  /** With LF line endings. */
  text: string;
}

/** `text` must be a valid config. The result loads as the same settings, with `rules` appended. */
export async function insertRules(file: string, text: string, rules: ProposedRule[]): Promise<string> {
  const settings = await parseRepositoryConfig(file, text);
  const addedRules = rules.map(({ files, check }) => ({ files, check }));
  const expectedSettings = { ...settings, rules: [...(settings.rules ?? []), ...addedRules] };
  const lineEnding = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
  // The loader accepts these characters. Replacing them one for one keeps the offsets.
  const source = text.replace(/\r(?!\n)/g, "\n").replaceAll("\u00A0", " ");
  let cause = `${file}: new rules cannot be appended to this YAML layout. Write \`rules\` as a plain list, without anchors.`;
  for (const edits of listAlternativeEdits(source, rules)) {
    const editedText = edits.reduceRight(
      (result, edit) => result.slice(0, edit.start) + edit.text.replaceAll("\n", lineEnding) + result.slice(edit.end),
      text,
    );
    try {
      if (Bun.deepEquals(await parseRepositoryConfig(file, editedText), expectedSettings)) return editedText;
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      // An error without a line concerns the whole file, such as its size.
      if (error.message.startsWith(`${file}: `)) cause = error.message;
    }
  }
  throw new UsageError(cause);
}

/** Returns the alternatives, best first. The edits of each are in ascending order. */
function listAlternativeEdits(source: string, rules: ProposedRule[]): TextEdit[][] {
  const root = parseAllDocuments(source, { logLevel: "silent" })
    .map(({ contents }) => contents)
    .find((contents) => isMap(contents));
  const insertText = (offset: number, text: string) => ({ start: offset, end: offset, text });
  function getColumn(offset: number): number {
    return source.slice(source.lastIndexOf("\n", offset - 1) + 1, offset).replace("\uFEFF", "").length;
  }
  /** Inserts whole lines after the line of the last character before `offset`. */
  function insertLines(offset: number, lines: string[], column: number): TextEdit {
    const lineFeedIndex = source.indexOf("\n", Math.max(0, offset - 1));
    const text = formatLines(lines, column);
    if (lineFeedIndex >= 0) return insertText(lineFeedIndex + 1, text);
    return insertText(source.length, source.replace("\uFEFF", "") === "" ? text : `\n${text}`);
  }
  const blockItems = rules.flatMap(renderBlockItem);
  const flowItems = (column: number) => `\n${formatLines(rules.flatMap(renderFlowItem), column)}`;
  const rootColumn = root && !root.flow ? getColumn(root.range[0]) : 0;
  const pair: Pair | undefined = root?.items.find(({ key }) => isScalar(key) && key.value === "rules");

  if (!pair) {
    if (root?.flow) return [[insertText(root.range[0] + 1, `\n  "rules": [${flowItems(4)}  ],`)]];
    const lines = ["rules:", ...blockItems.map((line) => `  ${line}`)];
    // The end of the file is outside the document if a `---` or `...` precedes it.
    return [source.length, root?.range[1] ?? 0].map((offset) => [insertLines(offset, lines, rootColumn)]);
  }

  const { key, value } = pair;
  if (!isNode(key) || !isNode(value)) return [];
  const [start, end] = getRange(value);
  const itemColumn = getColumn(getRange(key)[0]) + 2;
  const closingIndent = " ".repeat(itemColumn - (root?.flow ? 2 : 1));
  if (isScalar(value) || (isSeq(value) && value.items.length === 0)) {
    if (root?.flow) return [[{ start, end, text: `[${flowItems(itemColumn)}${closingIndent}]` }]];
    const colonEnd = source.indexOf(":", getRange(key)[1]) + 1;
    const removalStart = source.slice(colonEnd, start).trim() === "" ? colonEnd : start;
    const removals = end > start ? [{ start: removalStart, end, text: "" }] : [];
    return [[...removals, insertLines(end > start ? end : colonEnd, blockItems, itemColumn)]];
  }
  if (isSeq(value) && !value.flow)
    return [[insertLines(getRange(value.items.at(-1) as Node)[1], blockItems, getColumn(start))]];
  if (isSeq(value)) {
    const lastItemEnd = getRange(value.items.at(-1) as Node)[1];
    const insertItems = insertText(end - 1, flowItems(itemColumn) + closingIndent);
    // The last item may already have a trailing comma.
    return [[insertText(lastItemEnd, ","), insertItems], [insertItems]];
  }
  if (!isMap(value)) return [];
  // A single rule, written without a list.
  if (value.flow) return [[insertText(start, "["), insertText(end, `,${flowItems(itemColumn)}${closingIndent}]`)]];
  const lineStarts = [...source.slice(start, end).matchAll(/\n(?=[^\r\n])/g)].map(({ index }) => start + index + 1);
  return [
    [
      insertText(start, "- "),
      ...lineStarts.map((offset) => insertText(offset, "  ")),
      insertLines(end, blockItems, getColumn(start)),
    ],
  ];
}

function getRange({ range }: Node): [start: number, end: number] {
  return [range?.[0] ?? 0, range?.[1] ?? 0];
}

function formatLines(lines: string[], column: number): string {
  return lines.map((line) => `${" ".repeat(column)}${line}\n`).join("");
}

/** A JSON string is a double-quoted YAML scalar, so no model text can become YAML syntax. */
function renderBlockItem(rule: ProposedRule): string[] {
  const check = `check: ${JSON.stringify(rule.check)}`;
  const fields = rule.files.join() === "**" ? [`- ${check}`] : [`- files: ${renderGlobs(rule)}`, `  ${check}`];
  return [...renderLinks(rule), ...fields];
}

function renderFlowItem(rule: ProposedRule): string[] {
  return [...renderLinks(rule), `{ files: ${renderGlobs(rule)}, check: ${JSON.stringify(rule.check)} },`];
}

function renderGlobs({ files }: ProposedRule): string {
  return `[${files.map((glob) => JSON.stringify(glob)).join(", ")}]`;
}

function renderLinks({ threads }: ProposedRule): string[] {
  return threads.map(({ url }) => `# ${url}`);
}
