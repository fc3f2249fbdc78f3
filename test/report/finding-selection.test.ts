import { expect, test } from "bun:test";
import { mcpReviewResultSchema, renderReviewText } from "../../src/mcp/results.ts";
import { renderReport } from "../../src/report/formats.ts";
import { createFinding, createReview, UNVERIFIED_DEFINITION } from "./fixtures.ts";

const createSuggestion = (headline, fields = {}) =>
  createFinding({ severity: "suggestion", verification: "unverified", explanation: "", headline, ...fields });
const SUGGESTIONS = Array.from({ length: 7 }, (_, index) => createSuggestion(`Typo ${index}`));
const render = (format, fields) =>
  renderReport(format, createReview(fields), { color: false, excerpts: false, width: 80 });

test.each(["markdown", "text"])(
  "%s lists five suggestions, and all results of the team's own checks",
  async (format) => {
    const teamFindings = [
      createSuggestion("Unused", { reviewer: "lint" }),
      createSuggestion("Plural", { standard: "api" }),
    ];
    const fields = { verdict: "approved_with_comments", findings: [...SUGGESTIONS, ...teamFindings] };
    const report = await render(format, fields);
    expect(report.match(/(?<=^ *- \S+ ).*?(?= · |$)/gm)).toEqual(
      expect.arrayContaining(["Unused", "Plural (standard: api)", "Typo 0", "Typo 4"]),
    );
    expect(report).toContain("9 suggestions only");
    expect(report).toContain("2 more in the JSON report");
    expect(report).not.toContain("Typo 5");
    expect(report).not.toContain(UNVERIFIED_DEFINITION);
    expect(await render(format, { ...fields, isThorough: true })).toContain("Typo 6");
  },
);

test("the comment collapses suggestions and pre-existing findings below the warnings", async () => {
  const findings = [createFinding({ severity: "warning", headline: "Lost page" }), ...SUGGESTIONS];
  const preExisting = [createFinding({ isPreExisting: true, verification: "unverified" })];
  const [uncollapsed, ...collapsed] = (await render("markdown", { findings, preExisting })).split("<details>");
  expect(uncollapsed).toContain("Lost page");
  expect(uncollapsed).not.toMatch(/Typo|SQL|critical/i);
  expect(collapsed[0]).toContain("Typo 0");
  expect(collapsed[1]).toMatch(/existing code.*SQL injection.*unverified/s);
});

test("other formats keep every suggestion, and give a pre-existing finding no blocking level", async () => {
  const preExisting = [createFinding({ isPreExisting: true, verification: "unverified" })];
  const [json, sarif, codeQuality] = await Promise.all(
    ["json", "sarif", "codequality"].map(async (format) =>
      JSON.parse(await render(format, { findings: SUGGESTIONS, preExisting })),
    ),
  );
  const markedHeadline = "Pre-existing, unverified: SQL injection through the order id";
  expect(json.findings).toHaveLength(7);
  expect(json.pre_existing).toMatchObject([{ severity: "critical", pre_existing: true }]);
  expect(sarif.runs[0].results.slice(6)).toMatchObject([
    { message: { text: "Typo 6" } },
    { level: "note", message: { text: expect.stringContaining(markedHeadline) } },
  ]);
  expect(codeQuality.slice(6)).toMatchObject([
    { description: "Typo 6" },
    { severity: "info", description: markedHeadline },
  ]);
  const mcpText = renderReviewText(mcpReviewResultSchema.parse(json));
  expect(mcpText).toContain("> src/orders.ts:12: Typo 6\nCode:");
  expect(mcpText).toContain("(not blocking):\n> src/orders.ts:12: SQL injection through the order id (unverified)");
});
