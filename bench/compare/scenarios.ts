import pLimit, { type LimitFunction } from "p-limit";
import { MODEL_CLASSES } from "../../src/config/remote.ts";
import { DEFAULT_MODELS } from "../../src/models/catalog.ts";
import { getErrorMessage } from "../../src/util/errors.ts";
import { formatRangeFlags, type Invocation, reviewWithAssize } from "./assize.ts";
import type { Case } from "./cases.ts";
import { MergeRequest } from "./gitlab.ts";
import type { Measurement, Observer } from "./measure-command.ts";
import { reviewWithOcr } from "./ocr.ts";
import { type CacheKind, DEFAULT_PRICE, type Price, Provider } from "./provider.ts";
import { type CommitRange, createTempDirectory } from "./repository.ts";
import type { ReviewScript } from "./reviewer.ts";

export const SCENARIOS = ["findings", "clean", "life", "unpredictable", "mix"] as const;
export type Scenario = (typeof SCENARIOS)[number];

/** Each tool's runs, in order: three in the `life` scenario, otherwise one. */
export interface ScenarioResult {
  case: Case;
  scenario: Scenario;
  assize: Measurement[];
  ocr: Measurement[];
  ocrSame: Measurement[];
}

/** Limits concurrent runs, and serializes their CPU-bound startup, which ends at the first model request. */
export class RunScheduler {
  readonly #limitRuns: LimitFunction;
  readonly #limitStartups = pLimit(1);

  constructor(
    concurrency: number,
    private readonly onDone: (name: string, measurement: Measurement) => void,
  ) {
    this.#limitRuns = pLimit(concurrency);
  }

  run(name: string, runTool: (observer: Observer) => Promise<Measurement>): Promise<Measurement> {
    return this.#limitRuns(async () => {
      const started = Promise.withResolvers<void>();
      await new Promise<void>((resolve) =>
        this.#limitStartups(() => {
          resolve();
          return started.promise;
        }),
      );
      try {
        const measurement = await runTool({ onRequest: started.resolve });
        this.onDone(name, measurement);
        return measurement;
      } catch (error) {
        throw new Error(`${name}: ${getErrorMessage(error)}`);
      } finally {
        started.resolve();
      }
    });
  }
}

/** Runs one case's scenarios. Each run has its own provider, and therefore its own cache. */
export class ScenarioRunner {
  /** `ocr` keeps no state between runs, so scenarios with the same target and script share one run. */
  readonly #ocrRuns = new Map<string, Promise<Measurement>>();

  constructor(
    private readonly benchmarkCase: Case,
    private readonly scheduler: RunScheduler,
    private readonly cacheKind: CacheKind,
  ) {}

  async runScenario(scenario: Scenario): Promise<ScenarioResult> {
    const steps = this.#listSteps(scenario);
    const runOcrSteps = (flags: string[]) => Promise.all(steps.map((step) => this.#runOcr(step, flags)));
    const [assize, ocr, ocrSame] = await Promise.all([
      this.#runAssize(scenario, steps),
      runOcrSteps([]),
      runOcrSteps(this.benchmarkCase.sameFilesFlags),
    ]);
    return { case: this.benchmarkCase, scenario, assize, ocr, ocrSame };
  }

  #listSteps(scenario: Scenario): Step[] {
    const { life, unpredictableFile } = this.benchmarkCase;
    const { range, suspectLines } = life.opened;
    if (scenario === "life") {
      return Object.entries(life).map(([name, version]) => ({
        name: `life, ${name}`,
        range: version.range,
        script: { suspectLines: version.suspectLines },
      }));
    }
    const scripts = {
      findings: { suspectLines },
      mix: { suspectLines },
      clean: { suspectLines: suspectLines.map((suspectLine) => ({ ...suspectLine, isDefective: false })) },
      unpredictable: {
        suspectLines: suspectLines.map((suspectLine, index) =>
          index === 0 ? { ...suspectLine, unpredictableFile } : suspectLine,
        ),
      },
    };
    return [{ name: scenario, range, script: scripts[scenario] }];
  }

  async #runAssize(scenario: Scenario, steps: Step[]): Promise<Measurement[]> {
    const { repo } = this.benchmarkCase;
    using mergeRequest = scenario === "life" ? await MergeRequest.create(repo) : undefined;
    // Assize sets a cache breakpoint only if the model's name has a version that supports it.
    const namePrefix = this.cacheKind === "breakpoint" ? "gpt-6-" : "";
    const mix = scenario === "mix" ? await createDefaultModelMix(namePrefix) : undefined;
    const measurements: Measurement[] = [];
    for (const { name, range, script } of steps) {
      const job: Invocation = (await mergeRequest?.push(range)) ?? {
        cwd: repo.dir,
        args: formatRangeFlags(range),
        env: mix?.env,
      };
      const env = { ASSIZE_MODEL: `custom/${namePrefix}standard`, ...job.env };
      const provider = new Provider(mix?.prices, undefined, this.cacheKind);
      const runReview = (observer: Observer) => reviewWithAssize({ ...job, env }, script, provider, observer);
      measurements.push(await this.scheduler.run(`${this.benchmarkCase.name} / ${name} / Assize`, runReview));
    }
    return measurements;
  }

  #runOcr({ name, range, script }: Step, flags: string[]): Promise<Measurement> {
    const target = { cwd: this.benchmarkCase.repo.dir, ...range, flags };
    const key = JSON.stringify([target, script]);
    const run =
      this.#ocrRuns.get(key) ??
      this.scheduler.run(
        `${this.benchmarkCase.name} / ${name} / ocr${flags.length > 0 ? ", same files" : ""}`,
        (observer) => reviewWithOcr(target, script, new Provider({}, undefined, this.cacheKind), observer),
      );
    this.#ocrRuns.set(key, run);
    return run;
  }
}

interface Step {
  name: string;
  range: CommitRange;
  script: ReviewScript;
}

/** Configures one model per class. `standard` has `ocr`'s price; the others scale like the Anthropic defaults. */
async function createDefaultModelMix(namePrefix: string) {
  const defaultModels = DEFAULT_MODELS.anthropic;
  if (!defaultModels) throw new Error("DEFAULT_MODELS has no entry for anthropic.");
  const prices: Record<string, Price> = {};
  for (const name of MODEL_CLASSES) {
    const factor = defaultModels[name].price.input / defaultModels.standard.price.input;
    prices[namePrefix + name] = {
      input: DEFAULT_PRICE.input * factor,
      cached: DEFAULT_PRICE.cached * factor,
      output: DEFAULT_PRICE.output * factor,
    };
  }
  const file = `${await createTempDirectory()}/operator.yml`;
  await Bun.write(
    file,
    `models: { ${MODEL_CLASSES.map((name) => `${name}: custom/${namePrefix}${name}`).join(", ")} }\n`,
  );
  return { prices, env: { ASSIZE_MODEL: undefined, ASSIZE_OPERATOR_CONFIG: file } };
}
