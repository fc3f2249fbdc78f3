// biome-ignore lint/suspicious/noControlCharactersInRegex: the pattern matches terminal escape sequences
const ESCAPE_SEQUENCE_PATTERN = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))/g;
const CONTROL_CHARACTER_PATTERN = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;
const LINE_SEPARATOR_PATTERN = /[\u2028\u2029]/g;
/** Matches one character of a GitLab, GitHub or Azure log command. A space inserted after it disables the command. */
const CI_COMMAND_PATTERN = /(?<=section_star)t(?=:)|(?<=section_en)d(?=:)|(?<=#)#(?=\w{0,12}\[)/gi;
const LINE_LEADING_COMMAND_PATTERN = /^([^\S\n]*:)(?=:)/gm;

/** Removes escape sequences, control characters and bidi characters. Tabs and line feeds are preserved. */
export function stripControlCharacters(text: string): string {
  return text
    .toWellFormed()
    .replace(ESCAPE_SEQUENCE_PATTERN, "")
    .replace(CONTROL_CHARACTER_PATTERN, "")
    .replace(LINE_SEPARATOR_PATTERN, "\n");
}

/** Makes untrusted `text` safe for a terminal or a job log: removes control characters and disables CI commands. */
export function sanitizeText(text: string): string {
  return stripControlCharacters(text).replace(CI_COMMAND_PATTERN, "$& ").replace(LINE_LEADING_COMMAND_PATTERN, "$1 ");
}

export function sanitizeLine(text: string): string {
  return sanitizeText(text).replace(/\s+/g, " ").trim();
}

/** Makes untrusted `text` safe as the content of an HTML element or a quoted attribute. */
export function escapeHtmlText(text: string): string {
  return Bun.escapeHTML(stripControlCharacters(text));
}

/** Returns JSON that is as safe in a job log as the result of `sanitizeText`, and that parses to an equal `value`. */
export function stringifySafeJson(value: unknown, indentWidth = 2): string {
  return [CONTROL_CHARACTER_PATTERN, LINE_SEPARATOR_PATTERN, CI_COMMAND_PATTERN].reduce(
    (json, pattern) =>
      json.replace(pattern, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`),
    `${JSON.stringify(value, null, indentWidth)}\n`,
  );
}
