import { isTestFile } from "../../change/paths.ts";
import type { SymbolCaller } from "./callers.ts";
import { countRangeLines, MAX_FULL_DEFINITION_LINES } from "./candidates.ts";
import type { ChangedSymbol } from "./changed-symbols.ts";
import type { ExcerptCandidate } from "./excerpts.ts";
import type { ParsedSource } from "./source-cache.ts";

/** Of a longer override, only the signature is included. */
const MAX_OVERRIDE_LINES = 30;
export const MAX_CALLER_BODY_LINES = 90;
/** Of a longer caller, these lines around the call are included. Error handling usually follows it. */
export const CALL_MARGIN_LINES = { before: 8, after: 20 };

export function createCallerCandidate(
  { source, line, name, isCall, isDeclaration }: SymbolCaller,
  { changeKind }: ChangedSymbol,
): ExcerptCandidate {
  const enclosingFunction = findEnclosingFunction(source, line);
  const verb = isDeclaration ? "declares" : isTestFile(source.path) ? "tests" : isCall ? "calls" : "uses";
  const reason = `${verb} ${changeKind === "removed" ? "removed " : ""}${name}`;
  if (isDeclaration && enclosingFunction && countRangeLines(enclosingFunction) > MAX_OVERRIDE_LINES)
    return { file: source, ranges: [{ ...enclosingFunction, endLine: enclosingFunction.signatureEndLine }], reason };
  if (enclosingFunction && (isDeclaration || countRangeLines(enclosingFunction) <= MAX_FULL_DEFINITION_LINES))
    return { file: source, ranges: [enclosingFunction], reason };
  const callRange = {
    startLine: Math.max(line - (enclosingFunction ? 3 : 0), enclosingFunction?.startLine ?? 1),
    endLine: Math.min(
      findStatementEndLine(source, line) + (enclosingFunction ? 3 : 0),
      enclosingFunction?.endLine ?? Infinity,
    ),
  };
  return {
    file: source,
    ranges: enclosingFunction
      ? [callRange, { startLine: enclosingFunction.nameLine, endLine: enclosingFunction.nameLine }]
      : [callRange],
    reason,
  };
}

/** Returns the alternative excerpts that show how a caller handles the result and the errors of its call. */
export function listCallerBodyCandidates(caller: SymbolCaller, symbol: ChangedSymbol): ExcerptCandidate[] {
  const callCandidate = createCallerCandidate(caller, symbol);
  const enclosingFunction = findEnclosingFunction(caller.source, caller.line);
  if (!enclosingFunction || !(caller.isCall || caller.isDeclaration)) return [callCandidate];
  const marginRange = {
    startLine: Math.max(caller.line - CALL_MARGIN_LINES.before, enclosingFunction.startLine),
    endLine: Math.min(caller.line + CALL_MARGIN_LINES.after, enclosingFunction.endLine),
  };
  const ranges = countRangeLines(enclosingFunction) <= MAX_CALLER_BODY_LINES ? [enclosingFunction] : [];
  return [
    ...[...ranges, marginRange].map((range) => ({ ...callCandidate, ranges: [range, ...callCandidate.ranges] })),
    callCandidate,
  ];
}

function findEnclosingFunction({ definitions }: ParsedSource, line: number) {
  return definitions.findLast(
    ({ kind, startLine, endLine }) => kind === "function" && startLine <= line && line <= endLine,
  );
}

/** Returns the line on which the parentheses opened on `line` close, so that an excerpt includes all arguments. */
function findStatementEndLine({ codeLines }: ParsedSource, line: number): number {
  let depth = 0;
  for (let endLine = line; endLine < line + MAX_FULL_DEFINITION_LINES / 2; endLine++) {
    for (const bracket of codeLines[endLine - 1]?.match(/[()]/g) ?? []) depth += bracket === "(" ? 1 : -1;
    if (depth <= 0) return endLine;
  }
  return line + MAX_FULL_DEFINITION_LINES / 2;
}
