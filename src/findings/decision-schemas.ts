import { z } from "zod";
import { SEVERITIES } from "./finding.ts";

// Argument schemas of the decision tools. OpenCode does not validate tool arguments, so the tools must.

const citationSchema = z.object({ file_path: z.string(), quoted_code: z.string() });
export type Citation = z.infer<typeof citationSchema>;

/** A claim that `pattern` occurs in no file, or in none that matches `glob`. */
const emptySearchSchema = z.object({ pattern: z.string(), glob: z.string().optional() });
export type EmptySearch = z.infer<typeof emptySearchSchema>;

const verificationResultSchema = z.object({
  id: z.string(),
  verdict: z.enum(["confirmed", "refuted", "fixed", "unsure"]),
  severity: z.enum(SEVERITIES).optional(),
  /** Adopts the finding's own quote and citations as evidence, which are checked like any other. */
  as_reported: z.boolean().optional(),
  reason: z.string().default(""),
  evidence: z.array(citationSchema).default([]),
  mitigation: z.array(citationSchema).default([]),
  empty_searches: z.array(emptySearchSchema).optional(),
});
export type VerificationResult = z.infer<typeof verificationResultSchema>;

const coordinatorDecisionSchema = z.object({
  id: z.string(),
  action: z.enum(["merge", "drop", "regrade"]),
  into: z.string().optional(),
  severity: z.enum(SEVERITIES).optional(),
  category: z.string().optional(),
  reason: z.string().default(""),
});
export type CoordinatorDecision = z.infer<typeof coordinatorDecisionSchema>;

const focusRequestSchema = z.object({
  files: z.array(z.number()),
  reviewer: z.string(),
  depth: z.enum(["light", "standard", "power"]).default("standard"),
  question: z.string(),
  open_question: z.number().optional(),
});
export type FocusRequest = z.infer<typeof focusRequestSchema>;

export const spawnReviewersSchema = z.object({ focus: z.array(focusRequestSchema).default([]) });
export const submitVerdictsSchema = z.object({ verdicts: z.array(verificationResultSchema).default([]) });
export const submitReviewSchema = z.object({
  summary: z.string().default(""),
  decisions: z.array(coordinatorDecisionSchema).default([]),
});
