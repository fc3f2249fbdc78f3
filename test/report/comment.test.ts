import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { parse } from "yaml";
import { policySchema } from "../../src/config/schema.ts";
import { renderComment } from "../../src/report/comment.ts";
import { globMatcher } from "../../src/util/glob.ts";
import {
  BASE_SHA,
  createAgentReport,
  createFinding,
  createReview,
  createReviewWithText,
  findActiveMarkup,
  HEAD_SHA,
  hostileTextArbitrary,
  PROPERTY_TEST_OPTIONS,
  parseMarkdownNodes,
  RERUN_HINT,
  sampleDialect,
  sampleUsage,
  UNVERIFIED_DEFINITION,
} from "./fixtures.ts";

const renderTestComment = (fields, options) =>
  renderComment(createReview(fields), { dialect: sampleDialect, rerunHint: RERUN_HINT, ...options });
const getUncollapsedText = (body) => body.split("<details>")[0];
const blockingFields = { verdict: "significant_concerns", findings: [createFinding()] };
const missed = [{ file: "src/big.ts", reason: "the model timed out" }];
const partialFields = { verdict: "incomplete", coverage: { reviewed: ["a.ts"], skipped: [], missed } };
const skippedOnlyCoverage = { reviewed: [], skipped: [{ file: "yarn.lock", reason: "lock file" }], missed: [] };

test.each([
  ["No issues found", {}, ["Reviewed 1 file.", "does not block the merge"]],
  ["1 critical finding", blockingFields, ["Reviewed 1 file.", "**This blocks the merge", "`break glass`", RERUN_HINT]],
  ["1 critical finding", { ...blockingFields, gate: "advisory" }, ["**The gate is set to advisory, so this does not"]],
  ["1 critical finding", { ...partialFields, ...blockingFields }, ["partial", "`src/big.ts`: the model timed out"]],
  [
    "Review incomplete",
    partialFields,
    ["The review is partial", "blocks the merge", "`src/big.ts`: the model timed out"],
  ],
  ["Review incomplete", { ...partialFields, gate: "critical" }, ["set to critical", "not an approval"]],
  [
    "Review incomplete",
    { ...partialFields, coverage: { ...skippedOnlyCoverage, missed } },
    ["The review failed", RERUN_HINT],
  ],
  [
    "Review skipped",
    { verdict: "skipped", coverage: skippedOnlyCoverage },
    ["Nothing was reviewed", "`yarn.lock`: lock file"],
  ],
  ["Overridden", { verdict: "overridden", overriddenBy: "maria" }, ["`maria` overrode this review with break glass"]],
  [
    "No issues found, approval withheld",
    {
      approvable: false,
      withheld: ["app.min.js was skipped."],
      agents: [createAgentReport({ failure: "rate limited" })],
    },
    ["- app.min.js was skipped.", "- The security agent failed: rate limited"],
  ],
])("starts with the verdict and its effect on the merge: %s (case %#)", (expectedTitle, fields, expectedTexts) => {
  const body = renderTestComment(fields);
  expect(body.split("\n")[0]).toEndWith(` Assize: ${expectedTitle} · \`4f2a9c1e\``);
  for (const expectedText of expectedTexts) expect(getUncollapsedText(body)).toContain(expectedText);
});

test.each([
  ["approved", [], "No issues found"],
  ["approved_with_comments", ["suggestion", "suggestion"], "2 suggestions only"],
  ["minor_issues", ["warning", "warning", "suggestion"], "2 warnings, 1 suggestion"],
  ["significant_concerns", ["critical", "warning"], "1 critical finding, 1 warning"],
])(
  'the heading for the verdict %s with the findings %j is %j, never "Approved"',
  (verdict, severities, expectedTitle) => {
    const body = renderTestComment({ verdict, findings: severities.map((severity) => createFinding({ severity })) });
    expect(body.split("\n")[0]).toEndWith(` Assize: ${expectedTitle} · \`4f2a9c1e\``);
    expect(body).not.toMatch(/approved/i);
  },
);

test("labels a finding's id, so that it is distinguishable from the commit hash", () => {
  const body = renderTestComment({ ...blockingFields, findings: [createFinding({ id: "f18718ab" })] });
  expect(body.match(/\S+ `f18718ab`/g)).toEqual(["id `f18718ab`"]);
});

test("explains the unverified label once, and only if a finding has it", () => {
  const findings = ["f1", "f2"].map((id) => createFinding({ id, verification: "unverified" }));
  const visibleText = getUncollapsedText(renderTestComment({ ...blockingFields, findings }));
  expect(visibleText).toContain("security reviewer · unverified");
  expect(visibleText.split(UNVERIFIED_DEFINITION)).toHaveLength(2);
  expect(renderTestComment(blockingFields)).not.toMatch(/unverified/i);
});

test("includes unblock instructions only if the review blocks and users can reply", () => {
  expect(renderTestComment({ ...blockingFields, gate: "advisory" })).not.toContain("break glass");
  expect(renderComment(createReview(blockingFields))).not.toContain("break glass");
});

test("links lines to the reviewed commit, and deleted lines to the base commit under the old path", () => {
  const evidence = [
    { file: "new.ts", side: "old", startLine: 3, endLine: 4 },
    { file: "constructor", side: "old", startLine: 1, endLine: 1 },
    { file: "a (1).ts", side: "new", startLine: null, endLine: null },
  ];
  const fields = { ...blockingFields, findings: [createFinding({ evidence })], renamedFrom: { "new.ts": "old.ts" } };
  const listLinkUrls = (body) =>
    parseMarkdownNodes(body).flatMap((node) => node.url?.replace("https://git.example/blob/", "") ?? []);
  expect(listLinkUrls(renderTestComment(fields))).toEqual([
    `${HEAD_SHA}/src/orders.ts#L12-12`,
    `${BASE_SHA}/old.ts#L3-4`,
    `${BASE_SHA}/constructor#L1-1`,
    `${HEAD_SHA}/a%20%281%29.ts`,
  ]);
  expect(listLinkUrls(renderComment(createReview(fields)))).toEqual([]);
});

test("renders every optional field of a finding", () => {
  const optionalFields = {
    standard: "SEC-1",
    risk: "high",
    attackScenario: "Send a quote.",
    cwe: "CWE-89",
    owasp: "A03",
  };
  const body = renderTestComment({
    findings: [createFinding({ ...optionalFields, verification: "disputed", suggestedCode: "\tsafe();" })],
  });
  for (const text of [...Object.values(optionalFields), "security reviewer · disputed", "```ts\n\tsafe();\n```"]) {
    expect(getUncollapsedText(body)).toContain(text);
  }
});

test("collapses secondary sections, and never renders an unknown cost as zero", () => {
  const unpricedUsage = { ...sampleUsage, costUsd: null };
  const body = renderTestComment({
    coverage: skippedOnlyCoverage,
    dropped: [{ ...createFinding({ headline: "Wrong guess" }), reason: "refuted" }],
    settled: [{ ...createFinding({ headline: "Old leak" }), status: "fixed", reason: "Closed now." }],
    failbacks: [{ agent: "security", from: "custom/big", to: "custom/old" }],
    agents: [createAgentReport({ usage: unpricedUsage })],
    usage: unpricedUsage,
  });
  for (const text of [
    "yarn.lock",
    "Wrong guess",
    "Old leak",
    "custom/old",
    "reviewed `src/orders.ts`",
    "cost unknown",
  ]) {
    expect(body).toContain(text);
    expect(getUncollapsedText(body)).not.toContain(text);
  }
  expect(body).not.toContain("$");
});

test.each(["src/app/[id]/(a)*.ts", "index.ts", "!a: b.ts"])(
  "a dismissal with lastingReason suggests a rule that matches only %s",
  (file) => {
    const settled = [
      { ...createFinding({ file }), status: "dismissed", by: "maria", reason: "x", lastingReason: "ids: #safe" },
    ];
    const block = parseMarkdownNodes(renderTestComment({ settled })).find((node) => node.lang === "yaml");
    const [{ files, check }] = policySchema.parse(parse(block.value)).rules;
    expect([file, `lib/${file}`, "src/app/i/ab.ts"].filter(globMatcher(files))).toEqual([file]);
    expect(check).toBe('Do not report "SQL injection through the order id". Reason: ids: #safe');
  },
);

test("untrusted text adds no active markup and does not change the structure", async () => {
  const structure = findActiveMarkup(renderTestComment(createReviewWithText("x")));
  const property = fc.property(hostileTextArbitrary, (text) => {
    expect(findActiveMarkup(renderTestComment(createReviewWithText(`${text.slice(0, 200)}x`)))).toEqual(structure);
  });
  await fc.assert(property, { ...PROPERTY_TEST_OPTIONS, numRuns: 80 });
});

describe("with a size limit", () => {
  const generateFindings = (severity, count) =>
    Array.from({ length: count }, (_, index) =>
      createFinding({
        severity,
        headline: `${severity}-${index}`,
        explanation: `why-${severity} ${"word ".repeat(40)}`,
      }),
    );
  const skipped = Array.from({ length: 100 }, (_, index) => ({ file: `gen/${index}.js`, reason: "generated" }));
  const largeReviewFields = {
    isThorough: true,
    ...blockingFields,
    findings: [
      ...generateFindings("critical", 3),
      ...generateFindings("warning", 5),
      ...generateFindings("suggestion", 5),
    ],
    dropped: generateFindings("warning", 5).map((finding) => ({ ...finding, headline: "guess", reason: "refuted" })),
    coverage: { reviewed: ["a.ts"], skipped, missed },
  };
  const fullComment = renderTestComment(largeReviewFields);

  test("a comment that fits is not truncated", () => {
    expect(renderTestComment(largeReviewFields, { maxCharacters: fullComment.length })).toBe(fullComment);
    expect(fullComment).toContain("gen/99.js");
    expect(fullComment).not.toContain("Shortened");
  });

  test("removes details in priority order, critical findings last, and adds a truncation notice", () => {
    const removalOrder = [
      "guess",
      "why-suggestion",
      "why-warning",
      "suggestion-0",
      "warning-0",
      "why-critical",
      "critical-0",
    ];
    const keptCounts = new Set();
    for (let limit = fullComment.length - 1; limit > 350; limit -= 97) {
      const body = renderTestComment(largeReviewFields, { maxCharacters: limit });
      const keptTexts = removalOrder.filter((text) => body.includes(text));
      keptCounts.add(keptTexts.length);
      expect(body.length).toBeLessThanOrEqual(limit);
      expect(keptTexts).toEqual(removalOrder.slice(removalOrder.length - keptTexts.length));
      expect(body).toContain("Shortened to fit");
      expect(body.split("<details>").length).toBe(body.split("</details>").length);
    }
    expect(keptCounts.size).toBeGreaterThanOrEqual(removalOrder.length);
  });

  test("the limit defaults to the dialect's bodyLimit, and the heading is always kept", () => {
    expect(
      renderTestComment(largeReviewFields, { dialect: { ...sampleDialect, bodyLimit: 2000 } }).length,
    ).toBeLessThanOrEqual(2000);
    const [heading] = fullComment.split("\n");
    expect(renderTestComment(largeReviewFields, { maxCharacters: heading.length + 10 })).toBe(heading);
  });
});
