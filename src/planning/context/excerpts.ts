import type { Excerpt } from "../../protocol/job.ts";
import type { LineRange } from "../../syntax/outline.ts";
import { estimateTokens } from "../../util/tokens.ts";

/** Line ranges that are added to a context pack together or not at all. */
export interface ExcerptCandidate {
  file: { path: string; lines: string[] };
  /** `reason` labels the first range. The others are the headers of enclosing definitions. */
  ranges: LineRange[];
  reason: string;
}

/** Including a gap this small costs fewer tokens than the heading of another excerpt. */
const MAX_GAP_LINES = 2;
const MAX_REASONS = 3;

/** Estimates the tokens of a line in a prompt, including its diff marker and line ending. */
export function estimateLineTokens(text: string): number {
  return estimateTokens(` ${text}\n`);
}

export function countCandidateLines(candidate: ExcerptCandidate | undefined): number {
  return candidate?.ranges.reduce((sum, { startLine, endLine }) => sum + endLine - startLine, 0) ?? 0;
}

/** The lines selected for one unit's context pack. A line's tokens count once, and not at all if it is in the diff. */
export class ExcerptSelection {
  tokenCount = 0;
  readonly #files = new Map<string, { lines: string[]; reasonsByLine: Map<number, string> }>();

  /** `diffLinesByPath` contains the line numbers that the unit's hunks already show. */
  constructor(private readonly diffLinesByPath: Map<string, Set<number>>) {}

  /** Adds the candidate unless `tokenCount` would exceed `maxTokens`. Returns whether all its lines are included. */
  tryAddCandidate({ file: { path, lines }, ranges, reason }: ExcerptCandidate, maxTokens: number): boolean {
    const reasonsByLine = this.#files.get(path)?.reasonsByLine ?? new Map<number, string>();
    const diffLines = this.diffLinesByPath.get(path);
    const newLines = new Set<number>();
    let tokenCount = this.tokenCount;
    for (const range of ranges) {
      const [firstLine, lastLine] = [
        extendAcrossGap(range.startLine, -1, reasonsByLine, newLines),
        extendAcrossGap(range.endLine, 1, reasonsByLine, newLines),
      ];
      for (let line = Math.max(firstLine, 1); line <= Math.min(lastLine, lines.length); line++) {
        if (reasonsByLine.has(line) || newLines.has(line)) continue;
        newLines.add(line);
        if (diffLines?.has(line)) continue;
        tokenCount += estimateLineTokens(lines[line - 1] ?? "");
        if (tokenCount > maxTokens) return false;
      }
    }
    if (tokenCount === this.tokenCount) return true;
    const { startLine = 0, endLine = 0 } = ranges[0] ?? {};
    for (const line of newLines) reasonsByLine.set(line, startLine <= line && line <= endLine ? reason : "");
    this.#files.set(path, { lines, reasonsByLine });
    this.tokenCount = tokenCount;
    return true;
  }

  /** Whether the diff or a selected excerpt shows the line. */
  hasLine(path: string, line: number): boolean {
    return Boolean(this.diffLinesByPath.get(path)?.has(line) || this.#files.get(path)?.reasonsByLine.has(line));
  }

  /** Returns excerpts ordered by when their file was first selected, then by line. */
  buildExcerpts(): Excerpt[] {
    return [...this.#files].flatMap(([path, { lines, reasonsByLine }]) => {
      const startLines = [...reasonsByLine.keys()].filter((line) => !reasonsByLine.has(line - 1)).sort((a, b) => a - b);
      return startLines.map((startLine) => {
        const reasons = new Set<string | undefined>();
        let end = startLine;
        while (reasonsByLine.has(end)) reasons.add(reasonsByLine.get(end++));
        const reason = [...reasons].filter(Boolean).slice(0, MAX_REASONS).join("; ");
        return { path, startLine, lines: lines.slice(startLine - 1, end - 1), reason };
      });
    });
  }
}

/** Moves a range boundary in direction `step` to join selected lines that are at most `MAX_GAP_LINES` away. */
function extendAcrossGap(line: number, step: number, ...selectedLineSets: { has(line: number): boolean }[]): number {
  for (let gap = 0; gap <= MAX_GAP_LINES; gap++) {
    if (selectedLineSets.some((lines) => lines.has(line + step * (gap + 1)))) return line + step * gap;
  }
  return line;
}
