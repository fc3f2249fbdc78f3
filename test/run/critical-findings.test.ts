import { expect, test } from "bun:test";
import { FindingStore } from "../../src/agents/finding-store.ts";
import {
  createScriptedExecutor,
  createVerificationResult,
  MergeRequestFixture,
} from "../support/merge-request-fixture.ts";

const DEFECT = "runQuery(table + userInput);";
const GUARD = "assertKnownTable(table, userInput);";
const findings = [{ quote: DEFECT }];

test.concurrent.each(["refuted", "fixed"])(
  "an earlier critical finding is %s only if both verifications agree",
  async (verdict) => {
    using fixture = new MergeRequestFixture({ "a.ts": `${DEFECT}\n` });
    await fixture.runReview({ findings });
    fixture.mr.commit({ "a.ts": `${GUARD}\n${DEFECT}\n` });
    const recheckResult = createVerificationResult(verdict, GUARD);
    expect((await fixture.runReview({ recheckResult, secondResult: { verdict: "unsure" } })).exitCode).toBe(1);
    expect(await fixture.runReview({ recheckResult })).toMatchObject({ exitCode: 1, calledModel: false });
    expect((await fixture.runReview({ recheckResult, flags: { full: true } })).exitCode).toBe(0);
  },
);

test.concurrent("a plugin's refine hook limits its own reviewer, and the coordinator cannot use it to lower a finding", async () => {
  const refine = ({ category, severity }) => ({ severity: category === "documentation" ? "warning" : severity });
  const plugin = {
    name: "limiter",
    configure: ({ registerReviewer }) =>
      registerReviewer({ name: "limited", modelClass: "light", prompt: "Review.", files: ["a.ts"], refine }),
  };
  using fixture = new MergeRequestFixture({ "a.ts": `${GUARD}\n${DEFECT}\n` });
  const review = await fixture.runReview({
    plugins: [plugin],
    findings: [
      { quote: DEFECT, reviewer: "limited", headline: "Injection" },
      { quote: GUARD, reviewer: "limited", headline: "Outdated", category: "documentation" },
    ],
    decisions: [
      { id: "Injection", action: "regrade", category: "documentation" },
      { id: "Outdated", action: "regrade", severity: "critical" },
    ],
  });
  expect(review.findings).toMatchObject([
    { headline: "Injection", severity: "critical" },
    { headline: "Outdated", severity: "warning" },
  ]);
});

test.concurrent("a plugin's refine hook cannot lower a critical finding that another reviewer also reports", async () => {
  const refine = () => ({ severity: "warning" });
  const plugin = {
    name: "limiter",
    configure: ({ registerReviewer }) =>
      registerReviewer({ name: "limited", modelClass: "light", prompt: "Review.", files: ["a.ts"], refine }),
  };
  async function executeAgents(inputs, work) {
    const script = { findings: [{ quote: DEFECT, reviewer: "limited" }, { quote: DEFECT }], verifier: false };
    const journal = [];
    const store = new FindingStore((event) => journal.push(event));
    for (const event of await createScriptedExecutor(script)(inputs, work))
      if (event.type === "finding") store.upsertFinding(event, { parts: [] });
      else journal.push(event);
    return journal;
  }
  using fixture = new MergeRequestFixture({ "a.ts": `${DEFECT}\n` });
  const review = await fixture.runReview({ plugins: [plugin], executeAgents });
  expect(review).toMatchObject({ exitCode: 1, findings: [{ severity: "critical", reviewer: "general" }] });
});

test.concurrent.each([
  ["before", 0],
  ["after", 1],
])(
  "a finding stays critical if its id is refuted as a warning %s it is confirmed as critical",
  async (_name, refutationIndex) => {
    async function executeAgents(inputs, work) {
      const events = await createScriptedExecutor({ findings, verifier: false })(inputs, work);
      const criticalEvent = events.find(({ type }) => type === "finding");
      const { finding } = criticalEvent;
      const verificationEvents = [createVerificationResult("confirmed", DEFECT)]
        .toSpliced(refutationIndex, 0, createVerificationResult("refuted", GUARD))
        .map((result) => ({
          type: "rulings",
          earlier: false,
          asked: [finding.id],
          rulings: [{ ...result, id: finding.id }],
        }));
      return [{ ...criticalEvent, finding: { ...finding, severity: "warning" } }, ...events, ...verificationEvents];
    }
    using fixture = new MergeRequestFixture({ "a.ts": `${GUARD}\n${DEFECT}\n` });
    expect(await fixture.runReview({ executeAgents })).toMatchObject({
      exitCode: 1,
      findings: [{ severity: "critical" }],
    });
  },
);

test.concurrent.each([
  ["is critical", "critical", undefined],
  [
    "the same run raises to critical",
    "warning",
    { ...createVerificationResult("confirmed", DEFECT), severity: "critical" },
  ],
])("a thread reply cannot withdraw a finding that %s", async (_name, severity, recheckResult) => {
  using fixture = new MergeRequestFixture({ "a.ts": `${GUARD}\n${DEFECT}\n` });
  await fixture.runReview({
    findings: [{ quote: DEFECT, severity, verificationResult: createVerificationResult("confirmed", DEFECT) }],
  });
  const [thread] = fixture.mr.threads;
  fixture.mr.as("author").reply(thread, "I disagree: line 1 guards this.");
  const executeAgents = async (inputs, work) => [
    ...(await createScriptedExecutor({ recheckResult })(inputs, work)),
    ...work.disputes.map(({ commentId, finding }) => ({
      type: "answer",
      comment: commentId,
      ruling: { ...createVerificationResult("refuted", GUARD), id: finding.id },
    })),
  ];
  const review = await fixture.runReview({ executeAgents, flags: { full: recheckResult !== undefined } });
  expect(review).toMatchObject({ exitCode: 1, findings: [{ severity: "critical" }] });
  expect(fixture.mr.notes.filter(({ body }) => body.includes("I recommend dismissing"))).toHaveLength(1);
});
