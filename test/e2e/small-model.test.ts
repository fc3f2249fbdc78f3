import { expect, test } from "bun:test";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  generateCodeLines,
  runAssize,
  runReviewCommand,
} from "../support/assize.ts";
import { renderFindingsXml, renderOverlappingFindingsXml, startFakeModel } from "../support/model/index.ts";

const CRITICAL_FINDING = { severity: "critical", file: "src/pay.ts", quote: "price - discount * 100" };
const smallRepo = createFeatureBranchRepo({ "src/pay.ts": "export const total = price - discount * 100;\n" });

/** Serves llama.cpp's metadata routes and forwards each model request to `model` after `delayMs`. */
function startFakeLlamaCpp(model, delayMs) {
  const stats = { probeCount: 0, activeCallCount: 0, maxActiveCallCount: 0 };
  const routes = {
    "/v1/models": { data: [{ id: "small.gguf", owned_by: "llamacpp" }] },
    "/props": { default_generation_settings: { n_ctx: 8192 } },
  };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { pathname } = new URL(request.url);
      if (request.method === "GET") {
        stats.probeCount++;
        return Response.json(routes[pathname]);
      }
      stats.maxActiveCallCount = Math.max(stats.maxActiveCallCount, ++stats.activeCallCount);
      const body = await request.text();
      await Bun.sleep(delayMs);
      stats.activeCallCount--;
      return fetch(model.url + pathname, { method: "POST", headers: request.headers, body });
    },
  });
  const env = { ...model.env, ASSIZE_BASE_URL: `${server.url}v1` };
  return { env, stats, [Symbol.dispose]: () => void server.stop(true) };
}

test.concurrent("a slow server with an 8K context gets one call at a time, each fitting with its output limit; plan sends no request", async () => {
  const repo = createFeatureBranchRepo(
    { "src/a.ts": generateCodeLines(300) },
    { "AGENTS.md": "Be careful about things.\n".repeat(300) },
    `Change\n\n${"Words about it. ".repeat(500)}`,
  );
  using model = await startFakeModel();
  using server = startFakeLlamaCpp(model, 200);
  expect([(await runAssize(["plan"], repo.dir, server.env)).code, server.stats.probeCount]).toEqual([0, 0]);

  const { json } = await runReviewCommand(
    repo.dir,
    server.env,
    ...createOperatorConfigArgs({ timeouts: { inactivity_seconds: 0.1 } }),
  );
  expect([json.verdict, server.stats.maxActiveCallCount]).toEqual(["approved", 1]);
  expect(json.agents.filter(({ failure }) => failure)).toEqual([]);
  // SmolLM2's tokenizer averages 3.1 bytes per token on these requests.
  const tokenCounts = model.calls.map(({ raw }) => raw.length / 3 + JSON.parse(raw).max_tokens);
  expect(Math.max(...tokenCounts)).toBeLessThan(8192);
});

test.concurrent("a finding from a model without tool support is published as unverified", async () => {
  using model = await startFakeModel(({ agent, tools }) => {
    if (tools.length > 0) return { status: 400, body: { error: { message: "small does not support tools" } } };
    return agent === "general" ? renderOverlappingFindingsXml(CRITICAL_FINDING) : "The finding is right.";
  });
  const { code, json } = await runReviewCommand(smallRepo.dir, model.env);
  expect([code, json.coverage.missed]).toEqual([1, []]);
  expect(json.findings).toMatchObject([
    { file: "src/pay.ts", start_line: 1, verification: "unverified" },
    { severity: "suggestion" },
  ]);
  expect(model.listCalledAgents()).toEqual(["general", "review_coordinator", "verifier"]);
});

test.concurrent("echoing the prompt does not count as a review, and a finding on a nonexistent file is not moved to an existing file", async () => {
  const missingFileFinding = { file: "../src/missing-a.ts", quote: "boo();", headline: "Invented" };
  const extractPromptExample = ({ messages }) => /^<findings>$.*^<\/findings>$/ms.exec(messages[0].text)[0];
  const scripts = {
    code_quality: extractPromptExample,
    agents_md: (call) => extractPromptExample(call).replace("src/pages.ts", "src/pay.ts"),
    documentation: ({ turn, lastMessageText }) => (turn === 0 ? "Hello." : lastMessageText),
    performance: () => renderFindingsXml(missingFileFinding, { ...missingFileFinding, file: "src/missing-b.ts" }),
  };
  using model = await startFakeModel((call) => scripts[call.agent]?.(call));
  const repo = createFeatureBranchRepo({ "src/pay.ts": "export const total = 1;\n" }, { "AGENTS.md": "Run make.\n" });
  const { code, json } = await runReviewCommand(repo.dir, model.env, "--tier", "full");
  expect([code, json.verdict]).toEqual([3, "incomplete"]);
  expect(json.findings).toMatchObject(
    ["src/missing-a.ts", "src/missing-b.ts"].map((file) => ({ file, start_line: null, verification: "unverified" })),
  );
  expect(json.agents.flatMap(({ agent, failure }) => (failure ? agent : []))).toEqual([
    "code_quality",
    "documentation",
    "agents_md",
  ]);
});
