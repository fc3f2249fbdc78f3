import { expect, test } from "bun:test";
import { checkVerificationResult } from "../../src/result/citations.ts";
import { createChangeView } from "../support/repo.ts";

const QUOTE = "return loadRate(invoiceRef);";
const view = await createChangeView(
  { "rates.ts": "export const loadRate = () => null;\n" },
  { "bill.ts": `export function bill(invoiceRef) {\n  ${QUOTE}\n}\n` },
);
const FINDING = {
  ...{ file: "bill.ts", side: "new", startLine: 2, endLine: 2, quote: QUOTE },
  ...{ severity: "warning", category: "bug", headline: "The schema still has invoice_ref", explanation: "" },
};
const checkResult = (result, findingFields = {}) =>
  checkVerificationResult(
    { reason: "", evidence: [], mitigation: [], ...result },
    { ...FINDING, ...findingFields },
    view,
  );
const AS_REPORTED = { verdict: "confirmed", as_reported: true };

test("as_reported adopts the finding's quote and those of its citations that exist", async () => {
  const citations = [
    { file_path: "rates.ts", quoted_code: "export const loadRate = () => null;" },
    { file_path: "rates.ts", quoted_code: "throw new Error('invented');" },
    { absent: "invoice_ref" },
  ];
  expect(await checkResult(AS_REPORTED, { citations })).toMatchObject({
    verdict: "confirmed",
    reason: "`invoice_ref` occurs in no file.",
    citations: [{ file: "bill.ts" }, { file: "rates.ts" }],
  });
});

test.each([
  ["a confirmation with no evidence", { verdict: "confirmed" }, {}],
  ["as_reported on an invented quote", AS_REPORTED, { quote: "dropTables();", startLine: null, endLine: null }],
  ["as_reported on a false statement of absence", AS_REPORTED, { citations: [{ absent: "const loadRate" }] }],
  ["as_reported on a refutation", { verdict: "refuted", as_reported: true }, {}],
  ["a search that has a match", { verdict: "refuted", empty_searches: [{ pattern: "loadRate" }] }, {}],
  ["a search for unrelated text", { verdict: "refuted", empty_searches: [{ pattern: "xyzzy" }] }, {}],
  ["a search in no file", { verdict: "refuted", empty_searches: [{ pattern: "loadRate", glob: "*.go" }] }, {}],
  ["an empty search as a fix", { verdict: "fixed", empty_searches: [{ pattern: "invoice_ref" }] }, {}],
  [
    "an empty search against a critical finding",
    { verdict: "refuted", empty_searches: [{ pattern: "invoice_ref" }] },
    { severity: "critical" },
  ],
])("%s proves nothing", async (_, result, findingFields) => {
  expect((await checkResult(result, findingFields)).verdict).toBe("unsure");
});

test("an empty search that code repeats refutes a warning", async () => {
  const result = { verdict: "refuted", empty_searches: [{ pattern: "invoiceRef", glob: "rates.*" }] };
  expect(await checkResult(result)).toMatchObject({
    verdict: "refuted",
    reason: "`invoiceRef` occurs in no file that matches `rates.*`.",
  });
});

test("as_reported does not lower a critical finding", async () => {
  expect(await checkResult({ ...AS_REPORTED, severity: "suggestion" }, { severity: "critical" })).toMatchObject({
    verdict: "confirmed",
    severity: "critical",
  });
});
