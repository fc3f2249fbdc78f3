import { expect, test } from "bun:test";
import { createFeatureBranchRepo, createOperatorConfigArgs, runReviewCommand } from "../support/assize.ts";
import {
  createToolCallReply,
  DEFAULT_TOKEN_USAGE,
  MODEL_API_KEY,
  renderOverlappingFindingsXml,
  startFakeModel,
} from "../support/model/index.ts";

const BASE_FILES = { "src/rates.ts": "export const discount = 0.2;\n" };
const CHANGED_FILES = { "src/pay.ts": "export const total = price - discount * 100;\n" };
const repo = createFeatureBranchRepo(CHANGED_FILES, BASE_FILES);
const CRITICAL_FINDING = { severity: "critical", file: "src/pay.ts", quote: "price - discount * 100" };

/**
 * Each function returns the provider's `wireFormat`, `env`, `settings` and `modelName`. `expectedEffort` is high effort
 * as serialized, if it differs from `DEFAULT_EXPECTED_EFFORT`.
 */
const PROVIDERS = {
  anthropic: (url) => ({
    wireFormat: "anthropic",
    env: { ANTHROPIC_API_KEY: MODEL_API_KEY, ANTHROPIC_BASE_URL: url },
    modelName: "claude-sonnet-5-6",
  }),
  openai: (url) => ({
    wireFormat: "responses",
    env: { OPENAI_API_KEY: MODEL_API_KEY, OPENAI_BASE_URL: `${url}/v1` },
    modelName: "gpt-6.2-sol",
  }),
  google: (url) => ({
    wireFormat: "google",
    env: { GEMINI_API_KEY: MODEL_API_KEY },
    settings: { base_url: `${url}/v1beta` },
    modelName: "gemini-4-hydrogen",
    expectedEffort: '"thinkingLevel":"high"',
  }),
  azure: (url) => ({
    wireFormat: "responses",
    env: { AZURE_API_KEY: MODEL_API_KEY },
    settings: { base_url: `${url}/openai` },
    modelName: "gpt-6.1-sol",
  }),
  bedrock: (url) => ({
    wireFormat: "bedrock",
    env: { AWS_ACCESS_KEY_ID: MODEL_API_KEY, AWS_SECRET_ACCESS_KEY: "made-up-for-tests", AWS_REGION: "eu-west-1" },
    settings: { base_url: url },
    modelName: "eu.anthropic.claude-sonnet-5",
  }),
  openrouter: (url) => ({
    wireFormat: "chat",
    env: { OPENROUTER_API_KEY: MODEL_API_KEY },
    settings: { base_url: `${url}/api/v1` },
    modelName: "anthropic/claude-sonnet-5",
  }),
  ollama: (url) => ({
    wireFormat: "chat",
    settings: { base_url: `${url}/v1`, context_tokens: 32768 },
    modelName: "qwen3-coder:30b",
    expectedEffort: '"reasoning_effort":"high"',
  }),
};
const DEFAULT_EXPECTED_EFFORT = '"effort":"high"';

test.concurrent("tools, usage, reasoning effort and coordinator failback work in every provider's wire format", async () => {
  const ids = Object.keys(PROVIDERS);
  function script({ agent, model, turn }) {
    if (model === "unavailable") return { status: 503 };
    if (!ids.includes(agent)) return undefined;
    if (turn === 0) return createToolCallReply("read_file", { file_path: "src/rates.ts" });
    return agent === "bedrock" ? renderOverlappingFindingsXml(CRITICAL_FINDING) : undefined;
  }
  using servers = new DisposableStack();
  const providers = await Array.fromAsync(ids, async (id) => {
    const server = servers.use(await startFakeModel(script, id === "ollama" ? null : MODEL_API_KEY));
    return { id, server, ...PROVIDERS[id](server.url) };
  });
  const mapProviders = (getValue) => Object.fromEntries(providers.map((provider) => [provider.id, getValue(provider)]));
  // Each provider has a reviewer of the same name, and one model in the coordinator's chain.
  const reviewerRepo = createFeatureBranchRepo(CHANGED_FILES, {
    ...BASE_FILES,
    ...Object.fromEntries(ids.map((id) => [`.assize/reviewers/${id}.md`, "Review.\n"])),
  });
  const [firstModel, ...failbackModels] = [...ids.map((id) => `${id}/unavailable`), "google/available"];
  const configArgs = createOperatorConfigArgs({
    providers: mapProviders(({ settings }) => settings),
    reviewers: {
      ...mapProviders(({ id, modelName }) => ({
        model: `${id}/${modelName}`,
        reasoning_effort: "high",
        output_tokens: 3000,
      })),
      review_coordinator: { model: firstModel },
    },
    failback: { [firstModel]: failbackModels },
  });
  const env = Object.assign({}, ...providers.map((provider) => provider.env));
  const { code, json, stderr } = await runReviewCommand(reviewerRepo.dir, env, "--tier", "lite", ...configArgs);

  expect(json, stderr).toMatchObject({
    summary: "Summary by the coordinator.",
    findings: [{ start_line: 1, verification: "confirmed" }, { severity: "suggestion" }],
  });
  expect([code, json.agents.filter(({ failure }) => failure)]).toEqual([1, []]);
  expect(json.failbacks.map(({ to }) => to)).toEqual(failbackModels);
  for (const { id, server, wireFormat, expectedEffort = DEFAULT_EXPECTED_EFFORT } of providers) {
    expect(new Set(server.calls.map((call) => call.wire)), id).toEqual(new Set([wireFormat]));
    const [, secondCall, ...laterCalls] = server.getAgentCalls(id);
    expect([secondCall.toolResults, laterCalls], id).toEqual([["1: export const discount = 0.2;"], []]);
    expect(secondCall.raw, id).toContain(expectedEffort);
    expect(secondCall.raw, id).toMatch(/max_?(output_?)?tokens":3000/i);
    expect(server.getAgentCalls("review_coordinator")[0].model, id).toBe("unavailable");
  }
  // Two calls for each provider's reviewer; one each for the required reviewers, the verifier and the coordinator.
  const callCount = 2 * ids.length + 4;
  expect(json.usage).toMatchObject({
    calls: callCount,
    input_tokens: callCount * (DEFAULT_TOKEN_USAGE.input - DEFAULT_TOKEN_USAGE.cached),
    cache_read_tokens: callCount * DEFAULT_TOKEN_USAGE.cached,
    output_tokens: callCount * DEFAULT_TOKEN_USAGE.output,
    cost_usd: null,
  });
});

test.concurrent("an API key alone selects default models, prices and failback chain, and sets cache_control on the shared prefix", async () => {
  using model = await startFakeModel((call) => (call.model === "claude-haiku-5-5" ? { status: 529 } : undefined));
  const { json } = await runReviewCommand(
    repo.dir,
    { ANTHROPIC_API_KEY: MODEL_API_KEY, ANTHROPIC_BASE_URL: model.url },
    "--tier",
    "lite",
    ...createOperatorConfigArgs({ reviewers: { documentation: { enabled: true } } }),
  );

  expect(json.verdict).toBe("approved");
  expect(json.failbacks).toEqual([
    { agent: "documentation", from: "anthropic/claude-haiku-5-5", to: "anthropic/claude-haiku-4-5" },
  ]);
  const [sonnetCost, haikuCost] = [(400 * 2 + 600 * 0.1 + 50 * 10) / 1e6, (400 * 1 + 600 * 0.1 + 50 * 5) / 1e6];
  expect(json.usage.cost_usd).toBeCloseTo(2 * sonnetCost + haikuCost, 8);
  const [qualityRequest, securityRequest] = ["code_quality", "security"].map((agent) =>
    JSON.parse(model.getAgentCalls(agent)[0].raw),
  );
  const getPromptPrefix = ({ tools, system, messages }) => ({ tools, system, first: messages[0].content[0] });
  expect(getPromptPrefix(qualityRequest)).toEqual(getPromptPrefix(securityRequest));
  expect(getPromptPrefix(qualityRequest).first).toMatchObject({
    text: expect.stringContaining("price - discount"),
    cache_control: { type: "ephemeral" },
  });
});

test.concurrent("Anthropic, OpenAI and Workers AI requests are routed through the Cloudflare gateway", async () => {
  using model = await startFakeModel(undefined, null);
  const env = {
    CLOUDFLARE_ACCOUNT_ID: "account",
    CLOUDFLARE_GATEWAY_ID: "gateway",
    CLOUDFLARE_API_TOKEN: "gateway-token",
    CLOUDFLARE_GATEWAY_URL: `${model.url}/gw`,
  };
  const reviewers = {
    security: { model: "openai/gpt-6.2-sol" },
    documentation: { enabled: true, model: "workers-ai/@cf/zai-org/glm-5.3" },
  };
  const { json } = await runReviewCommand(repo.dir, env, "--tier", "lite", ...createOperatorConfigArgs({ reviewers }));

  expect(json.verdict).toBe("approved");
  expect(Object.fromEntries(model.calls.map((call) => [call.agent, call.path]))).toEqual({
    code_quality: "/gw/anthropic/v1/messages",
    security: "/gw/openai/responses",
    documentation: "/gw/workers-ai/v1/chat/completions",
  });
  for (const { headers } of model.calls) {
    expect(headers["cf-aig-authorization"]).toBe("Bearer gateway-token");
    expect(JSON.parse(headers["cf-aig-metadata"])).toBeObject();
  }
});
