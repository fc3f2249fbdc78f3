/**
 * Measures how much of the code that a benchmark's reference comments refer to is in a reviewer's first request.
 * Calls no model.
 *
 *   bun bench/reach.ts SET.json REPOSITORIES
 *
 * It parses the request text instead of relying on the planner's metadata.
 */
import { resolve } from "node:path";
import { renderBlocksText } from "../src/eval/blocks.ts";
import type { EvalLocation } from "../src/eval/case.ts";
import { readCaseSet } from "../src/eval/case-sets.ts";
import { RepositoryCache } from "../src/eval/repository-cache.ts";
import { sumValues } from "../src/eval/score.ts";
import { runGit } from "../src/git/command.ts";
import { splitLines } from "../src/git/diff.ts";
import { createSnapshot } from "../src/git/snapshot.ts";
import { Workspace } from "../src/git/workspace.ts";
import { type LineRange, parseOutline } from "../src/syntax/outline.ts";
import { createPrivateDirectory } from "../src/util/private-directory.ts";
import { estimateTokens } from "../src/util/tokens.ts";
import { env, findShownLineNumbers, previewChange } from "./first-request.ts";

const [setFile, repositoriesDirectory] = process.argv.slice(2);
if (!setFile || !repositoriesDirectory) throw new Error("Usage: bun bench/reach.ts SET.json REPOSITORIES");

/** Returns the innermost named function that contains all the lines, or else the innermost anonymous one. */
async function findEnclosingFunction(
  { file, start_line, end_line }: EvalLocation,
  lines: string[],
): Promise<LineRange | undefined> {
  const enclosingFunctions = (await parseOutline(file, lines))?.definitions.filter(
    ({ kind, startLine, endLine }) => kind === "function" && startLine <= start_line && end_line <= endLine,
  );
  return enclosingFunctions?.findLast(({ name }) => name) ?? enclosingFunctions?.at(-1);
}

function containsRange(shown: Set<number>, { startLine, endLine }: LineRange): boolean {
  return Array.from({ length: endLine - startLine + 1 }, (_, index) => startLine + index).every((line) =>
    shown.has(line),
  );
}

const repositories = new RepositoryCache(resolve(repositoriesDirectory), env);
const results: { scope: "lines" | "function"; assize: boolean; plain: boolean }[] = [];
const tokens = { assize: 0, plain: 0 };
const misses = [["Case", "Comment", "Missing", "Why"]];
const { cases } = await readCaseSet(setFile);
for (const evalCase of cases) {
  using checkoutDirectory = createPrivateDirectory();
  using workspaceDirectory = createPrivateDirectory();
  const { cwd, base, head, faults } = await repositories.checkOutCase(evalCase, checkoutDirectory.path);
  const { repository } = await Workspace.open(cwd, workspaceDirectory.path, env);
  const preview = await previewChange(cwd, base, head, evalCase);
  const diff = await repository.diffRevisions(base, head);
  tokens.assize += sumValues(preview.units, (unit) => unit.tokens);
  tokens.plain += estimateTokens((await runGit(["diff", "--unified=3", base, head], repository.options)).toString());

  for (const location of faults.flatMap(({ places }) => places)) {
    const { file, side, start_line, end_line } = location;
    const lines = splitLines((await createSnapshot(repository, side === "new" ? head : base).read(file)) ?? "");
    const changedFile = diff.find(({ path }) => path === file);
    const hunkLines = changedFile?.hunks
      .flatMap((hunk) => hunk.lines)
      .filter(({ kind }) => kind !== (side === "new" ? "removed" : "added"));
    const plainDiffLines = new Set(hunkLines?.map((line) => (side === "new" ? line.newLine : line.oldLine)));
    const requests = preview.units.map(({ text }) => findShownLineNumbers(text, location, lines));
    const ranges = {
      lines: { startLine: start_line, endLine: end_line },
      function: await findEnclosingFunction(location, lines),
    };
    for (const scope of ["lines", "function"] as const) {
      const range = ranges[scope];
      if (!range) continue;
      const isShownByAssize = requests.some((shown) => containsRange(shown, range));
      results.push({ scope, assize: isShownByAssize, plain: containsRange(plainDiffLines, range) });
      if (isShownByAssize) continue;
      const isInRange = (line: number) => range.startLine <= line && line <= range.endLine;
      const maxShownCount = Math.max(0, ...requests.map((shown) => [...shown].filter(isInRange).length));
      const reason =
        preview.skipped.find((skipped) => skipped.file === file)?.reason ??
        (range.endLine > lines.length
          ? `the file has ${lines.length} lines`
          : `${maxShownCount} of ${range.endLine - range.startLine + 1} lines shown; the diff contains ${[...plainDiffLines].filter(isInRange).length}`);
      misses.push([evalCase.id, `${file}:${start_line}-${end_line} (${side})`, scope, reason]);
    }
  }
}

const coverageRows = (["lines", "function"] as const).map((scope) => {
  const scopeResults = results.filter((result) => result.scope === scope);
  const formatCoverage = (source: "assize" | "plain") => {
    const hitCount = scopeResults.filter((result) => result[source]).length;
    return `${hitCount} of ${scopeResults.length} (${((100 * hitCount) / scopeResults.length).toFixed(1)}%)`;
  };
  return [scope, formatCoverage("assize"), formatCoverage("plain")];
});
const rows = [["", "Assize", "Three-line diff"], ...coverageRows, ["tokens", `${tokens.assize}`, `${tokens.plain}`]];
console.log(
  renderBlocksText([
    { title: "Misses", rows: misses },
    { title: `${cases.length} changes`, rows, isNumeric: true },
  ]),
);
