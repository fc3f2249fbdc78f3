import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  findProcessesByTempDirectory,
  generateCodeLines,
  runReviewCommand,
  startAssize,
  waitUntil,
} from "../support/assize.ts";
import { createSubprocessClock } from "../support/clock.ts";
import { createToolCallReply, renderOverlappingFindingsXml, startFakeModel } from "../support/model/index.ts";

const repo = createFeatureBranchRepo({ "a.ts": generateCodeLines(20) });
const CRITICAL_FINDING_XML = renderOverlappingFindingsXml({ severity: "critical", file: "a.ts", quote: "value1 =" });
/** Agents whose calls fail, each on a separate model. `code_quality` succeeds and reports a critical finding. */
const FAILING_AGENTS = ["review_coordinator", "security", "verifier"];
const createErrorReply = (status: number, message = "Scripted failure", headers = {}) => ({
  status,
  headers,
  body: { error: { message } },
});

/** Each key is part of a model's name. */
const TRANSIENT_FAILURES = {
  "status-429-with-retry-after": createErrorReply(429, "Slow down", { "retry-after": "3000" }),
  "status-500": createErrorReply(500),
  "status-503": createErrorReply(503),
  "status-529": createErrorReply(529),
  "hang-before-stream": { fault: "hang" },
  "hang-during-stream": { fault: "stall", text: "<findings/>" },
  "connection-reset": { fault: "reset", text: "<findings/>" },
  "no-finish-reason": { fault: "unfinished", text: "<findings/>" },
  // Last, because this model would be selected again if the clock advanced past its backoff.
  "status-429": createErrorReply(429),
};
/** Each value is `[reply, maxCallCount]`, where `maxCallCount` is per agent. */
const PERMANENT_FAILURES = {
  401: [createErrorReply(401), 1],
  overflow: [createErrorReply(400, "prompt is too long"), 2],
  "a truncated response": [{ text: "<findings>", isTruncated: true }, 2],
  "an endless tool loop": [createToolCallReply("read_file", { file_path: "a.ts" }), 9],
};

async function runWithFailure(reply, config: object, agents = FAILING_AGENTS) {
  using model = await startFakeModel((call) => {
    if (call.model === `first-${call.agent}`) return typeof reply === "function" ? reply(call) : reply;
    return call.agent === "code_quality" ? CRITICAL_FINDING_XML : undefined;
  });
  const reviewers = Object.fromEntries(agents.map((agent) => [agent, { model: `custom/first-${agent}` }]));
  return {
    ...(await runReviewCommand(repo.dir, model.env, ...createOperatorConfigArgs({ reviewers, ...config }))),
    model,
  };
}
const failback = Object.fromEntries(FAILING_AGENTS.map((agent) => [`custom/first-${agent}`, ["custom/second"]]));
const listFailedAgents = (json) => json.agents.flatMap(({ agent, failure }) => (failure ? agent : [])).sort();

test.concurrent("each transient failure causes a failback and loses no finding or coverage", async () => {
  const clock = createSubprocessClock();
  // Each agent has its own chain, with one model for each failure and then one that responds.
  const listChain = (agent: string) => [...Object.keys(TRANSIENT_FAILURES), "ok"].map((name) => `${agent}/${name}`);
  using model = await startFakeModel((call) => {
    const failure = TRANSIENT_FAILURES[call.model.split("/")[1]];
    if (["hang", "stall"].includes(failure?.fault)) clock.advanceSeconds(200);
    return failure ?? (call.agent === "code_quality" ? CRITICAL_FINDING_XML : undefined);
  });
  const chains = FAILING_AGENTS.map((agent) => listChain(agent).map((name) => `custom/${name}`));
  const configArgs = createOperatorConfigArgs({
    ...clock.config,
    // With one call in flight, advancing the clock times out that call and no other.
    concurrency: 1,
    timeouts: { inactivity_seconds: 200, reviewer_seconds: 9000, total_seconds: 9000 },
    reviewers: Object.fromEntries(FAILING_AGENTS.map((agent, index) => [agent, { model: chains[index][0] }])),
    failback: Object.fromEntries(chains.map(([firstModel, ...otherModels]) => [firstModel, otherModels])),
  });
  const { code, json } = await runReviewCommand(repo.dir, model.env, ...configArgs);

  for (const agent of FAILING_AGENTS)
    expect(model.getAgentCalls(agent).map((call) => call.model)).toEqual(listChain(agent));
  expect([code, listFailedAgents(json), json.coverage.missed]).toEqual([1, [], []]);
  expect(json).toMatchObject({
    summary: "Summary by the coordinator.",
    findings: [{ verification: "confirmed" }, { severity: "suggestion" }],
  });
  expect(model.getAgentCalls("code_quality")).toHaveLength(1);
});

test.concurrent.each(Object.keys(PERMANENT_FAILURES))(
  "%s causes no failback, makes a bounded number of calls and loses no finding",
  async (name) => {
    const [reply, maxCallCount] = PERMANENT_FAILURES[name];
    // A reviewer splits its unit on overflow, which coverage.test.ts tests separately.
    const agents = name === "overflow" ? FAILING_AGENTS.filter((agent) => agent !== "security") : FAILING_AGENTS;
    const { code, json, model } = await runWithFailure(reply, { failback }, agents);
    expect([code, listFailedAgents(json), json.failbacks]).toEqual([1, agents, []]);
    expect(json.findings).toMatchObject([
      { severity: "critical", verification: "unverified" },
      { severity: "suggestion" },
    ]);
    expect(json.coverage.missed).toHaveLength(name === "overflow" ? 0 : 1);
    for (const agent of agents) expect(model.getAgentCalls(agent).length).toBeLessThanOrEqual(maxCallCount);
    if (name.includes("loop"))
      for (const agent of ["security", "verifier"])
        expect(model.getAgentCalls(agent).at(-1).toolResults.at(-1)).toContain("read_file was not run");
  },
);

test.concurrent("an exhausted account or an overflow in a required reviewer makes the review incomplete, even with no findings", async () => {
  const replies = {
    code_quality: createErrorReply(429, "insufficient_quota"),
    security: PERMANENT_FAILURES.overflow[0],
  };
  const { code, json, model } = await runWithFailure(
    ({ agent }) => replies[agent],
    { failback: { ...failback, "custom/first-code_quality": ["custom/second"] } },
    Object.keys(replies),
  );
  expect([code, json.verdict, json.approvable, json.findings]).toEqual([3, "incomplete", false, []]);
  expect(json.coverage.missed).toEqual([
    { file: "a.ts", reason: expect.stringMatching(/code_quality: .*insufficient_quota.*security: .*does not fit/s) },
  ]);
  expect([model.getAgentCalls("code_quality").length, json.failbacks]).toEqual([1, []]);
});

test.concurrent("without a failback chain, a call is retried after the Retry-After delay", async () => {
  const clock = createSubprocessClock();
  const callCounts = Object.fromEntries(FAILING_AGENTS.map((agent) => [agent, 0]));
  let stageStartTime = clock.getTime();
  const finished = runWithFailure(
    ({ agent }) =>
      ++callCounts[agent] === 1 ? createErrorReply(429, "Slow down", { "retry-after": "200" }) : undefined,
    { ...clock.config, timeouts: { inactivity_seconds: 1000, reviewer_seconds: 1000 } },
  );
  let expectedSleepCount = 0;
  for (const agents of [["security"], ["review_coordinator", "verifier"]]) {
    expectedSleepCount += agents.length;
    await waitUntil(
      () => clock.getWakeTimes().length >= expectedSleepCount || agents.some((agent) => callCounts[agent] > 1),
    );
    expect(agents.map((agent) => callCounts[agent])).toEqual(agents.map(() => 1));
    for (const wakeTime of clock.getWakeTimes().slice(-agents.length))
      expect(wakeTime).toBeGreaterThanOrEqual(stageStartTime + 200_000);
    stageStartTime = clock.getTime() + 200_000;
    clock.advanceSeconds(200);
  }
  expect(listFailedAgents((await finished).json)).toEqual([]);
  expect(Object.values(callCounts)).toEqual([2, 2, 2]);
});

test.concurrent("retries are bounded, and complete findings from a stream that always ends early are kept", async () => {
  using model = await startFakeModel((call) =>
    call.agent === "general" ? { fault: "unfinished", text: CRITICAL_FINDING_XML } : undefined,
  );
  const { code, json } = await runReviewCommand(repo.dir, model.env, "--tier", "trivial");
  expect([code, model.getAgentCalls("general").length]).toEqual([1, 4]);
  expect(json.coverage.missed[0].reason).toContain("the response was interrupted");
});

test.concurrent("an unavailable model receives at most `concurrency` requests, and the coordinator's planning call also fails back", async () => {
  const largeRepo = createFeatureBranchRepo(
    Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`f${index}.ts`, generateCodeLines(60, `f${index}_`)])),
  );
  using model = await startFakeModel((call) => (call.model === "main" ? createErrorReply(503) : undefined));
  const { json } = await runReviewCommand(
    largeRepo.dir,
    model.env,
    ...createOperatorConfigArgs({ concurrency: 4, thorough: true, failback: { "custom/main": ["custom/old"] } }),
  );
  expect(json).toMatchObject({ verdict: "approved", approvable: true });
  expect(model.calls.filter((call) => call.model === "main").length).toBeWithin(1, 5);
  expect(model.calls.length).toBeGreaterThan(24);
  expect(model.getAgentCalls("review_coordinator").map((call) => call.model)).toEqual(["old"]);
});

/** Returns the complete journal entries of the run whose temporary directory is `tempDirectory`. */
function readJournal(tempDirectory: string) {
  const [path] = new Bun.Glob("*/journal.jsonl").scanSync({ cwd: tempDirectory, absolute: true });
  return path
    ? readFileSync(path, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];
}

test.concurrent("at the total timeout, existing findings are kept and unreviewed files are reported as missed", async () => {
  const clock = createSubprocessClock();
  using model = await startFakeModel((call) =>
    call.agent === "code_quality" ? CRITICAL_FINDING_XML : { fault: "hang" },
  );
  const configArgs = createOperatorConfigArgs({
    ...clock.config,
    timeouts: { total_seconds: 600, reviewer_seconds: 9000, inactivity_seconds: 9000 },
    reviewers: { documentation: { enabled: true, timeout_seconds: 200 } },
  });
  const { tempDirectory, finished } = startAssize(["review", "--format", "json", ...configArgs], repo.dir, model.env);
  const findEntries = (type: string) => readJournal(tempDirectory).filter((entry) => entry.type === type);
  await waitUntil(() => model.calls.length === 3 && findEntries("covered").length > 0);

  clock.advanceSeconds(200);
  await waitUntil(() => findEntries("model_failure").length > 0);
  expect(findEntries("model_failure")).toMatchObject([{ agent: "documentation", kind: "timeout" }]);

  clock.advanceSeconds(400);
  const { code, json } = await finished;
  expect([code, json.findings.length]).toEqual([1, 2]);
  expect(json.coverage.missed).toEqual([
    { file: "a.ts", reason: "security: timed out after 600 s (timeouts.total_seconds)" },
  ]);
  expect(model.calls).toHaveLength(3);
});

test.concurrent.each([
  [["security"], 3, "incomplete"],
  [["verifier", "review_coordinator"], 1, "significant_concerns"],
])(
  "killing OpenCode during the calls of %j keeps existing findings and does not pass the review",
  async (agents, expectedExitCode, expectedVerdict) => {
    using model = await startFakeModel((call) => {
      if (agents.includes(call.agent)) return { fault: "hang" };
      return call.agent === "code_quality" && expectedExitCode === 1 ? CRITICAL_FINDING_XML : undefined;
    });
    const { tempDirectory, finished } = startAssize(["review", "--format", "json"], repo.dir, model.env);
    await waitUntil(() => agents.every((agent) => model.getAgentCalls(agent).length > 0));
    process.kill(
      (await findProcessesByTempDirectory(tempDirectory)).find(({ command }) => command.includes("opencode")).pid,
      "SIGKILL",
    );
    const { code, json } = await finished;
    expect([code, json.verdict, json.approvable]).toEqual([expectedExitCode, expectedVerdict, false]);
    for (const agent of agents)
      expect(json.agents.find((report) => report.agent === agent).failure).toContain("SIGKILL");
  },
);
