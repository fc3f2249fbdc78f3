import { truncateText } from "../util/text.ts";
import { type ReportedCitation, type ReportedFinding, SEVERITIES, type Severity } from "./finding.ts";

/** The child elements of `<finding>`, each with the aliases that models use. */
const FIELD_ALIASES = {
  severity: [],
  category: [],
  file_path: ["file", "path", "filepath"],
  quoted_code: ["quote"],
  headline: ["title"],
  explanation: ["description"],
  suggested_code: [],
  standard: [],
  rule: [],
  risk: [],
  attack_scenario: [],
  cwe: [],
  owasp: [],
  pre_existing: [],
} satisfies Record<string, string[]>;

type FindingFieldName = keyof typeof FIELD_ALIASES;
export type RawFindingFields = Partial<Record<FindingFieldName, string>> & { citations?: ReportedCitation[] };

const FIELD_BY_NAME = new Map(
  (Object.keys(FIELD_ALIASES) as FindingFieldName[]).flatMap((field) =>
    [field, ...FIELD_ALIASES[field]].map((name) => [name, field] as const),
  ),
);
export const FIELD_TAGS = [...FIELD_BY_NAME.keys()];

/** The top level of another scale maps to critical: a verifier can downgrade, but a missed block is not recovered. */
const SEVERITY_SYNONYMS: Record<Severity, string[]> = {
  critical: ["critical", "blocker", "blocking", "fatal", "severe", "high", "error", "p0"],
  warning: ["warning", "warn", "major", "important", "medium", "moderate", "p1", "p2"],
  suggestion: ["suggestion", "minor", "low", "info", "informational", "note", "nit", "nitpick", "trivial", "p3"],
};

const MAX_LINE_CHARACTERS = 200;
const MAX_PATH_CHARACTERS = 4096;
export const MAX_PROSE_CHARACTERS = 4000;
const MAX_CODE_CHARACTERS = 20_000;
const MAX_CITATIONS = 5;

export function resolveFieldName(name: string): FindingFieldName | undefined {
  return FIELD_BY_NAME.get(name);
}

/** Returns a finding if it has a headline or explanation, even when `parseError` is also set for the repair turn. */
export function parseFindingFields(fields: RawFindingFields): { finding?: ReportedFinding; parseError?: string } {
  const explanation = trimAndTruncateText(fields.explanation ?? "", MAX_PROSE_CHARACTERS);
  const headline =
    truncateToSingleLine(fields.headline) || truncateToSingleLine(explanation.split(/(?<=[.!?])\s|\n/, 1)[0]);
  if (!headline) return { parseError: "One of your findings has no <headline>; give each one." };

  const { severity, isExact } = parseSeverity(fields.severity ?? "");
  const file = (fields.file_path ?? "").trim().slice(0, MAX_PATH_CHARACTERS);
  const optionalFields = {
    suggestedCode: extractSuggestedCode(fields, file),
    standard: truncateToSingleLine(fields.standard),
    rule: truncateToSingleLine(fields.rule),
    risk: trimAndTruncateText(fields.risk ?? "", MAX_PROSE_CHARACTERS),
    attackScenario: trimAndTruncateText(fields.attack_scenario ?? "", MAX_PROSE_CHARACTERS),
    cwe: truncateToSingleLine(fields.cwe),
    owasp: truncateToSingleLine(fields.owasp),
    isPreExisting: fields.pre_existing?.trim().toLowerCase() === "true",
    citations: fields.citations?.slice(0, MAX_CITATIONS),
  };
  const finding = {
    severity: severity ?? "warning",
    category: normalizeCategory(fields.category) ?? "bug",
    file,
    quote: trimCodeBlock(fields.quoted_code ?? "").slice(0, MAX_CODE_CHARACTERS),
    headline,
    explanation,
    ...Object.fromEntries(Object.entries(optionalFields).filter(([, value]) => value)),
  };
  if (!isExact) {
    return { finding, parseError: "Give each <finding> one severity: critical, warning or suggestion." };
  }
  if (!file && !finding.quote) return { finding, parseError: "Give each <finding> its <file_path> and <quoted_code>." };
  return { finding };
}

/** Returns the citation of an `<evidence>` element, or undefined if it has neither `absent` nor a file and `content`. */
export function parseCitation(attributes: Map<string, string>, content: string): ReportedCitation | undefined {
  const [absent, glob] = [attributes.get("absent")?.trim(), attributes.get("glob")?.trim()];
  if (absent) return glob ? { absent, glob } : { absent };
  const path = [...attributes].find(([name]) => resolveFieldName(name) === "file_path")?.[1].trim();
  const code = trimCodeBlock(content).slice(0, MAX_CODE_CHARACTERS);
  return path && code ? { file_path: path, quoted_code: code } : undefined;
}

/** Returns the highest severity that `text` names. `isExact` is false unless it is exactly one known word. */
export function parseSeverity(text: string): { severity: Severity | undefined; isExact: boolean } {
  const words = text.toLowerCase().match(/[a-z\d]+/g) ?? [];
  const severity = SEVERITIES.find((level) => words.some((word) => SEVERITY_SYNONYMS[level].includes(word)));
  return { severity, isExact: severity !== undefined && words.length === 1 };
}

export function normalizeCategory(text: string | undefined): string | undefined {
  return truncateToSingleLine(text)
    .toLowerCase()
    .match(/[\p{L}\d]+/gu)
    ?.join("_")
    .slice(0, 40);
}

export function trimAndTruncateText(text: string, maxLength: number): string {
  return truncateText(text.trim(), maxLength);
}

export function truncateToSingleLine(text = ""): string {
  return trimAndTruncateText(text.replace(/\s+/g, " "), MAX_LINE_CHARACTERS);
}

/** Removes surrounding blank lines and preserves the indentation of the first line. */
function trimCodeBlock(text: string): string {
  return text.slice(text.lastIndexOf("\n", text.search(/\S/)) + 1).trimEnd();
}

/** Returns "" for a suggestion over `MAX_CODE_CHARACTERS`, because a truncated one would break the code. */
function extractSuggestedCode({ suggested_code = "", quoted_code = "" }: RawFindingFields, file: string): string {
  const code = trimCodeBlock(suggested_code);
  if (code.length > MAX_CODE_CHARACTERS) return "";
  // In Markdown a fence may be part of the suggestion, unless the quote is fenced too: anchoring strips that fence.
  const shouldKeepFence = /\.(?:mdx?|markdown)$/i.test(file) && !isFenced(quoted_code);
  return isFenced(code) && !shouldKeepFence ? code.split("\n").slice(1, -1).join("\n") : code;
}

function isFenced(code: string): boolean {
  return /^```[\w+#-]*\n.*\n[ \t]*```$/s.test(code.trim());
}
