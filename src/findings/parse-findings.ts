import SHARED_PROMPT from "../../prompts/shared.md" with { type: "text" };
import { decodeElementText, findClosingTagIndex, findTags, parseAttributes, type XmlTag } from "./elements.ts";
import {
  FIELD_TAGS,
  MAX_PROSE_CHARACTERS,
  parseCitation,
  parseFindingFields,
  parseSeverity,
  type RawFindingFields,
  resolveFieldName,
  trimAndTruncateText,
} from "./fields.ts";
import { getHigherSeverity, type ReportedFinding } from "./finding.ts";
import { extractJsonFindings } from "./json-report.ts";
import { classifyProse, type ProseKind } from "./response-prose.ts";

export interface ParsedFindings {
  findings: ReportedFinding[];
  questions: { file?: string; text: string }[];
  /** One sentence for the repair turn. If set, `findings` may be incomplete. */
  parseError?: string;
  /** What the response contains besides `findings`. An empty repair turn does not retract it. */
  unparsedContent?: Exclude<ProseKind, "harmless" | "ambiguous">;
}

const REASONING_TAGS = ["think", "thinking", "reasoning"];
const KNOWN_TAGS = new Set(["findings", "finding", "evidence", "open_question", ...REASONING_TAGS, ...FIELD_TAGS]);

const MISSING_ELEMENT_MESSAGE =
  "Your response is not in a <findings> element; send it in one, or <findings/> if you found nothing.";
const TRUNCATED_RESPONSE_MESSAGE =
  "Your response was truncated before </findings>; send it again in full, more briefly.";
const STRAY_TEXT_MESSAGE =
  "Your <findings> element contains text outside any <finding>; put each defect in a <finding>, or send <findings/> if you found nothing.";
const MULTIPLE_DEFECTS_MESSAGE =
  "One of your findings contains several defects; put each in its own <finding> element.";
const OUTSIDE_TEXT_MESSAGE =
  "Your response has text outside <findings> that may describe a defect or an unfinished review; put every defect in a <finding>, or send only <findings/> if you read all your files and found nothing.";
export const CONTINUATION_PROMPT =
  "Your response was truncated at the token limit. Its complete findings are kept. Send the rest, briefly, in a new <findings> element, or <findings/> if there are no more.";

/** The words that follow `<findings/>` in the prompts. A response that echoes them is not an empty result. */
const PROMPT_ECHO_PHRASES = new Set(
  [
    SHARED_PROMPT,
    MISSING_ELEMENT_MESSAGE,
    TRUNCATED_RESPONSE_MESSAGE,
    STRAY_TEXT_MESSAGE,
    MULTIPLE_DEFECTS_MESSAGE,
    OUTSIDE_TEXT_MESSAGE,
    CONTINUATION_PROMPT,
  ].flatMap((prompt) =>
    findTags(prompt, KNOWN_TAGS).flatMap((tag) => (tag.kind === "empty" ? readFollowingWords(prompt, tag) || [] : [])),
  ),
);

/** Returns the example findings of the shared prompt. */
export function readExampleFindings(): ReportedFinding[] {
  return parseFindings(SHARED_PROMPT).findings;
}

/** Parses a reviewer's XML response in linear time. Never throws. */
export function parseFindings(text: string): ParsedFindings {
  return new FindingsParser(text.replace(/\r\n?/g, "\n")).parseResponse();
}

class FindingsParser {
  readonly #tags: XmlTag[];
  #result: ParsedFindings = { findings: [], questions: [] };
  #isComplete = false;
  #findingsElement: { hasStrayText: boolean; hasFinding: boolean } | undefined;
  #fields: RawFindingFields | undefined;
  /** The text that is not in a finding, a question or a reasoning element. */
  #prose = "";
  #tagIndex = 0;
  #textOffset = 0;

  constructor(private readonly text: string) {
    this.#tags = findTags(text, KNOWN_TAGS);
  }

  parseResponse(): ParsedFindings {
    for (let tag = this.#tags[0]; tag; tag = this.#tags[++this.#tagIndex]) {
      const precedingText = this.#fields ? "" : this.text.slice(this.#textOffset, tag.start);
      if (this.#findingsElement && isStrayText(precedingText)) this.#findingsElement.hasStrayText = true;
      this.#prose += precedingText;
      this.#textOffset = tag.end;
      if (tag.name === "findings") this.#handleFindingsTag(tag);
      else if (tag.name === "finding") this.#handleFindingTag(tag);
      else if (tag.name === "open_question") this.#handleQuestionTag(tag);
      else if (tag.name === "evidence" && this.#fields) this.#handleEvidenceTag(tag, this.#fields);
      else if (REASONING_TAGS.includes(tag.name)) this.#handleReasoningTag(tag);
      else this.#handleFieldTag(tag);
    }
    const hasTruncatedTag = /<(?:f[a-z]*(?:\s[^<>]*)?)?$/i.test(
      this.text.slice(this.#textOffset).trimEnd().slice(-500),
    );
    if (this.#findingsElement || this.#fields || hasTruncatedTag) this.#result.parseError = TRUNCATED_RESPONSE_MESSAGE;
    if (!this.#isComplete) this.#recordParseError(MISSING_ELEMENT_MESSAGE);
    if (!this.#fields) this.#prose += this.text.slice(this.#textOffset);
    else if (this.#result.findings.length === 0 || parseSeverity(this.#fields.severity ?? "").severity === "critical")
      this.#result.unparsedContent = "report";
    this.#handleProse();
    const { findings, questions } = this.#result;
    return { ...this.#result, findings: deduplicateItems(findings), questions: deduplicateItems(questions) };
  }

  /** Recovers the findings of a JSON report, and requests a repair turn unless the remaining prose is harmless. */
  #handleProse(): void {
    const { fieldSets, remainingText } = extractJsonFindings(this.#prose);
    const xmlFindings = new Map(this.#result.findings.map((finding) => [formatFindingKey(finding), finding]));
    for (const fields of fieldSets) {
      const { finding } = parseFindingFields(fields);
      const severity = finding && xmlFindings.get(formatFindingKey(finding))?.severity;
      if (!severity || getHigherSeverity(severity, finding.severity) !== severity) this.#addFinding(fields);
    }
    if (fieldSets.length > 0 && this.#result.parseError) this.#result.unparsedContent = "report";
    const kind = classifyProse(remainingText, this.#result.findings);
    if (kind !== "harmless") this.#recordParseError(OUTSIDE_TEXT_MESSAGE);
    if (kind !== "harmless" && kind !== "ambiguous") this.#result.unparsedContent = kind;
  }

  #handleFindingsTag(tag: XmlTag): void {
    if (tag.kind === "empty") {
      this.#isComplete ||= !PROMPT_ECHO_PHRASES.has(readFollowingWords(this.text, tag));
    } else if (tag.kind === "open") {
      // An earlier opening tag with no finding after it was only a mention in prose.
      if (this.#findingsElement?.hasFinding) this.#recordParseError(TRUNCATED_RESPONSE_MESSAGE);
      this.#fields = undefined;
      this.#findingsElement = { hasStrayText: false, hasFinding: false };
    } else if (this.#findingsElement) {
      this.#endFinding();
      if (this.#findingsElement.hasStrayText) this.#recordParseError(STRAY_TEXT_MESSAGE);
      this.#findingsElement = undefined;
      this.#isComplete = true;
    }
  }

  #handleFindingTag(tag: XmlTag): void {
    if (tag.kind === "close" && !this.#fields) this.#recordParseError(STRAY_TEXT_MESSAGE);
    this.#endFinding();
    if (tag.kind === "close") return;
    const isMentionOnly = !tag.attributes.trim() && !resolveFieldName(this.#tags[this.#tagIndex + 1]?.name ?? "");
    if (this.#findingsElement) this.#findingsElement.hasFinding ||= !isMentionOnly;
    else if (isMentionOnly) return;
    else this.#recordParseError(MISSING_ELEMENT_MESSAGE);
    this.#fields = parseAttributeFields(tag);
    if (tag.kind === "empty") this.#endFinding();
  }

  #endFinding(): void {
    if (!this.#fields) return;
    this.#addFinding(this.#fields);
    this.#fields = undefined;
  }

  #addFinding(fields: RawFindingFields): void {
    const { finding, parseError } = parseFindingFields(fields);
    if (finding) this.#result.findings.push(finding);
    if (!parseError) return;
    this.#recordParseError(parseError);
    // A finding whose severity is unknown may be critical.
    const isLost = finding ? !parseSeverity(fields.severity ?? "").severity : Object.keys(fields).length > 0;
    if (isLost) this.#result.unparsedContent = "report";
  }

  #handleFieldTag(tag: XmlTag): void {
    const field = resolveFieldName(tag.name);
    if (!this.#fields) this.#prose += this.text.slice(tag.start, tag.end);
    if (tag.kind !== "open" || !field) return;
    if (!this.#fields) {
      if (this.#findingsElement) this.#findingsElement.hasStrayText = true;
      return;
    }
    const content = this.#consumeElementText(tag);
    if (tag.name === "headline" && this.#fields.headline) this.#recordParseError(MULTIPLE_DEFECTS_MESSAGE);
    // The canonical field name takes precedence over an alias.
    else if (tag.name === field && field !== "quoted_code") this.#fields[field] = content;
    else this.#fields[field] ||= content;
  }

  #handleEvidenceTag(tag: XmlTag, fields: RawFindingFields): void {
    const content = tag.kind === "open" ? this.#consumeElementText(tag) : "";
    const citation = parseCitation(new Map(parseAttributes(tag)), content);
    if (!citation) return;
    fields.citations ??= [];
    fields.citations.push(citation);
  }

  #handleQuestionTag(tag: XmlTag): void {
    if (tag.kind !== "open") return;
    const isClosed = findClosingTagIndex(this.text, this.#tags, this.#tagIndex) !== undefined;
    if (!isClosed && !this.#findingsElement) return;
    const text = trimAndTruncateText(this.#consumeElementText(tag), MAX_PROSE_CHARACTERS);
    const file = parseAttributeFields(tag).file_path?.trim();
    if (text && (isClosed || this.#tags[this.#tagIndex + 1]))
      this.#result.questions.push(file ? { file, text } : { text });
  }

  /** Skips reasoning content, because draft findings in it are not part of the response. */
  #handleReasoningTag(tag: XmlTag): void {
    const nextTag = this.#tags[this.#tagIndex + 1];
    const isFollowedByFindings = nextTag?.name === "findings" && nextTag.kind !== "close";
    if (tag.kind === "open") {
      const isClosed = findClosingTagIndex(this.text, this.#tags, this.#tagIndex) !== undefined;
      if (isClosed) this.#consumeElementText(tag);
      else if (this.#isAtLineStart(tag)) this.#recordParseError(TRUNCATED_RESPONSE_MESSAGE);
    } else if (tag.kind === "close" && !this.#fields && this.#isAtLineStart(tag) && isFollowedByFindings) {
      // Some servers put the opening tag in the prompt, so only the closing one arrives.
      this.#result = { findings: [], questions: [] };
      this.#findingsElement = undefined;
      this.#isComplete = false;
      this.#prose = "";
    }
  }

  /** Returns the element's text and advances past it. An unclosed element ends at the next tag. */
  #consumeElementText(tag: XmlTag): string {
    const closingIndex = findClosingTagIndex(this.text, this.#tags, this.#tagIndex);
    const nextTag = this.#tags[closingIndex ?? this.#tagIndex + 1];
    const end = nextTag?.start ?? this.text.length;
    this.#tagIndex = closingIndex ?? this.#tagIndex;
    this.#textOffset = nextTag && closingIndex !== undefined ? nextTag.end : end;
    return decodeElementText(this.text.slice(tag.end, end));
  }

  #isAtLineStart(tag: XmlTag): boolean {
    return /(?:^|\n)\s*$/.test(this.text.slice(Math.max(0, tag.start - 20), tag.start));
  }

  #recordParseError(message: string): void {
    this.#result.parseError ??= message;
  }
}

/** Returns the two words that follow `tag` on its line, or "" if there are fewer. */
function readFollowingWords(text: string, tag: XmlTag): string {
  return /^[`,.]* (\S+ \S+)/.exec(text.slice(tag.end, tag.end + 60))?.[1] ?? "";
}

function parseAttributeFields(tag: XmlTag): RawFindingFields {
  const fields: RawFindingFields = {};
  for (const [name, value] of parseAttributes(tag)) {
    const field = resolveFieldName(name);
    if (field) fields[field] = value;
  }
  return fields;
}

function formatFindingKey({ file, headline, isPreExisting = false }: ReportedFinding): string {
  return `${file}\n${headline}\n${isPreExisting}`;
}

function isStrayText(text: string): boolean {
  return /[\p{L}\p{N}]/u.test(text.replace(/<!--[^<>]*-->|```\w*|<\/?open_questions>/gi, ""));
}

function deduplicateItems<T>(items: T[]): T[] {
  return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
}
