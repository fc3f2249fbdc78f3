import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createRunOptions } from "../../src/cli/change-flags.ts";
import { explainJob } from "../../src/explain/explain-job.ts";
import { JobRecorder } from "../../src/explain/job-recorder.ts";
import { parseTranscript } from "../../src/explain/transcript.ts";
import { runReview } from "../../src/run/run.ts";
import { bootstrapHost, commitToBranch, FAKE_HOSTS } from "../host/support.ts";
import { createFeatureBranchRepo, createOperatorConfigArgs, generateCodeLines } from "../support/assize.ts";
import { checkOutBranch, getBranchJobEnv } from "../support/branch-job.ts";
import { createScriptedExecutor } from "../support/merge-request-fixture.ts";
import { createTempDirectory, GIT_ENV } from "../support/repo.ts";

const CRITICAL_FINDING = { file: "a.ts", quote: "value1 = compute(1);", suggestedCode: "export const value1 = 1;" };
const HOST_OPTIONS = { backoff_seconds: 0.001 };

/** A project whose branch `feature` adds a.ts, in which reviewers find a critical defect. */
function createProject(hostName: string, files = {}, baseFiles = undefined) {
  const origin = createFeatureBranchRepo({ "a.ts": generateCodeLines(3), ...files }, baseFiles);
  const server = new FAKE_HOSTS[hostName](origin);
  /** `reviewedPaths` has one entry for each review that would call a model. */
  async function runJob({ branch = "feature", env = {}, flags = {}, duringReview = undefined } = {}) {
    const [, config] = createOperatorConfigArgs({ plugins: { gitlab: HOST_OPTIONS, github: HOST_OPTIONS } });
    const options = await createRunOptions(
      "review",
      { config, ...flags },
      {
        cwd: checkOutBranch(server, branch).dir,
        env: { ...GIT_ENV, ...getBranchJobEnv(server, branch), ASSIZE_BASE_URL: server.url, ...env },
        writeLog() {},
      },
    );
    const reviewedPaths = [];
    const jobRecorder = new JobRecorder();
    const localStateDirectory = join(createTempDirectory(), "reviews");
    const review = await runReview(
      { ...options, jobRecorder, localStateDirectory },
      async (run, _subject, inputs, work) => {
        const paths = work.unreviewedParts.map(({ file }) => file.path);
        reviewedPaths.push(paths);
        const findings = paths.includes("a.ts") ? [CRITICAL_FINDING] : [];
        const events = await createScriptedExecutor({ findings, duringReview })(inputs, work);
        const journal = events.map((event) => ({ ...event, at: 0 }));
        for (const entry of journal) run.transcript.recordEntry(entry);
        return { journal, duplicateHunks: new Map(), notices: [] };
      },
    );
    const transcript = parseTranscript(
      JSON.stringify(await jobRecorder.buildTranscript(review, options.masker)),
      "job",
    );
    return { ...review, reviewedPaths, transcript, hasLocalState: existsSync(localStateDirectory) };
  }
  return { origin, server, runJob, [Symbol.dispose]: () => server[Symbol.dispose]() };
}

describe.each(Object.keys(FAKE_HOSTS))("%s", (hostName) => {
  test.concurrent("without a merge request, the branch is gated by the default branch's policy", async () => {
    using project = createProject(hostName, { ".assize.yml": "gate: advisory\n" });
    const { origin, server, runJob } = project;
    for (let index = 0; index < 35; index++) origin.git("commit", "-q", "--allow-empty", "-m", "Empty");
    server.open("feature", hostName === "GitLab" ? { forkId: 8 } : { fork: "public" });
    server.open("feature").state = "closed";
    const review = await runJob();
    expect(review).toMatchObject({ exitCode: 1, gate: "strict", commits: { base: server.getBranchTip("main") } });
    expect(review.notices).toEqual([expect.stringContaining("feature has no open merge request")]);
    expect(server.writes).toEqual([]);
    expect([review.isLocal, review.hasLocalState]).toEqual([undefined, false]);
  });

  test.concurrent("a merge request that is opened during the review receives it, and its own pipeline reuses it", async () => {
    using project = createProject(hostName);
    const review = await project.runJob({ duringReview: () => project.server.open("feature") });
    const [mr] = project.server.mergeRequests ?? project.server.pullRequests;
    expect(review).toMatchObject({ exitCode: 1, reviewedPaths: [["a.ts"]] });
    expect(mr.threads).toHaveLength(1);
    const { subject, files, description, otherReviews } = review.transcript;
    expect([subject, files[0].status, otherReviews.length]).toEqual([mr.url, "reviewed", 1]);
    expect(description.at(-1)).toContain("this job's review of the branch");
    expect(await project.runJob({ env: mr.getPipelineEnv() })).toMatchObject({ exitCode: 1, reviewedPaths: [] });

    mr.as("maintainer").reply(mr.threads[0], "false positive: the value is constant");
    expect(await project.runJob()).toMatchObject({ exitCode: 0, reviewedPaths: [], notices: [] });
  });

  test.concurrent("each open merge request is reviewed, and any of them fails the job", async () => {
    using project = createProject(hostName);
    const { origin, server, runJob } = project;
    commitToBranch(origin, "second", { "b.ts": generateCodeLines(2, "other") }, "feature");
    const mergeRequests = ["feature", "main"].map((target) => server.open("second", { target }));
    const review = await runJob({ branch: "second" });
    expect(review).toMatchObject({ exitCode: 1, reviewedPaths: [["b.ts"], ["a.ts", "b.ts"]] });
    expect(review.notices).toEqual([
      `Also reviewed ${mergeRequests[0].url}: No issues found.`,
      `This result is for ${mergeRequests[1].url}.`,
    ]);
    expect(mergeRequests.map(({ threads }) => threads.length)).toEqual([0, 1]);
  });

  test.concurrent("a stacked merge request passes only if its target's commits do, so retargeting is safe", async () => {
    using project = createProject(hostName);
    const { origin, server, runJob } = project;
    commitToBranch(origin, "second", { "b.ts": generateCodeLines(2, "other") }, "feature");
    server.open("second", { target: "feature" });
    const review = await runJob({ branch: "second" });
    expect(review).toMatchObject({ exitCode: 1, reviewedPaths: [["b.ts"], ["a.ts"]] });
    expect(review.notices[0]).toContain("The target branch has not passed a review");

    const sha = server.getBranchTip("feature");
    if (hostName === "GitLab") server.statuses.push({ sha, name: "assize", status: "success" });
    else server.checkRuns.push({ head_sha: sha, name: "assize", conclusion: "success" });
    expect(await runJob({ branch: "second" })).toMatchObject({ exitCode: 0, reviewedPaths: [] });
  });

  test.concurrent("a failed lookup fails the job, and a denied one gates the branch", async () => {
    using project = createProject(hostName);
    const { server, runJob } = project;
    server.open("feature");
    server.injectFault({ on: /(merge_requests|pulls)$/, status: 500, times: 99 });
    expect(await runJob()).toMatchObject({ exitCode: 3, reviewedPaths: [] });
    server.clearFaults();
    server.injectFault({ on: /(merge_requests|pulls)$/, status: 403, times: 99 });
    expect(await runJob()).toMatchObject({
      exitCode: 1,
      notices: [expect.stringMatching(/^GIT..B_TOKEN .* nothing was posted/)],
    });
  });

  test.concurrent("advisory opens a thread with a suggestion, which a user may resolve", async () => {
    using project = createProject(hostName);
    const mr = project.server.open("feature");
    const flags = { gate: "advisory" };
    expect((await project.runJob({ flags })).exitCode).toBe(0);
    expect(mr.threads).toMatchObject([{ resolved: false, body: expect.stringContaining("```suggestion") }]);
    expect(mr.threads[0].body).not.toContain("blocks the merge");
    mr.as("author").resolve(mr.threads[0]);
    await project.runJob({ flags });
    expect(mr.threads).toMatchObject([{ resolved: true, notes: { length: 1 } }]);
    expect([(await project.runJob()).exitCode, mr.threads[0].resolved]).toEqual([1, false]);
  });
});

test.concurrent.each([
  ["GitLab", (server) => (server.settings.only_allow_merge_if_all_discussions_are_resolved = true)],
  ["GitLab", (server) => delete server.settings.only_allow_merge_if_all_discussions_are_resolved],
  ...["ruleset", "protection", "unreadable"].map((rule) => [
    "GitHub",
    (server) => (server.conversationResolution = rule),
  ]),
])("on %s, advisory opens no thread if one could block the merge (%#)", async (hostName, configure) => {
  using project = createProject(hostName);
  const mr = project.server.open("feature");
  configure(project.server);
  expect(await project.runJob({ flags: { gate: "advisory" } })).toMatchObject({ exitCode: 0, findings: { length: 1 } });
  expect(mr.threads).toEqual([]);
});

test.concurrent("the transcript keeps a job's reviews apart, and starts with the one that decided it", async () => {
  using project = createProject("GitLab");
  const { origin, server, runJob } = project;
  commitToBranch(origin, "second", { "b.ts": generateCodeLines(2, "other") }, "feature");
  const [blocked, passed] = ["main", "feature"].map((target) => server.open("second", { target }));
  const { transcript, findings } = await runJob({ branch: "second" });
  expect([transcript, ...transcript.otherReviews]).toMatchObject([
    { subject: blocked.url, files: [{ path: "a.ts" }, { path: "b.ts" }], findings: [{ status: "open" }] },
    { subject: passed.url, files: [{ path: "b.ts" }], findings: [], title: "No issues found" },
  ]);

  const { explanation } = explainJob(transcript, "b.ts", 2);
  expect(explanation.summary[0]).toBe(`This is the review of ${passed.url}.`);
  expect(explanation.sections.at(-1).items).toEqual([{ text: `--review 1: ${blocked.url} · ${transcript.title}` }]);
  const reversed = { ...transcript.otherReviews[0], otherReviews: [transcript] };
  expect(explainJob(reversed, findings[0].id).transcript.subject).toBe(blocked.url);
  expect(() => explainJob(transcript, findings[0].id, 2)).toThrow("No finding has the id");
  expect(() => explainJob(transcript, undefined, 3)).toThrow("the transcript has 2 reviews");
});

test.concurrent.each([
  ["in a merge request pipeline only", [{ ref: "refs/merge-requests/9/head", status: "success" }]],
  [
    "in one pipeline and failed in another",
    [
      { ref: "feature", status: "failed" },
      { ref: "copy", status: "success" },
    ],
  ],
])("a target's commits are reviewed if its job passed %s", async (_name, statuses) => {
  using project = createProject("GitLab");
  const { origin, server, runJob } = project;
  commitToBranch(origin, "second", { "b.ts": generateCodeLines(2, "other") }, "feature");
  server.open("second", { target: "feature" });
  const sha = server.getBranchTip("feature");
  server.statuses.push(...statuses.map((status) => ({ ...status, sha, name: "assize" })));
  expect(await runJob({ branch: "second" })).toMatchObject({ exitCode: 1, reviewedPaths: [["b.ts"], ["a.ts"]] });
});

test.concurrent("a branch job rejects path arguments, because its result gates a later merge request", async () => {
  using project = createProject("GitLab", { "b.ts": generateCodeLines(2, "other") });
  await expect(project.runJob({ flags: { paths: ["b.ts"] } })).rejects.toThrow("Remove the paths");
});

const INVALID_POLICY = { ".assize.yml": "ignores: [docs/]\n" };

test.concurrent("without a merge request, a branch that breaks the policy is blocked", async () => {
  using project = createProject("GitLab", INVALID_POLICY, { "a.ts": generateCodeLines(3) });
  expect(await project.runJob()).toMatchObject({ exitCode: 1, findings: [{ reviewer: "policy_files" }] });
});

test.concurrent("an invalid policy fails a branch job, unless the branch repairs it", async () => {
  using project = createProject("GitLab", {}, INVALID_POLICY);
  const { origin, server, runJob } = project;
  commitToBranch(origin, "repair", { ".assize.yml": "ignore: [docs/]\n" }, "main");
  const env = { ASSIZE_MODEL: "custom/main" };
  const { exitCode, notices } = await runJob({ branch: "repair", env });
  expect([exitCode, notices[0]]).toEqual([0, expect.stringContaining("This change repairs it")]);

  expect(await runJob({ env })).toMatchObject({
    exitCode: 2,
    reviewedPaths: [],
    notices: [expect.stringContaining("policy on the target branch is invalid")],
  });

  // The policy of `release` is valid, so the merge request that targets it passes.
  commitToBranch(origin, "release", { ".assize.yml": "gate: critical\n" }, "main");
  server.protectedBranches.add("release");
  commitToBranch(origin, "second", { "b.ts": generateCodeLines(2, "other") }, "main");
  const mergeRequests = ["release", "main"].map((target) => server.open("second", { target }));
  expect(await runJob({ branch: "second", env })).toMatchObject({ exitCode: 2, reviewedPaths: [["b.ts"]] });
  expect(mergeRequests[1].comments.at(-1).body).toContain("policy on the target branch is invalid");
});

test.concurrent("a fork's branch pipeline finds its merge request through CI_OPEN_MERGE_REQUESTS", async () => {
  using project = createProject("GitLab");
  const mr = project.server.open("feature", { forkId: 8 });
  const env = { CI_PROJECT_ID: "8", CI_PROJECT_PATH: "forks/app", CI_OPEN_MERGE_REQUESTS: "group/app!1" };
  expect([(await project.runJob({ env })).exitCode, mr.threads.length]).toEqual([1, 1]);
});

test.each([
  [{ CI_COMMIT_BRANCH: "main", CI_DEFAULT_BRANCH: "main" }, {}],
  [{ CI_COMMIT_TAG: "v1", CI_DEFAULT_BRANCH: "main" }, {}],
  [{ CI_COMMIT_BRANCH: "feature", CI_DEFAULT_BRANCH: "main" }, { local: true }],
  [{ GITHUB_EVENT_NAME: "push", GITHUB_REF: "refs/tags/v1" }, {}],
  [{ GITHUB_EVENT_NAME: "push", GITHUB_REF: "refs/heads/feature" }, { local: true }],
])("with %j and %j, the review is local", async (env, request) => {
  expect((await bootstrapHost(env, request)).host.name).toBe("local");
});
