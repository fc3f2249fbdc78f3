import { expect, test } from "bun:test";
import { Provider } from "../../bench/compare/provider.ts";
import { serveModel } from "../../bench/compare/server.ts";

const generateTokens = (count: number, letter = "a") => letter.repeat(count * 4);

test("a cold request takes 1 s, 1 s for 10,000 input tokens, and 1 s for 60 of thinking and output", () => {
  const metrics = new Provider().serve("m", generateTokens(20_000), generateTokens(200), 5);
  expect(metrics).toMatchObject({ start: 5, processed: 8, end: 18, input: 20_000, cached: 0, output: 600 });
  expect(metrics.cost).toBeCloseTo(0.04 + 0.006, 9);
});

test("a cached prefix takes no time and costs a twentieth", () => {
  const provider = new Provider();
  provider.serve("m", generateTokens(12_800) + generateTokens(500, "b"), "", 0);
  const metrics = provider.serve("m", generateTokens(12_800) + generateTokens(5000, "c"), generateTokens(20), 10);
  expect(metrics).toMatchObject({ processed: 11.5, end: 18.5, input: 17_800, cached: 12_800, output: 420 });
  expect(metrics.cost).toBeCloseTo(0.01 + 0.00128 + 0.0042, 9);
});

test("an entry is readable once its writer has processed its input, and not before", () => {
  const provider = new Provider();
  const countCachedTokensAt = (start: number) => provider.serve("m", generateTokens(10_000), "", start).cached;
  // The first request is processed at 2 s. The second writes the same entry later, which must not delay it.
  expect([0, 1.99, 2].map(countCachedTokensAt)).toEqual([0, 0, 9984]);
});

test("only a prefix of 1,024 tokens or more is cached, in steps of 128, and for the same model", () => {
  function countCachedTokens(prompt: string, model = "m") {
    const provider = new Provider();
    provider.serve("m", generateTokens(5000), "", 0);
    return provider.serve(model, prompt, "", 60).cached;
  }
  const countCachedTokensForPrefix = (count: number) =>
    countCachedTokens(generateTokens(count) + generateTokens(1000, "b"));
  expect([1023, 1024, 1151, 1152].map(countCachedTokensForPrefix)).toEqual([0, 1024, 1024, 1152]);
  expect(countCachedTokens(`b${generateTokens(5000)}`)).toBe(0);
  expect(countCachedTokens(generateTokens(5000), "other")).toBe(0);
});

test("a model may have its own price", () => {
  const provider = new Provider({ light: { input: 1, cached: 0.1, output: 5 } });
  expect(provider.serve("light", generateTokens(1000), "", 0).cost).toBeCloseTo(0.001 + 0.002, 9);
  expect(provider.serve("other", generateTokens(1000), "", 0).cost).toBeCloseTo(0.002 + 0.004, 9);
});

test("a request costs the same with or without streaming, and with string or array content", async () => {
  async function measureCost(isStreaming: boolean, content: unknown) {
    using model = serveModel(new Provider({}, { input: 0, output: 0 }), () => ({
      label: "test",
      text: generateTokens(10),
    }));
    const body = JSON.stringify({ model: "m", stream: isStreaming, messages: [{ role: "user", content }] });
    const reply = await (await fetch(`${model.url}/chat/completions`, { method: "POST", body })).text();
    expect(reply.startsWith("data: ")).toBe(isStreaming);
    expect(reply).toContain('"prompt_tokens":102,"completion_tokens":410');
    return model.exchanges[0].cost;
  }
  expect(await measureCost(true, [{ type: "text", text: generateTokens(100) }])).toBe(
    await measureCost(false, generateTokens(100)),
  );
});
