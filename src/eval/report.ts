import { ZERO_USAGE } from "../models/usage.ts";
import { formatDuration, formatLocation, formatTokenUsage, formatUsageCost } from "../report/wording.ts";
import { formatCount, truncateText } from "../util/text.ts";
import type { ReportBlock, ReportTable } from "./blocks.ts";
import type { BootstrapEstimate } from "./bootstrap.ts";
import type { CaseSet, EvalCase, EvalLocation } from "./case.ts";
import type { RunComparison } from "./compare.ts";
import type { EvalFinding, EvalSpend } from "./run-directory.ts";
import { type EvalMetric, sumValues } from "./score.ts";
import type { EvalSummary, MetricEstimates, ScoreBreakdownGroup } from "./summary.ts";

const EMPTY_CELL = "–";
const MAX_NOTE_LENGTH = 120;
export const METRIC_DISPLAY_NAMES: [EvalMetric, string][] = [
  ["precision", "precision"],
  ["recall", "recall"],
  ["f1", "F1"],
];
const SET_DISCLAIMERS: Record<CaseSet["kind"], string[]> = {
  shipped: [
    "This is the set that comes with Assize. It is model-labelled: a model wrote its changes and inserted their defects. It is small, and its scores are a weak predictor for real changes.",
  ],
  history: [
    "These labels are heuristic: a commit whose subject says fix is assumed to fix a defect, and the commit that last changed its lines to have introduced it. Most real defects have no label, so precision is understated.",
  ],
  regressions: [
    "Each change has one label, the defect that was fixed later. A finding of another real defect counts as unmatched, so precision is understated.",
  ],
  aacr: [],
  cases: [],
};

export function buildCaseListBlocks({ kind, name, cases }: CaseSet): ReportBlock[] {
  const rows = cases.flatMap(({ id, faults }) =>
    faults.length > 0
      ? faults.map((defect) => [id, formatDefectLocation(defect), formatNotePreview(defect.note)])
      : [[id, "", "clean"]],
  );
  const title = `${name}: ${formatCount(cases.length, "case")}, ${formatCount(
    sumValues(cases, ({ faults }) => faults.length),
    "defect",
  )}`;
  return [{ title, rows: [["Case", "Location", "Defect"], ...rows] }, ...SET_DISCLAIMERS[kind]];
}

/** The scores are near the end, so that they remain visible in a terminal. */
export function buildSummaryBlocks(summary: EvalSummary): ReportBlock[] {
  const { set, cases, line, semantic, blocked, effort, failures, labels } = summary;
  function buildBreakdownTables(
    metricName: string,
    countHeader: string,
    groupsByKey: Record<string, ScoreBreakdownGroup[]>,
  ): ReportTable[] {
    const breakdowns = Object.entries(groupsByKey).filter(([, groups]) => groups.length > 1);
    return breakdowns.map(([key, groups]) => ({
      title: `${metricName} by ${key}`,
      isNumeric: true,
      rows: [
        ["", countHeader, "Line", "Semantic"],
        ...groups.map((group) => [
          group.name,
          String(group.count),
          formatPercentEstimate(group.line),
          formatPercentEstimate(group.semantic),
        ]),
      ].map((row) => (semantic ? row : row.slice(0, -1))),
    }));
  }
  const buildScoreRows = (name: string, estimates: MetricEstimates | null) =>
    estimates ? [[name, ...METRIC_DISPLAY_NAMES.map(([metric]) => formatPercentEstimate(estimates[metric]))]] : [];
  const defectRows = labels.map((label) => [
    label.semantic ? "caught" : label.semantic === null && label.line ? "on its lines" : "missed",
    label.case,
    formatDefectLocation(label),
    formatNotePreview(label.note),
  ]);
  const buildSpendRows = (name: string, { tokens, cost_usd }: EvalSpend, divisor = 1) =>
    tokens > 0 ? [[name, formatTokenAmount(tokens / divisor), formatUsdAmount(cost_usd && cost_usd / divisor)]] : [];
  const spendRows = [
    ...buildSpendRows("Mean of a review", effort.completed, cases.completed),
    ...buildSpendRows("Completed reviews", effort.completed),
    ...buildSpendRows("Failed reviews", effort.failed),
    ...buildSpendRows("Judge", effort.judge),
  ];
  const excludedDefectCount = sumValues(failures, ({ faults }) => faults);
  const resultBlocks = [
    ...buildBreakdownTables("Recall", "Defects", summary.recall_by),
    ...buildBreakdownTables("Precision", "Findings", summary.precision_by),
    `Blocked by a critical finding: ${blocked.with_faults.blocked} of ${formatCount(blocked.with_faults.of, "change")} with a defect, and ${blocked.clean.blocked} of ${blocked.clean.of} without. A review took ${formatDuration(effort.completed.median_ms)} at the median, and ${formatDuration(effort.completed.longest_ms)} at most.`,
    {
      title: `Scores of ${formatCount(summary.findings, "finding")} against ${formatCount(summary.faults, "defect")}, with 95% intervals`,
      isNumeric: true,
      rows: [
        ["", "Precision", "Recall", "F1"],
        ...buildScoreRows("Line", line),
        ...buildScoreRows("Semantic", semantic),
      ],
    },
    formatJudgeNote(summary),
  ];
  return [
    ...buildTableBlocks(
      "Defects that were fixed later",
      set.kind === "history" ? ["", "Commit", "Location", "Fix"] : ["", "Case", "Location", "Defect"],
      set.kind === "history" || set.kind === "regressions" ? defectRows : [],
    ),
    ...buildTableBlocks(
      "Failed cases",
      ["Case", "Reason"],
      failures.map(({ id, reason }) => [id, reason ?? ""]),
    ),
    ...buildTableBlocks("Spent", ["", "Tokens", "Cost"], spendRows, true),
    ...(cases.completed > 0 ? resultBlocks : []),
    ...SET_DISCLAIMERS[set.kind],
    `${summary.run} on ${set.name}: ${cases.completed} of ${formatCount(cases.total, "case")} completed, ${cases.failed} failed, ${cases.not_run} not run.${cases.failed > 0 ? ` The scores leave out the failed cases and their ${formatCount(excludedDefectCount, "defect")}.` : ""}`,
  ];
}

function formatJudgeNote({ judge, unjudged_pairs }: EvalSummary): string {
  if (!judge)
    return "There was no judge, so these are line metrics only: any finding on a defect's lines counts, regardless of its content. Add --judge provider/model for semantic metrics.";
  return unjudged_pairs > 0
    ? `There are no semantic scores, since ${judge} has not judged ${formatCount(unjudged_pairs, "pair")}.`
    : `The judge was ${judge}.`;
}

/** The HTML page shows `introBlocks` before the score plot and `detailBlocks` after it. */
export function buildComparisonBlocks(comparison: RunComparison): {
  title: string;
  introBlocks: ReportBlock[];
  detailBlocks: ReportBlock[];
} {
  const { a, b, change, cases, judge, gained, lost } = comparison;
  const scoreRows = (["semantic", "line"] as const).flatMap((kind) =>
    METRIC_DISPLAY_NAMES.flatMap(([metric, name]) => {
      const [before, after, delta] = [a[kind], b[kind], change[kind]];
      return before && after && delta
        ? [
            [
              `${kind} ${name}`,
              formatPercentEstimate(before[metric]),
              formatPercentEstimate(after[metric]),
              formatPercentagePoints(delta[metric]),
            ],
          ]
        : [];
    }),
  );
  function buildComparisonRow(
    name: string,
    getValue: (side: typeof a) => number | null,
    formatValue = String as (value: number) => string,
  ) {
    const [before, after] = [getValue(a), getValue(b)];
    const cells = [before, after].map((value) => (value === null ? "unknown" : formatValue(value)));
    if (before === null || after === null) return [name, ...cells, EMPTY_CELL];
    const isRelative = formatValue !== String && before > 0;
    return [
      name,
      ...cells,
      isRelative ? `${formatSignedNumber((after / before - 1) * 100, 0)}%` : formatSignedNumber(after - before, 0),
    ];
  }
  const statisticRows = [
    buildComparisonRow("findings", ({ findings }) => findings),
    buildComparisonRow(
      `blocked, of ${a.blocked.with_faults.of} with a defect`,
      ({ blocked }) => blocked.with_faults.blocked,
    ),
    buildComparisonRow(`blocked, of ${a.blocked.clean.of} clean`, ({ blocked }) => blocked.clean.blocked),
    buildComparisonRow("tokens a review", ({ effort }) => effort.tokens / cases, formatTokenAmount),
    buildComparisonRow("cost of all reviews", ({ effort }) => effort.cost_usd, formatUsdAmount),
    buildComparisonRow("median time", ({ effort }) => effort.median_ms, formatDuration),
    buildComparisonRow("failed cases, not compared", ({ failed }) => failed),
  ];
  const buildFindingBlocks = (title: string, findings: typeof gained, matchesLabel: boolean) => {
    const rows = findings
      .filter(({ matches_label }) => matches_label === matchesLabel)
      .map((finding) => [finding.case, formatEvalLocation(finding), finding.severity, finding.headline]);
    return buildTableBlocks(`${title} (${rows.length})`, ["Case", "Location", "Severity", "Finding"], rows);
  };
  const countLabelled = (findings: typeof gained) => findings.filter(({ matches_label }) => matches_label).length;
  const f1 = (change.semantic ?? change.line).f1;
  const f1Summary =
    f1 &&
    `${judge ? "Semantic" : "Line"} F1 changes by ${formatPercentagePoints(f1)} points${describeSignificance(f1)}.`;
  return {
    title: `${a.name} (A) and ${b.name} (B)`,
    introBlocks: [
      `On the ${formatCount(cases, "case")} of ${comparison.set.name} that both completed, B finds ${formatCount(countLabelled(gained), "defect")} that A misses, and misses ${countLabelled(lost)} that A finds. ${f1Summary ?? ""}`,
    ],
    detailBlocks: [
      {
        title: "Side by side, with 95% intervals",
        isNumeric: true,
        rows: [["", "A", "B", "Change"], ...scoreRows, ...statisticRows],
      },
      ...buildTableBlocks(
        "Settings that differ",
        ["", "A", "B"],
        comparison.settings.map((setting) => [setting.key, setting.a, setting.b]),
      ),
      ...buildFindingBlocks("Defects that only B finds", gained, true),
      ...buildFindingBlocks("Defects that only A finds", lost, true),
      ...buildFindingBlocks("Findings with no label, only in B", gained, false),
      ...buildFindingBlocks("Findings with no label, only in A", lost, false),
      judge
        ? `The judge was ${judge}.`
        : "These are line metrics only: the runs were not both judged in full by the same model.",
      ...(a.left_out + b.left_out > 0
        ? [`Left out: ${formatCount(a.left_out, "case")} of A and ${b.left_out} of B.`]
        : []),
      ...SET_DISCLAIMERS[comparison.set.kind],
    ],
  };
}

function buildTableBlocks(title: string, header: string[], rows: string[][], isNumeric = false): ReportTable[] {
  return rows.length > 0 ? [{ title, rows: [header, ...rows], isNumeric }] : [];
}

function formatPercentEstimate(estimate: BootstrapEstimate | null): string {
  const interval = estimate?.interval?.map((bound) => Math.round(bound * 100)).join("–");
  return estimate ? `${(estimate.value * 100).toFixed(1)}%${interval ? ` (${interval})` : ""}` : EMPTY_CELL;
}

function formatPercentagePoints(estimate: BootstrapEstimate | null): string {
  const interval = estimate?.interval?.map((bound) => formatSignedNumber(bound * 100, 1)).join(" to ");
  return estimate ? `${formatSignedNumber(estimate.value * 100, 1)}${interval ? ` (${interval})` : ""}` : EMPTY_CELL;
}

function describeSignificance({ value, interval }: BootstrapEstimate): string {
  if (!interval) return value === 0 ? "" : ", on too few cases for an interval";
  return interval[0] > 0 || interval[1] < 0 ? ", and the interval excludes zero" : ", which chance could explain";
}

function formatSignedNumber(value: number, digits: number): string {
  return value.toLocaleString("en", {
    signDisplay: "exceptZero",
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  });
}

function formatTokenAmount(amount: number): string {
  return formatTokenUsage({ ...ZERO_USAGE, inputTokens: Math.round(amount) });
}

function formatUsdAmount(costUsd: number | null): string {
  return formatUsageCost({ ...ZERO_USAGE, costUsd });
}

function formatEvalLocation({ file, side, start_line, end_line }: EvalLocation | EvalFinding): string {
  return formatLocation({ file, side, startLine: start_line, endLine: end_line });
}

function formatDefectLocation(
  defect: Pick<EvalSummary["labels"][number], "places"> | EvalCase["faults"][number],
): string {
  if (!("places" in defect)) return defect.file;
  const [firstLocation, ...otherLocations] = defect.places;
  return (
    (firstLocation ? formatEvalLocation(firstLocation) : "") +
    (otherLocations.length > 0 ? ` and ${otherLocations.length} more` : "")
  );
}

function formatNotePreview(note: string): string {
  return truncateText(note.split("\n")[0] ?? "", MAX_NOTE_LENGTH);
}
