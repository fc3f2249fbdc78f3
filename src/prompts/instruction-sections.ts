// Omits the sections of a long instruction file that cannot apply to a unit. A section is kept unless both its heading
// and its text show that it does not apply.

import { posix } from "node:path";
import { fromMarkdown } from "mdast-util-from-markdown";
import { isProgramFile, listAncestorDirectories } from "../change/paths.ts";
import { detectLanguageFamily, type LanguageFamily } from "../syntax/languages.ts";

/** A shorter file is sent whole. */
const MIN_SPLIT_CHARACTERS = 3000;
/** Naming a shorter section in the omission note would save almost nothing. */
const MIN_OMITTED_CHARACTERS = 120;

const LANGUAGE_PATTERNS = Object.entries({
  js: /\b(?:typescript|javascript|node\.?js|react|[jt]sx?)\b/gi,
  python: /\b(?:python|py)\b/gi,
  go: /\b(?:Go|[gG]olang)\b|\.go\b/g,
  java: /\bjava\b/gi,
  rust: /\brust\b|\.rs\b/gi,
  c: /\bC(?:\+\+|(?![\w#]))|\bcpp\b/g,
  csharp: /\bC#|\.NET\b|\.cs\b/g,
  ruby: /\b(?:ruby|rails|rb)\b/gi,
  php: /\bphp\b/gi,
} satisfies Record<LanguageFamily, RegExp>);
/** Any other word in a heading, as in "Python bindings", may make it apply to other languages. */
const GENERIC_WORD_PATTERN =
  /^(?:and|for|in|code|coding|style|guide(?:lines)?|conventions?|rules|standards|best|practices|specific|files|tests?|testing|development|backend|frontend)$/;
const COMMAND_WORD_PATTERN =
  /^(?:set(?:up)?|install(?:ation|ing)?|prerequisites|build(?:ing)?|run(?:ning)?|commands?|releas(?:e|es|ing)|publishing|deploy(?:ing|ment)|start(?:ed)?|quickstart)$/;
const COMMAND_QUALIFIER_PATTERN =
  /^(?:and|the|a|up|how|to|getting|quick|common|useful|essential|key|local(?:ly)?|dev|development|environment|project|tests?|testing|lint(?:ing)?|process|steps)$/;
const RULE_PATTERN =
  /\b(?:must|shall|should|never|always|not|no|avoid|prefer|only|instead|ensure|make sure|keep|every|requires?|required|needs?|forbidden|when(?:ever)?|after|if)\b|n['’]t\b|^\W*(?:use|add|update|write|put)\b/im;
/** Text that extends a section beyond the language or directory in its heading. */
const WIDER_SCOPE_PATTERN =
  /\b(?:other|outside|elsewhere|everywhere|anywhere|across|callers?|consumers?|directly|through|in sync|mirror\w*|(?:all|any|every) (?:code|languages?|packages?|modules?|services?))\b/i;
/** Programs that the documented commands may run. */
const BUILD_SCRIPT_PATTERN =
  /(^|\/)(scripts?|tools|bin|ci)\/|\.(sh|bash|zsh|ps1|bat|cmd|kts)$|config\.|(setup|build)\.\w+$/;

interface Section {
  heading: string;
  /** Includes the heading and excludes subsections. */
  text: string;
  appliesTo(path: string): boolean;
}

/**
 * Returns a function that renders the parts of `text` that may apply to any of `paths`, followed by a list of the
 * omitted headings. `directories` contains the repository's directories.
 */
export function createSectionFilter(
  instructionPath: string,
  text: string,
  directories: ReadonlySet<string>,
): (paths: string[]) => string {
  if (text.length < MIN_SPLIT_CHARACTERS || !/\.mdc?$|rules$/.test(instructionPath)) return () => text;
  const sections = parseSections(text, (name) =>
    [posix.join(posix.dirname(instructionPath), name), name].find((path) => directories.has(path)),
  );
  return (paths) => {
    const omittedSections = sections.filter(
      (section) =>
        section.text.length >= MIN_OMITTED_CHARACTERS &&
        !paths.some((path) => section.appliesTo(path) || section.text.includes(posix.basename(path))),
    );
    if (omittedSections.length === 0 || paths.includes(instructionPath)) return text;
    const headings = omittedSections.map(({ heading }) => JSON.stringify(heading)).join(", ");
    const keptText = sections.map((section) => (omittedSections.includes(section) ? "" : section.text)).join("");
    return `[Sections omitted as unrelated to these files; read ${instructionPath} if you need one: ${headings}]\n${keptText.trim()}`;
  };
}

function parseSections(text: string, resolveDirectory: (name: string) => string | undefined): Section[] {
  const headings = fromMarkdown(text).children.flatMap((node) => (node.type === "heading" ? node : []));
  const getOffset = (index: number) => headings[index]?.position?.start.offset;
  const sections: Section[] = [{ heading: "", text: text.slice(0, getOffset(0)), appliesTo: () => true }];
  const hasTitle = headings.slice(1).every(({ depth }) => depth > (headings[0]?.depth ?? 0));
  let scopes: { depth: number; matches: (path: string) => boolean }[] = [];
  for (const [index, { depth, position }] of headings.entries()) {
    const heading = text.slice(position?.start.offset, position?.end.offset).replace(/^#+\s*|\n[=-]+\s*$/g, "");
    const sectionText = text.slice(getOffset(index), getOffset(index + 1));
    const body = text.slice(position?.end.offset, getOffset(index + 1));
    scopes = scopes.filter((scope) => scope.depth < depth);
    // A title such as "Python style guide" would exclude the whole file.
    const matches = index === 0 && hasTitle ? undefined : parseHeadingScope(heading, resolveDirectory);
    if (matches) scopes.push({ depth, matches });
    const scope = WIDER_SCOPE_PATTERN.test(sectionText) ? undefined : scopes.at(-1);
    const isContents = isTableOfContents(heading, body);
    const isCommands = isCommandList(heading, body);
    sections.push({
      heading,
      text: sectionText,
      appliesTo(path) {
        if (isContents) return false;
        if (isCommands) return !isProgramFile(path) || BUILD_SCRIPT_PATTERN.test(path);
        return !scope || scope.matches(path) || mentionsLanguageOrDirectory(sectionText, path);
      },
    });
  }
  return sections;
}

function listWords(heading: string): string[] {
  return heading.toLowerCase().match(/\p{L}+/gu) ?? [];
}

function isTableOfContents(heading: string, body: string): boolean {
  return (
    /^(table of )?contents$/.test(listWords(heading).join(" ")) && !/\p{L}/u.test(body.replace(/\[.*\]\(#.*\)/g, ""))
  );
}

function isCommandList(heading: string, body: string): boolean {
  const words = listWords(heading).filter((word) => !COMMAND_QUALIFIER_PATTERN.test(word));
  const isCommandHeading = words.length > 0 && words.every((word) => COMMAND_WORD_PATTERN.test(word));
  // Each line of prose must introduce a command or contain one.
  const proseLines = body.replace(/^ *(`{3,}|~{3,})[\s\S]*?^ *\1/gm, "").split("\n");
  return (
    isCommandHeading &&
    !RULE_PATTERN.test(body.replace(/--?[a-z][\w-]*/g, "")) &&
    proseLines.every((line) => !/\p{L}/u.test(line) || /`|:\W*$/.test(line))
  );
}

/** Returns undefined unless `heading` names only languages, or names a directory. */
function parseHeadingScope(
  heading: string,
  resolveDirectory: (name: string) => string | undefined,
): ((path: string) => boolean) | undefined {
  const pathNames = heading.match(/[\w.@-]*\/[\w./@*-]*/g) ?? [];
  const directories = pathNames.map((name) => resolveDirectory(name.replace(/^\.?\/|[/*]+$/g, "")));
  if (directories.length > 0 && directories.every(Boolean) && !RULE_PATTERN.test(heading)) {
    return WIDER_SCOPE_PATTERN.test(heading)
      ? undefined
      : (path) => directories.some((directory) => path.startsWith(`${directory}/`));
  }
  const families = listLanguageFamilies(heading);
  const otherText = LANGUAGE_PATTERNS.reduce((text, [, pattern]) => text.replace(pattern, " "), heading);
  if (families.length === 0 || !listWords(otherText).every((word) => GENERIC_WORD_PATTERN.test(word))) return undefined;
  // A file in no known language, such as a manifest or a template, may belong to any of them.
  return (path) => families.includes(detectLanguageFamily(path) ?? families[0] ?? "");
}

function listLanguageFamilies(text: string): string[] {
  return LANGUAGE_PATTERNS.filter(([, pattern]) => text.search(pattern) >= 0).map(([family]) => family);
}

function mentionsLanguageOrDirectory(text: string, path: string): boolean {
  return (
    listLanguageFamilies(text).includes(detectLanguageFamily(path) ?? "") ||
    listAncestorDirectories(path).some((directory) =>
      new RegExp(`(?<![\\w-])${RegExp.escape(directory)}(?:/(?![\\w.])|\`)`).test(text),
    )
  );
}
