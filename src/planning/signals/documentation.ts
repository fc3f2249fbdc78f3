import { posix } from "node:path";
import type { Change, ChangedFile } from "../../change/change.ts";
import { hasCodeDiff } from "../../change/hunks.ts";
import { isDocumentation, isLockFile, isReleaseFile, isTestFile } from "../../change/paths.ts";
import { getChangedLines } from "../../git/diff.ts";
import { isSampleCode, type SelectionSignal } from "./signal.ts";

const DOCUMENT_PATHSPECS = ["*.md", "*.mdx", "*.rst", "*.adoc", "*README*", "doc/*.txt", "docs/*.txt"];
/** Licenses, and the instructions for agents that `agents_md` reviews. */
const NON_DOCUMENT_PATTERN =
  /(^|\/)(LICENSE|NOTICE|(AGENTS|AGENT_REVIEWER|CLAUDE|GEMINI|REVIEW|copilot-instructions)\.md$|\.(assize|claude|cursor)\/)/;
const CONFIG_FILE_PATTERN = /\.(ya?ml|toml|json|ini|cfg|conf|properties|proto|graphql)$|(^|\/)\.env/;
const SEARCH_LIMITS = { names: 200, matches: 500, matchesPerFile: 20, lineCharacters: 500 };

/** The first group of each pattern is a name that users of the code may depend on. */
const PUBLIC_NAME_PATTERNS = [
  /\b(?:function|class|interface|type|def|fn|fun|struct|enum|trait|module|record|#define) +(?:self\.)?([A-Za-z]\w+)/g,
  /^\s*(?:export|pub) +(?:const|let|var|static) +([A-Za-z]\w+)/g,
  /^func +(?:\([^)]*\) *)?([A-Z]\w+)/g,
  /^\s*(?:public|extern)\b[^=({;]*?\b([A-Za-z]\w+) *[({;=]/g,
  // A flag, a quoted key or route, and an environment variable.
  /(?<![\w-])(--[a-z][\w-]+)/g,
  /["'`](\/?[A-Za-z][A-Za-z\d]*(?:[_./-][A-Za-z\d]+|[A-Z][a-z\d]+){1,8})["'`,]/g,
  /\benv\.([A-Z][A-Z\d_]+)/g,
];
const CONFIG_KEY_PATTERN = /^\s*"?([A-Za-z][\w.-]+)"? *[:=]/g;
const MULTI_WORD_PATTERN = /[_./-]|[a-z\d][A-Z]/;

/** Finds changed documents, and files from which a name was removed that a document still mentions. */
export async function findDocumentationSignals(change: Change): Promise<SelectionSignal[]> {
  const documentSignals = change.reviewable
    .filter((file) => isDocument(file.path) && hasCodeDiff(file) && file.status !== "deleted")
    .map(({ path }) => ({ path, description: "is documentation" }));
  return [...documentSignals, ...(await findStaleMentions(change))];
}

function isDocument(path: string): boolean {
  return (
    isDocumentation(path) &&
    /(\.(mdx?|rst|adoc|txt|html)|README)$/i.test(path) &&
    !(isReleaseFile(path) || isTestFile(path) || NON_DOCUMENT_PATTERN.test(path))
  );
}

async function findStaleMentions(change: Change): Promise<SelectionSignal[]> {
  const removedNames = await findRemovedNames(change);
  if (removedNames.length === 0) return [];
  const matches = await change.head.search({
    patterns: removedNames.map(({ name }) => name),
    wholeWords: true,
    pathspecs: DOCUMENT_PATHSPECS,
    maxPerFile: SEARCH_LIMITS.matchesPerFile,
    keep: async ({ path }) => isDocument(path),
    limit: SEARCH_LIMITS.matches,
  });
  const mentions = await Promise.all(
    [...Map.groupBy(matches, ({ path }) => path)].map(async ([path, fileMatches]) => {
      const lines = (await change.head.read(path))?.split("\n") ?? [];
      return { path, text: fileMatches.map(({ line }) => lines[line - 1]).join("\n") };
    }),
  );
  return removedNames.flatMap(({ name, path }) => {
    const pattern = createMentionPattern(name);
    const mention = mentions.find(({ text }) => pattern.test(text));
    return mention ? { path, description: `removes ${name}, which ${mention.path} mentions` } : [];
  });
}

/** A name of one word is also an ordinary word, so it counts only in a code span or as a call. */
function createMentionPattern(name: string): RegExp {
  return MULTI_WORD_PATTERN.test(name) ? createNamePattern(name) : new RegExp(`\`${name}\`|\\b${name}\\(`);
}

function createNamePattern(name: string): RegExp {
  return new RegExp(`(?<![\\w-])${RegExp.escape(name)}(?![\\w-])`);
}

/** Lists former paths, and the public names that are neither in their file any more nor on any added line of code. */
async function findRemovedNames({ reviewable, head }: Change): Promise<{ name: string; path: string }[]> {
  const files = reviewable.filter(({ path }) => !isTestFile(path) && !isLockFile(path));
  const codeFiles = files.filter((file) => !isDocumentation(file.path) && !isSampleCode(file.path) && !file.condensed);
  const addedNames = new Set(codeFiles.flatMap((file) => listPublicNames(file, "added")));
  const candidates = codeFiles
    .flatMap((file) => listPublicNames(file, "removed").map((name) => ({ name, path: file.path })))
    .filter(({ name }) => !addedNames.has(name))
    .slice(0, SEARCH_LIMITS.names);
  const texts = await Promise.all(candidates.map(({ path }) => head.read(path)));
  const formerPaths = files
    .filter(({ status }) => status === "deleted" || status === "renamed")
    .slice(0, SEARCH_LIMITS.names)
    .map(({ path, oldPath }) => {
      // Documents link to each other by relative path.
      const isLinkTarget = isDocument(oldPath) && !/^(readme|index)\b/i.test(posix.basename(oldPath));
      return { name: isLinkTarget ? posix.basename(oldPath) : oldPath, path };
    })
    .filter(({ name }) => MULTI_WORD_PATTERN.test(name) && !name.includes("\n"));
  return [...candidates.filter(({ name }, index) => !createNamePattern(name).test(texts[index] ?? "")), ...formerPaths];
}

function listPublicNames({ path, hunks }: ChangedFile, kind: "added" | "removed"): string[] {
  const patterns = CONFIG_FILE_PATTERN.test(path) ? [CONFIG_KEY_PATTERN] : PUBLIC_NAME_PATTERNS;
  const names = getChangedLines(hunks)
    .filter((line) => line.kind === kind && line.text.length <= SEARCH_LIMITS.lineCharacters)
    .filter(({ text }) => !/^\s*(?:\/\/|\/?\*|# |import\b|from\b|private\b)|\bfrom ["']/.test(text))
    .flatMap(({ text }) => patterns.flatMap((pattern) => [...text.matchAll(pattern)].map(([, name = ""]) => name)));
  return [...new Set(names)];
}
