import { z } from "zod";

/** Highest first. */
export const SEVERITIES = ["critical", "warning", "suggestion"] as const;
export type Severity = (typeof SEVERITIES)[number];

const locationSchema = z.object({
  file: z.string(),
  /** `old` means line numbers in the base file, and is used only for deleted lines. */
  side: z.enum(["new", "old"]),
  /** Both are null for a file-level finding. */
  startLine: z.number().nullable(),
  endLine: z.number().nullable(),
});
export type CodeLocation = z.infer<typeof locationSchema>;

export const findingSchema = locationSchema.extend({
  id: z.string(),
  severity: z.enum(SEVERITIES),
  category: z.string(),
  /** The agent that reported it, or `secrets` or `lint` for a static finding. */
  reviewer: z.string(),
  headline: z.string(),
  explanation: z.string(),
  /** The complete source lines at the location; for a file-level finding, the model's quote. */
  quote: z.string(),
  /** Replacement for the lines at the location. */
  suggestedCode: z.string().optional(),
  /** `disputed`: a verifier refuted it, but refutations in its category are too unreliable to drop a finding. */
  verification: z.enum(["confirmed", "unverified", "disputed"]),
  /** Citations checked against the repository: supporting the finding, or refuting it when it is `disputed`. */
  evidence: z.array(locationSchema.extend({ quote: z.string().optional() })),
  /** The verifier's reason. Set only together with checked citations. */
  verifierNote: z.string().optional(),
  /** The standard that the code violates. */
  standard: z.string().optional(),
  /** The house rule that the finding enforces, as the reviewer quoted it. */
  rule: z.string().optional(),
  /** The defect is in code that the change did not add. Such a finding is not verified and never affects the verdict. */
  isPreExisting: z.boolean().optional(),
  /** The next four fields come from the security profile. */
  risk: z.string().optional(),
  attackScenario: z.string().optional(),
  cwe: z.string().optional(),
  owasp: z.string().optional(),
});

/** A reviewer's unchecked evidence: lines of a file, or a text that occurs in no file that matches `glob`. */
export type ReportedCitation = { file_path: string; quoted_code: string } | { absent: string; glob?: string };

export type Finding = z.infer<typeof findingSchema> & {
  /** Not in `findingSchema`, because it exists only in the journal: it is neither stored nor published. */
  citations?: ReportedCitation[];
};

/** A finding as parsed from a model response, before its quote is located. */
export type ReportedFinding = Omit<
  Finding,
  keyof CodeLocation | "id" | "reviewer" | "verification" | "evidence" | "verifierNote"
> & {
  /** The unresolved path from the response; empty if absent. */
  file: string;
};

/** A question that a reviewer could not resolve. It is reported separately and never counts as a finding. */
export interface OpenQuestion {
  reviewer: string;
  file?: string;
  text: string;
}

export function getHigherSeverity(a: Severity, b: Severity): Severity {
  return SEVERITIES.indexOf(a) <= SEVERITIES.indexOf(b) ? a : b;
}

/** Sort order for all lists of findings: by severity, then by location. */
export function compareFindings(a: Finding, b: Finding): number {
  return (
    SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
    a.file.localeCompare(b.file, "en") ||
    (a.startLine ?? 0) - (b.startLine ?? 0) ||
    a.id.localeCompare(b.id, "en")
  );
}

export interface DroppedFinding extends Finding {
  reason: string;
}

/** A non-critical defect in these categories can be fixed by a comment or by documentation. */
const PROSE_FIXABLE_CATEGORIES = ["documentation", "release", "maintainability", "compliance"];

export function isFixableByProse({ severity, category }: Pick<Finding, "severity" | "category">): boolean {
  return severity !== "critical" && PROSE_FIXABLE_CATEGORIES.includes(category);
}
