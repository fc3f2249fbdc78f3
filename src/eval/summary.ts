import { type BootstrapEstimate, computeBootstrapEstimate } from "./bootstrap.ts";
import { type ExpectedDefect, UNSTATED_LABEL } from "./case.ts";
import { addSpend, type CaseResult, EVAL_FORMAT_VERSION, type EvalFinding, type EvalRun } from "./run-directory.ts";
import {
  computeMatchCounts,
  type DefectFindingPair,
  type EvalMetric,
  findUnjudgedPairs,
  METRIC_FUNCTIONS,
  mapMetrics,
  matchFindings,
  sumValues,
} from "./score.ts";

export type MetricEstimates = Record<EvalMetric, BootstrapEstimate | null>;

/** The recall of a group of defects, or the precision of a group of findings. */
export interface ScoreBreakdownGroup {
  name: string;
  count: number;
  line: BootstrapEstimate | null;
  semantic: BootstrapEstimate | null;
}

export type EvalSummary = ReturnType<typeof summarizeEvalRun>;

export function getCompletedResults(run: EvalRun): CaseResult[] {
  return run.results.filter(({ failure }) => failure === undefined);
}

/** Returns the run's judge only if it judged every pair in `results`, because partial scores would be biased. */
export function getJudgeIfComplete({ judge }: EvalRun, results: CaseResult[]): string | undefined {
  return judge && results.every((result) => findUnjudgedPairs(result, judge).length === 0) ? judge : undefined;
}

export function computeScores(results: CaseResult[], judge?: string): MetricEstimates {
  const matchCounts = results.map((result) => computeMatchCounts(result, judge));
  return mapMetrics((metric) => computeBootstrapEstimate(matchCounts, METRIC_FUNCTIONS[metric]));
}

export function countBlockedCases(results: CaseResult[]) {
  const countBlocked = (subset: CaseResult[]) => ({
    blocked: subset.filter(({ verdict }) => verdict === "significant_concerns").length,
    of: subset.length,
  });
  return {
    with_faults: countBlocked(results.filter(({ faults }) => faults.length > 0)),
    clean: countBlocked(results.filter(({ faults }) => faults.length === 0)),
  };
}

export function computeResourceUsage(results: CaseResult[]) {
  const durations = results.map(({ duration_ms }) => duration_ms).sort((a, b) => a - b);
  const middleIndex = (durations.length - 1) / 2;
  return {
    ...results.reduce(addSpend, { tokens: 0, cost_usd: 0 }),
    median_ms: ((durations[Math.floor(middleIndex)] ?? 0) + (durations[Math.ceil(middleIndex)] ?? 0)) / 2,
    longest_ms: durations.at(-1) ?? 0,
  };
}

/** Returns the output of `--format json`. Scores include only the completed cases. */
export function summarizeEvalRun(run: EvalRun) {
  const results = getCompletedResults(run);
  const judge = getJudgeIfComplete(run, results);
  const failedResults = run.results.filter(({ failure }) => failure !== undefined);

  /** `getLabels` returns the group name of each of a case's defects or findings, as selected by `indexKey`. */
  function computeBreakdown(
    indexKey: keyof DefectFindingPair,
    getLabels: (result: CaseResult) => string[],
  ): ScoreBreakdownGroup[] {
    return [...new Set(results.flatMap(getLabels))].sort().map((name) => {
      const countInGroup = (labels: (string | undefined)[]) => labels.filter((label) => label === name).length;
      function estimateMatchRate(judgeModel?: string): BootstrapEstimate | null {
        const matchCounts = results.map((result) => {
          const labels = getLabels(result);
          const matchCount = countInGroup(matchFindings(result, judgeModel).map((pair) => labels[pair[indexKey]]));
          return { matchCount, defectCount: countInGroup(labels), findingCount: 0 };
        });
        return computeBootstrapEstimate(matchCounts, METRIC_FUNCTIONS.recall);
      }
      return {
        name,
        count: countInGroup(results.flatMap(getLabels)),
        line: estimateMatchRate(),
        semantic: judge ? estimateMatchRate(judge) : null,
      };
    });
  }
  const groupDefectsBy = (key: keyof ExpectedDefect & ("category" | "context" | "severity")) =>
    computeBreakdown("defectIndex", ({ faults }) => faults.map((defect) => defect[key] ?? UNSTATED_LABEL));
  const groupFindingsBy = (key: keyof EvalFinding & ("category" | "reviewer" | "severity")) =>
    computeBreakdown("findingIndex", ({ findings }) => findings.map((finding) => finding[key]));

  return {
    version: EVAL_FORMAT_VERSION,
    run: run.name,
    set: run.set,
    settings: run.settings,
    judge: run.judge ?? null,
    cases: {
      total: run.cases.length,
      completed: results.length,
      failed: failedResults.length,
      not_run: run.cases.length - run.results.length,
    },
    failures: failedResults.map(({ id, failure, faults }) => ({ id, reason: failure, faults: faults.length })),
    unjudged_pairs: sumValues(results, (result) => (run.judge ? findUnjudgedPairs(result, run.judge).length : 0)),
    faults: sumValues(results, ({ faults }) => faults.length),
    findings: sumValues(results, ({ findings }) => findings.length),
    line: computeScores(results),
    semantic: judge ? computeScores(results, judge) : null,
    recall_by: {
      category: groupDefectsBy("category"),
      context: groupDefectsBy("context"),
      severity: groupDefectsBy("severity"),
      language: computeBreakdown("defectIndex", ({ faults, language }) => faults.map(() => language)),
    },
    precision_by: {
      reviewer: groupFindingsBy("reviewer"),
      category: groupFindingsBy("category"),
      severity: groupFindingsBy("severity"),
    },
    blocked: countBlockedCases(results),
    effort: {
      completed: computeResourceUsage(results),
      failed: computeResourceUsage(failedResults),
      judge: run.judge_spend,
    },
    labels: results.flatMap((result) => {
      const [lineMatches, semanticMatches] = [matchFindings(result), judge ? matchFindings(result, judge) : undefined];
      return result.faults.map(({ places, note }, index) => ({
        case: result.id,
        places,
        note,
        line: lineMatches.some(({ defectIndex }) => defectIndex === index),
        semantic: semanticMatches?.some(({ defectIndex }) => defectIndex === index) ?? null,
      }));
    }),
  };
}
