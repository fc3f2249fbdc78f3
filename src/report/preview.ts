import type { FileReason } from "../change/change.ts";
import type { Tier } from "../config/schema.ts";
import type { Usage } from "../models/usage.ts";
import { formatCount, joinParagraphs } from "../util/text.ts";
import { toUsageJson } from "./json.ts";
import { sanitizeLine, sanitizeText } from "./plain-text.ts";
import { formatTable } from "./table.ts";
import { formatTokenUsage, formatUsageCost } from "./wording.ts";

const MAX_COLUMN_WIDTH = 60;

/** The plan of a review, computed without a model call. */
export interface ReviewPreview {
  commits: { base: string; head: string };
  tier: Tier;
  tierReason: string;
  files: { path: string; status: string; added: number; removed: number; alreadyReviewed: boolean }[];
  skipped: FileReason[];
  missed: FileReason[];
  units: { files: string[]; tokens: number; seats: string[]; text: string }[];
  agents: { name: string; role: "required" | "reviewer" | "support"; modelClass: string; models: string[] }[];
  /** Every reviewer that exists for the repository. */
  selection: { reviewer: string; selected: boolean; reason: string; files: string[] }[];
  estimate: Usage;
  budget: { usd: number; tokens: number };
  settings: { key: string; value: unknown; source: string }[];
  notices: string[];
  /** A reviewer receives `shared`, then its unit's `text`, then its entry in `roles`. */
  prompts: { coordinator: string; shared: string; roles: Record<string, string> };
  opencodeConfig: unknown;
}

export function toPreviewJson({
  tierReason,
  files,
  units,
  agents,
  estimate,
  prompts,
  opencodeConfig,
  ...rest
}: ReviewPreview) {
  return {
    version: 1,
    ...rest,
    tier_reason: tierReason,
    files: files.map(({ alreadyReviewed, ...file }) => ({ ...file, already_reviewed: alreadyReviewed })),
    units: units.map(({ text, ...unit }) => unit),
    agents: agents.map(({ modelClass, ...agent }) => ({ ...agent, model_class: modelClass })),
    estimate: toUsageJson(estimate),
  };
}

export function renderPreview(preview: ReviewPreview): string {
  const { commits, files, units, estimate, budget } = preview;
  const isEmptyArray = (value: unknown) => Array.isArray(value) && value.length === 0;
  const costText =
    estimate.costUsd === null
      ? "at an unknown cost (the operator can set `prices`)"
      : `for about ${formatUsageCost(estimate)}`;
  const sections = [
    sanitizeLine(
      `${commits.base.slice(0, 8)}..${commits.head.slice(0, 8)}: ${preview.tier} tier (${preview.tierReason})`,
    ),
    renderTextTable(
      "Files",
      files.map((file) => [
        file.path,
        file.status,
        `+${file.added} -${file.removed}`,
        file.alreadyReviewed ? "nothing new to review" : "",
      ]),
    ),
    renderTextTable(
      "Skipped",
      preview.skipped.map(({ file, reason }) => [file, reason]),
    ),
    renderTextTable(
      "Cannot be reviewed",
      preview.missed.map(({ file, reason }) => [file, reason]),
    ),
    renderTextTable(
      "Units",
      units.map((unit, index) => [
        `${index + 1}`,
        formatCount(unit.files.length, "file"),
        `about ${formatCount(unit.tokens, "token")}`,
        unit.seats.join(", "),
      ]),
    ),
    renderTextTable(
      "Reviewer selection",
      preview.selection.map(({ reviewer, selected, reason }) => [
        reviewer,
        selected ? "selected" : "not selected",
        reason,
      ]),
    ),
    renderTextTable(
      "Agents",
      preview.agents.map(({ name, role, modelClass, models }) => [
        name,
        role,
        modelClass,
        models.join(", then ") || "no model",
      ]),
    ),
    renderTextTable(
      "Settings",
      preview.settings
        .filter(({ value }) => !isEmptyArray(value))
        .map(({ key, value, source }) => [key, source, JSON.stringify(value)]),
    ),
    estimate.calls === 0
      ? "Estimate: no model call."
      : `Estimate: ${formatCount(estimate.calls, "model call")} and ${formatTokenUsage(estimate)} tokens ${costText}, before tool calls and any second pass.\nBudget: $${budget.usd.toFixed(2)} and ${formatCount(budget.tokens, "token")}.`,
    ...preview.notices.map(sanitizeLine),
  ];
  return `${joinParagraphs(...sections)}\n`;
}

export function renderPrompts({ prompts, units }: ReviewPreview): string {
  const texts = [
    `===== coordinator\n${prompts.coordinator}`,
    `===== shared rules\n${prompts.shared}`,
    ...units.map((unit, index) => `===== unit ${index + 1}: ${unit.seats.join(", ")}\n${unit.text}`),
    ...Object.entries(prompts.roles).map(([reviewer, text]) => `===== role of ${reviewer}\n${text}`),
  ];
  return `${sanitizeText(texts.join("\n\n"))}\n`;
}

function renderTextTable(title: string, rows: string[][]): string {
  return rows.length > 0 ? formatTable(title, rows, { maxColumnWidth: MAX_COLUMN_WIDTH }) : "";
}
