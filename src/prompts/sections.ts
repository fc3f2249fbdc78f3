const SECTION_TAGS = [
  "merge_request",
  "change_outline",
  "house_rules",
  "checklists",
  "already_reported",
  "changed_file",
  "related_code",
  "earlier_lookups",
  "identifier_uses",
  "thread_replies",
  "human_discussion",
  "user_question",
  "your_task",
] as const;
type SectionTag = (typeof SECTION_TAGS)[number];

const SECTION_TAG_PATTERN = new RegExp(`<(?=[\\s/]*(?:${SECTION_TAGS.join("|")}))`, "gi");
/** Invisible characters that can end a comment, reorder a line or encode hidden text. */
const INVISIBLE_CHARACTER_PATTERN = /(?![\t\n\f]|\r\n)[\p{Cc}\u200B\u2028-\u202E\u2060-\u2069\u{E0000}-\u{E007F}]/gu;
const INVISIBLE_CHARACTER_NOTE = "each is written as &#xN; and in some languages D, 85, 2028 and 2029 end a line";

/**
 * Prevents `text` from closing or forging a section, and makes invisible characters visible. Both are escaped as XML
 * references, which are decoded when a quote is located. All other text is unchanged.
 */
export function escapePromptText(text: string): string {
  return text
    .replace(INVISIBLE_CHARACTER_PATTERN, (character) => `&#x${character.codePointAt(0)?.toString(16).toUpperCase()};`)
    .replace(SECTION_TAG_PATTERN, "&lt;");
}

/** Returns "" if `text` is blank. */
export function renderSection(
  tag: SectionTag,
  text: string,
  attributes: Record<string, string | undefined> = {},
): string {
  if (text.trim() === "") return "";
  const allAttributes = {
    ...attributes,
    invisible_characters: text.search(INVISIBLE_CHARACTER_PATTERN) >= 0 && INVISIBLE_CHARACTER_NOTE,
  };
  const renderedAttributes = Object.entries(allAttributes).map(([name, value]) =>
    value ? ` ${name}="${escapeAttribute(value)}"` : "",
  );
  return `<${tag}${renderedAttributes.join("")}>\n${escapePromptText(text)}\n</${tag}>`;
}

/** Escapes line breaks in `name`, for lists in which a line break could start a forged entry. */
export function escapeLineBreaks(name: string): string {
  return name.replace(/[\r\n]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Truncates `text` to `maxCharacters`, and appends the number of omitted characters for the model. */
export function truncateWithNote(text: string, maxCharacters: number): string {
  if (text.length <= maxCharacters) return text;
  return `${text.slice(0, maxCharacters)}\n[${text.length - maxCharacters} more characters are not shown]`;
}

function escapeAttribute(value: string): string {
  return escapePromptText(
    escapeLineBreaks(value.replaceAll('"', "&quot;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")),
  );
}
