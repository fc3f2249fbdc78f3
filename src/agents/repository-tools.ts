import type { ChangedFile, ChangeView } from "../change/change.ts";
import { resolvePath } from "../findings/anchor.ts";
import { splitLines } from "../git/diff.ts";
import { escapeLineBreaks } from "../prompts/sections.ts";
import { renderDiff } from "../prompts/unit-prompt.ts";
import { isNotebookPath } from "../syntax/notebook.ts";
import { globMatcher } from "../util/glob.ts";
import { createSearchTool } from "./search-tool.ts";
import type { ToolHandlers } from "./tools.ts";
import { truncateLine } from "./truncate-line.ts";

const MAX_PATHS = 200;

/** Creates tools that read only git objects. A truncated result ends with a note on how to get the rest. */
export function createRepositoryTools({ files, head, base }: ChangeView, maxCharacters: number): ToolHandlers {
  /** An undefined row is omitted. */
  function renderPage(rows: (string | undefined)[], startLine: number, endLine = rows.length): string {
    const pageRows: string[] = [];
    let remainingCharacters = maxCharacters;
    let lineNumber = Math.max(1, Math.floor(startLine));
    for (; lineNumber <= Math.min(endLine, rows.length) && remainingCharacters > 0; lineNumber++) {
      if (rows[lineNumber - 1] === undefined) continue;
      const row = truncateLine(rows[lineNumber - 1] ?? "");
      pageRows.push(row);
      remainingCharacters -= row.length + 1;
    }
    if (pageRows.length === 0)
      return lineNumber > Math.max(1, startLine)
        ? "Those lines have no cell source."
        : `There are only ${rows.length} lines.`;
    if (lineNumber <= Math.min(endLine, rows.length))
      pageRows.push(`[Stopped at line ${lineNumber - 1} of ${rows.length}. Continue with start_line=${lineNumber}.]`);
    return pageRows.join("\n");
  }

  return {
    async read_file({ file_path, start_line = 1, end_line, side }) {
      const snapshot = side === "old" ? base : head;
      const path = resolvePath(file_path, await snapshot.paths());
      if (path === undefined)
        return `There is no file ${escapeLineBreaks(file_path)} in the repository. Try find_files.`;
      const text = await snapshot.read(path);
      if (text === undefined) return "That file is too large to read, or is a submodule.";
      return renderPage(
        splitLines(text).map((line, index) =>
          line === "" && isNotebookPath(path) ? undefined : `${index + 1}: ${line}`,
        ),
        start_line,
        end_line,
      );
    },

    read_diff({ file_path, start_line = 1 }) {
      const file = findChangedFile(file_path, files);
      if (!file) return `${escapeLineBreaks(file_path)} is not among the changed files under review.`;
      const noteRows = file.condensed ? [`[This is ${file.condensed.note}.]`] : [];
      return renderPage([...noteRows, ...renderDiff(file.hunks).split("\n")], start_line);
    },

    async find_files({ glob }) {
      const matchingPaths = (await head.paths()).filter(globMatcher(glob));
      const truncationNote =
        matchingPaths.length > MAX_PATHS ? [`[${matchingPaths.length - MAX_PATHS} more. Narrow the glob.]`] : [];
      return (
        [...matchingPaths.slice(0, MAX_PATHS).map(escapeLineBreaks), ...truncationNote].join("\n") || "No file matches."
      );
    },

    search: createSearchTool(head, maxCharacters),
  };
}

function findChangedFile(reportedPath: string, files: readonly ChangedFile[]): ChangedFile | undefined {
  const path = resolvePath(
    reportedPath,
    files.map((file) => file.path),
  );
  return files.find((file) => file.path === path);
}
