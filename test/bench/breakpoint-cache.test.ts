import { expect, test } from "bun:test";
import { Provider } from "../../bench/compare/provider.ts";
import { serveModel } from "../../bench/compare/server.ts";

/** With its `[user]` header, the message is 10,000 tokens. */
const PREFIX = "a".repeat(40_000 - "[user]\n".length);

async function sendConversations(breakpoint: object | undefined, ...conversations: string[][]) {
  using model = serveModel(new Provider({}, { input: 0, output: 0 }, "breakpoint"), () => ({ label: "test" }));
  for (const texts of conversations) {
    const contents = [[{ text: PREFIX, prompt_cache_breakpoint: breakpoint }], ...texts];
    const body = JSON.stringify({ model: "m", messages: contents.map((content) => ({ role: "user", content })) });
    await fetch(`${model.url}/chat/completions`, { method: "POST", body });
  }
  return model.exchanges;
}

test("without an explicit breakpoint, each reviewer writes the shared prefix at 1.25 times the input price", async () => {
  const [, second, nextTurn] = await sendConversations(undefined, ["aaaa"], ["bbbb"], ["bbbb", "cccc"]);
  expect(second).toMatchObject({ cached: 0, written: 10_003 });
  expect(second.cost).toBeCloseTo((10_003 * 2.5 + 400 * 10) / 1e6, 9);
  expect(nextTurn).toMatchObject({ cached: 10_003, written: 3 });
});

test("with an explicit breakpoint, the second reviewer reads the shared prefix", async () => {
  const [, second] = await sendConversations({ mode: "explicit" }, ["aaaa"], ["bbbb"]);
  expect(second).toMatchObject({ cached: 10_000, written: 3 });
});

test("a request writes only its last three explicit breakpoints, which may be inside a message", async () => {
  using model = serveModel(new Provider({}, { input: 0, output: 0 }, "breakpoint"), () => ({ label: "test" }));
  const parts = [PREFIX, "bbbb", "cccc", "dddd"].map((text) => ({
    text,
    prompt_cache_breakpoint: { mode: "explicit" },
  }));
  for (const partCount of [4, 1, 2]) {
    const content = [...parts.slice(0, partCount), { text: `suffix ${partCount}` }];
    const body = JSON.stringify({ model: "m", messages: [{ role: "user", content }] });
    await fetch(`${model.url}/chat/completions`, { method: "POST", body });
  }
  expect(model.exchanges.map(({ cached }) => cached)).toEqual([0, 0, 10_001]);
});
