import { decodeXML } from "entities/decode";

/** A tag with a known name. Any other `<` is treated as text, because models leave code unescaped. */
export interface XmlTag {
  /** Lowercase, with hyphens replaced by underscores. */
  name: string;
  kind: "open" | "close" | "empty";
  attributes: string;
  start: number;
  end: number;
}

const CDATA_OPEN = "<![CDATA[";
const CDATA_CLOSE = "]]>";

/** Only the attributes of `<evidence>` may contain angle brackets, because their values are code. */
const TAG_PATTERN =
  /<(\/?)([a-z][\w-]{0,30})((?<=<evidence)(?:\s\w{1,10}="[^"\n]{0,250}"){1,2}\s?|\s[^<>]{0,500}?)?(\/?)>/gi;

export function findTags(text: string, knownNames: ReadonlySet<string>): XmlTag[] {
  const tags: XmlTag[] = [];
  for (const match of text.matchAll(TAG_PATTERN)) {
    const [tagText, closingSlash, rawName = "", attributes = "", selfClosingSlash] = match;
    const name = rawName.toLowerCase().replaceAll("-", "_");
    const start = match.index;
    const end = start + tagText.length;
    const isInlineCode = text[start - 1] === "`" && text[end] === "`" && !selfClosingSlash;
    if (!knownNames.has(name) || isInlineCode) continue;
    tags.push({ name, kind: closingSlash ? "close" : selfClosingSlash ? "empty" : "open", attributes, start, end });
  }
  return tags;
}

export function parseAttributes(tag: XmlTag): [name: string, value: string][] {
  return [...tag.attributes.matchAll(/\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))/g)].map(
    ([, name = "", ...values]) => [name.toLowerCase(), decodeXML(values.join(""))],
  );
}

/**
 * Returns the index of the tag that closes `tags[openingIndex]`, or undefined if the element is unclosed.
 * The search stops at the next opening tag of the same name, so a missing end tag does not consume later elements.
 */
export function findClosingTagIndex(text: string, tags: readonly XmlTag[], openingIndex: number): number | undefined {
  const openingTag = tags[openingIndex];
  if (!openingTag) return undefined;
  const isCdata = isFollowedByCdata(text, openingTag);
  let firstClosingIndex: number | undefined;
  for (let index = openingIndex + 1; index < tags.length; index++) {
    const tag = tags[index];
    if (tag?.name !== openingTag.name) continue;
    if (tag.kind === "close") {
      if (!isCdata || isPrecededByCdata(text, tag)) return index;
      firstClosingIndex ??= index;
    } else if (!isCdata || isFollowedByCdata(text, tag)) break;
  }
  return firstClosingIndex;
}

/** Returns an element's text: CDATA verbatim, and other content with entities decoded. */
export function decodeElementText(content: string): string {
  const [leadingText = "", ...sections] = content.split(CDATA_OPEN);
  if (sections.length === 0) return decodeEntities(leadingText);
  if (leadingText.trim()) return content.replaceAll(CDATA_OPEN, "").replaceAll(CDATA_CLOSE, "");
  const cdataText = sections.join(CDATA_OPEN).trimEnd();
  const closeOffset = cdataText.lastIndexOf(CDATA_CLOSE);
  const text =
    closeOffset < 0
      ? cdataText.replace(/\]>$/, "")
      : cdataText.slice(0, closeOffset) + cdataText.slice(closeOffset + CDATA_CLOSE.length);
  return text.replaceAll(CDATA_CLOSE + CDATA_OPEN, "");
}

/** Unescaped markup implies that the model escaped nothing, so entities in such text are literal and stay encoded. */
function decodeEntities(text: string): string {
  return /<\/\w|\/>/.test(text) && !text.includes("&lt;") ? text : decodeXML(text);
}

function isFollowedByCdata(text: string, tag: XmlTag): boolean {
  return /^\s*<!\[CDATA\[/.test(text.slice(tag.end, tag.end + 100));
}

function isPrecededByCdata(text: string, tag: XmlTag): boolean {
  return /\]\]>\s*$/.test(text.slice(Math.max(0, tag.start - 100), tag.start));
}
