import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { z } from "zod";
import type { Tier } from "../../src/config/schema.ts";
import { getChangedLines } from "../../src/git/diff.ts";
import { UsageError } from "../../src/util/errors.ts";
import { createAssizeCommandFactory, formatRangeFlags, planSchema } from "./assize.ts";
import { CHANGE_SIZES, generateChange } from "./generate-change.ts";
import type { Passage } from "./lookups.ts";
import { measureCommand } from "./measure-command.ts";
import { createExclusionFlags, listOcrReviewedPaths } from "./ocr.ts";
import { Provider } from "./provider.ts";
import { BenchRepo, type CommitRange, runGitInDirectory } from "./repository.ts";
import type { SuspectLine } from "./reviewer.ts";
import { fixFirstDefect, selectSuspectLines, selectUnpredictableFile } from "./suspect-lines.ts";

const casesSchema = z.array(
  z.object({ name: z.string().optional(), repo: z.string(), base: z.string(), head: z.string() }),
);

export interface CaseSource {
  name: string;
  open(): Promise<{ repo: BenchRepo } & CommitRange>;
}

interface Version {
  range: CommitRange;
  suspectLines: SuspectLine[];
}

/** A change and the inputs of all its scenarios. */
export interface Case {
  name: string;
  repo: BenchRepo;
  tier: Tier;
  changedLineCount: number;
  /** The number of files that each tool reviews. */
  fileCounts: { assize: number; ocr: number; ocrSame: number };
  /** The flags that make `ocr` review the same files as Assize. Empty if it does so by default. */
  sameFilesFlags: string[];
  unpredictableFile: Passage;
  life: Record<"opened" | "fixed" | "rebased", Version>;
}

export async function resolveCaseSources(flags: {
  repo?: string;
  commit?: string[];
  range?: string[];
  cases?: string;
}): Promise<CaseSource[]> {
  const { repo, commit = [], range = [], cases } = flags;
  if (!repo && commit.length + range.length > 0) throw new UsageError("--commit and --range need --repo DIR.");
  if (repo && commit.length + range.length === 0)
    throw new UsageError("--repo needs --commit REV or --range BASE..HEAD.");
  if (!repo && !cases)
    return Object.entries(CHANGE_SIZES).map(([name, changeSize]) => ({ name, open: () => generateChange(changeSize) }));

  const revisionPairs = range.map((text) => {
    const [base, head] = text.split(/\.{2,3}/);
    if (!base || !head) throw new UsageError(`--range must have the form BASE..HEAD, but is ${text}.`);
    return [base, head] as const;
  });
  const flagCases = [...commit.map((head) => [`${head}^`, head] as const), ...revisionPairs].map(([base, head]) => ({
    repo: repo ?? "",
    base,
    head,
  }));
  return [...flagCases, ...(cases ? await readCases(cases) : [])].map(createCaseSource);
}

async function readCases(file: string) {
  const parsed = casesSchema.safeParse(
    await Bun.file(file)
      .json()
      .catch(() => undefined),
  );
  if (!parsed.success) throw new UsageError(`${file} must be a JSON list of {"name", "repo", "base", "head"}.`);
  return parsed.data.map((entry) => ({ ...entry, repo: resolve(dirname(file), entry.repo) }));
}

function createCaseSource({ name, repo, base, head }: z.infer<typeof casesSchema>[number]): CaseSource {
  if (!existsSync(repo)) throw new UsageError(`The repository directory ${repo} does not exist.`);
  return {
    name: name ?? `${basename(resolve(repo))} ${head.slice(0, 8)}`,
    open: async () => ({
      repo: await BenchRepo.create(repo),
      base: await runGitInDirectory(repo, ["merge-base", base, head]),
      head: await runGitInDirectory(repo, ["rev-parse", `${head}^{commit}`]),
    }),
  };
}

export async function prepareCase({ name, open }: CaseSource): Promise<Case> {
  const { repo, ...range } = await open();
  const command = createAssizeCommandFactory({
    cwd: repo.dir,
    args: ["plan", "--format", "json", ...formatRangeFlags(range)],
  });
  const plan = await measureCommand(command, new Provider(), () => ({ label: "plan" }));
  const { tier, skipped } = planSchema.parse(JSON.parse(plan.stdout));
  const skippedPaths = skipped.map(({ file }) => file);
  const reviewedFiles = (await repo.objects.diffRevisions(range.base, range.head)).filter(
    ({ path, hunks }) => hunks.length > 0 && !skippedPaths.includes(path),
  );

  const flags = await createExclusionFlags(skippedPaths);
  const ocrDefaultPaths = await listOcrReviewedPaths({ cwd: repo.dir, ...range, flags: [] });
  const ocrSamePaths = await listOcrReviewedPaths({ cwd: repo.dir, ...range, flags });
  const suspectLines = await selectSuspectLines(
    repo,
    range,
    ocrDefaultPaths.intersection(new Set(reviewedFiles.map(({ path }) => path))),
    2,
  );
  const fixed = await fixFirstDefect(repo, range, suspectLines);
  return {
    name,
    repo,
    tier,
    changedLineCount: reviewedFiles.reduce((sum, { hunks }) => sum + getChangedLines(hunks).length, 0),
    fileCounts: { assize: reviewedFiles.length, ocr: ocrDefaultPaths.size, ocrSame: ocrSamePaths.size },
    sameFilesFlags: ocrSamePaths.symmetricDifference(ocrDefaultPaths).size > 0 ? flags : [],
    unpredictableFile: await selectUnpredictableFile(repo, range),
    life: { opened: { range, suspectLines }, fixed, rebased: { ...fixed, range: await repo.rebase(fixed.range) } },
  };
}
