import { realpath } from "node:fs/promises";
import type { ChangeView } from "../change/change.ts";
import { MAX_PROSE_CHARACTERS, trimAndTruncateText, truncateToSingleLine } from "../findings/fields.ts";
import type { Finding } from "../findings/finding.ts";
import { type DiffLine, getChangedLines } from "../git/diff.ts";
import { computeShortHash } from "../util/hash.ts";
import { formatCount, formatTruncatedList } from "../util/text.ts";
import { createPathResolver } from "./path-resolver.ts";
import { type LintResult, readSarif } from "./sarif.ts";

/**
 * Returns findings for the lint results on added lines or on the whole of a changed file, and notices about results
 * whose file cannot be identified. `root` is the root of the checkout.
 */
export async function readLintFindings(
  sarifFiles: string[],
  { files, head }: Pick<ChangeView, "files" | "head">,
  root: string,
): Promise<{ findings: Finding[]; notices: string[] }> {
  const resolvePaths = createPathResolver(await head.paths(), [root, await realpath(root).catch(() => root)]);
  const allResults = (await Promise.all(sarifFiles.map(readSarif))).flat();
  const results = allResults
    .filter(({ uris }) => uris.length > 0)
    .map((result) => ({ ...result, paths: resolvePaths(result.uris) }));
  const addedLinesByPath = new Map(
    files.map(({ path, hunks }) => [path, getChangedLines(hunks).filter((line) => line.kind === "added")]),
  );
  const seenKeys = new Set<string>();
  const occurrenceCounts = new Map<string, number>();
  const findings = results
    .sort((a, b) => (a.region?.startLine ?? 0) - (b.region?.startLine ?? 0))
    .flatMap((result) => {
      const file = result.paths.length === 1 ? result.paths[0] : undefined;
      const addedLines = addedLinesByPath.get(file ?? "");
      if (file === undefined || !addedLines) return [];
      const lines = result.region ? findAddedLinesInRegion(result.region, addedLines) : [];
      const key = JSON.stringify([file, lines[0]?.newLine, result.tool, result.rule, result.message]);
      if ((result.region && lines.length === 0) || seenKeys.has(key)) return [];
      seenKeys.add(key);
      // The id excludes the line number, and the message because it may contain one.
      const identity = JSON.stringify([file, result.tool, result.rule, lines[0]?.text.trim()]);
      const occurrenceIndex = occurrenceCounts.get(identity) ?? 0;
      occurrenceCounts.set(identity, occurrenceIndex + 1);
      return createLintFinding(computeShortHash(8, "lint", identity, occurrenceIndex), result, file, lines);
    });
  const notices = [
    ...describeUnmatchedResults(
      results.filter(({ paths }) => paths.length === 0),
      "no file",
    ),
    ...describeUnmatchedResults(
      results.filter(({ paths }) => paths.length > 1),
      "several files",
    ),
    ...describeUnlocatedResults(allResults.filter(({ uris }) => uris.length === 0)),
  ];
  return { findings, notices };
}

function describeUnmatchedResults(results: LintResult[], matchDescription: string): string[] {
  if (results.length === 0) return [];
  const uris = [...new Set(results.map((result) => truncateToSingleLine(result.uris.at(-1) ?? "")))];
  return [
    `--lint ignored ${formatCount(results.length, "result")} whose path matches ${matchDescription} in the repository: ${formatTruncatedList(uris)}. Make the linter write paths relative to the repository root.`,
  ];
}

function describeUnlocatedResults(results: LintResult[]): string[] {
  if (results.length === 0) return [];
  const headlines = [...new Set(results.map(formatHeadline))];
  return [`--lint ignored ${formatCount(results.length, "result")} with no file: ${formatTruncatedList(headlines)}`];
}

function formatHeadline({ tool, rule, message }: LintResult): string {
  return truncateToSingleLine([`${tool} ${rule}`.trim(), message.trim().split("\n", 1)[0]].filter(Boolean).join(": "));
}

/** Returns the first contiguous run of added lines within the result's region. */
function findAddedLinesInRegion(
  { startLine, endLine }: NonNullable<LintResult["region"]>,
  addedLines: DiffLine[],
): DiffLine[] {
  const linesInRegion = addedLines.filter(({ newLine }) => newLine >= startLine && newLine <= endLine);
  return linesInRegion.filter(({ newLine }, index) => newLine - index === linesInRegion[0]?.newLine);
}

function createLintFinding(id: string, result: LintResult, file: string, lines: DiffLine[]): Finding {
  const { level, message } = result;
  return {
    id,
    severity: level === "error" ? "warning" : "suggestion",
    category: "maintainability",
    reviewer: "lint",
    file,
    side: "new",
    startLine: lines[0]?.newLine ?? null,
    endLine: lines.at(-1)?.newLine ?? null,
    headline: formatHeadline(result),
    explanation: trimAndTruncateText(message, MAX_PROSE_CHARACTERS),
    quote: lines.map((line) => line.text).join("\n"),
    verification: "confirmed",
    evidence: [],
  };
}
