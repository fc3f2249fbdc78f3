import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { renderReply, renderThread } from "../../src/report/thread.ts";
import {
  BASE_SHA,
  createFinding,
  createReviewWithText,
  extractRenderedText,
  findActiveMarkup,
  HEAD_SHA,
  hostileTextArbitrary,
  PROPERTY_TEST_OPTIONS,
  parseMarkdownNodes,
  RERUN_HINT,
  sampleDialect,
  UNVERIFIED_DEFINITION,
} from "./fixtures.ts";

const defaultOptions = {
  commits: { base: BASE_SHA, head: HEAD_SHA },
  renamedFrom: {},
  dialect: sampleDialect,
  rerunHint: RERUN_HINT,
};
const renderTestThread = (fields, options) =>
  renderThread(createFinding(fields), { ...defaultOptions, isBlocking: false, canApplySuggestion: true, ...options });
const findCodeBlock = (body) => parseMarkdownNodes(body).find((node) => node.type === "code");

test("a blocking thread lists the dismissal commands, the authorized roles and the rerun hint", () => {
  const body = renderTestThread({}, { isBlocking: true });
  expect(body).toStartWith("**Critical: SQL injection through the order id**");
  for (const text of [
    "`won't fix`",
    "`false positive`",
    "`acknowledged`",
    "Maintainer",
    RERUN_HINT,
    "alone does not",
  ]) {
    expect(body).toContain(text);
    expect(renderTestThread({}, { startsRunOnComment: true })).not.toContain(text);
  }
});

test.each(["\tsafe(a < b);  \n\n\t@done", "```\nfence\n```", "// note\n/* x */", ""])(
  "renders %j as an applicable suggestion",
  (suggestedCode) => {
    expect(findCodeBlock(renderTestThread({ suggestedCode, endLine: 14 }))).toMatchObject({
      lang: "suggestion:-2+0",
      value: suggestedCode,
    });
  },
);

test.each([
  ["the thread is on other lines", {}, { canApplySuggestion: false }],
  ["the lines were deleted", { side: "old" }],
  ["the finding has no lines", { startLine: null, endLine: null }],
  ["the range exceeds the host's limit", { endLine: 500 }],
  ["the host would strip a carriage return", { suggestedCode: "a\r\nb" }],
  ["it contains a marker", { suggestedCode: "<!-- assize:state -->" }],
  ["it contains a quick action", { suggestedCode: "/close" }],
])("renders the suggested fix as a plain code block when %s", (_, fields, options = {}) => {
  const body = renderTestThread({ suggestedCode: "safe();", ...fields }, options);
  expect(findCodeBlock(body).lang).toBe("ts");
  expect(findActiveMarkup(body)).toEqual([]);
});

test("a thread fits the smallest host body limit for any model output", () => {
  const longText = "word ".repeat(20_000);
  expect(
    renderTestThread({ ...createReviewWithText(longText).findings[0], file: "a.ts", evidence: [] }).length,
  ).toBeLessThan(60_000);
});

test("untrusted text adds no active markup to a thread", async () => {
  const property = fc.property(hostileTextArbitrary, (text) => {
    expect(
      findActiveMarkup(renderTestThread(createReviewWithText(text).findings[0], { canApplySuggestion: false })),
    ).toEqual([]);
  });
  await fc.assert(property, { ...PROPERTY_TEST_OPTIONS, numRuns: 150 });
});

test("explains the unverified label only if the finding has it", () => {
  expect(renderTestThread({ verification: "unverified" })).toContain(UNVERIFIED_DEFINITION);
  expect(renderTestThread({ verification: "confirmed" })).not.toMatch(/unverified/i);
});

test("a reply is never a quick action and never empty", () => {
  const reply = renderReply("False positive, @maria.\n/approve");
  expect(reply).not.toMatch(/^\//m);
  expect(extractRenderedText(reply)).toBe("False positive, @maria.\n/approve");
  expect(renderReply(" \r\n")).not.toBe("");
});
