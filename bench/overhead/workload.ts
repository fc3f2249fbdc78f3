import { formatRangeFlags, type Invocation, reviewWithAssize } from "../compare/assize.ts";
import { generateChange } from "../compare/generate-change.ts";
import { MergeRequest } from "../compare/gitlab.ts";
import type { Measurement, Observer } from "../compare/measure-command.ts";
import { Provider } from "../compare/provider.ts";
import { type BenchRepo, type CommitRange, createTempDirectory } from "../compare/repository.ts";
import type { ReviewScript } from "../compare/reviewer.ts";
import { selectSuspectLines } from "../compare/suspect-lines.ts";

/** Raised so that the largest sizes are reviewed and published in full. */
const RAISED_LIMITS_CONFIG = "budget: { tokens: 1000000000 }\nthreads: { max_warnings: 1000 }\n";

export function createInstantProvider(): Provider {
  return new Provider({}, { input: 0, output: 0 });
}

/** A generated full-tier change with scripted defects. */
export class Workload {
  private constructor(
    readonly repo: BenchRepo,
    readonly range: CommitRange,
    private readonly script: ReviewScript,
    private readonly config: string,
  ) {}

  static async create(fileCount: number, findingCount = 2): Promise<Workload> {
    const { repo, ...range } = await generateChange({
      moduleCount: fileCount * 2,
      functionCount: 4,
      changedModuleCount: fileCount,
      editedFunctionCount: 3,
      addedFunctionCount: 0,
      testedModuleCount: 0,
    });
    const paths = new Set((await repo.objects.readTree(range.head)).keys());
    const config = `${await createTempDirectory()}/operator.yml`;
    await Bun.write(config, RAISED_LIMITS_CONFIG);
    const suspectLines = await selectSuspectLines(repo, range, paths, findingCount);
    return new Workload(repo, range, { suspectLines: suspectLines.filter(({ isDefective }) => isDefective) }, config);
  }

  get local(): Invocation {
    return { cwd: this.repo.dir, args: formatRangeFlags(this.range) };
  }

  review(job = this.local, observer?: Observer, provider = createInstantProvider()): Promise<Measurement> {
    return reviewWithAssize({ ...job, args: [...job.args, "--config", this.config] }, this.script, provider, observer);
  }

  /** Reviews the change as a new merge request. Throws unless each finding has a thread. */
  async publish(commentCount = 0) {
    const mergeRequest = await MergeRequest.create(this.repo, commentCount);
    const job = await mergeRequest.push(this.range);
    const measurement = await this.review(job);
    const [threadCount, findingCount] = [await mergeRequest.countThreads(), this.script.suspectLines.length];
    if (threadCount !== findingCount)
      throw new Error(`${findingCount} findings were published as ${threadCount} threads.`);
    return { measurement, mergeRequest, job, [Symbol.dispose]: () => mergeRequest[Symbol.dispose]() };
  }
}

/** Returns the median time of each task. Runs are interleaved, so that load spikes affect all tasks equally. */
export async function measureMedianSeconds(
  runCount: number,
  ...tasks: (() => Promise<Measurement>)[]
): Promise<number[]> {
  const times = tasks.map((): number[] => []);
  for (let run = 0; run < runCount; run++) {
    for (const [index, task] of tasks.entries()) times[index]?.push((await task()).seconds);
  }
  return times.map((taskTimes) => taskTimes.sort((a, b) => a - b)[Math.floor(runCount / 2)] ?? Number.NaN);
}

export function formatSeconds(value = Number.NaN): string {
  return `${value.toFixed(2)} s`;
}
