import { expect, test } from "bun:test";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  generateCodeLines,
  runReviewCommand,
} from "../support/assize.ts";
import { renderFindingsXml, startFakeModel } from "../support/model/index.ts";

const collectAddedLines = (calls) =>
  new Set(calls.flatMap(({ messages }) => messages[1].text.split("\n").filter((line) => line.startsWith("+export"))));
const generateFiles = (count: number, generateContent: (index: number) => string) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`src/m${index % 7}/f${index}.ts`, generateContent(index)]),
  );

test.concurrent("each required reviewer receives every added line of 300 files and a 5,000-line file", async () => {
  const repo = createFeatureBranchRepo({
    ...generateFiles(300, (index) => generateCodeLines(3, `file${index}_`)),
    "big.ts": generateCodeLines(5000, "big"),
  });
  using model = await startFakeModel();
  const { json } = await runReviewCommand(repo.dir, model.env);

  expect([json.verdict, json.coverage.reviewed.length]).toEqual(["approved", 301]);
  for (const reviewer of ["code_quality", "security"]) {
    expect(collectAddedLines(model.getAgentCalls(reviewer)).size).toBe(5900);
    for (const { text } of model.getAgentCalls(reviewer))
      expect(text.match(/^<changed_file /gm).length).toBeLessThanOrEqual(25);
  }
});

test.concurrent("a unit that overflows the context is split, a file that still overflows is reported as missed, and concurrency stays within its limit", async () => {
  const repo = createFeatureBranchRepo({
    "a.ts": generateCodeLines(60, "a"),
    "b.ts": generateCodeLines(20, "b"),
    "c.ts": generateCodeLines(1, "poison"),
  });
  const acceptedCalls = [];
  let activeCallCount = 0;
  let maxActiveCallCount = 0;
  using model = await startFakeModel(async (call) => {
    maxActiveCallCount = Math.max(maxActiveCallCount, ++activeCallCount);
    await Bun.sleep(20);
    activeCallCount--;
    const isTooLong =
      call.agent === "security" && (collectAddedLines([call]).size > 35 || call.text.includes("+export const poison"));
    if (isTooLong)
      return { status: 400, body: { error: { code: "context_length_exceeded", message: "Too long: 15003 tokens" } } };
    if (call.agent === "security") acceptedCalls.push(call);
  });
  const { code, json } = await runReviewCommand(repo.dir, model.env, ...createOperatorConfigArgs({ concurrency: 1 }));

  expect(collectAddedLines(acceptedCalls).size).toBe(80);
  expect([code, json.coverage.reviewed]).toEqual([3, ["a.ts", "b.ts"]]);
  expect(json.coverage.missed).toEqual([{ file: "c.ts", reason: expect.stringContaining("does not fit") }]);
  expect(maxActiveCallCount).toBe(1);
});

test.concurrent("identical hunks of a change that exceeds the budget are reviewed once, with a notice", async () => {
  const [before, after] = ["old", "new"].map((name) =>
    generateFiles(200, (index) => `export { log } from "${name}";\n${generateCodeLines(2, `own${index}_`)}`),
  );
  const repo = createFeatureBranchRepo({ ...after, "src/odd.ts": generateCodeLines(1, "odd") }, before);
  using model = await startFakeModel();
  const { json } = await runReviewCommand(
    repo.dir,
    model.env,
    ...createOperatorConfigArgs({ budget: { tokens: 60_000 } }),
  );

  expect([json.verdict, json.coverage.reviewed.length]).toEqual(["approved", 201]);
  expect(json.notices).toEqual([
    expect.stringMatching(/identical hunks were reviewed once \(duplicates skipped: 199\)/),
  ]);
  expect(model.getAgentCalls("security").map(({ text }) => text.match(/^<changed_file /gm).length)).toEqual([2]);
});

test.concurrent("the budget is never exceeded, the highest-risk unit is reviewed first, and the remaining files are reported as missed", async () => {
  const repo = createFeatureBranchRepo({
    ...generateFiles(50, (index) => generateCodeLines(3, `file${index}_`)),
    "zz/billing.ts": generateCodeLines(3, "auth"),
  });
  using model = await startFakeModel(({ raw }) => ({
    text: "<findings/>",
    usage: { input: Math.ceil(raw.length / 4), cached: 0, output: 500 },
  }));
  const config = {
    sensitive: ["zz/**"],
    budget: { usd: 0.08 },
    prices: { "custom/main": { input: 3, output: 15 } },
  };
  const { code, json } = await runReviewCommand(
    repo.dir,
    model.env,
    "--tier",
    "lite",
    ...createOperatorConfigArgs(config),
  );

  expect([code, json.verdict]).toEqual([3, "incomplete"]);
  expect(json.usage.cost_usd).toBeWithin(0.04, 0.08);
  expect(json.coverage.reviewed).toContain("zz/billing.ts");
  expect(json.coverage.reviewed.length + json.coverage.missed.length).toBe(51);
  expect(json.coverage.missed.at(-1).reason).toContain("the budget ran out");
});

test.concurrent("a notice is added when the coordinator's prompt exceeds half of its context window", async () => {
  const repo = createFeatureBranchRepo({ "a.ts": generateCodeLines(10) });
  const longFindings = Array.from({ length: 10 }, (_, index) => ({
    severity: "suggestion",
    file: "a.ts",
    quote: `value${index + 1} =`,
    explanation: "Words. ".repeat(200),
    // Similar headlines are possible duplicates, which the coordinator's model must compare.
    headline: `Value ${index} is computed incorrectly`,
  }));
  using model = await startFakeModel((call) =>
    call.agent === "general" ? renderFindingsXml(...longFindings) : undefined,
  );
  const { json } = await runReviewCommand(repo.dir, { ...model.env, ASSIZE_CONTEXT_TOKENS: "8192" });
  expect(json.notices).toEqual([expect.stringContaining("exceeds half the context window")]);
  expect(JSON.parse(model.calls[0].raw).max_tokens).toBeLessThan(2048);
});
