import { expect, test } from "bun:test";
import { generateCodeLines } from "../support/assize.ts";
import { PausedRun } from "../support/concurrent-runs.ts";
import { MergeRequestFixture } from "../support/merge-request-fixture.ts";

const CRITICAL_FINDING = { quote: "value1 = compute(1);" };
const listReplies = ({ mr }) => mr.notes.filter(({ body }) => body.includes("assize:reply"));

async function createReviewedFixture(script = {}) {
  const app = new MergeRequestFixture({ "a.ts": generateCodeLines(5) });
  await app.runReview(script);
  return app;
}

test.concurrent("`review full` causes one full review, even if its reply fails or the summary is deleted", async () => {
  using app = await createReviewedFixture();
  app.mr.as("author").comment("/assize review full");
  const removeFault = app.gitlab.injectFault({
    on: ({ params }) => String(params.body).includes("assize:reply"),
    status: 400,
    times: Number.POSITIVE_INFINITY,
  });
  const fullReview = await app.runReview();
  expect(fullReview).toMatchObject({ exitCode: 0, pendingWork: { unreviewedParts: { length: 1 } } });
  expect(fullReview.notices).toEqual([expect.stringContaining("A command could not be answered")]);
  removeFault();
  expect(await app.runReview()).toMatchObject({ calledModel: false });

  app.deleteSummary();
  expect((await app.runReview()).pendingWork.commands).toEqual([]);
  expect(await app.runReview()).toMatchObject({ calledModel: false });
  expect(listReplies(app).map(({ body }) => body)).toEqual([expect.stringContaining("Full review of")]);
});

test.concurrent("a command that is posted during a run is left for the next run", async () => {
  using app = await createReviewedFixture();
  app.mr.commit({ "b.ts": generateCodeLines(2, "other") });
  await app.runReview({ duringReview: () => app.mr.as("author").comment("/assize review full") });
  expect(listReplies(app)).toEqual([]);
  expect((await app.runReview()).pendingWork.unreviewedParts).toHaveLength(2);
});

test.concurrent("two runs that both reply to a command leave one reply", async () => {
  using app = await createReviewedFixture();
  app.mr.as("author").comment("/assize help");
  const isReply = ({ params }) => String(params.body).includes("assize:reply");
  const startRun = () => new PausedRun(app.gitlab, (env) => app.runReview({ env }), isReply).waitForPause();
  const runs = [await startRun(), await startRun()];
  expect(runs.map(({ isFinished }) => isFinished)).toEqual([false, false]);
  await Promise.all(runs.map((run) => run.finish()));
  expect(listReplies(app)).toHaveLength(1);
});

test.concurrent("commands from non-members and bots, and edited or internal ones, get no reply and no model call", async () => {
  using app = await createReviewedFixture({ findings: [CRITICAL_FINDING] });
  for (const role of ["outsider", "reporter", "other-bot", "service-account", "bot"]) {
    app.mr.as(role).comment("/assize review full");
    app.mr.as(role).reply(app.mr.threads[0], "/assize ask why?");
  }
  const developer = app.mr.as("developer");
  app.mr.as("maintainer").edit(developer.comment("Hello"), "/assize describe");
  developer.edit(developer.reply(app.mr.threads[0], "Done"), "/assize ask why?");
  developer.comment("/assize ask is this the embargoed defect?").internal = true;
  expect(await app.runReview()).toMatchObject({ calledModel: false });
  expect(listReplies(app)).toEqual([]);
});

test.concurrent("a bot cannot use commands on its own merge request", async () => {
  using app = await createReviewedFixture();
  app.gitlab.getUser("author").bot = true;
  app.mr.as("author").comment("/assize describe");
  expect(await app.runReview()).toMatchObject({ calledModel: false });
});

test.concurrent("each user gets at most five refusals of each kind, and valid commands still work", async () => {
  using app = await createReviewedFixture({ findings: [CRITICAL_FINDING] });
  for (let round = 0; round < 2; round++) {
    for (let index = 0; index < 6; index++) {
      app.mr.as("author").comment(`/assize deploy ${index}`);
      app.mr.as("outsider").reply(app.mr.threads[0], "false positive");
    }
    await app.runReview();
    expect(listReplies(app)).toHaveLength(10);
  }
  app.mr.as("author").comment("/assize review");
  expect(await app.runReview()).toMatchObject({ calledModel: false });
  expect(listReplies(app).at(-1).body).toMatch(/Nothing new to review.*1 critical finding/);
});

test.concurrent("a run answers ten commands, a thread gets three answers, and a failed subprocess leaves the approval", async () => {
  using app = await createReviewedFixture();
  const thread = app.mr.as("author").startThread("/assize ask question 0");
  for (let index = 1; index < 4; index++) app.mr.as("author").reply(thread, `/assize ask question ${index}`);
  for (let index = 0; index < 7; index++) app.mr.as("developer").comment("/assize describe");
  const executeAgents = () => Promise.reject(new Error("no such binary"));
  expect(await app.runReview({ executeAgents })).toMatchObject({ verdict: "approved", approvable: true, exitCode: 0 });
  expect(listReplies(app)).toHaveLength(10);
  expect(thread.notes.slice(-2).map(({ body }) => body)).toEqual([
    expect.stringContaining("could not answer: no such binary"),
    expect.stringContaining("limit of 3 answers"),
  ]);
  expect((await app.runReview({ executeAgents })).pendingWork.commands).toHaveLength(1);
});

test.concurrent("a command is refused once if its agent is disabled or the merge request is excluded", async () => {
  using app = await createReviewedFixture();
  app.mr.as("author").comment("/assize describe");
  await app.runReview({ config: { reviewers: { reply: { enabled: false } } } });
  app.mr.as("author").comment("/assize review");
  await app.runReview({ config: { exclude: { authors: ["author"] } } });
  await app.runReview();
  expect(listReplies(app).map(({ body }) => body)).toEqual([
    expect.stringContaining("`reviewers.reply.enabled` is false"),
    expect.stringContaining("The operator excludes"),
  ]);
});

test.concurrent("the summary keeps who used break glass, when and why, and drops rejections after a push", async () => {
  using app = await createReviewedFixture();
  app.mr.as("author").comment("break glass");
  app.mr.as("maintainer").edit(app.mr.as("maintainer").comment("Hello"), "break glass");
  expect((await app.runReview()).notices.join("\n")).toMatch(/To maintainer: .*Edited comments.*To author: /s);

  const comment = app.mr.as("maintainer").comment("**Break glass**: checkout is down, @all");
  const time = comment.created_at.slice(0, 16).replace("T", " ");
  const record = `\`maintainer\` used break glass for \`${app.mr.head.slice(0, 8)}\` on ${time} UTC.`;
  await app.runReview();
  expect(app.summaries[0].body).toContain(`${record} Reason: checkout is down, \`@all\``);

  app.mr.as("maintainer").delete(comment);
  app.mr.commit({ "b.ts": generateCodeLines(2, "other") });
  expect(await app.runReview()).toMatchObject({ verdict: "approved", notices: [] });
  expect(app.summaries[0].body).toContain(`${record} It does not apply to the current diff. Reason: checkout is down`);
});

test.concurrent("the reasons in internal notes are not published", async () => {
  using app = await createReviewedFixture();
  const { findings } = await app.runReview({ findings: [CRITICAL_FINDING], flags: { full: true } });
  app.mr.as("maintainer").comment(`won't fix ${findings[0].id}: embargoed`).internal = true;
  const dismissed = await app.runReview();
  app.mr.as("maintainer").comment("break glass: embargoed").confidential = true;
  const overridden = await app.runReview();
  expect([dismissed.verdict, overridden.verdict]).toEqual(["approved", "overridden"]);
  expect(JSON.stringify([dismissed, overridden])).not.toContain("embargoed");
});

test.concurrent("the summary and threads ask for a retry only if a comment does not start a run", async () => {
  const findings = [{ ...CRITICAL_FINDING, severity: "warning" }];
  using app = await createReviewedFixture({ findings });
  for (const { body } of [app.summaries[0], app.mr.threads[0]]) expect(body).toContain("after you comment, retry the");
  await app.runReview({ env: { ASSIZE_JOB_MR: app.mr.url, CI_PIPELINE_SOURCE: "parent_pipeline" } });
  expect(app.summaries[0].body).toContain("`/assize help`");
  expect(app.summaries[0].body).not.toContain("after you comment");
});
