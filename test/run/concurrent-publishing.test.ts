import { expect, test } from "bun:test";
import { locateFinding } from "../../src/agents/locate-finding.ts";
import { ZERO_USAGE } from "../../src/models/usage.ts";
import { generateCodeLines } from "../support/assize.ts";
import { decodeSummaryState, PausedRun } from "../support/concurrent-runs.ts";
import { MergeRequestFixture } from "../support/merge-request-fixture.ts";

const CRITICAL = { file: "a.ts", quote: "value1 =", severity: "critical", headline: "Critical defect" };
/** Its file is not in the diff, so it gets no thread. */
const THREADLESS_CRITICAL = { ...CRITICAL, file: "caller.ts", quote: "call1 =" };
const WARNING = { file: "a.ts", quote: "value3 =", severity: "warning", headline: "Minor defect" };
const BLOCKED = { summaryCount: 1, approvedBy: [], changesRequestedBy: ["bot"] };

/** With `hasSummary`, a run has published for an earlier commit and spent nothing. */
async function createFixture(hasSummary = false) {
  const fixture = new MergeRequestFixture(
    { "a.ts": generateCodeLines(2) },
    { "caller.ts": generateCodeLines(1, "call") },
  );
  if (hasSummary) await fixture.runReview({ config: { approve: false } });
  fixture.mr.commit({ "a.ts": generateCodeLines(3) });
  return fixture;
}

/** Returns the options of a run that reports `findings`, unverified, and spends `costUsd`. */
function createRunOptions(costUsd: number, findings = [], duringReview = undefined) {
  async function executeAgents({ change, agentSelection }, { unreviewedParts }) {
    await duringReview?.();
    const hunks = unreviewedParts.flatMap((part) => part.hunks.map(({ id }) => id));
    const locatedFindings = await Promise.all(
      findings.map((fields) =>
        locateFinding({ category: "bug", explanation: "", ...fields }, "general", { parts: [] }, change),
      ),
    );
    return [
      { type: "model_call", agent: "general", model: "custom/main", usage: { ...ZERO_USAGE, calls: 1, costUsd } },
      ...locatedFindings.map((located) => ({ type: "finding", ...located, hunks })),
      ...agentSelection.reviewers.map(({ name }) => ({ type: "covered", seat: name, hunks })),
      { type: "finished", step: "judge" },
    ];
  }
  return { executeAgents, flags: { full: true } };
}

/** Resolves when the run has read the merge request for the last time before its first write. */
function startPausedRun(fixture, costUsd: number, findings = []) {
  const startRun = (env) => fixture.runReview({ ...createRunOptions(costUsd, findings), env });
  return new PausedRun(fixture.gitlab, startRun).waitForPause();
}

function getHostState({ summaries, mr }) {
  return { summaryCount: summaries.length, approvedBy: mr.approvedBy, changesRequestedBy: mr.changesRequestedBy };
}

function listOpenHeadlines(fixture) {
  const { findings } = decodeSummaryState(fixture);
  return findings.flatMap(({ status, headline }) => (status === "open" ? headline : [])).sort();
}

// Both runs have read the same state. One makes `writeCount` writes, the other finishes, and then the first finishes.
// The writes are the summary, a thread, and the approval or the request for changes.
const INTERLEAVINGS = [false, true].flatMap((hasSummary) =>
  ["blocking", "approving"].flatMap((pausedRun) =>
    [0, 1, 2].map((writeCount) => ({ hasSummary, pausedRun, writeCount })),
  ),
);

test.each(INTERLEAVINGS)("concurrent runs merge their findings and spend: %j", async (interleaving) => {
  using fixture = await createFixture(interleaving.hasSummary);
  const blocking = await startPausedRun(fixture, 1, [CRITICAL]);
  const approving = await startPausedRun(fixture, 2, [WARNING]);
  const [first, second] = interleaving.pausedRun === "blocking" ? [blocking, approving] : [approving, blocking];
  await first.advance(interleaving.writeCount);
  await second.finish();
  await first.finish();

  expect(getHostState(fixture)).toEqual(BLOCKED);
  expect(listOpenHeadlines(fixture)).toEqual([CRITICAL.headline, WARNING.headline]);
  expect(fixture.summaries[0].body).toContain("1 critical finding, 1 warning");
  expect([decodeSummaryState(fixture).spentUsd, fixture.mr.threads.length]).toEqual([3, 2]);
  expect((await blocking.result).exitCode).toBe(1);
});

test.each([0, 1])("a critical finding without a thread survives a stale edit after %d writes", async (writeCount) => {
  using fixture = await createFixture(true);
  const blocking = await startPausedRun(fixture, 1, [THREADLESS_CRITICAL]);
  const approving = await startPausedRun(fixture, 2);
  await (writeCount === 0 ? blocking.finish() : blocking.advance(writeCount));
  await approving.finish();
  await blocking.finish();

  expect(getHostState(fixture)).toEqual(BLOCKED);
  expect([listOpenHeadlines(fixture), decodeSummaryState(fixture).spentUsd]).toEqual([[CRITICAL.headline], 3]);
  expect(fixture.mr.threads).toEqual([]);
});

test("a warning that one run raises to critical survives a stale edit", async () => {
  using fixture = await createFixture();
  await fixture.runReview(createRunOptions(0, [WARNING]));
  const approving = await startPausedRun(fixture, 2);
  await fixture.runReview(createRunOptions(1, [{ ...WARNING, severity: "critical" }]));
  expect([(await approving.finish()).exitCode, getHostState(fixture)]).toEqual([1, BLOCKED]);
});

test.each([CRITICAL.headline, "The same defect in other words"])(
  "runs that alternate their writes leave one thread for one defect: %s",
  async (headline) => {
    using fixture = await createFixture(true);
    const suggestion = { ...WARNING, severity: "suggestion" };
    const runs = [
      await startPausedRun(fixture, 1, [CRITICAL, suggestion]),
      await startPausedRun(fixture, 2, [{ ...CRITICAL, headline }]),
    ];
    while (runs.some(({ isFinished }) => !isFinished)) for (const run of runs) await run.advance();

    expect(getHostState(fixture)).toEqual(BLOCKED);
    expect(fixture.summaries[0].body).toContain("1 critical finding, 1 suggestion");
    expect([decodeSummaryState(fixture).spentUsd, fixture.mr.threads.length]).toEqual([3, 1]);
  },
);

test("a run merges the summary of a concurrent run that stopped after its first write", async () => {
  using fixture = await createFixture();
  const approving = await startPausedRun(fixture, 2);
  // The host rejects every later request of this run, as if it had been killed.
  const token = fixture.gitlab.createToken("bot");
  let isKilled = false;
  const isFromKilledRun = ({ headers }) => headers.values().some((value) => value.includes(token));
  fixture.gitlab.injectFault({ on: (request) => isKilled && isFromKilledRun(request), status: 400, times: 99 });
  fixture.gitlab.injectFault({
    on: (request) => request.write && isFromKilledRun(request),
    apply: true,
    call: () => (isKilled = true),
  });
  await fixture.runReview({ ...createRunOptions(1, [THREADLESS_CRITICAL]), env: { GITLAB_TOKEN: token } });

  expect([(await approving.finish()).exitCode, getHostState(fixture)]).toEqual([1, BLOCKED]);
  expect(decodeSummaryState(fixture).spentUsd).toBe(3);
});

test("a slower run of an older commit retracts its summary and thread, and its spend counts", async () => {
  using fixture = await createFixture();
  const older = await startPausedRun(fixture, 1, [CRITICAL]);
  fixture.mr.commit({ "a.ts": generateCodeLines(3, "fixed") });
  await fixture.runReview(createRunOptions(2));
  const [{ body }] = fixture.summaries;

  expect((await older.finish()).exitCode).toBe(3);
  expect(getHostState(fixture)).toEqual({ summaryCount: 1, approvedBy: ["bot"], changesRequestedBy: [] });
  expect([fixture.summaries[0].body, fixture.mr.threads]).toEqual([body, []]);
  await fixture.runReview();
  expect([decodeSummaryState(fixture).spentUsd, fixture.mr.notes.length]).toEqual([3, 1]);
});

test.each([CRITICAL, THREADLESS_CRITICAL])(
  "a slower run of an older commit cannot unblock a newer one: $file",
  async (finding) => {
    using fixture = await createFixture(true);
    const older = await startPausedRun(fixture, 1);
    fixture.mr.commit({ "a.ts": generateCodeLines(4) });
    await fixture.runReview(createRunOptions(2, [finding]));

    expect([(await older.finish()).exitCode, getHostState(fixture)]).toEqual([3, BLOCKED]);
    expect(fixture.summaries[0].body).toContain("1 critical finding");
    expect([(await fixture.runReview()).exitCode, decodeSummaryState(fixture).spentUsd]).toEqual([1, 3]);
  },
);

test("the next run recovers the findings of a run whose summary was overwritten without a trace", async () => {
  using fixture = await createFixture(true);
  const older = await startPausedRun(fixture, 1);
  fixture.mr.commit({ "b.ts": generateCodeLines(1, "added") });
  const findings = [{ file: "b.ts", quote: "added1 =", severity: "suggestion", headline: "Overwritten" }];
  await fixture.runReview({ findings });
  await older.finish();
  expect(listOpenHeadlines(fixture)).toEqual([]);

  expect((await fixture.runReview({ findings })).calledModel).toBeTrue();
  expect(listOpenHeadlines(fixture)).toEqual(["Overwritten"]);
});

test("superseded runs and runs that cannot write the summary count once, without editing it", async () => {
  using fixture = await createFixture();
  const pushCommit = () => fixture.mr.commit({ "b.ts": `// ${fixture.mr.head}\n` });
  await fixture.runReview(createRunOptions(1, [], pushCommit));
  expect(fixture.summaries).toEqual([]);
  await fixture.runReview(createRunOptions(2));
  const [{ body }] = fixture.summaries;

  await fixture.runReview(createRunOptions(4, [], pushCommit));
  fixture.gitlab.injectFault({ on: /^PUT .*notes/, status: 400 });
  expect((await fixture.runReview(createRunOptions(8))).exitCode).toBe(3);
  expect(fixture.summaries[0].body).toBe(body);
  const { pendingWork } = await fixture.runReview(createRunOptions(16));
  expect([pendingWork.previousState.spentUsd, decodeSummaryState(fixture).spentUsd]).toEqual([15, 31]);
  expect(fixture.mr.notes).toHaveLength(1);
});

test("publishing stops after five conflicts, without an approval", async () => {
  using fixture = await createFixture();
  const isSummaryWrite = ({ write, params }) => write && String(params.body).includes("assize:state");
  fixture.gitlab.injectFault({ on: isSummaryWrite, times: 99, apply: true, call: () => fixture.deleteSummary() });
  const { exitCode, notices } = await fixture.runReview();
  expect([exitCode, fixture.mr.approvedBy]).toEqual([3, []]);
  expect(notices.join()).toContain("each of 5 attempts");
  expect(fixture.gitlab.requests.filter(isSummaryWrite)).toHaveLength(5);
});

test("an approval lies between two reads, and is revoked if the second fails", async () => {
  using fixture = await createFixture();
  const isThreadRead = ({ method, path }) => method === "GET" && path.endsWith("/discussions");
  fixture.gitlab.injectFault({
    on: (request) => isThreadRead(request) && fixture.mr.approvedBy.length > 0,
    status: 400,
  });
  expect([(await fixture.runReview()).exitCode, fixture.mr.approvedBy]).toEqual([3, []]);
  const steps = fixture.gitlab.requests.flatMap((request) =>
    isThreadRead(request) ? "read" : request.write ? request.path.split("/").at(-1) : [],
  );
  expect(steps).toEqual(["read", "read", "notes", "read", "approve", "read", "unapprove"]);
});
