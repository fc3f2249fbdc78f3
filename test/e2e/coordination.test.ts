import { expect, test } from "bun:test";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  generateCodeLines,
  runReviewCommand,
} from "../support/assize.ts";
import { createToolCallReply, createVerifierReply, renderFindingsXml, startFakeModel } from "../support/model/index.ts";

const AUTH_FILES = { "src/auth.ts": generateCodeLines(4, "auth"), "src/pay.ts": generateCodeLines(4, "pay") };
const PAY_FINDING = { file: "src/pay.ts", quote: "pay1 = compute(1)", headline: "The amount is rounded twice" };
const addQuestions = (xml: string, ...questions: string[]) =>
  xml.replace(
    "</findings>",
    `${questions.map((text) => `<open_question file="src/pay.ts">${text}</open_question>`).join("")}</findings>`,
  );

test.concurrent("the verifier receives the reviewer's lookups, and one reviewer's distinct findings need no coordinator", async () => {
  const repo = createFeatureBranchRepo(AUTH_FILES, { "rates.txt": "first line\nROUNDING=half_even\nlast line\n" });
  const otherFinding = { file: "src/auth.ts", quote: "auth2 = compute(2)", headline: "A guest is admitted" };
  using model = await startFakeModel((call) => {
    if (call.agent === "verifier")
      return createVerifierReply(call, () => ({ verdict: "confirmed", as_reported: true }));
    if (call.agent !== "code_quality") return undefined;
    if (call.turn === 0) return createToolCallReply("search", { pattern: ["ROUNDING", "roundHalfUp"] });
    return renderFindingsXml(PAY_FINDING, otherFinding);
  });
  const { json } = await runReviewCommand(repo.dir, model.env);

  const [verifierCall, ...otherVerifierCalls] = model.getAgentCalls("verifier");
  expect(verifierCall.lastMessageText).toContain("1- first line\nrates.txt:2: ROUNDING=half_even\n3- last line");
  expect(verifierCall.lastMessageText).toContain("## roundHalfUp\nNo match.");
  expect(otherVerifierCalls).toEqual([]);
  expect(model.getAgentCalls("review_coordinator")).toEqual([]);
  expect(json).toMatchObject({ tier: "full", approvable: true });
  expect(json.findings.map(({ verification }) => verification)).toEqual(["confirmed", "confirmed"]);
});

test.concurrent("a reviewer's findings are verified while another reviewer runs, and its duplicate is not verified again", async () => {
  const repo = createFeatureBranchRepo(AUTH_FILES);
  const verifierCalled = Promise.withResolvers();
  using model = await startFakeModel(({ agent }) => {
    if (agent === "verifier") verifierCalled.resolve();
    if (agent === "security") return renderFindingsXml({ ...PAY_FINDING, category: "security" });
    if (agent === "code_quality") return { text: renderFindingsXml(PAY_FINDING), pauseUntil: verifierCalled.promise };
  });
  const { json } = await runReviewCommand(repo.dir, model.env);

  expect(model.getAgentCalls("verifier").map(({ shownFindings }) => shownFindings.length)).toEqual([1]);
  expect(model.getAgentCalls("review_coordinator")).toEqual([]);
  expect(json.findings).toMatchObject([{ reviewer: "security", verification: "confirmed" }]);
  expect(json.dropped).toMatchObject([{ reviewer: "code_quality" }]);
});

test.concurrent("a duplicate is verified itself if the verifier refutes its original", async () => {
  const repo = createFeatureBranchRepo(AUTH_FILES);
  let verifierCallCount = 0;
  using model = await startFakeModel((call) => {
    if (call.agent === "security") return renderFindingsXml({ ...PAY_FINDING, category: "security" });
    if (call.agent === "code_quality") return renderFindingsXml(PAY_FINDING);
    const mitigation = [{ file_path: "src/pay.ts", quoted_code: "pay2 = compute(2)" }];
    if (call.agent === "verifier" && ++verifierCallCount === 1)
      return createVerifierReply(call, () => ({ verdict: "refuted", mitigation }));
  });
  const { json } = await runReviewCommand(repo.dir, model.env);

  expect(json.findings).toMatchObject([{ verification: "confirmed" }]);
  expect(json.dropped).toMatchObject([{ reason: expect.stringContaining("refuted") }]);
});

test.concurrent("open questions let the coordinator order valid focus units, which receive the first pass's findings and lookups", async () => {
  const repo = createFeatureBranchRepo(AUTH_FILES, { "roles.txt": "guest: read only\n" });
  const validFocus = { files: [0, 1], reviewer: "security", depth: "power", question: "Check what a guest can do." };
  const invalidFocusUnits = [{ files: [2] }, { files: [-1] }, { reviewer: "release" }, { files: [] }];
  const focus = [
    ...invalidFocusUnits.map((overrides) => ({ ...validFocus, ...overrides })),
    { ...validFocus, open_question: 0 },
    ...Array(5).fill({ ...validFocus, depth: "light", question: "Anything else?" }),
  ];
  using model = await startFakeModel((call) => {
    if (call.agent === "review_coordinator" && call.toolResults.length === 1)
      return createToolCallReply("spawn_reviewers", { focus });
    if (call.agent === "code_quality" && call.turn === 0)
      return createToolCallReply("read_file", { file_path: "roles.txt" });
    if (call.agent === "code_quality")
      return addQuestions(renderFindingsXml(PAY_FINDING), "Can a guest pay?", "Does the bank round too?");
    if (call.agent === "security" && call.lastMessageText.includes(validFocus.question))
      return renderFindingsXml({ file: "src/auth.ts", quote: "auth2 = compute(2)", headline: "A guest is admitted" });
  });
  const config = { models: { top: "custom/big", standard: "custom/medium", light: "custom/small" } };
  const env = { ...model.env, ASSIZE_MODEL: undefined };
  const { json } = await runReviewCommand(repo.dir, env, ...createOperatorConfigArgs(config));

  const securityCalls = model.getAgentCalls("security");
  expect(securityCalls.map((call) => call.model).sort()).toEqual(["big", "medium", "small", "small", "small"]);
  const secondPassPrompt = securityCalls.find((call) => call.model === "big").lastMessageText;
  expect(secondPassPrompt).toContain(PAY_FINDING.headline);
  expect(secondPassPrompt).toContain("1: guest: read only");
  expect(model.getAgentCalls("verifier")[0].lastMessageText).toContain("Does the bank round too?");
  const [planningCall, judgingCall] = model.getAgentCalls("review_coordinator");
  expect(planningCall.text).toContain("[1] src/pay.ts");
  expect(planningCall.toolResults[0]).toContain("[0] code_quality, on src/pay.ts: Can a guest pay?");
  expect(judgingCall.toolResults[1].match(/was not run/g)).toHaveLength(6);
  expect(judgingCall.text).not.toContain("pay4");
  expect(json.findings.map(({ verification }) => verification)).toEqual(["confirmed", "confirmed"]);
  expect(json.questions.map(({ text }) => text)).toEqual(["Does the bank round too?"]);
});
