import { searchMaskedText } from "../change/masked-search.ts";
import { splitLines } from "../git/diff.ts";
import type { SearchMatch } from "../git/search.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { escapeLineBreaks } from "../prompts/sections.ts";
import { findIndentedFunction } from "../syntax/indented-blocks.ts";
import type { ToolHandlers } from "./tools.ts";
import { truncateLine } from "./truncate-line.ts";

const MAX_PATTERNS = 12;
const MAX_MATCHES = 60;
/** The surrounding lines of one pattern are divided among its matches. */
const CONTEXT_LINES = { perPattern: 50, maxBefore: 5, maxAfter: 25 };
/** A match that declares a searched function comes with its body, however many calls match too. */
const BODY_LIMITS = { maxPerPattern: 2, maxLines: 70 };
const MAX_CONTEXT_LINE_CHARACTERS = 200;

/** Creates the `search` tool. Surrounding lines are omitted from a result that would exceed `maxCharacters`. */
export function createSearchTool(head: Snapshot, maxCharacters: number): NonNullable<ToolHandlers["search"]> {
  return async ({ regex, glob, ...args }) => {
    const allPatterns = [...new Set([args.pattern ?? [], args.patterns ?? []].flat())];
    if (allPatterns.length === 0) return "Set pattern, or patterns for several searches.";
    const patterns = allPatterns.slice(0, MAX_PATTERNS);

    async function searchPattern(pattern: string): Promise<string> {
      if (pattern.trim() === "" || pattern.includes("\n")) return "pattern must be one non-empty line of text.";
      const matches = await searchMaskedText(head, { pattern, regex, glob }, MAX_MATCHES + 1);
      if (matches.length === 0) return "No match.";
      const shownMatches = matches.slice(0, MAX_MATCHES);
      const text = await renderMatches(
        head,
        await addFunctionBodies(head, shownMatches, pattern),
        Math.floor(CONTEXT_LINES.perPattern / matches.length) - 1,
      );
      const fittedText =
        text.length <= maxCharacters / patterns.length ? text : await renderMatches(head, shownMatches, 0);
      return matches.length > MAX_MATCHES ? `${fittedText}\n[There are more matches. Narrow the search.]` : fittedText;
    }
    if (patterns.length === 1) return searchPattern(patterns[0] ?? "");

    const sections = patterns.map(async (pattern) => {
      // An invalid regular expression must not discard the results of the other patterns.
      const text = await searchPattern(pattern).catch((error: Error) => error.message);
      return `## ${escapeLineBreaks(pattern)}\n${text}`;
    });
    const omissionNote = allPatterns.length > MAX_PATTERNS ? [`[Only the first ${MAX_PATTERNS} were searched.]`] : [];
    return [...(await Promise.all(sections)), ...omissionNote].join("\n\n");
  };
}

interface MatchRange extends SearchMatch {
  /** The last line to show, instead of a share of the surrounding lines. */
  endLine?: number;
}

async function addFunctionBodies(head: Snapshot, matches: SearchMatch[], pattern: string): Promise<MatchRange[]> {
  const ranges: MatchRange[] = [];
  let remainingBodyCount = BODY_LIMITS.maxPerPattern;
  for (const [path, fileMatches] of Map.groupBy(matches, (match) => match.path)) {
    const lines = splitLines((await head.read(path)) ?? "");
    for (const { line } of fileMatches) {
      const block = remainingBodyCount > 0 ? findIndentedFunction(lines, line - 1) : undefined;
      const hasBody = block && block.endLine > line && pattern.includes(block.name);
      if (hasBody) remainingBodyCount--;
      ranges.push({ path, line, endLine: hasBody ? Math.min(block.endLine, line + BODY_LIMITS.maxLines) : undefined });
    }
  }
  return ranges;
}

/** Renders a match as `path:line: text`, with up to `contextLineCount` lines around it as `line- text`. */
async function renderMatches(head: Snapshot, matches: MatchRange[], contextLineCount: number): Promise<string> {
  const linesBefore = Math.min(CONTEXT_LINES.maxBefore, Math.max(0, Math.floor(contextLineCount / 3)));
  const linesAfter = Math.min(CONTEXT_LINES.maxAfter, Math.max(0, contextLineCount - linesBefore));
  const fileSections = [...Map.groupBy(matches, ({ path }) => path)].map(async ([path, fileMatches]) => {
    const lines = splitLines((await head.read(path)) ?? "");
    const matchedLineNumbers = new Set(fileMatches.map(({ line }) => line));
    const rows: string[] = [];
    let nextLineNumber = 1;
    for (const { line, endLine = line + linesAfter } of fileMatches) {
      const startLine = Math.max(nextLineNumber, line - linesBefore);
      if (endLine > line && (rows.length === 0 || startLine > nextLineNumber)) rows.push("--");
      nextLineNumber = Math.max(nextLineNumber, Math.min(lines.length, endLine) + 1);
      for (let lineNumber = startLine; lineNumber < nextLineNumber; lineNumber++) {
        const text = lines[lineNumber - 1]?.trim() ?? "";
        if (matchedLineNumbers.has(lineNumber))
          rows.push(truncateLine(`${escapeLineBreaks(path)}:${lineNumber}: ${text}`));
        else if (text !== "")
          rows.push(truncateLine(`${lineNumber}- ${lines[lineNumber - 1]}`, MAX_CONTEXT_LINE_CHARACTERS));
      }
    }
    return rows;
  });
  return (await Promise.all(fileSections)).flat().join("\n").replace(/^--\n/, "");
}
