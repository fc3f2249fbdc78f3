import { escapeHtmlText } from "../report/plain-text.ts";
import type { ReportBlock } from "./blocks.ts";
import type { BootstrapEstimate } from "./bootstrap.ts";
import type { RunComparison } from "./compare.ts";
import { buildComparisonBlocks, METRIC_DISPLAY_NAMES } from "./report.ts";

const PLOT_LAYOUT_PX = { width: 760, marginLeft: 150, marginRight: 56, marginTop: 34, rowHeight: 46 };
const STYLESHEET = `
:root { color-scheme: light dark; --a: light-dark(#6b7280, #a8b0bd); --b: light-dark(#1d5fd1, #6ea8ff); --rule: light-dark(#e2e5ea, #343a44); }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; } h2 { font-size: 1.05rem; margin: 2rem 0 0.5rem; }
section, figure { overflow-x: auto; margin: 0; } figcaption, th { color: var(--a); font-size: 0.9em; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: 0.3rem 0.9rem 0.3rem 0; border-bottom: 1px solid var(--rule); }
.numeric :is(th, td):not(:first-child) { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
svg { width: 100%; min-width: 34rem; font-size: 13px; fill: currentColor; } .grid { stroke: var(--rule); }
.a { color: var(--a); fill: var(--a); } .b { color: var(--b); fill: var(--b); } :is(.a, .b) line { stroke: currentColor; stroke-width: 2; }`;

/** Returns a self-contained HTML page without scripts or external resources. */
export function renderComparisonPage(comparison: RunComparison): string {
  const { title, introBlocks, detailBlocks } = buildComparisonBlocks(comparison);
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${escapeHtmlText(title)}</title>
<style>${STYLESHEET}</style>
<h1>${escapeHtmlText(title)}</h1>
${[...introBlocks.map(renderBlockHtml), renderScorePlot(comparison), ...detailBlocks.map(renderBlockHtml)].join("\n")}
</html>
`;
}

function renderBlockHtml(block: ReportBlock): string {
  if (typeof block === "string") return `<p>${escapeHtmlText(block)}</p>`;
  const rows = block.rows.map((row, index) => {
    const tag = index === 0 ? "th" : "td";
    return `<tr>${row.map((cell) => `<${tag}>${escapeHtmlText(cell)}</${tag}>`).join("")}</tr>`;
  });
  return `<section><h2>${escapeHtmlText(block.title)}</h2><table${block.isNumeric ? ' class="numeric"' : ""}>\n${rows.join("\n")}\n</table></section>`;
}

function renderScorePlot({ a, b, judge }: RunComparison): string {
  const { width, marginLeft, marginRight, marginTop, rowHeight } = PLOT_LAYOUT_PX;
  const computeX = (fraction: number) => Math.round(marginLeft + fraction * (width - marginLeft - marginRight));
  const kinds = judge ? (["semantic", "line"] as const) : (["line"] as const);
  const rows = kinds.flatMap((kind) => METRIC_DISPLAY_NAMES.map(([metric, name]) => ({ kind, metric, name })));
  const height = marginTop + rows.length * rowHeight;

  function renderEstimate(side: "a" | "b", estimate: BootstrapEstimate | null | undefined, y: number): string {
    if (!estimate) return "";
    const [low, high] = estimate.interval ?? [estimate.value, estimate.value];
    const label = `${side.toUpperCase()} ${Math.round(estimate.value * 100)}%`;
    return `<g class="${side}"><line x1="${computeX(low)}" x2="${computeX(high)}" y1="${y}" y2="${y}"/><circle cx="${computeX(estimate.value)}" cy="${y}" r="4.5"/><text x="${computeX(high) + 9}" y="${y + 4}" font-size="11">${label}</text></g>`;
  }
  const gridLines = [0, 0.25, 0.5, 0.75, 1].map(
    (fraction) =>
      `<line class="grid" x1="${computeX(fraction)}" x2="${computeX(fraction)}" y1="${marginTop - 8}" y2="${height}"/><text x="${computeX(fraction)}" y="${marginTop - 14}" text-anchor="middle">${fraction * 100}%</text>`,
  );
  const marks = rows.map(({ kind, metric, name }, index) => {
    const y = marginTop + (index + 0.5) * rowHeight;
    return `<text y="${y + 4}">${kind} ${name}</text>${renderEstimate("a", a[kind]?.[metric], y - 8)}${renderEstimate("b", b[kind]?.[metric], y + 8)}`;
  });
  return `<figure><svg viewBox="0 0 ${width} ${height}" role="img" aria-label="The scores of both runs, as in the table below">
${[...gridLines, ...marks].join("\n")}
</svg><figcaption>A dot is a score, and its line the 95% interval.</figcaption></figure>`;
}
