import { TIERS, type Tier } from "../../src/config/schema.ts";
import { formatTargetResult, renderTable } from "./markdown.ts";
import type { Measurement } from "./measure-command.ts";
import { SCENARIOS, type Scenario, type ScenarioResult } from "./scenarios.ts";

interface Metric {
  name: string;
  scenario: Scenario;
  computeValue(runs: Measurement[]): number;
  formatValue(value: number): string;
  /** The highest ratio to `ocr` that meets the target. */
  limits?: Record<Tier, number>;
}

const WALL_TIME = {
  computeValue: (runs: Measurement[]) => sumValues(runs, (run) => run.seconds),
  formatValue: (value: number) => `${value.toFixed(1)} s`,
};
const COST = {
  computeValue: (runs: Measurement[]) => sumValues(runs, ({ exchanges }) => sumValues(exchanges, ({ cost }) => cost)),
  formatValue: (value: number) => `$${value.toFixed(3)}`,
};
const FIRST_REVIEW_COST_LIMITS = { trivial: 1, lite: 1, full: 1.3 };

const METRICS: Metric[] = [
  {
    name: "Wall time, two findings",
    scenario: "findings",
    ...WALL_TIME,
    limits: { trivial: 0.6, lite: 0.5, full: 0.5 },
  },
  { name: "Wall time, clean", scenario: "clean", ...WALL_TIME, limits: createUniformLimits(0.6) },
  { name: "Cost of a first review, two findings", scenario: "findings", ...COST, limits: FIRST_REVIEW_COST_LIMITS },
  { name: "Cost of a first review, clean", scenario: "clean", ...COST, limits: FIRST_REVIEW_COST_LIMITS },
  {
    name: "Cost of the runs after the first",
    scenario: "life",
    ...COST,
    computeValue: (runs) => COST.computeValue(runs.slice(1)),
    limits: createUniformLimits(0.5),
  },
  { name: "Cost over a merge request's life", scenario: "life", ...COST, limits: createUniformLimits(0.8) },
  { name: "Wall time, an unpredictable read", scenario: "unpredictable", ...WALL_TIME },
  { name: "Cost, an unpredictable read", scenario: "unpredictable", ...COST },
  { name: "Wall time, default mix of models", scenario: "mix", ...WALL_TIME },
  { name: "Cost, default mix of models", scenario: "mix", ...COST },
];

function createUniformLimits(limit: number): Record<Tier, number> {
  return { trivial: limit, lite: limit, full: limit };
}

function sumValues<Item>(items: Item[], getAmount: (item: Item) => number): number {
  return items.reduce((total, item) => total + getAmount(item), 0);
}

/** Renders a row for each metric and tier. With several cases, values are means, and ratios are ratios of the means. */
export function renderTargetsTable(results: ScenarioResult[]): string {
  const rows = METRICS.flatMap(({ name, scenario, computeValue, formatValue, limits }) =>
    TIERS.flatMap((tier) => {
      const matchingResults = results.filter((result) => result.scenario === scenario && result.case.tier === tier);
      if (matchingResults.length === 0) return [];
      const limit = limits?.[tier];
      const computeMean = (tool: "assize" | "ocr" | "ocrSame") =>
        sumValues(matchingResults, (result) => computeValue(result[tool])) / matchingResults.length;
      function formatComparison(peer: "ocr" | "ocrSame"): string {
        const ratio = computeMean("assize") / computeMean(peer);
        if (limit === undefined) return `${ratio.toFixed(2)}x`;
        const metCount = matchingResults.filter(
          (result) => computeValue(result.assize) <= limit * computeValue(result[peer]),
        ).length;
        return `${ratio.toFixed(2)}x ${formatTargetResult(ratio <= limit)}${matchingResults.length > 1 ? ` (${metCount} of ${matchingResults.length} meet it)` : ""}`;
      }
      return [
        [
          name,
          tier,
          formatValue(computeMean("assize")),
          formatValue(computeMean("ocr")),
          limit ? `${limit}x` : "none",
          formatComparison("ocr"),
          formatComparison("ocrSame"),
        ],
      ];
    }),
  );
  return renderTable(
    ["Measure", "Tier", "Assize", "`ocr`", "Target", "Against `ocr`", "Against `ocr`, same files"],
    rows,
  );
}

export function renderCasesTable(results: ScenarioResult[]): string {
  const formatCell = (runs: Measurement[]) =>
    `${WALL_TIME.formatValue(WALL_TIME.computeValue(runs))}, ${COST.formatValue(COST.computeValue(runs))}, ${sumValues(runs, (run) => run.exchanges.length)}`;
  const rows = [...Map.groupBy(results, (result) => result.case)].flatMap(
    ([{ name, tier, fileCounts, changedLineCount }, caseResults]) =>
      caseResults
        .toSorted((a, b) => SCENARIOS.indexOf(a.scenario) - SCENARIOS.indexOf(b.scenario))
        .map(({ scenario, assize, ocr, ocrSame }, index) => [
          index > 0
            ? ""
            : `${name} (${tier}; ${changedLineCount} lines; ${fileCounts.assize}, ${fileCounts.ocr} and ${fileCounts.ocrSame} files)`,
          scenario,
          ...[assize, ocr, ocrSame].map(formatCell),
        ]),
  );
  return renderTable(["Case", "Scenario", "Assize: time, cost, requests", "`ocr`", "`ocr`, same files"], rows);
}

export function renderTrace(name: string, measurement: Measurement): string {
  const rows = measurement.exchanges.map(({ label, model, start, processed, end, input, cached, output, cost }) => [
    label,
    model,
    ...[start, processed, end].map((seconds) => seconds.toFixed(2)),
    input,
    cached,
    output,
    cost.toFixed(4),
  ]);
  const header = ["Agent", "Model", "Start", "First byte", "End", "Input", "Cached", "Output", "Cost"];
  return `### ${name}: ${WALL_TIME.formatValue(measurement.seconds)}, ${COST.formatValue(COST.computeValue([measurement]))}\n\n${renderTable(header, rows)}`;
}
