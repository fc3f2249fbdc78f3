import { expect, test } from "bun:test";
import { createVerificationResult, MergeRequestFixture } from "../support/merge-request-fixture.ts";

const OLD_LINE = "const rows = query(USERS + request.id);";
const NEW_LINE = "sendRows(rows, request.limit);";
const BASE_TEXT = `openConnection();\n${OLD_LINE}\nassertOwner(rows);\nreleaseConnection();\ncloseSocket();\n`;
const FULL_REVIEW = { flags: { full: true } };
const UNMARKED_FINDING = { quote: OLD_LINE, headline: "SQL injection through id" };
const MARKED_FINDING = { ...UNMARKED_FINDING, isPreExisting: true };

const createFixture = (text = `${BASE_TEXT}${NEW_LINE}\n`) =>
  new MergeRequestFixture({ "a.ts": text }, { "a.ts": BASE_TEXT, "b.ts": "closeTwice();\n" });

test("a pre-existing finding does not block, persists without a model, and disappears with its line", async () => {
  using fixture = createFixture();
  const citations = [{ absent: "escapeId" }];
  const verificationResult = createVerificationResult("confirmed", OLD_LINE);
  const review = await fixture.runReview({ findings: [{ ...MARKED_FINDING, citations, verificationResult }] });
  const expectedFinding = { severity: "critical", verification: "unverified", isPreExisting: true, startLine: 2 };
  expect(review).toMatchObject({ verdict: "approved", exitCode: 0, approvable: true, findings: [] });
  expect(review.preExisting).toMatchObject([expectedFinding]);
  expect(review.preExisting[0]).not.toHaveProperty("citations");
  expect(fixture.mr.threads).toEqual([]);
  expect(await fixture.runReview()).toMatchObject({ calledModel: false, preExisting: [expectedFinding] });

  fixture.mr.commit({ "a.ts": `logRequest();\n${BASE_TEXT}${NEW_LINE}\n` });
  const laterReview = await fixture.runReview({
    findings: [{ ...MARKED_FINDING, headline: "The id allows SQL injection" }],
  });
  expect(laterReview.preExisting).toMatchObject([{ id: review.preExisting[0].id, startLine: 3 }]);
  expect(laterReview.pendingWork).toMatchObject({ earlierFindings: [], rechecks: [] });

  fixture.mr.commit({ "a.ts": BASE_TEXT.replace(OLD_LINE, "const rows = query(USERS, [request.id]);") });
  expect(await fixture.runReview()).toMatchObject({ preExisting: [], settled: [] });
});

test("the mark is honoured only on lines that the base has", async () => {
  using fixture = createFixture(
    `  openConnection();\n${OLD_LINE}\nreleaseConnection();\ncloseSocket();\n${NEW_LINE}\ncloseSocket();\n`,
  );
  const locations = {
    reindented: { quote: "openConnection();" },
    "unchanged file": { file: "b.ts", quote: "closeTwice();" },
    added: { quote: NEW_LINE },
    "partly added": { quote: `closeSocket();\n${NEW_LINE}` },
    "added copy": { quote: "closeSocket();" },
    deleted: { quote: "assertOwner(rows);" },
    "around a deletion": { quote: `${OLD_LINE}\nreleaseConnection();` },
    unlocated: { quote: "missingCall();" },
  };
  const findings = Object.entries(locations).map(([headline, location]) => ({
    ...MARKED_FINDING,
    ...location,
    headline,
  }));
  const review = await fixture.runReview({ findings });
  expect(review.preExisting.map(({ headline }) => headline)).toEqual(["reindented", "unchanged file"]);
  expect(review.findings.map(({ isPreExisting }) => isPreExisting)).toEqual(Array(6).fill(undefined));
  expect(review.findings.find(({ headline }) => headline === "added copy").startLine).toBe(6);
});

test.each([
  ["in the same run", [{ findings: [UNMARKED_FINDING, MARKED_FINDING] }]],
  ["in a later run", [{ findings: [MARKED_FINDING] }, { findings: [UNMARKED_FINDING], ...FULL_REVIEW }]],
  ["in an earlier run", [{ findings: [UNMARKED_FINDING] }, { findings: [MARKED_FINDING], ...FULL_REVIEW }]],
])("a defect that is also reported unmarked %s blocks", async (_, runs) => {
  using fixture = createFixture();
  const reviews = [];
  for (const run of runs) reviews.push(await fixture.runReview(run));
  expect(reviews.at(-1)).toMatchObject({ exitCode: 1, findings: [{ severity: "critical" }], preExisting: [] });
  expect(fixture.mr.threads).toHaveLength(1);
});

const LEGACY_TEXT = `export function loadRows(request) {\n  requireAdmin(request);\n  if (request.id) {\n    ${OLD_LINE}\n  }\n}\n`;

test.each([
  ["adds a caller", "a.ts", { "api.ts": 'app.get("/rows", loadRows);\n' }, 1],
  ["removes a guard", "a.ts", { "a.ts": LEGACY_TEXT.replace("  requireAdmin(request);\n", "") }, 1],
  ["renames a disabled file", "a.ts.off", { "a.ts.off": null, "a.ts": LEGACY_TEXT }, 1],
  ["adds only a test", "a.ts", { "a.test.ts": "loadRows(request);\n", "b.ts": "if (ready) query(SQL);\n" }, 0],
])("a marked critical finding has the expected exit code if the change %s", async (_name, oldPath, after, exitCode) => {
  using fixture = new MergeRequestFixture(after, { [oldPath]: LEGACY_TEXT });
  expect(await fixture.runReview({ findings: [MARKED_FINDING] })).toMatchObject({ exitCode });
});

test("a suggestion without an explanation is stored, and `thorough` shows it in full", async () => {
  using fixture = createFixture();
  const finding = { severity: "suggestion", quote: NEW_LINE, headline: "The limit is unused" };
  await fixture.runReview({ findings: [finding] });
  expect(fixture.summaries[0].body).toContain("<summary>1 suggestion</summary>");
  const review = await fixture.runReview({ config: { thorough: true } });
  expect(review).toMatchObject({ findings: [{ ...finding, explanation: "" }] });
  expect(fixture.summaries[0].body).toContain("### Suggestions\n\n**1. The limit is unused**");
});
