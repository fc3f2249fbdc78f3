import { describe, expect, test } from "bun:test";
import schema from "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
import Ajv from "ajv-draft-04";
import addFormats from "ajv-formats";
import * as fc from "fast-check";
import { REPORT_FORMATS, renderReport } from "../../src/report/formats.ts";
import {
  createFinding,
  createReview,
  createReviewWithText,
  hostileTextArbitrary,
  PROPERTY_TEST_OPTIONS,
  sampleUsage,
  UNVERIFIED_DEFINITION,
} from "./fixtures.ts";

const PLAIN_OPTIONS = { color: false, excerpts: false, width: 80 };
const TTY_OPTIONS = { color: true, excerpts: true, width: 60 };
const renderAndParse = async (format, fields) =>
  JSON.parse(await renderReport(format, createReview(fields), PLAIN_OPTIONS));

const evidence = [{ file: "src/routes.ts", side: "new", startLine: 3, endLine: 4 }];
const findings = [
  createFinding({ suggestedCode: "  safe(id);", evidence, attackScenario: "Send a quote." }),
  createFinding({ id: "f2", severity: "warning", file: "a b/größe#1.ts", side: "old" }),
  createFinding({ id: "f3", severity: "suggestion", category: "bug", startLine: null, endLine: null }),
];
const blockingFields = { verdict: "significant_concerns", findings };
const missed = [{ file: "src/big.ts", reason: "the model timed out" }];
const failedFields = { verdict: "incomplete", coverage: { reviewed: [], skipped: [], missed } };

test("json has the documented fields", async () => {
  const dropped = [{ ...createFinding(), reason: "refuted" }];
  const json = await renderAndParse("json", { ...blockingFields, dropped, usage: { ...sampleUsage, costUsd: null } });
  expect(json).toMatchObject({
    version: 1,
    verdict: "significant_concerns",
    approvable: false,
    tier: "lite",
    dropped: [{ id: "f1", start_line: 12, reason: "refuted" }],
    coverage: { reviewed: ["src/orders.ts"], skipped: [], missed: [] },
  });
  expect(json.usage).toEqual({
    input_tokens: 9000,
    output_tokens: 1300,
    cache_read_tokens: 30_000,
    cache_write_tokens: 2000,
    total_tokens: 42_300,
    calls: 3,
    cost_usd: null,
  });
  expect(json.findings[0]).toEqual({
    id: "f1",
    severity: "critical",
    category: "security",
    reviewer: "security",
    file: "src/orders.ts",
    side: "new",
    start_line: 12,
    end_line: 12,
    headline: findings[0].headline,
    explanation: findings[0].explanation,
    quoted_code: findings[0].quote,
    suggested_code: "  safe(id);",
    verification: "confirmed",
    evidence: [{ file: "src/routes.ts", side: "new", start_line: 3, end_line: 4 }],
    attack_scenario: "Send a quote.",
  });
  expect(json.findings[2]).toMatchObject({ start_line: null, end_line: null });
  expect(await renderReport("json", createReviewWithText("x"), PLAIN_OPTIONS)).not.toMatch(/"\w*[A-Z]\w*":/);
});

describe("sarif", () => {
  const validateSarif = addFormats(new Ajv({ unicodeRegExp: false, strict: false })).compile(schema);

  test("conforms to the SARIF schema, which rejects line 0", async () => {
    for (const fields of [
      {},
      blockingFields,
      failedFields,
      createReviewWithText(""),
      createReviewWithText("a: [b]\n\ud800"),
    ]) {
      validateSarif(await renderAndParse("sarif", fields));
      expect(validateSarif.errors).toBeNull();
    }
    expect(validateSarif(await renderAndParse("sarif", { findings: [createFinding({ startLine: 0 })] }))).toBe(false);
  });

  test("includes a region only for lines that exist in the reviewed commit", async () => {
    const { results } = (await renderAndParse("sarif", blockingFields)).runs[0];
    expect(results.map(({ level, locations }) => [level, locations[0].physicalLocation])).toEqual([
      ["error", { artifactLocation: { uri: "src/orders.ts" }, region: { startLine: 12, endLine: 12 } }],
      ["warning", { artifactLocation: { uri: "a%20b/gr%C3%B6%C3%9Fe%231.ts" } }],
      ["note", { artifactLocation: { uri: "src/orders.ts" } }],
    ]);
  });

  test("never reports a partial review as a successful run", async () => {
    const getInvocation = async (fields) => (await renderAndParse("sarif", fields)).runs[0].invocations[0];
    expect((await getInvocation(blockingFields)).executionSuccessful).toBe(true);
    for (const fields of [
      failedFields,
      { ...failedFields, gate: "advisory" },
      { ...failedFields, ...blockingFields },
    ]) {
      expect((await getInvocation(fields)).executionSuccessful).toBe(false);
      expect(JSON.stringify(await getInvocation(fields))).toContain("src/big.ts was not reviewed: the model timed out");
    }
  });
});

test("codequality has the fields that GitLab requires, and is empty only when the review is clean", async () => {
  const createEntry = (fingerprint, severity, category, path, begin) => ({
    description: findings[0].headline,
    check_name: `assize/${category}`,
    fingerprint,
    severity,
    location: { path, lines: { begin } },
  });
  expect(await renderAndParse("codequality", blockingFields)).toEqual([
    createEntry("f1", "critical", "security", "src/orders.ts", 12),
    createEntry("f2", "major", "security", "a b/größe#1.ts", 1),
    createEntry("f3", "minor", "bug", "src/orders.ts", 1),
  ]);
  expect(await renderAndParse("codequality", {})).toEqual([]);
  expect(await renderAndParse("codequality", failedFields)).toMatchObject([
    { description: "Not reviewed: the model timed out" },
  ]);
  expect(await renderAndParse("codequality", { verdict: "incomplete" })).toMatchObject([
    { check_name: "assize/incomplete" },
  ]);
});

describe("text", () => {
  test("without a terminal, is plain text that ends with the verdict", async () => {
    expect(
      await renderReport("text", createReview({ ...blockingFields, findings: [findings[0]] }), PLAIN_OPTIONS),
    ).toBe(
      `Critical: SQL injection through the order id
  src/orders.ts:12 · security reviewer
  The \`id\` comes from the URL and is joined into the query.
  Attack scenario: Send a quote.
  Evidence: src/routes.ts:3-4
  Suggested fix:
    +   safe(id);

1 critical finding · 4f2a9c1e
Reviewed 1 file. This blocks the merge until every critical finding is fixed or dismissed.
lite tier · 42 s · 42.3K tokens · cost $0.12
`,
    );
  });

  test("in a terminal, has colour and numbered code and fits the width", async () => {
    const quote = Array.from({ length: 11 }, (_, index) => `line${index}(${"長".repeat(index * 5)})`).join("\r\n");
    const text = await renderReport(
      "text",
      createReview({ ...blockingFields, findings: [createFinding({ quote, startLine: 99 })] }),
      TTY_OPTIONS,
    );
    expect(text).toContain("\x1b[31m");
    expect(Bun.stripANSI(text)).toContain("   99 │ line0()\n  100 │ line1(");
    expect(text).toContain("3 more lines");
    expect(text.split("\n").filter((line) => Bun.stringWidth(line) > 60)).toEqual([]);
  });

  test("explains the unverified label only if a finding has it", async () => {
    const renderWithVerification = (verification) =>
      renderReport("text", createReview({ findings: [createFinding({ verification })] }), PLAIN_OPTIONS);
    expect(await renderWithVerification("unverified")).toContain("security reviewer · unverified");
    expect(await renderWithVerification("unverified")).toContain(UNVERIFIED_DEFINITION);
    expect(await renderWithVerification("confirmed")).not.toMatch(/unverified/i);
  });

  test("lists the files that a failed review missed", async () => {
    expect(await renderReport("text", createReview(failedFields), PLAIN_OPTIONS)).toMatch(
      /src\/big.ts: the model timed out.*review failed/s,
    );
  });
});

test("no format emits terminal control characters or CI log commands from untrusted text", async () => {
  const property = fc.property(hostileTextArbitrary, fc.boolean(), async (text, excerpts) => {
    for (const format of REPORT_FORMATS) {
      const output = await renderReport(format, createReviewWithText(text), { color: false, excerpts, width: 30 });
      expect(output).not.toMatch(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]|^\s*::|##\[|section_start:/mu);
    }
  });
  await fc.assert(property, { ...PROPERTY_TEST_OPTIONS, numRuns: 100 });
});
