import type { ChangedFile, IdentifiedHunk } from "../change/change.ts";
import type { DiffLine } from "../git/diff.ts";
import type { Excerpt, ReviewJob, ReviewUnit } from "../protocol/job.ts";
import { joinParagraphs } from "../util/text.ts";
import { renderSection } from "./sections.ts";
import { renderUsages } from "./usage-prompt.ts";

const FILE_MODE_NAMES: Record<string, string> = {
  100644: "plain file",
  100755: "executable",
  120000: "symlink",
  160000: "submodule",
};
const DIFF_MARKERS = { added: "+", removed: "-", context: " " };
const SUMMARY_MARKER = "# ";
const SUMMARY_INSTRUCTIONS =
  "A diff line that starts with # is not in the file: it summarises a change to a lock file's packages, or to a file's name, mode or existence. Review it too. A name or a mode decides whether a file is imported, discovered by a framework or run, so search for what relied on the old one. To report it, quote that line without the #.";

/** Renders the prompt prefix that all agents of `unit` share. */
export function renderUnitPrompt(job: Pick<ReviewJob, "promptPreamble" | "files">, unit: ReviewUnit): string {
  const excerpts = Map.groupBy(unit.excerpts, (excerpt) => excerpt.path);
  const changedSections = unit.parts.map(({ file: index, hunks }) => {
    const file = job.files[index];
    if (!file) return "";
    const fileExcerpts = excerpts.get(file.path) ?? [];
    excerpts.delete(file.path);
    return renderChangedFile(file, hunks, fileExcerpts);
  });
  const relatedSections = [...excerpts].map(([path, fileExcerpts]) =>
    renderSection(
      "related_code",
      fileExcerpts.flatMap(({ startLine, reason, lines }) => [renderLabel(startLine, reason), ...lines]).join("\n"),
      { path },
    ),
  );
  const hasSummary = unit.parts.some(({ hunks }) => hunks.some(({ summary }) => summary));
  return joinParagraphs(
    job.promptPreamble,
    unit.guidance,
    hasSummary && SUMMARY_INSTRUCTIONS,
    ...changedSections,
    ...relatedSections,
    renderUsages(unit, job.files),
  );
}

function renderChangedFile(file: ChangedFile, hunks: readonly IdentifiedHunk[], excerpts: readonly Excerpt[]): string {
  return renderSection("changed_file", renderDiff(hunks, excerpts), {
    path: file.path,
    status: file.status,
    from: file.status === "renamed" ? file.oldPath : undefined,
    mode: describeFileMode(file),
    condensed: file.condensed?.note,
    note:
      hunks.length < file.hunks.length ? "only some of its changes are marked here; read_diff shows all" : undefined,
  });
}

/** Returns undefined for a regular file whose mode is unchanged. */
function describeFileMode({ oldMode, newMode }: ChangedFile): string | undefined {
  const [oldModeName, newModeName] = [FILE_MODE_NAMES[oldMode], FILE_MODE_NAMES[newMode]];
  if (oldModeName && newModeName && oldModeName !== newModeName) return `${newModeName}, was ${oldModeName}`;
  return newMode === "100644" ? undefined : newModeName;
}

function renderLabel(line: number, reason: string | undefined): string {
  return reason ? `@@ line ${line}: ${reason}` : `@@ line ${line}`;
}

/** Renders a unified diff with `excerpts` merged in as context lines, so that no line is sent twice. */
export function renderDiff(hunks: readonly IdentifiedHunk[], excerpts: readonly Excerpt[] = []): string {
  const hunkLines = hunks.flatMap((hunk) => hunk.lines);
  const hunkLineNumbers = new Set(hunkLines.filter((line) => line.kind !== "removed").map((line) => line.newLine));
  const contextLines = excerpts
    .flatMap(({ startLine, lines }) =>
      lines.map((text, index) => ({ kind: "context" as const, text, newLine: startLine + index })),
    )
    .filter((line) => !hunkLineNumbers.has(line.newLine));
  const reasons = new Map(excerpts.map(({ startLine, reason }) => [startLine, reason]));
  const lines: Omit<DiffLine, "oldLine">[] = [...hunkLines, ...contextLines].sort((a, b) => a.newLine - b.newLine);

  const rows = hunks.flatMap(({ summary = [] }) => summary.map((line) => SUMMARY_MARKER + line));
  let expectedLine = 1;
  for (const { kind, text, newLine } of lines) {
    if (newLine > expectedLine) rows.push(renderLabel(newLine, reasons.get(newLine)));
    rows.push(DIFF_MARKERS[kind] + text);
    expectedLine = kind === "removed" ? newLine : newLine + 1;
  }
  return rows.join("\n");
}
