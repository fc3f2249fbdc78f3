import { Command, Option } from "commander";
import { getErrorMessage, UsageError } from "../../src/util/errors.ts";
import { type Case, prepareCase, resolveCaseSources } from "./cases.ts";
import { describeMachine } from "./markdown.ts";
import { installOcr, OCR_VERSION } from "./ocr.ts";
import { parsePositiveInteger, reportFailure, runProgram } from "./program.ts";
import { CACHE_KINDS, type CacheKind } from "./provider.ts";
import { RunScheduler, SCENARIOS, type Scenario, ScenarioRunner } from "./scenarios.ts";
import { renderCasesTable, renderTargetsTable, renderTrace } from "./tables.ts";

type Flags = Parameters<typeof resolveCaseSources>[0] & {
  only: Scenario[];
  case?: string[];
  cache: CacheKind;
  jobs: number;
  trace?: boolean;
};

async function runComparison(flags: Flags): Promise<void> {
  const sources = (await resolveCaseSources(flags)).filter(
    ({ name }) => flags.case?.some((part) => name.includes(part)) ?? true,
  );
  if (sources.length === 0) throw new UsageError("No case is selected. Check --case and --cases.");
  await installOcr();
  // Prepare every case before the first run, because preparation uses CPU and would distort the timings.
  const cases: Case[] = [];
  for (const source of sources) {
    cases.push(
      ...(await prepareCase(source).then(
        (benchmarkCase) => [benchmarkCase],
        (error) => reportFailure(`${source.name}: ${getErrorMessage(error)}`),
      )),
    );
  }

  const traces: string[] = [];
  const scheduler = new RunScheduler(flags.jobs, (name, measurement) => {
    console.error(`${name}: ${measurement.seconds.toFixed(1)} s`);
    if (flags.trace) traces.push(renderTrace(name, measurement));
  });
  const pendingResults = cases.flatMap((benchmarkCase) => {
    const runner = new ScenarioRunner(benchmarkCase, scheduler, flags.cache);
    return flags.only.map((scenario) => runner.runScenario(scenario).then((result) => [result], reportFailure));
  });
  const results = (await Promise.all(pendingResults)).flat();

  const heading = `Simulated model with a ${flags.cache} cache; \`ocr\` ${OCR_VERSION}; ${flags.jobs} concurrent runs; ${describeMachine()}.`;
  const warning = process.exitCode
    ? ["**Some runs failed and are omitted, so these figures must not be published.**"]
    : [];
  await Bun.write(
    Bun.stdout,
    `${[heading, ...warning, renderTargetsTable(results), renderCasesTable(results), ...traces.sort()].join("\n\n")}\n`,
  );
}

await runProgram(
  new Command("npm run bench --")
    .description("Runs Assize and open-code-review side by side on a simulated model. See docs/performance.md.")
    .option("--repo <dir>", "take the changes from this repository, not from a generated one")
    .option("--commit <revs...>", "commits of --repo, each against its parent")
    .option("--range <base..head...>", "ranges of --repo, each from its merge base")
    .option("--cases <file>", 'a JSON list of {"name", "repo", "base", "head"}')
    .option("--case <parts...>", "only the cases with one of these in their name")
    .addOption(new Option("--only <scenarios...>", "only these scenarios").choices(SCENARIOS).default(SCENARIOS, "all"))
    .addOption(new Option("--cache <kind>", "the simulated prompt cache").choices(CACHE_KINDS).default("breakpoint"))
    .option("--jobs <count>", "maximum number of concurrent runs", parsePositiveInteger, 8)
    .option("--trace", "add a timeline of every request")
    .action(runComparison),
);
