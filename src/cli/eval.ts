import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { modelSchema } from "../config/remote.ts";
import { TIERS } from "../config/schema.ts";
import { type ReportBlock, renderBlocksText } from "../eval/blocks.ts";
import type { CaseSet } from "../eval/case.ts";
import { EXIT_CODES } from "../findings/verdict.ts";
import { sanitizeLine, stringifySafeJson } from "../report/plain-text.ts";
import type { ReviewFlags } from "../run/options.ts";
import { getCacheDirectory } from "../util/cache-directory.ts";
import { getErrorMessage, UsageError } from "../util/errors.ts";
import { joinParagraphs } from "../util/text.ts";
import { createConfigOption, createProfileOption, createRunOptions } from "./change-flags.ts";
import { masker } from "./masker.ts";
import { assertFileWritable, writeOutputFile, writeStdout } from "./output.ts";

interface EvalFlags extends Pick<ReviewFlags, "config" | "tier" | "profile"> {
  history?: boolean;
  compare?: string[];
  html?: string;
  list?: boolean;
  out?: string;
  judge?: string;
  limit?: number;
  concurrency: number;
  budget?: number;
  budgetTokens?: number;
  repos?: string;
  prompt?: Record<string, string>;
  format: "text" | "json";
}

const DEFAULT_HISTORY_CASE_COUNT = 20;
/** An evaluation case is not a merge request, and must not be counted in a team's review metrics. */
const EXCLUDED_PLUGINS = ["gitlab", "github", "local", "telemetry", "braintrust"];
const RUN_ONLY_FLAGS = [
  "history",
  "list",
  "out",
  "judge",
  "limit",
  "budget",
  "budgetTokens",
  "prompt",
  "tier",
  "profile",
];

const HELP_TEXT = `
Examples:
  assize eval --limit 10 --judge anthropic/claude-sonnet-5-5     the shipped, model-labelled set
  assize eval cases/ --out runs/new-rule --config new-rule.yml   run it again to resume
  assize eval --history --budget 10
  assize eval --compare runs/today runs/new-rule

Exit codes: 0 every case was reviewed and judged, 2 a usage or configuration error, 3 some cases are incomplete.`;

export function createCommand(): Command {
  return new Command("eval")
    .description("measure precision and recall on a labelled set, or on this repository's own history")
    .argument(
      "[set]",
      "a directory of YAML cases, or a JSON file of regressions or in AACR-Bench's format (default: the shipped set)",
    )
    .option("--history", "review the commits whose lines were later fixed")
    .option("--list", "show the cases and their labels instead; calls no model")
    .option("--out <directory>", "where to store the run; pass an earlier run to resume (default: in assize-runs/)")
    .option("--judge <provider/model>", "the model that decides whether a finding matches a label", parseModelOption)
    .option(
      "--limit <cases>",
      `the maximum number of cases (default: all; with --history, ${DEFAULT_HISTORY_CASE_COUNT})`,
      parsePositiveInteger,
    )
    .option("--concurrency <cases>", "the number of cases to review concurrently", parsePositiveInteger, 4)
    .option("--budget <usd>", "the spending limit of this command, in US dollars", parseUsdAmount)
    .option("--budget-tokens <tokens>", "the token limit of this command", parsePositiveInteger)
    .option(
      "--repos <directory>",
      "the cache of clones, stored as owner/name; missing ones are cloned (default: ~/.cache/assize/repos)",
    )
    .addOption(createConfigOption().argParser((file) => (file ? resolve(file) : undefined)))
    .option("--prompt <agent=file>", "add a file's text to an agent's instructions (repeatable)", collectPromptOption)
    .addOption(new Option("--tier <tier>", "use this tier's reviewers for every case").choices(TIERS))
    .addOption(createProfileOption())
    .addOption(new Option("--compare <runs...>", "compare two runs; calls no model").conflicts(RUN_ONLY_FLAGS))
    .option("--html <file>", "where --compare writes its page (default: comparison.html in the second run)")
    .addOption(new Option("--format <format>", "the output format").choices(["text", "json"]).default("text"))
    .addHelpText("after", HELP_TEXT)
    .action(async (path: string | undefined, flags: EvalFlags) => {
      if (path !== undefined && (flags.history || flags.compare))
        throw new UsageError(`${flags.history ? "--history" : "--compare"} does not take a set. Remove ${path}.`);
      if (flags.compare) return runCompareCommand(flags.compare, flags);
      if (flags.html) throw new UsageError("--html requires --compare RUN_A RUN_B.");
      const caseSet = await loadCaseSet(path, flags);
      if (!flags.list) return runEvalCommand(caseSet, flags);
      const { buildCaseListBlocks } = await import("../eval/report.ts");
      await printResult(flags, caseSet, buildCaseListBlocks(caseSet));
    });
}

async function loadCaseSet(path: string | undefined, { history, limit }: EvalFlags): Promise<CaseSet> {
  if (history) {
    const { readHistorySet } = await import("../eval/history-set.ts");
    logProgress("Tracing fixes to the commits that introduced the defects.");
    return readHistorySet(process.cwd(), process.env, limit ?? DEFAULT_HISTORY_CASE_COUNT, masker);
  }
  const { readCaseSet } = await import("../eval/case-sets.ts");
  const caseSet = await readCaseSet(path);
  return { ...caseSet, cases: caseSet.cases.slice(0, limit) };
}

async function runEvalCommand(caseSet: CaseSet, flags: EvalFlags): Promise<void> {
  const { env } = process;
  const { config, tier, profile, judge, concurrency } = flags;

  const [options, { runEvaluation }, { summarizeEvalRun }, { buildSummaryBlocks }] = await Promise.all([
    createRunOptions("review", { config, tier, profile }),
    import("../eval/evaluate.ts"),
    import("../eval/summary.ts"),
    import("../eval/report.ts"),
  ]);
  masker.addSecret(env.BRAINTRUST_API_KEY ?? "");
  const outputDirectory = flags.out || join("assize-runs", new Date().toISOString().slice(0, 19).replaceAll(":", "-"));
  const repositoriesDirectory = resolve(flags.repos || join(getCacheDirectory(env), "repos"));
  const budget = { usd: flags.budget ?? Infinity, tokens: flags.budgetTokens ?? Infinity };
  const plugins = options.plugins.filter(({ name }) => !EXCLUDED_PLUGINS.includes(name));
  const summary = summarizeEvalRun(
    await runEvaluation(
      {
        set: caseSet,
        outputDirectory,
        repositoriesDirectory,
        judge,
        concurrency,
        budget,
        prompts: flags.prompt ?? {},
        logProgress,
      },
      { ...options, plugins },
    ),
  );
  await printResult(flags, summary, buildSummaryBlocks(summary));
  if (summary.cases.completed === summary.cases.total && summary.unjudged_pairs === 0) return;
  logProgress(`To finish the run, repeat the command with --out ${outputDirectory}`);
  process.exitCode = EXIT_CODES.failed;
}

async function runCompareCommand(
  [firstDirectory, secondDirectory, ...extraDirectories]: string[],
  flags: EvalFlags,
): Promise<void> {
  if (!firstDirectory || !secondDirectory || extraDirectories.length > 0)
    throw new UsageError("--compare takes two runs: --compare RUN_A RUN_B.");
  const [{ readEvalRun }, { compareRuns }, { buildComparisonBlocks }, { renderComparisonPage }] = await Promise.all([
    import("../eval/run-directory.ts"),
    import("../eval/compare.ts"),
    import("../eval/report.ts"),
    import("../eval/comparison-page.ts"),
  ]);
  const comparison = compareRuns(readEvalRun(firstDirectory), readEvalRun(secondDirectory));
  const htmlPath = flags.html || join(secondDirectory, "comparison.html");
  assertFileWritable("--html", htmlPath);
  writeOutputFile(htmlPath, renderComparisonPage(comparison));
  const { title, introBlocks, detailBlocks } = buildComparisonBlocks(comparison);
  await printResult(flags, comparison, [title, ...detailBlocks, ...introBlocks]);
  logProgress(`The page is at ${htmlPath}`);
}

function printResult({ format }: EvalFlags, data: object, blocks: ReportBlock[]): Promise<void> {
  return writeStdout(masker.maskKnownSecrets(format === "json" ? stringifySafeJson(data) : renderBlocksText(blocks)));
}

function logProgress(line: string): void {
  process.stderr.write(`${sanitizeLine(masker.maskKnownSecrets(line))}\n`);
}

function parsePositiveInteger(value: string): number {
  if (/^[1-9]\d*$/.test(value)) return Number(value);
  throw new InvalidArgumentError("Expected a positive integer, in digits only.");
}

function parseUsdAmount(value: string): number {
  const amount = Number(value.replace(/^\$/, ""));
  if (amount > 0) return amount;
  throw new InvalidArgumentError("Expected a positive amount in US dollars, such as 12.50.");
}

function parseModelOption(value: string): string {
  if (modelSchema.safeParse(value).success) return value;
  throw new InvalidArgumentError("Expected provider/model, such as custom/my-model.");
}

function collectPromptOption(value: string, prompts: Record<string, string> = {}): Record<string, string> {
  const [, agent, file] = /^([\w-]+)=(.+)$/.exec(value) ?? [];
  if (!agent || !file) throw new InvalidArgumentError("Expected agent=file, such as security=stricter.md.");
  try {
    const text = new TextDecoder().decode(readFileSync(file)).trim();
    return { ...prompts, [agent]: joinParagraphs(prompts[agent], text) };
  } catch (error) {
    throw new InvalidArgumentError(`The file cannot be read (${getErrorMessage(error)}).`);
  }
}
