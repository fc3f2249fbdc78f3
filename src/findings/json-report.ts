import { type RawFindingFields, resolveFieldName } from "./fields.ts";

/** Keys that models use only in JSON, by the XML field that each stands for. */
const JSON_KEY_ALIASES: Record<string, string[]> = {
  severity: ["level", "priority"],
  file_path: ["filename", "file_name"],
  quoted_code: ["code", "snippet", "code_snippet"],
  headline: ["issue", "problem"],
  explanation: ["message", "details", "detail", "body", "comment"],
};
const EMPTY_REPORT_PATTERN = /^\{\s*"(?:findings|issues)"\s*:\s*\[\s*\]\s*\}$/;

/** Returns the fields of each JSON object in `text` that is a finding, and `text` without the JSON that was used. */
export function extractJsonFindings(text: string): { fieldSets: RawFindingFields[]; remainingText: string } {
  const fieldSets: RawFindingFields[] = [];
  let remainingText = "";
  let offset = 0;
  for (const { start, end } of findObjectSpans(text)) {
    const json = text.slice(start, end);
    const { findingFieldSets, hasOtherReport } = collectFindingFields(json);
    for (const fields of findingFieldSets) fieldSets.push(fields);
    if (hasOtherReport || (findingFieldSets.length === 0 && !EMPTY_REPORT_PATTERN.test(json))) continue;
    remainingText += text.slice(offset, start);
    offset = end;
  }
  return { fieldSets, remainingText: remainingText + text.slice(offset) };
}

/** Returns the outermost balanced objects in linear time, including those inside an object that is never closed. */
function findObjectSpans(text: string): { start: number; end: number }[] {
  const spans: { start: number; end: number }[] = [];
  const openOffsets: number[] = [];
  let isInString = false;
  for (const { 0: token, index } of text.matchAll(/\\.|["{}\n]/g)) {
    if (token === '"') isInString = !isInString && openOffsets.length > 0;
    else if (token === "\n") isInString = false;
    else if (token === "{" && !isInString) openOffsets.push(index);
    else if (token === "}" && !isInString) {
      const start = openOffsets.pop();
      if (start === undefined) continue;
      while ((spans.at(-1)?.start ?? -1) > start) spans.pop();
      spans.push({ start, end: index + 1 });
    }
  }
  return spans;
}

/** `hasOtherReport` is true if an object has a severity but lacks the text of a finding. */
function collectFindingFields(json: string): { findingFieldSets: RawFindingFields[]; hasOtherReport: boolean } {
  const findingFieldSets: RawFindingFields[] = [];
  let hasOtherReport = false;
  const values = [parseJson(json)];
  for (const value of values) {
    if (typeof value !== "object" || value === null) continue;
    const fields = readFields(value);
    const { severity, file_path, headline, explanation } = fields;
    const isFinding = severity ? headline || explanation : file_path && headline && explanation;
    if (isFinding) findingFieldSets.push(fields);
    else hasOtherReport ||= severity !== undefined;
    for (const child of Object.values(value)) values.push(child);
  }
  return { findingFieldSets, hasOtherReport };
}

function readFields(object: object): RawFindingFields {
  const fields: RawFindingFields = {};
  for (const [key, value] of Object.entries(object)) {
    const name = key.replace(/(?<=[a-z])(?=[A-Z])|[- ]/g, "_").toLowerCase();
    if (name === "pre_existing" && value === true) fields.pre_existing = "true";
    if (typeof value !== "string") continue;
    const aliasedName = Object.entries(JSON_KEY_ALIASES).find(([, aliases]) => aliases.includes(name))?.[0];
    const field = resolveFieldName(aliasedName ?? name);
    if (field && !(aliasedName && fields[field])) fields[field] = value;
  }
  return fields;
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
