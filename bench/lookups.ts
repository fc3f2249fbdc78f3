/**
 * Measures the share of a model's recorded lookups that the first request answers. Calls no model.
 *
 *   bun bench/lookups.ts CASES.json [AGENT]
 *
 * CASES.json is `{ cases: [{ id, repository, base, head, conversations: [{ agent, files, turns }] }] }`. `repository` is
 * a local path, `files` are the changed files of the conversation's unit, and each of `turns` lists the calls of one
 * response as `{ tool, ...arguments }`. AGENT defaults to code_quality.
 *
 * A search is answered if the request has every matching line; one without a match, if the request states that absence.
 * A read is answered if the request has 80% of its non-blank lines. A turn is answered if all its lookups are. The
 * score is conservative where a model needs only part of a result, and it cannot show that a model trusts the request.
 */
import { z } from "zod";
import { renderBlocksText } from "../src/eval/blocks.ts";
import { sumValues } from "../src/eval/score.ts";
import { splitLines } from "../src/git/diff.ts";
import { createSnapshot, type Snapshot } from "../src/git/snapshot.ts";
import { Workspace } from "../src/git/workspace.ts";
import { globMatcher } from "../src/util/glob.ts";
import { createPrivateDirectory } from "../src/util/private-directory.ts";
import { env, findShownLineNumbers, previewChange } from "./first-request.ts";

const MIN_READ_COVERAGE = 0.8;
const MAX_SEARCH_MATCHES = 100;

const lookupSchema = z.object({
  tool: z.string(),
  pattern: z.string().optional(),
  patterns: z.array(z.string()).optional(),
  regex: z.boolean().optional(),
  glob: z.string().optional(),
  file_path: z.string().optional(),
  start_line: z.number().optional(),
  end_line: z.number().optional(),
  side: z.enum(["new", "old"]).optional(),
});
const conversationSchema = z.object({
  agent: z.string(),
  files: z.array(z.string()),
  turns: z.array(z.array(lookupSchema)),
});
const caseSchema = z.object({
  id: z.string(),
  repository: z.string(),
  base: z.string(),
  head: z.string(),
  conversations: z.array(conversationSchema),
});
type Lookup = z.infer<typeof lookupSchema>;
type Snapshots = Record<"new" | "old", Snapshot>;

/** Returns the line numbers of `file` that the request has, as code or in a list of uses. */
async function findKnownLines(request: string, file: string, side: "new" | "old", snapshots: Snapshots) {
  const lines = splitLines((await snapshots[side].read(file)) ?? "");
  const knownLines = findShownLineNumbers(request, { file, side }, lines);
  for (const [, path, rows = ""] of extractUsageSection(request).matchAll(/^ (\S.*)\n((?: {2}\d+: .*\n)+)/gm))
    if (path === file && side === "new") for (const [row] of rows.matchAll(/^ {2}\d+/gm)) knownLines.add(Number(row));
  return { lines, knownLines };
}

function extractUsageSection(request: string): string {
  return /^<identifier_uses.*\n([\s\S]*?)^<\/identifier_uses>/m.exec(request)?.[1] ?? "";
}

/** Each pattern of a search, and each alternative outside parentheses, counts as one lookup. */
function splitAlternatives({ pattern, patterns = [], ...lookup }: Lookup): Lookup[] {
  if (lookup.tool !== "search") return [lookup];
  return [pattern ?? [], patterns]
    .flat()
    .flatMap((text) => (lookup.regex && text.match(/(?:\\.|\((?:\\.|[^()])*\)|[^|])+/g)) || text)
    .map((alternative) => ({ ...lookup, pattern: alternative }));
}

/** Returns the share of the lookup's result that `request` has. */
async function measureCoverage(lookup: Lookup, request: string, snapshots: Snapshots): Promise<number> {
  const { tool, file_path: file = "", side = "new", start_line = 1, end_line = Infinity } = lookup;
  if (tool === "read_diff") return Number(request.includes(`<changed_file path="${file}"`));
  if (tool === "read_file") {
    const { lines, knownLines } = await findKnownLines(request, file, side, snapshots);
    const readLines = lines.flatMap((text, index) =>
      text.trim() && start_line <= index + 1 && index < end_line ? index + 1 : [],
    );
    return readLines.filter((line) => knownLines.has(line)).length / Math.max(readLines.length, 1);
  }
  if (tool !== "search") return 0;
  const { pattern = "", regex } = lookup;
  const matchesGlob = lookup.glob ? globMatcher(lookup.glob) : () => true;
  const matches = await snapshots.new
    .search({ patterns: [pattern], regex, keep: async ({ path }) => matchesGlob(path), limit: MAX_SEARCH_MATCHES })
    .catch(() => []);
  if (matches.length === 0) {
    const absentNames = /^No occurrence remains in the repository: (.*)/m
      .exec(extractUsageSection(request))?.[1]
      ?.split(/\*?(?:, |$)/);
    return Number(absentNames?.includes(pattern) ?? false);
  }
  let knownCount = 0;
  for (const [path, fileMatches] of Map.groupBy(matches, (match) => match.path)) {
    const { knownLines } = await findKnownLines(request, path, "new", snapshots);
    knownCount += fileMatches.filter(({ line }) => knownLines.has(line)).length;
  }
  return knownCount / matches.length;
}

const [casesFile, agentName = "code_quality"] = process.argv.slice(2);
if (!casesFile) throw new Error("Usage: bun bench/lookups.ts CASES.json [AGENT]");
const { cases } = z.object({ cases: z.array(caseSchema) }).parse(await Bun.file(casesFile).json());
/** By conversation, turn and lookup. */
const results: { coverage: number; isAnswered: boolean }[][][] = [];
const unitTokens: number[] = [];
const lookupRows = [["Case", "Turn", "Shown", "Lookup"]];
for (const { id, repository: cwd, base, head, conversations } of cases) {
  using workspaceDirectory = createPrivateDirectory();
  const { repository } = await Workspace.open(cwd, workspaceDirectory.path, env);
  const snapshots = { new: createSnapshot(repository, head), old: createSnapshot(repository, base) };
  const { units } = await previewChange(cwd, base, head);
  unitTokens.push(...units.map(({ tokens }) => tokens));
  for (const { files, turns } of conversations.filter(({ agent }) => agent === agentName)) {
    const countSharedFiles = (unit: { files: string[] }) => unit.files.filter((file) => files.includes(file)).length;
    const request = units.toSorted((a, b) => countSharedFiles(b) - countSharedFiles(a))[0]?.text ?? "";
    const turnResults = [];
    for (const [turnIndex, lookups] of turns.entries()) {
      const lookupResults = [];
      for (const lookup of lookups.flatMap(splitAlternatives)) {
        const coverage = await measureCoverage(lookup, request, snapshots);
        lookupResults.push({ coverage, isAnswered: coverage >= (lookup.tool === "read_file" ? MIN_READ_COVERAGE : 1) });
        lookupRows.push([id, `${turnIndex + 1}`, `${Math.round(coverage * 100)}%`, Object.values(lookup).join(" ")]);
      }
      turnResults.push(lookupResults);
    }
    results.push(turnResults);
  }
}

function formatShare(groups: { isAnswered: boolean }[][]): string {
  const count = groups.filter((group) => group.every(({ isAnswered }) => isAnswered)).length;
  return `${count} of ${groups.length} (${Math.round((100 * count) / Math.max(groups.length, 1))}%)`;
}
const lookupResults = results.flat(2);
const meanCoverage = sumValues(lookupResults, ({ coverage }) => coverage) / Math.max(lookupResults.length, 1);
const rows = [
  ["Measure", agentName],
  ["lookups answered", formatShare(lookupResults.map((result) => [result]))],
  ["lookup turns answered", formatShare(results.flat())],
  ["conversations with no lookup left", formatShare(results.map((turns) => turns.flat()))],
  ["mean share of a result shown", `${Math.round(meanCoverage * 100)}%`],
  ["mean unit prompt tokens", `${Math.round(sumValues(unitTokens, (tokens) => tokens) / unitTokens.length)}`],
];
console.log(
  renderBlocksText([
    { title: "Lookups", rows: lookupRows },
    { title: `${cases.length} changes`, rows, isNumeric: true },
  ]),
);
