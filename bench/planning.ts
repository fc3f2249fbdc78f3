/**
 * Times the diff, the units and the context packs of one change, each run in a new process.
 *
 *   bun bench/planning.ts [--files 5000] [--changed 20] [--runs 5]
 *   bun bench/planning.ts --repo DIR --commit REV [--base REV] [--show]
 */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { runGit } from "../src/git/command.ts";
import { createSnapshot } from "../src/git/snapshot.ts";
import { Workspace } from "../src/git/workspace.ts";
import { Masker } from "../src/secrets/masker.ts";

const LIMITS = { maxFiles: 10, maxTokens: 32_000 };
const PACK_TOKENS = 12_800;
const FUNCTIONS_PER_FILE = 10;

const { values: flags } = parseArgs({
  options: {
    files: { type: "string", default: "5000" },
    changed: { type: "string", default: "20" },
    runs: { type: "string", default: "5" },
    repo: { type: "string" },
    commit: { type: "string", default: "HEAD" },
    base: { type: "string" },
    show: { type: "boolean" },
    once: { type: "boolean" },
  },
});
const base = flags.base ?? `${flags.commit}^`;

async function planOnce(repo: string, tempDirectory: string) {
  const workspace = await Workspace.open(repo, join(tempDirectory, "git"), process.env);
  const [from, to] = await Promise.all([workspace.resolve(base), workspace.resolve(flags.commit)]);
  if (!from || !to) throw new Error(`Cannot resolve ${base} or ${flags.commit} in ${repo}. Check --base and --commit.`);
  const { repository } = workspace;

  const start = performance.now();
  const [{ partitionIntoUnits }, { buildContextPacks }, { estimateLineTokens }] = await Promise.all([
    import("../src/planning/units.ts"),
    import("../src/planning/context/pack.ts"),
    import("../src/planning/context/excerpts.ts"),
  ]);
  const masker = new Masker();
  let filesRead = 0;
  const createMaskedSnapshot = (revision: string) =>
    createSnapshot(repository, revision, (text, path) => {
      filesRead++;
      return masker.maskAllSecrets(text, path);
    });
  const files = (await repository.diffRevisions(from, to)).map((file) => ({
    ...file,
    hunks: file.hunks.map((hunk, index) => ({ ...hunk, id: `${file.path}#${index}` })),
  }));
  const view = { files, head: createMaskedSnapshot(to), base: createMaskedSnapshot(from) };
  const diffEnd = performance.now();
  const parts = files.filter(({ hunks }) => hunks.length > 0).map((file) => ({ file, hunks: file.hunks }));
  const units = await partitionIntoUnits(parts, view, LIMITS);
  const unitsEnd = performance.now();
  const packs = await buildContextPacks(units, view, PACK_TOKENS);
  const end = performance.now();

  for (const [index, pack] of flags.show ? packs.entries() : []) {
    console.error(`\n# ${units[index]?.map(({ file }) => file.path).join(" ")}`);
    for (const { path, startLine, lines, reason } of pack.excerpts)
      console.error(`## ${path}:${startLine} ${reason}\n${lines.join("\n")}`);
  }
  return {
    totalMs: end - start,
    diffMs: diffEnd - start,
    unitsMs: unitsEnd - diffEnd,
    packsMs: end - unitsEnd,
    files: (await view.head.paths()).length,
    changed: files.length,
    units: units.length,
    filesRead,
    excerptTokens: packs
      .flatMap(({ excerpts }) => excerpts)
      .reduce((sum, { lines }) => lines.reduce((total, line) => total + estimateLineTokens(line), sum), 0),
    peakMb: process.resourceUsage().maxRSS / 1024,
  };
}

/** Returns about 4 KB of TypeScript that calls three other modules. `isEdited` changes one signature and one body. */
function generateModule(moduleIndex: number, moduleCount: number, isEdited: boolean): string {
  const importedIndexes = [1, 37, 1009].map((step) => (moduleIndex + step) % moduleCount);
  const imports = importedIndexes.map(
    (other) => `import { loadPart${other}x0, loadPart${other}x1 } from "../../${getModulePath(other)}";`,
  );
  const functions = Array.from(
    { length: FUNCTIONS_PER_FILE },
    (_, index) => `/** Sums part ${index} of the rows, from the cache where it can. */
export function loadPart${moduleIndex}x${index}(rows: Row[], cache: Map<string, number>${isEdited && index === 0 ? ", limit: number" : ""}) {
  let total = cache.get("part-${moduleIndex}-${index}") ?? 0;
  for (const row of rows) {
    if (row.hidden) continue;
    total += loadPart${importedIndexes[index % 3]}x${index % 2}(row.children, cache)${isEdited && index === 1 ? " * 2" : ""};
  }
  return Math.round(total * ${moduleIndex + index}) / 100;
}`,
  );
  return `${imports.join("\n")}\n\n${functions.join("\n\n")}\n`;
}

function getModulePath(index: number): string {
  return `src/area${Math.floor(index / 25)}/module${index}.ts`;
}

async function generateRepository(repo: string, moduleCount: number, changedCount: number): Promise<string> {
  const formatCommit = (indices: number[], isEdited: boolean) => [
    "commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n",
    ...indices.map((index) => {
      const text = generateModule(index, moduleCount, isEdited);
      return `M 100644 inline ${getModulePath(index)}\ndata ${text.length}\n${text}\n`;
    }),
  ];
  const selectEvenlySpacedIndexes = (length: number) =>
    Array.from({ length }, (_, index) => Math.floor((index * moduleCount) / length));
  const input = [
    ...formatCommit(selectEvenlySpacedIndexes(moduleCount), false),
    ...formatCommit(selectEvenlySpacedIndexes(changedCount), true),
  ].join("");
  await runGit(["init", "--bare", "--initial-branch=main"], { cwd: repo, env: process.env });
  await runGit(["fast-import", "--quiet"], { cwd: repo, env: process.env, input });
  return repo;
}

async function measureMedianRun(repo: string): Promise<unknown> {
  const runs: { totalMs: number }[] = [];
  for (let run = 0; run < Number(flags.runs); run++) {
    const args = [import.meta.path, "--once", "--repo", repo, "--commit", flags.commit, "--base", base];
    runs.push(await Bun.$`${process.execPath} ${args}`.json());
  }
  return runs.sort((a, b) => a.totalMs - b.totalMs)[Math.floor(runs.length / 2)];
}

const tempDirectory = await mkdtemp(join(tmpdir(), "assize-planning-"));
try {
  const repo = flags.repo
    ? resolve(flags.repo)
    : await generateRepository(tempDirectory, Number(flags.files), Number(flags.changed));
  const result = flags.once || flags.show ? await planOnce(repo, tempDirectory) : await measureMedianRun(repo);
  console.log(JSON.stringify(result, (_, value) => (typeof value === "number" ? Math.round(value) : value)));
} finally {
  await rm(tempDirectory, { recursive: true, force: true });
}
