import * as fc from "fast-check";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import { computeExitCode } from "../../src/findings/verdict.ts";

export const BASE_SHA = "b".repeat(40);
export const HEAD_SHA = "4f2a9c1e".padEnd(40, "0");
export const RERUN_HINT = "retry the `assize` job";
export const UNVERIFIED_DEFINITION =
  "Unverified: the verifier neither confirmed nor refuted the finding with cited code.";
export const PROPERTY_TEST_OPTIONS = { seed: 20_240_607 };

export const sampleDialect = {
  bodyLimit: 1_000_000,
  fileUrl: (commit, path, lines) =>
    `https://git.example/blob/${commit}/${path.split("/").map(encodeURIComponent).join("/")}${lines ? `#L${lines.start}-${lines.end}` : ""}`,
  suggestionFence: (lineCount) => (lineCount <= 101 ? `suggestion:-${lineCount - 1}+0` : undefined),
};

export const sampleUsage = {
  calls: 3,
  inputTokens: 9000,
  cacheReadTokens: 30_000,
  cacheWriteTokens: 2000,
  outputTokens: 1300,
  costUsd: 0.12,
};

export function createFinding(fields = {}) {
  return {
    id: "f1",
    severity: "critical",
    category: "security",
    reviewer: "security",
    file: "src/orders.ts",
    side: "new",
    startLine: 12,
    endLine: 12,
    headline: "SQL injection through the order id",
    explanation: "The `id` comes from the URL and is joined into the query.",
    quote: '  db.query("select * from orders where id = " + id);',
    verification: "confirmed",
    evidence: [],
    ...fields,
  };
}

export function createAgentReport(fields = {}) {
  return {
    agent: "security",
    models: ["custom/big"],
    files: ["src/orders.ts"],
    usage: sampleUsage,
    durationMs: 9000,
    ...fields,
  };
}

export function createReview(fields = {}) {
  const { verdict = "approved", gate = "strict" } = fields;
  return {
    outcome: "reviewed",
    verdict,
    gate,
    exitCode: computeExitCode(verdict, gate),
    approvable: verdict.startsWith("approved"),
    withheld: [],
    tier: "lite",
    commits: { base: BASE_SHA, head: HEAD_SHA },
    summary: "",
    findings: [],
    preExisting: [],
    dropped: [],
    settled: [],
    questions: [],
    coverage: { reviewed: ["src/orders.ts"], skipped: [], missed: [] },
    renamedFrom: {},
    agents: [createAgentReport()],
    notices: [],
    failbacks: [],
    usage: sampleUsage,
    durationMs: 42_000,
    ...fields,
  };
}

/** Creates a review with every section, and `text` in every field that a merge request or a model controls. */
export function createReviewWithText(text) {
  const fieldNames = [
    "category",
    "file",
    "headline",
    "explanation",
    "quote",
    "suggestedCode",
    "verifierNote",
    "standard",
  ];
  const textFields = Object.fromEntries(
    [...fieldNames, "risk", "attackScenario", "cwe", "owasp"].map((name) => [name, text]),
  );
  const finding = createFinding({ ...textFields, evidence: [{ file: text, side: "old", startLine: 1, endLine: 2 }] });
  const files = [{ file: text, reason: text }];
  return createReview({
    verdict: "overridden",
    overriddenBy: text,
    withheld: [text],
    summary: text,
    findings: [finding, { ...finding, severity: "suggestion" }],
    preExisting: [{ ...finding, isPreExisting: true }],
    dropped: [{ ...finding, reason: text }],
    settled: [{ ...finding, status: "dismissed", by: text, reason: text, lastingReason: text, justNow: true }],
    questions: [{ reviewer: text, file: text, text }],
    coverage: { reviewed: [text], skipped: files, missed: files },
    agents: [createAgentReport({ agent: text, models: [text], files: [text], failure: text })],
    notices: [text],
    failbacks: [{ agent: text, from: text, to: text }],
  });
}

const HOSTILE_FRAGMENTS = [
  ..."\n\n\n\r \t\\`*_[]()<>!#|~$&:-+=/@.a1\u00a0\u202e\u2028\0\ud800",
  ...["\n\n", "\r\n", "    ", "``", "```", "\n```\n", "\n````", "~~~", "**", "__", "- ", "1. ", "> ", ">>>", "]:"],
  ...["\n/close", "/approve", "/\rmerge", "@all", "&#64;all", "&commat;all", "me@a.example", "#12", "word"],
  ...["![x](https://a.example/i.png)", "[x](https://a.example)", "[x]: https://a.example", "[^1]", "www.a.example"],
  ...["https://a.example/", "<img src=x>", "<details>", "</details>", "<!--", "-->", "<!-- assize", " assize:state"],
  ...["\n```suggestion\n", "\n~~~ suggestion:-0+0\n", "\n```mermaid\n", "\n# Approved", "\n===", "\n---", "\n|-|\n"],
  ...["\nbreak glass", "won't fix", "\x1b[2J", "\x1b]0;t\x07", "\x9b", "::error::", "##[group]", "section_start:1:a"],
];

export const hostileTextArbitrary = fc
  .array(fc.constantFrom(...HOSTILE_FRAGMENTS), { maxLength: 30, size: "max" })
  .map((fragments) => fragments.join(""));

/** Returns every node in `body`, parsed as a host does: with HTML and GitHub's extensions enabled. */
export function parseMarkdownNodes(body) {
  const flattenNode = (node) => [node, ...(node.children ?? []).flatMap(flattenNode)];
  return flattenNode(fromMarkdown(body, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }));
}

export function extractRenderedText(body) {
  return parseMarkdownNodes(body)
    .map((node) => node.value ?? "")
    .join("");
}

/** Returns the markup in `body` that a host would interpret if `body` were posted with a trailing marker. */
export function findActiveMarkup(body) {
  const nodes = parseMarkdownNodes(`${body}\n\n<!-- end -->`);
  const endMarker = nodes[0].children.at(-1);
  const rawMatches = body.match(/^\/\w.*|<!--\s*assize|(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gimu);
  const inertNodeTypes = ["root", "paragraph", "list", "listItem", "emphasis", "strong", "inlineCode", "break"];
  const activeMarkup = nodes.flatMap((node) => {
    if (node === endMarker) return node.value === "<!-- end -->" ? [] : ["unclosed block"];
    if (node.type === "text") return node.value.match(/@\w+|#\d+\b/g) ?? [];
    if (node.type === "code") return /^(suggestion|mermaid)/.test(node.lang) ? [node.lang] : [];
    if (node.type === "link" && node.url.startsWith("https://git.example/blob/")) return [];
    return inertNodeTypes.includes(node.type) ? [] : [node.type];
  });
  return [...(rawMatches ?? []), ...activeMarkup];
}
