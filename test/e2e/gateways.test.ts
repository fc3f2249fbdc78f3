import { expect, test } from "bun:test";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  generateCodeLines,
  runAssize,
  runReviewCommand,
} from "../support/assize.ts";
import { MODEL_API_KEY, startFakeModel } from "../support/model/index.ts";

const repo = createFeatureBranchRepo({ "src/values.ts": generateCodeLines(300) });
const createRejection = (message: string) => ({ status: 400, body: { error: { message } } });

test.concurrent("a gateway receives the parameters of a named family, and rejects those of an alias only once", async () => {
  using model = await startFakeModel((call) => {
    const body = JSON.parse(call.raw);
    if (call.model !== "team-alias") return undefined;
    if (body.max_tokens) return createRejection("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.");
    if (body.reasoning_effort !== "none")
      return createRejection("Function tools with reasoning_effort are not supported; set reasoning_effort to 'none'.");
  });
  const config = createOperatorConfigArgs({
    concurrency: 1,
    reviewers: { documentation: { enabled: true, model: "custom/openai/gpt-5.5" } },
  });
  const env = { ...model.env, ASSIZE_MODEL: "custom/team-alias" };
  const { code, json } = await runReviewCommand(repo.dir, env, "--tier", "lite", ...config);

  expect([code, json.verdict]).toEqual([0, "approved"]);
  expect(model.getAgentCalls("documentation").map(({ raw }) => JSON.parse(raw).max_completion_tokens)).toEqual([
    16_000,
  ]);
  // Two rejections, then one call for each of the other two reviewers.
  expect(model.calls.filter((call) => call.model === "team-alias")).toHaveLength(4);
  expect(json.notices).toEqual([expect.stringMatching(/custom\/team-alias .* reasoning is off/)]);
});

test.concurrent("GPT-5.6 and later get a breakpoint on the shared prefix, and their cache writes are priced", async () => {
  using model = await startFakeModel();
  using proxy = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { method, headers, url } = request;
      const body = method === "POST" ? await request.text() : undefined;
      const response = await fetch(model.url + new URL(url).pathname, { method, headers, body });
      const text = (await response.text()).replace('"cached_tokens":600', '$&,"cache_write_tokens":300');
      return new Response(text, { status: response.status, headers: { "content-type": "text/event-stream" } });
    },
  });
  const config = createOperatorConfigArgs({
    reviewers: { documentation: { enabled: true, model: "custom/openai/gpt-6.3-astra" } },
    prices: { "custom/openai/gpt-6.3-astra": { input: 8, cache_read: 0.4, cache_write: 10, output: 40 } },
  });
  const baseUrl = `${proxy.url}v1`;
  const env = { OPENAI_API_KEY: MODEL_API_KEY, OPENAI_BASE_URL: baseUrl, ASSIZE_BASE_URL: baseUrl };
  const { json } = await runReviewCommand(
    repo.dir,
    { ...model.env, ...env, ASSIZE_MODEL: "openai/gpt-6.3-astra" },
    ...["--tier", "lite", ...config],
  );

  const [quality, security, documentation] = ["code_quality", "security", "documentation"].map((agent) => {
    const { input, messages } = JSON.parse(model.getAgentCalls(agent)[0].raw);
    return (input ?? messages).slice(0, 2);
  });
  expect(quality).toEqual(security);
  for (const [, prefix] of [quality, documentation])
    expect(prefix.content).toMatchObject([
      { text: expect.stringContaining("value300"), prompt_cache_breakpoint: { mode: "explicit" } },
    ]);
  expect(json.usage).toMatchObject({ calls: 3, input_tokens: 300, cache_write_tokens: 900 });
  expect(json.usage.cost_usd).toBeCloseTo((3 * (100 * 8 + 600 * 0.4 + 300 * 10 + 50 * 40)) / 1e6, 8);
});

test.concurrent("Cloudflare's stored keys need no authentication header, and its default models are current and priced", async () => {
  using model = await startFakeModel(undefined, null);
  const env = {
    CLOUDFLARE_ACCOUNT_ID: "account",
    CLOUDFLARE_GATEWAY_ID: "gateway",
    CLOUDFLARE_API_TOKEN: "gateway-token",
    CLOUDFLARE_GATEWAY_URL: model.url,
  };
  const config = createOperatorConfigArgs({
    plugins: { cloudflare: { providers: ["workers-ai", "anthropic"] } },
    reviewers: { security: { model: "anthropic/claude-opus-5-6" }, documentation: { enabled: true } },
  });
  const { json } = await runReviewCommand(repo.dir, env, "--tier", "lite", ...config);

  expect(
    Object.fromEntries(
      model.calls.map(({ model, headers }) => [model, headers.authorization ?? headers["x-api-key"] ?? "absent"]),
    ),
  ).toEqual({
    "@cf/zai-org/glm-5.3": "Bearer gateway-token",
    "@cf/qwen/qwen3.8-27b": "Bearer gateway-token",
    "claude-opus-5-6": "absent",
  });
  expect(json.usage.cost_usd).toBeGreaterThan(0);
});

test.concurrent("plan counts 28% more input tokens for a current Claude model than for an earlier one", async () => {
  const estimateCacheWrites = async (name: string) => {
    const env = { ANTHROPIC_API_KEY: MODEL_API_KEY, ASSIZE_MODEL: `anthropic/${name}` };
    return (await runAssize(["plan", "--format", "json"], repo.dir, env)).json.estimate.cache_write_tokens;
  };
  expect(
    (await estimateCacheWrites("claude-sonnet-5-6")) / (await estimateCacheWrites("claude-sonnet-4-6")),
  ).toBeCloseTo(1.28, 2);
});
