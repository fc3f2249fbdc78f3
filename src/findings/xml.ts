import type { Finding, ReportedCitation } from "./finding.ts";

/** Matches inside each CDATA delimiter. */
const CDATA_SPLIT_PATTERN = /(?<=\]\])(?=>)|(?<=<!\[)(?=CDATA\[)/g;

/** Serializes `findings` in the reviewers' XML format, with ids. Prose is escaped, and code cannot end its CDATA. */
export function serializeFindings(findings: readonly Finding[]): string {
  if (findings.length === 0) return "<findings/>";
  return ["<findings>", ...findings.flatMap(serializeFindingLines), "</findings>"].join("\n");
}

function serializeFindingLines(finding: Finding): string[] {
  const attributes = (["id", "severity", "category", "reviewer"] as const).map(
    (name) => `${name}="${escapeAttribute(finding[name])}"`,
  );
  const children = {
    file_path: escapeText(finding.file),
    quoted_code: wrapInCdata(finding.quote),
    headline: escapeText(finding.headline),
    explanation: escapeText(finding.explanation),
    suggested_code: wrapInCdata(finding.suggestedCode),
    standard: escapeText(finding.standard),
    rule: escapeText(finding.rule),
    risk: escapeText(finding.risk),
    attack_scenario: escapeText(finding.attackScenario),
    cwe: escapeText(finding.cwe),
    owasp: escapeText(finding.owasp),
  };
  return [
    `  <finding ${attributes.join(" ")}>`,
    ...Object.entries(children).flatMap(([name, text]) => (text ? `    <${name}>${text}</${name}>` : [])),
    ...(finding.citations ?? []).map((citation) => `    ${serializeCitation(citation)}`),
    "  </finding>",
  ];
}

function serializeCitation(citation: ReportedCitation): string {
  if ("file_path" in citation)
    return `<evidence file="${escapeAttribute(citation.file_path)}">${wrapInCdata(citation.quoted_code)}</evidence>`;
  const globAttribute = citation.glob ? ` glob="${escapeAttribute(citation.glob)}"` : "";
  return `<evidence absent="${escapeAttribute(citation.absent)}"${globAttribute}/>`;
}

function escapeText(text = ""): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function escapeAttribute(value: string): string {
  return escapeText(value).replaceAll('"', "&quot;");
}

/** Never uses entities, because a model copies them into its citations, which then do not match the file. */
function wrapInCdata(code = ""): string {
  return code && `<![CDATA[${code.replace(CDATA_SPLIT_PATTERN, "]]><![CDATA[")}]]>`;
}
