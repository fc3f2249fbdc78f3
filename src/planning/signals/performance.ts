// Uses indentation and patterns instead of a parser, so that it covers every language and a retry loads no grammar.

import type { Change, ChangedFile } from "../../change/change.ts";
import { isDocumentation, isMigration, isProgramFile, isTestFile } from "../../change/paths.ts";
import { getChangedLines } from "../../git/diff.ts";
import type { Snapshot } from "../../git/snapshot.ts";
import { isSampleCode, type SelectionSignal } from "./signal.ts";

const MAX_LINE_CHARACTERS = 300;
const SCRIPT_PATH_PATTERN = /(^|\/)scripts?\/|\.(sh|bash|zsh|ps1|bat|cmd)$/;
const COMMENT_OR_IMPORT_PATTERN = /^\s*(\/\/|\/?\*|#|--|import\b|from\b|use\b|using\b)/;

/** A loop over a collection. `while` and `for {` usually poll or read a stream, where I/O is expected. */
const LOOP_PATTERN =
  /^\s*(?:\w+: *)?(?:async )?(?:for|foreach)\b(?! *(?:\{|await\b|\( *; *;))|\.(?:for_?each|map|flat_?map|filter|reduce|each\w*|find_each|select|where) *(?:\(.*(?:=>|->|\||function\b)|do\b|\{)|\bEnum\.(?:each|map)\b/i;
const LINEAR_SEARCH_PATTERN =
  /\.(?:find|findIndex|some|every|any|first(?:OrDefault)?)\(.*(?:=>|->|\|)|\b(?:slices\.(?:Contains|Index)|in_array|array_search|std::find)\w*\(/i;
const ASSIGNMENT_PATTERN = /\b(\w+)(?:, \w+|: [^=]+)? :?= /;
const IO_PATTERN = new RegExp(
  [
    /\bawait\b/,
    /\b(?:fetch|urlopen|fopen|open|curl_exec|file_(?:get|put)_contents|(?:read|write)_?file\w*|(?:exec|spawn|stat)Sync)\(/,
    /\.(?:query\w*|exec(?:ute)?(?:_?(?:query|update|context|sql))?|find_?(?:one|by|all|unique|many|first)\w*|save\w*|fetch\w*)[(!]/,
    /\b(?:db|conn|cursor|\w*repo(?:sitory)?|dao|redis|prisma|requests|axios|\w*client|subprocess|objects)(?:\.|->)[\w.]+\(/,
    /\b(?:http\.(?:get|post)|Files?\.(?:read|write)\w*|fs::\w+|os\.(?:open|stat)|Net::HTTP)\b/,
    /\b(?:select .+ from|insert into|delete from)\b|^\s*go (?:func\b|[\w.]+\()/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "i",
);
/** A safeguard counts as removed if a removed line matches and no added line of the file does. */
const SAFEGUARD_PATTERNS = Object.entries({
  "a limit":
    /\bLIMIT\b|\.(?:[lL]imit|[tT]ake|paginate)\(|[Ss]emaphore|pLimit|[Tt]hrottle|[Dd]ebounce|[Bb]ackoff|(?:page|batch|pool)_?[sS]ize|[mM]ax_?(?:[sS]ize|[cC]onn|[wW]orkers|[eE]ntries)/,
  "a cache": /[cC]ache|[mM]emoiz|\buseMemo\b/,
  "an index": /\bcreate (?:unique )?index\b|\b(?:add_?index|db_index|index *[=:] *true)\b|@@?index\b/i,
  "eager loading": /\b(?:select_related|prefetch_related|joinedload|selectinload|eager_load|Preload|JOIN FETCH)\b/,
});
const DROPPED_INDEX_PATTERN = /\b(?:drop|remove)[ _]?index\b/i;

interface Loop {
  indent: number;
  isAdded: boolean;
  /** The names that the loop's header or body binds for each item. */
  variables: string[];
}

/** Finds the production code in which the change adds work to a loop or removes a safeguard. */
export async function findPerformanceSignals({ reviewable, head }: Change): Promise<SelectionSignal[]> {
  const signals = await Promise.all(
    reviewable.filter(isProductionCode).map(async (file) => {
      const description = describeRemovedSafeguard(file) ?? (await describeLoopCost(file, head));
      return description ? [{ path: file.path, description }] : [];
    }),
  );
  return signals.flat();
}

function isProductionCode({ path, status }: ChangedFile): boolean {
  const isCode = isProgramFile(path) || isMigration(path) || /\.(sql|prisma)$/.test(path);
  return (
    isCode &&
    status !== "deleted" &&
    !(isTestFile(path) || isDocumentation(path) || isSampleCode(path) || SCRIPT_PATH_PATTERN.test(path))
  );
}

function isCodeLine(text: string): boolean {
  return /\w/.test(text) && text.length <= MAX_LINE_CHARACTERS && !COMMENT_OR_IMPORT_PATTERN.test(text);
}

function describeRemovedSafeguard({ hunks }: ChangedFile): string | undefined {
  const lines = getChangedLines(hunks).filter(({ text }) => isCodeLine(text));
  const hasMatch = (kind: string, pattern: RegExp) =>
    lines.some((line) => line.kind === kind && pattern.test(line.text));
  if (hasMatch("added", DROPPED_INDEX_PATTERN)) return "removes an index";
  const safeguard = SAFEGUARD_PATTERNS.find(
    ([, pattern]) => hasMatch("removed", pattern) && !hasMatch("added", pattern),
  );
  return safeguard && `removes ${safeguard[0]}`;
}

async function describeLoopCost({ path, hunks }: ChangedFile, head: Snapshot): Promise<string | undefined> {
  const changedLines = getChangedLines(hunks);
  // A line that was only moved or indented is not new, although a new loop around it is.
  const removedTexts = new Set(changedLines.filter(({ kind }) => kind === "removed").map(({ text }) => text.trim()));
  const addedLineNumbers = new Set(
    changedLines
      .filter(({ kind, text }) => kind === "added" && isCodeLine(text) && !removedTexts.has(text.trim()))
      .filter(({ text }) => [LOOP_PATTERN, LINEAR_SEARCH_PATTERN, IO_PATTERN].some((pattern) => pattern.test(text)))
      .map(({ newLine }) => newLine),
  );
  if (addedLineNumbers.size === 0) return undefined;

  let loops: Loop[] = [];
  for (const [index, text] of ((await head.read(path)) ?? "").split("\n").entries()) {
    if (!isCodeLine(text)) continue;
    const indent = text.search(/\S/);
    const isAdded = addedLineNumbers.has(index + 1);
    loops = loops.filter((loop) => loop.indent < indent);
    const loopMatch = LOOP_PATTERN.exec(text);
    if (loops.length > 0 && (isAdded || loops.some((loop) => loop.isAdded))) {
      if (IO_PATTERN.test(text)) return `has I/O or an await in a loop, at line ${index + 1}`;
      if (isIndependentScan(text, loops)) return `has nested loops, at line ${index + 1}`;
    }
    loops.at(-1)?.variables.push(...(ASSIGNMENT_PATTERN.exec(text)?.slice(1) ?? []));
    if (!loopMatch) continue;
    // A callback on the same line is the loop's body, but the collection before it is evaluated once.
    const [, callbackBody = ""] = /(?:=>|->)(.*)/.exec(text.slice(loopMatch.index)) ?? [];
    if (isAdded && loopMatch[0].startsWith(".") && IO_PATTERN.test(callbackBody))
      return `has I/O or an await in a loop, at line ${index + 1}`;
    loops.push({ indent, isAdded, variables: listLoopVariables(text) });
  }
  return undefined;
}

/** A loop over a member of the outer item, as in `for line of order.lines`, is linear in the total size. */
function isIndependentScan(text: string, loops: Loop[]): boolean {
  if (!LOOP_PATTERN.test(text) && !LINEAR_SEARCH_PATTERN.test(text)) return false;
  const [collection = ""] = text.split(/\.\w+ *(?:\(.*(?:=>|->|\|)|do\b|\{ *\|)|(?<=\w\([^,()]*),/);
  const words = new Set(collection.match(/\w+/g));
  return words.size > 0 && !loops.some(({ variables }) => variables.some((name) => words.has(name)));
}

function listLoopVariables(header: string): string[] {
  const match =
    /\bas (\$.*)/.exec(header) ??
    /\bfor(?:each)?\b(.*?)(?: in | of |:|=)/.exec(header) ??
    /\|(.*?)\|/.exec(header) ??
    /\((?!.*\.\w+\(.*(?:=>|->))(.*?)(?:=>|->)/.exec(header);
  return (match?.[1]?.match(/\w+/g) ?? []).filter((word) => !/^(const|let|var|int|auto|final|size_t|_)$/.test(word));
}
