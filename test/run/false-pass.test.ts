import { expect, test } from "bun:test";
import { agentsMd } from "../../plugins/agents-md/index.ts";
import { generateCodeLines } from "../support/assize.ts";
import { createVerificationResult, MergeRequestFixture } from "../support/merge-request-fixture.ts";

const DEFECTIVE_LINE = "runQuery(table + userInput);";
const GUARD_LINE = "assertKnownTable(table, userInput);";
const CRITICAL_FINDINGS = [{ quote: DEFECTIVE_LINE }];
const DEFECTIVE_FILES = { "a.ts": `${DEFECTIVE_LINE}\n` };
const CONNECTED_GUARD_FILES = { "guard.ts": `import "./a.ts";\n${GUARD_LINE}\n` };

test.concurrent("a refuted critical finding is reopened when the mitigating code is removed", async () => {
  using fixture = new MergeRequestFixture({ ...DEFECTIVE_FILES, ...CONNECTED_GUARD_FILES });
  const refutedFindings = [
    { quote: DEFECTIVE_LINE, verificationResult: createVerificationResult("refuted", GUARD_LINE, "guard.ts") },
  ];
  expect(await fixture.runReview({ findings: refutedFindings })).toMatchObject({
    verdict: "approved",
    dropped: { length: 1 },
  });
  const fullReview = await fixture.runReview({ findings: refutedFindings, flags: { full: true } });
  expect(fullReview).toMatchObject({ verdict: "approved", dropped: { length: 1 } });
  fixture.mr.commit({ "guard.ts": null });
  expect((await fixture.runReview()).exitCode).toBe(1);
});

test.concurrent("a finding on an unchanged caller is reopened when its fix is removed, even if the causing line was edited", async () => {
  using fixture = new MergeRequestFixture({ "lib.ts": "export const limit = null;\n" }, DEFECTIVE_FILES);
  await fixture.runReview({ findings: CRITICAL_FINDINGS });
  fixture.mr.commit({ ...CONNECTED_GUARD_FILES, "lib.ts": "export const limit = undefined;\n" });
  expect(
    (await fixture.runReview({ recheckResult: createVerificationResult("fixed", GUARD_LINE, "guard.ts") })).exitCode,
  ).toBe(0);
  fixture.mr.commit({ "guard.ts": null });
  expect((await fixture.runReview()).exitCode).toBe(1);
});

test.concurrent("the dismissal of a warning does not apply after the finding becomes critical", async () => {
  using fixture = new MergeRequestFixture(DEFECTIVE_FILES);
  await fixture.runReview({ findings: [{ quote: DEFECTIVE_LINE, severity: "warning" }] });
  fixture.mr.as("maintainer").reply(fixture.mr.threads[0], "acknowledged");
  await fixture.runReview();
  expect((await fixture.runReview({ findings: CRITICAL_FINDINGS, flags: { full: true } })).exitCode).toBe(1);
  expect(fixture.mr.threads[0].notes.at(-1).body).toContain("is now rated critical");
  expect((await fixture.runReview()).exitCode).toBe(1);
  fixture.mr.as("maintainer").reply(fixture.mr.threads[0], "acknowledged");
  expect((await fixture.runReview()).exitCode).toBe(0);
});

test.concurrent("a dismissal applies only to the findings that it targets", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(4) });
  const { findings } = await fixture.runReview({ findings: [1, 2, 3, 4].map((line) => ({ quote: `value${line} =` })) });
  const [, secondId, thirdId, fourthId] = findings.map(({ id }) => id);
  const thread = fixture.mr.threads.find(({ position }) => position.new_line === 1);
  fixture.mr.as("maintainer").reply(thread, `False positive, unlike ${secondId}`);
  fixture.mr
    .as("maintainer")
    .comment(`won't fix \`${thirdId}\` and ${fourthId.toUpperCase()}, but ${secondId} needs a fix`);
  expect((await fixture.runReview()).findings.map(({ id }) => id)).toEqual([secondId]);
});

test.concurrent("the dismissal of a critical finding does not apply to later code or to another location", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": `${DEFECTIVE_LINE}\n`, "b.ts": "dropTable(users);\n" });
  await fixture.runReview({ findings: CRITICAL_FINDINGS });
  fixture.mr.as("maintainer").reply(fixture.mr.threads[0], "false positive");
  const otherFileReview = await fixture.runReview({
    flags: { full: true },
    findings: [...CRITICAL_FINDINGS, { file: "b.ts", quote: "dropTable(users);", headline: "Other" }],
    decisions: [{ id: "Other", action: "merge", into: "Defect" }],
  });
  expect(otherFileReview.findings).toMatchObject([{ headline: "Other" }]);
  fixture.mr.commit({ "a.ts": "runQuery(request.body);\n", "b.ts": null });
  const newCodeFindings = [{ quote: "runQuery(request.body);" }];
  const rewrittenCodeReview = await fixture.runReview({ findings: newCodeFindings });
  expect(rewrittenCodeReview.findings).toMatchObject([{ headline: "Defect" }]);
  const unlocatedQuoteReview = await fixture.runReview({
    flags: { full: true },
    findings: [...newCodeFindings, { quote: "run(request.url)" }],
  });
  expect(unlocatedQuoteReview.findings).toHaveLength(2);
});

test.concurrent("a critical finding is not merged into a less severe one in another file", async () => {
  using fixture = new MergeRequestFixture({ ...DEFECTIVE_FILES, "notes.md": "Run make.\n" }, { "notes.md": "" });
  const mergedReview = await fixture.runReview({
    plugins: [agentsMd],
    flags: { tier: "full" },
    findings: [
      ...CRITICAL_FINDINGS,
      { file: "notes.md", quote: "Run make.", headline: "Stale", reviewer: "agents_md" },
    ],
    decisions: [{ id: "Defect", action: "merge", into: "Stale" }],
  });
  expect(mergedReview.findings).toMatchObject([{ severity: "critical", file: "a.ts" }, { file: "notes.md" }]);
  fixture.mr.commit({ "notes.md": "" });
  expect((await fixture.runReview()).exitCode).toBe(1);
});

test.concurrent("a similar warning does not replace a critical finding", async () => {
  using fixture = new MergeRequestFixture(DEFECTIVE_FILES);
  await fixture.runReview({ findings: CRITICAL_FINDINGS });
  fixture.mr.commit({ "a.ts": "runQuery(table + input);\n" });
  const warning = { quote: "runQuery(table + input);", severity: "warning", headline: "No index" };
  expect((await fixture.runReview({ findings: [warning] })).findings[0]).toMatchObject({
    severity: "critical",
    headline: "Defect",
  });
});

test.concurrent("a finding stays open when its file becomes binary", async () => {
  using fixture = new MergeRequestFixture({ "a.cfg": `${DEFECTIVE_LINE}\n` });
  await fixture.runReview({ findings: [{ file: "a.cfg", quote: DEFECTIVE_LINE }] });
  fixture.mr.commit({ "a.cfg": `${DEFECTIVE_LINE.replace("user", "")}\n${"\0\x01".repeat(500)}` });
  expect((await fixture.runReview()).exitCode).toBe(1);
});

test.concurrent("after the state is lost, pre-existing lines do not count as a fix, but a revert does", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": `${DEFECTIVE_LINE}\n`, ...CONNECTED_GUARD_FILES });
  await fixture.runReview({ findings: CRITICAL_FINDINGS });
  fixture.deleteSummary();
  fixture.mr.commit({ "notes.md": "More\n" });
  expect(
    (await fixture.runReview({ recheckResult: createVerificationResult("fixed", GUARD_LINE, "guard.ts") })).exitCode,
  ).toBe(1);
  fixture.mr.commit({ "a.ts": null, "guard.ts": null });
  expect((await fixture.runReview({ verifier: false })).exitCode).toBe(0);
});

test.concurrent("a run keeps the findings that a concurrent run published", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(2) });
  const createWarning = (headline) => ({ quote: "value1 =", severity: "warning", headline });
  const slowerReview = await fixture.runReview({
    findings: [createWarning("First wording")],
    duringReview: () => fixture.runReview({ findings: [createWarning("Second wording"), { quote: "value2 =" }] }),
  });
  expect([slowerReview.exitCode, fixture.mr.approvedBy, fixture.mr.threads.length]).toEqual([1, [], 2]);
});

test.concurrent("a run does not undo a break glass override made while it was running", async () => {
  using fixture = new MergeRequestFixture(DEFECTIVE_FILES);
  await fixture.runReview({
    findings: CRITICAL_FINDINGS,
    duringReview: () => fixture.mr.as("maintainer").comment("break glass") && fixture.runReview(),
  });
  expect([fixture.mr.approvedBy, fixture.mr.threads]).toEqual([["bot"], []]);
});

test.concurrent("a new warning is kept when it is merged into a warning on already reviewed code", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(2) });
  await fixture.runReview();
  fixture.mr.commit({ "a.ts": generateCodeLines(3) });
  const { findings } = await fixture.runReview({
    findings: [1, 3].map((line) => ({ quote: `value${line} =`, severity: "warning", headline: `Line ${line}` })),
    decisions: [{ id: "Line 3", action: "merge", into: "Line 1" }],
  });
  expect(findings).toHaveLength(1);
});

test.concurrent("a failed second pass is retried, and its findings are reported", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(101) });
  await fixture.runReview({ finishedSteps: ["judge"] });
  const { findings, pendingWork } = await fixture.runReview({ findings: [{ quote: "value1 =", severity: "warning" }] });
  expect([pendingWork.coordinatorSteps, findings.length]).toEqual([["plan"], 1]);
});

test.concurrent("a profile review neither replaces nor erases the default review's coverage", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(101) });
  const flags = { profile: "security", full: true };
  await fixture.runReview({ flags });
  expect((await fixture.runReview()).pendingWork.coordinatorSteps).toEqual(["plan"]);
  await fixture.runReview({ flags });
  expect(await fixture.runReview()).toMatchObject({
    calledModel: false,
    verdict: "approved",
    coverage: { reviewed: ["a.ts"], missed: [] },
  });
});

test("minified code that is too large to review fails the gate until the trusted branch ignores it", async () => {
  using fixture = new MergeRequestFixture(
    { "plugins/x.min.js": "a();".repeat(10_000) },
    { "main.js": 'import "./plugins/x.min.js";\n' },
  );
  expect(await fixture.runReview()).toMatchObject({
    verdict: "incomplete",
    exitCode: 3,
    calledModel: false,
    coverage: { missed: [{ file: "plugins/x.min.js", reason: expect.stringContaining("`ignore`") }] },
  });
  fixture.rebaseOntoNewCommit({ ".assize.yml": "ignore: [plugins/]\n" });
  expect(await fixture.runReview()).toMatchObject({ exitCode: 0, approvable: false, calledModel: false });
});

test.concurrent("nothing is published when a new commit is pushed during the review", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(3) });
  const { exitCode, approvable } = await fixture.runReview({
    duringReview: () => fixture.mr.commit({ "b.ts": generateCodeLines(1) }),
  });
  expect([exitCode, approvable, fixture.gitlab.writes]).toEqual([3, false, []]);
});

const UNGUARDED_PAYMENT = "export function pay(order) {\n  charge(order);\n  validate(order);\n}\n";
const DOUBLE_CHARGE = { quote: "charge(order);" };

test.concurrent.each([
  ["its fix is reverted", false],
  ["a reviewer reports it again", true],
])("a reply to a fixed finding does not dismiss it when %s", async (_name, isFixKept) => {
  using app = new MergeRequestFixture({ "a.ts": UNGUARDED_PAYMENT });
  await app.runReview({ findings: [DOUBLE_CHARGE] });
  const guard = "if (order.isPaid) return;";
  app.origin.commit({ "a.ts": UNGUARDED_PAYMENT.replace("charge", `${guard}\n  charge`) });
  app.mr.push();
  expect((await app.runReview({ recheckResult: createVerificationResult("fixed", guard) })).exitCode).toBe(0);
  app.mr.as("maintainer").reply(app.mr.threads[0], "Acknowledged, thanks for the fix");

  if (!isFixKept) {
    app.origin.commit({ "a.ts": UNGUARDED_PAYMENT });
    app.mr.push();
  }
  expect((await app.runReview({ findings: [DOUBLE_CHARGE], flags: { full: isFixKept } })).exitCode).toBe(1);
  expect((await app.runReview()).exitCode).toBe(1);
  app.deleteSummary();
  expect((await app.runReview({ findings: [DOUBLE_CHARGE] })).exitCode).toBe(1);
  app.mr.as("maintainer").reply(app.mr.threads[0], "Acknowledged");
  expect((await app.runReview()).exitCode).toBe(0);
});

test.concurrent("the specialists' coverage does not replace that of a general reviewer with an edited prompt", async () => {
  using app = new MergeRequestFixture({ "a.ts": UNGUARDED_PAYMENT, "notes.md": "A note.\n".repeat(20) });
  await app.runReview();
  app.origin.git("rm", "-q", "notes.md");
  app.origin.commit({});
  app.mr.push();
  expect(await app.runReview()).toMatchObject({ tier: "trivial", calledModel: false });
  app.rebaseOntoNewCommit({ ".assize/prompts/general.md": "A charge before validation is critical.\n" });
  expect((await app.runReview({ findings: [DOUBLE_CHARGE] })).exitCode).toBe(1);
  expect((await app.runReview()).calledModel).toBeFalse();
});

test.concurrent("the dismissal of a suggestion by id does not dismiss a critical finding after the state is lost", async () => {
  using app = new MergeRequestFixture({ "a.ts": UNGUARDED_PAYMENT });
  const { findings } = await app.runReview({ findings: [{ ...DOUBLE_CHARGE, severity: "suggestion" }] });
  app.mr.as("maintainer").comment(`acknowledged ${findings[0].id}`);
  app.deleteSummary();
  expect((await app.runReview({ findings: [DOUBLE_CHARGE] })).findings).toMatchObject([{ id: findings[0].id }]);
  expect((await app.runReview()).exitCode).toBe(1);
});
