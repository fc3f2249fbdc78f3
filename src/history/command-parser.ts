import { hasAnyMarker } from "./markers.ts";

// Parses comment commands. A command must start the comment, so a quoted or negated command has no effect.

const COMMAND_PREFIX_PATTERN = /^(?:[\s*_`"“]|@[\w.-]+[,:]?\s)*/;
const DISMISSAL_PATTERN =
  /^(?:(?:won['’‘`´]?t|will not)[\s-]*fix|false[\s-]+positive|acknowledged|intentional(?=[*_`]*\s*:))(?![a-z])(?![*_`"”\s]*\?)/i;
const PERMANENT_REASON_PATTERN = /\b(?:intentional|by design)[*_`]*\s*:[*_`\s]*(\S.*)/i;
const BREAK_GLASS_PATTERN = /^break[\s-]+glass(?![a-z])(?![*_`"”\s]*\?)/i;
const AGREEMENT_PATTERN =
  /^(?:thanks?|thx|ty|ok(?:ay)?|done|fixed|will (?:fix|do)|fixing|good (?:catch|point)|nice catch|agreed?|right|yes|yep|sure|addressed|on it|lgtm|\+1|:\w+:|\p{Extended_Pictographic})(?![a-z])/iu;
const OBJECTION_PATTERN = /\?|\b(?:but|however|though|not|no|why)\b|n['’]t\b/i;
const BLOCK_QUOTE_PATTERN = /^ {0,3}>.*/gm;
const MAX_COMMAND_CHARACTERS = 2000;
/** Four spaces or a tab would start a code block. */
const ADDRESS_PATTERN = /^(?:[ \t]*\r?\n){0,10} {0,3}(?:\/assize|@([\w.-]+)(?:\[bot\])?)[,:]?(?:\s+|$)/i;
const COMMAND_NAMES_BY_LINE = new Map<string, UserCommand["name"]>([
  ["", "help"],
  ["help", "help"],
  ["describe", "describe"],
  ["review", "review"],
  ["review full", "review full"],
  ["review --full", "review full"],
  ["full review", "review full"],
]);

export interface UserCommand {
  name: "ask" | "describe" | "review" | "review full" | "help" | "unknown";
  /** Empty unless `name` is `ask`. */
  question: string;
  /** True for a mention that is not followed by a command name. */
  isImplicit?: boolean;
}

/** Returns "" for a comment with a marker: with a personal token, a run posts model output under the user's name. */
function extractCommandText(body: string): string {
  return hasAnyMarker(body) ? "" : body.slice(0, MAX_COMMAND_CHARACTERS).replace(COMMAND_PREFIX_PATTERN, "");
}

export function parseDismissal(body: string): { reason: string; lastingReason?: string } | undefined {
  const text = extractCommandText(body);
  if (!DISMISSAL_PATTERN.test(text)) return undefined;
  return {
    reason: text.replace(/\s+/g, " ").trim().slice(0, 300),
    lastingReason: PERMANENT_REASON_PATTERN.exec(text)?.[1]?.trim().slice(0, 300),
  };
}

/** Returns the first list of `knownIds` in `body`. Later ids are ignored, because they may be exceptions. */
export function parseFindingIds(body: string, knownIds: Set<string>): string[] {
  const ids: string[] = [];
  for (const [word] of body.toLowerCase().matchAll(/\w+(?:-\d+)?/g)) {
    if (knownIds.has(word)) ids.push(word);
    else if (ids.length > 0 && word !== "and") break;
  }
  return ids;
}

export function isBreakGlassCommand(body: string): boolean {
  return BREAK_GLASS_PATTERN.test(extractCommandText(body));
}

export function parseBreakGlassReason(body: string): string {
  return extractCommandText(body)
    .replace(BREAK_GLASS_PATTERN, "")
    .replace(/^[*_`"”]*[\s:,.!–—-]*/, "");
}

/** Parses a comment that starts with `/assize` or with a mention of one of `botUsernames`. */
export function parseUserCommand(body: string, botUsernames: string[]): UserCommand | undefined {
  const [address, mentionedName] = ADDRESS_PATTERN.exec(body) ?? [];
  const isBotMention = botUsernames.some(
    (name) => name.replace(/\[bot\]$/, "").toLowerCase() === mentionedName?.toLowerCase(),
  );
  if (address === undefined || (mentionedName && !isBotMention) || hasAnyMarker(body)) return undefined;
  const text = body.slice(address.length).trim();
  const [askKeyword] = /^ask(?:[,:]\s*|\s+|$)/i.exec(text) ?? [];
  if (askKeyword) return { name: "ask", question: text.slice(askKeyword.length) };
  const firstLine = (text.slice(0, 100).split("\n")[0] ?? "").trim().toLowerCase();
  const name = COMMAND_NAMES_BY_LINE.get(firstLine.replace(/\s+/g, " ").replace(/[.!]$/, ""));
  if (name && (text || !mentionedName)) return { name, question: "" };
  if (!mentionedName) return { name: "unknown", question: "" };
  if (text.startsWith("/assize")) return parseUserCommand(text, []);
  if (!isReplyRequired(text)) return undefined;
  return /[\s?]/.test(text)
    ? { name: "ask", question: text, isImplicit: true }
    : { name: "unknown", question: "", isImplicit: true };
}

export function isAddressedToAssize(body: string, botUsernames: string[]): boolean {
  return Boolean(parseUserCommand(body, botUsernames) ?? parseDismissal(body)) || isBreakGlassCommand(body);
}

/** An acknowledgement, a promise to fix or a bare quotation requires no reply, and therefore no model call. */
export function isReplyRequired(body: string): boolean {
  const text = extractCommandText(body);
  return (
    text.replace(BLOCK_QUOTE_PATTERN, "").trim() !== "" &&
    !parseDismissal(body) &&
    !isBreakGlassCommand(body) &&
    (!AGREEMENT_PATTERN.test(text) || OBJECTION_PATTERN.test(text))
  );
}
