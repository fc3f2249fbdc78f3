import { expect, test } from "bun:test";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  generateCodeLines,
  runAssize,
  runReviewCommand,
  waitUntil,
} from "../support/assize.ts";
import { createSubprocessClock } from "../support/clock.ts";
import {
  createDefaultReply,
  createToolCallReply,
  MODEL_API_KEY,
  renderOverlappingFindingsXml,
  startFakeModel,
} from "../support/model/index.ts";
import { createTokenBuckets } from "../support/model/token-bucket.ts";

const repo = createFeatureBranchRepo({ "a.ts": generateCodeLines(20) });
const FINDINGS_XML = renderOverlappingFindingsXml({ severity: "critical", file: "a.ts", quote: "value1 =" });
const READ_FILE_REPLY = createToolCallReply("read_file", { file_path: "a.ts" });
/** One agent on each wire format. */
const MODELS_BY_AGENT = {
  security: "anthropic/claude-sonnet-5-5",
  code_quality: "bedrock/eu.anthropic.claude-sonnet-5",
  documentation: "custom/main",
  verifier: "google/gemini-4-hydrogen",
  review_coordinator: "openai/gpt-6.2-sol",
};
const AGENTS = Object.keys(MODELS_BY_AGENT);

function reviewOnEveryWireFormat({ url, env }, agentSettings = {}, config = {}) {
  const keyNames = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"];
  const keys = Object.fromEntries(keyNames.map((name) => [name, MODEL_API_KEY]));
  const providers = { google: { base_url: `${url}/v1beta` }, bedrock: { base_url: url } };
  const reviewers = Object.fromEntries(
    AGENTS.map((agent) => [agent, { enabled: true, model: MODELS_BY_AGENT[agent], ...agentSettings[agent] }]),
  );
  return runReviewCommand(
    repo.dir,
    { ...env, ...keys, ANTHROPIC_BASE_URL: url, OPENAI_BASE_URL: `${url}/v1`, AWS_REGION: "eu-west-1" },
    ...createOperatorConfigArgs({ providers, reviewers, ...config }),
  );
}

test.concurrent("a response spent on thinking is discarded and requested again with a higher limit", async () => {
  using model = await startFakeModel((call) => {
    if (call.maxOutputTokens <= 16_000) return { isTruncated: true, usage: { input: 1000, cached: 0, output: 16_000 } };
    return call.agent === "security" ? FINDINGS_XML : undefined;
  });
  const { code, json } = await reviewOnEveryWireFormat(model);

  expect([code, json.coverage.missed, json.failbacks]).toEqual([1, [], []]);
  expect(json).toMatchObject({
    summary: "Summary by the coordinator.",
    findings: [{ verification: "confirmed" }, { severity: "suggestion" }],
  });
  expect(new Set(model.calls.map((call) => call.wire)).size).toBe(5);
  for (const agent of AGENTS) {
    const calls = model.getAgentCalls(agent);
    expect(calls.map((call) => call.maxOutputTokens)).toEqual([16_000, 64_000]);
    expect(calls[1].messages).toEqual(calls[0].messages);
  }
  expect(json.usage.output_tokens).toBe(5 * (16_000 + 50));
});

test.concurrent("a model that only thinks is asked for low effort, and then the review is incomplete", async () => {
  using model = await startFakeModel((call) => {
    if (call.agent !== "security") return undefined;
    if (call.maxOutputTokens > 32_000)
      return { status: 400, body: { error: { message: "max_tokens: 64000 > 32000" } } };
    return { isTruncated: true };
  });
  const { code, json } = await reviewOnEveryWireFormat(model, {}, { failback: { [MODELS_BY_AGENT.security]: [] } });

  expect([code, json.findings]).toEqual([3, []]);
  expect(json.coverage.missed[0].reason).toContain("spent its response on thinking");
  const calls = model.getAgentCalls("security");
  expect(calls.map((call) => [call.maxOutputTokens, call.raw.includes('"effort":"low"'), call.turn])).toEqual([
    [16_000, false, 0],
    [64_000, false, 0],
    [32_000, false, 0],
    [32_000, true, 0],
  ]);
});

test.concurrent("the last turn keeps the tools and the earlier results, and refuses calls", async () => {
  using model = await startFakeModel((call) => {
    if (call.agent === "review_coordinator") return undefined;
    if (call.turn < 2) return READ_FILE_REPLY;
    return call.agent === "security" ? FINDINGS_XML : undefined;
  });
  const agents = AGENTS.filter((agent) => agent !== "review_coordinator");
  const agentSettings = Object.fromEntries(agents.map((agent) => [agent, { turns: 2 }]));
  const { json } = await reviewOnEveryWireFormat(model, agentSettings);

  expect(json).toMatchObject({
    coverage: { missed: [] },
    findings: [{ verification: "confirmed" }, { severity: "suggestion" }],
  });
  for (const agent of agents) {
    const [firstCall, , lastCall] = model.getAgentCalls(agent);
    expect(lastCall.tools).toEqual(firstCall.tools);
    expect(lastCall.toolResults).toEqual([expect.stringContaining("value1 ="), expect.stringContaining("was not run")]);
  }
});

test.concurrent("a refusal and a retired model fail back, and a refusal leaves the breaker closed", async () => {
  using model = await startFakeModel((call) => {
    if (call.model === "backup") return call.agent === "security" ? FINDINGS_XML : undefined;
    if (call.agent === "documentation") return { status: 410, body: { errors: [{ message: "Deprecated" }] } };
    if (call.agent === "code_quality") return { status: 404, body: { message: "This model has reached end of life" } };
    return call.agent === "verifier" ? undefined : { refusalCategory: "cyber" };
  });
  const failback = Object.fromEntries(Object.values(MODELS_BY_AGENT).map((name) => [name, ["custom/backup"]]));
  const agentSettings = { verifier: { model: MODELS_BY_AGENT.security } };
  const { code, json, stderr } = await reviewOnEveryWireFormat(model, agentSettings, { failback });

  expect([code, json.coverage.missed, json.summary]).toEqual([1, [], "Summary by the coordinator."]);
  expect(Object.fromEntries(json.failbacks.map(({ agent, reason }) => [agent, reason]))).toEqual({
    security: expect.stringContaining("category cyber"),
    review_coordinator: expect.stringContaining("declined"),
    documentation: expect.stringContaining("retired"),
    code_quality: expect.stringContaining("retired"),
  });
  expect(stderr).toContain("category cyber");
  expect(model.getAgentCalls("verifier").map((call) => call.model)).toEqual(["claude-sonnet-5-5"]);
});

test.concurrent("60 files are reviewed completely at 450,000 tokens a minute", async () => {
  const largeRepo = createFeatureBranchRepo(
    Object.fromEntries(
      Array.from({ length: 60 }, (_, index) => [`f${index}.ts`, generateCodeLines(300, `f${index}_`)]),
    ),
  );
  const clock = createSubprocessClock({ minControlledDelayMs: 1500 });
  // The bucket starts empty, as if another run had drained it, so the limit applies on a machine of any speed.
  const { consumeTokens, counts } = createTokenBuckets(450_000, clock.getTime, 0);
  using model = await startFakeModel((call) => ({ ...createDefaultReply(call), ...consumeTokens(call) }));
  const config = { ...clock.config, thorough: true, timeouts: { inactivity_seconds: 1000 } };
  const finished = runReviewCommand(largeRepo.dir, model.env, ...createOperatorConfigArgs(config));
  await waitUntil(() => {
    const delayMs = Math.max(...clock.getWakeTimes()) - clock.getTime();
    if (counts.rejectedCalls > 0 && delayMs > 0) clock.advanceSeconds(Math.ceil(delayMs / 1000));
    return Bun.peek.status(finished) !== "pending";
  }, 110_000);
  const { code, json, stderr } = await finished;

  expect([code, json.verdict, json.coverage.missed]).toEqual([0, "approved", []]);
  expect(counts.acceptedTokens).toBeGreaterThan(1.5 * 450_000);
  expect(counts.rejectedCalls).toBeWithin(1, counts.acceptedCalls);
  expect(stderr).toMatch(/Waiting .* for the rate limit of custom\/main/);
});

test.concurrent("a timeout in assize doctor names doctor's own limit", async () => {
  const clock = createSubprocessClock();
  using model = await startFakeModel(() => {
    clock.advanceSeconds(100);
    return { fault: "hang" };
  });
  const config = { ...clock.config, concurrency: 1, failback: { "custom/main": ["custom/backup"] } };
  const { stdout } = await runAssize(["doctor", ...createOperatorConfigArgs(config)], repo.dir, model.env);

  const output = stdout.replace(/\s+/g, " ");
  expect(output).toContain("no output for 30 s; the fixed limit of assize doctor");
  expect(output).toContain("timed out after 90 s (the fixed limit of assize doctor)");
  expect(output).not.toContain("timeouts.");
});
