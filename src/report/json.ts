import { z } from "zod";
import { type CodeLocation, type Finding, findingSchema, SEVERITIES } from "../findings/finding.ts";
import { sumTokens, type Usage } from "../models/usage.ts";
import type { Review } from "./review.ts";

const locationJsonSchema = z.object({
  file: z.string(),
  side: z.enum(["new", "old"]).describe("`old` numbers deleted lines, as the file was before the change"),
  start_line: z.number().nullable().describe("null for a finding on the whole file"),
  end_line: z.number().nullable(),
});

/** A finding in `--format json` and in MCP results. The descriptions are part of the MCP output schema. */
export const findingJsonSchema = z.object({
  id: z.string(),
  severity: z.enum(SEVERITIES),
  category: z.string(),
  reviewer: z.string(),
  ...locationJsonSchema.shape,
  headline: z.string(),
  explanation: z.string(),
  quoted_code: z.string(),
  suggested_code: z.string().optional().describe("replaces the quoted lines"),
  verification: findingSchema.shape.verification,
  verifier_note: z.string().optional(),
  evidence: z.array(locationJsonSchema),
  pre_existing: z.boolean().optional().describe("true for an unverified defect in code that the change did not add"),
  standard: z.string().optional(),
  rule: z.string().optional().describe("the house rule that the finding enforces"),
  risk: z.string().optional(),
  attack_scenario: z.string().optional(),
  cwe: z.string().optional(),
  owasp: z.string().optional(),
});
type FindingJson = z.infer<typeof findingJsonSchema>;

/** The keys are a public interface. Each is listed explicitly, so that renaming an internal field cannot change it. */
export function toJsonReport(review: Review) {
  return {
    version: 1,
    verdict: review.verdict,
    approvable: review.approvable,
    withheld: review.withheld,
    gate: review.gate,
    exit_code: review.exitCode,
    overridden_by: review.overriddenBy,
    tier: review.tier ?? null,
    commits: review.commits,
    summary: review.summary,
    findings: review.findings.map(toFindingJson),
    pre_existing: review.preExisting.map(toFindingJson),
    dropped: review.dropped.map((finding) => ({ ...toFindingJson(finding), reason: finding.reason })),
    settled: review.settled.map((finding) => ({
      ...toFindingJson(finding),
      status: finding.status,
      reason: finding.reason,
      by: finding.by,
      lasting_reason: finding.lastingReason,
    })),
    questions: review.questions,
    coverage: review.coverage,
    renamed_from: review.renamedFrom,
    notices: review.notices,
    agents: review.agents.map(({ agent, models, files, failure, usage, durationMs }) => ({
      agent,
      models,
      files,
      failure,
      usage: toUsageJson(usage),
      duration_ms: durationMs,
    })),
    failbacks: review.failbacks,
    usage: toUsageJson(review.usage),
    duration_ms: review.durationMs,
  };
}

export function toFindingJson(finding: Finding): FindingJson {
  return {
    id: finding.id,
    severity: finding.severity,
    category: finding.category,
    reviewer: finding.reviewer,
    ...toLocationJson(finding),
    headline: finding.headline,
    explanation: finding.explanation,
    quoted_code: finding.quote,
    suggested_code: finding.suggestedCode,
    verification: finding.verification,
    verifier_note: finding.verifierNote,
    evidence: finding.evidence.map(toLocationJson),
    pre_existing: finding.isPreExisting,
    standard: finding.standard,
    rule: finding.rule,
    risk: finding.risk,
    attack_scenario: finding.attackScenario,
    cwe: finding.cwe,
    owasp: finding.owasp,
  } satisfies Record<keyof FindingJson, unknown>;
}

function toLocationJson({ file, side, startLine, endLine }: CodeLocation) {
  return { file, side, start_line: startLine, end_line: endLine };
}

export function toUsageJson(usage: Usage) {
  return {
    input_tokens: usage.inputTokens,
    output_tokens: usage.outputTokens,
    cache_read_tokens: usage.cacheReadTokens,
    cache_write_tokens: usage.cacheWriteTokens,
    total_tokens: sumTokens(usage),
    calls: usage.calls,
    cost_usd: usage.costUsd,
  };
}
