import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createFeatureBranchRepo, runReviewCommand } from "../support/assize.ts";
import { getBranchJobEnv } from "../support/branch-job.ts";
import { ACTION_YAML, runAction } from "../support/github/action.ts";
import { FakeGitHub } from "../support/github/index.ts";
import { createVerifierReply, renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createTempDirectory, TestRepo } from "../support/repo.ts";

const REPOSITORY_ROOT = join(import.meta.dirname, "../..");
const DEFECTIVE_LINE = 'return db.query("select * from orders where id = " + id);';
const FIXED_LINE = 'return db.query("select * from orders where id = $1", [id]);';
const renderOrdersFile = (body: string) => `export function order(id) {\n  ${body}\n}\n`;

async function createGitHubProject(options = {}) {
  const before = { ".assize.yml": "approve: true\n", "orders.ts": renderOrdersFile("return null;") };
  const github = new FakeGitHub(createFeatureBranchRepo({ "orders.ts": renderOrdersFile(DEFECTIVE_LINE) }, before));
  const model = await startFakeModel((call) => {
    if (call.agent === "general" && call.text.includes(`+  ${DEFECTIVE_LINE}`))
      return renderFindingsXml({
        severity: "critical",
        file: "orders.ts",
        quote: DEFECTIVE_LINE,
        headline: "SQL injection",
        suggested_code: FIXED_LINE,
      });
    if (call.agent !== "verifier" || !call.text.includes(`+  ${FIXED_LINE}`)) return undefined;
    return createVerifierReply(call, () => ({
      verdict: "fixed",
      mitigation: [{ file_path: "orders.ts", quoted_code: FIXED_LINE }],
    }));
  });
  const stack = new DisposableStack();
  return {
    github: stack.use(github),
    model: stack.use(model),
    pr: github.open("feature", options),
    [Symbol.dispose]: () => stack.dispose(),
  };
}

test.concurrent("a pull request is blocked, stays blocked after the author's dismissal, is overridden with break glass, and is approved after a fix", async () => {
  using app = await createGitHubProject();
  const { github, pr, model } = app;
  const GITHUB_TOKEN = github.createToken("bot", { contents: "read", pull_requests: "write", statuses: "write" });
  const runJob = (event: string) =>
    runAction({ ...pr.getPipelineEnv(event), ...model.env, GITHUB_TOKEN }, { "pull-request": pr.url, status: "true" });

  expect((await runReviewCommand(pr.checkout().dir, { ...pr.getPipelineEnv(), ...model.env })).code).toBe(1);
  expect(pr).toMatchObject({ changesRequestedBy: ["bot"], approvedBy: [] });
  expect(pr.threads).toMatchObject([
    { position: { path: "orders.ts", line: 2 }, suggestions: [{ result: renderOrdersFile(FIXED_LINE) }] },
  ]);

  const previousCallCount = model.calls.length;
  pr.as("author").reply(pr.threads[0], "false positive");
  expect((await runJob("pull_request_review_comment")).code).toBe(1);
  expect(pr.threads[0].notes.at(-1).body).toContain("is not dismissed");
  pr.as("maintainer").comment("break glass: the shop is down");
  expect((await runJob("issue_comment")).code).toBe(0);
  expect([pr.changesRequestedBy, model.calls.length]).toEqual([[], previousCallCount]);

  pr.commit({ "orders.ts": renderOrdersFile(FIXED_LINE) });
  const fixed = await runJob("pull_request_target");
  expect([fixed.code, fixed.summary]).toEqual([0, expect.stringContaining("contents: write")]);
  expect(pr.threads[0].notes.at(-1).body).toMatch(/^Fixed as of.*resolve threads only with `contents: write`/s);
  expect(pr).toMatchObject({ effects: [], changesRequestedBy: [], approvedBy: ["bot"] });
  expect(pr.reviews.at(-1).commit).toBe(pr.head);
  expect(pr.comments.filter(({ user }) => user.bot)).toHaveLength(1);
  expect(github.statuses.map(({ state }) => state).join(" ")).toBe("pending failure pending success pending success");
});

test.concurrent("a fork's read-only job applies the gate and writes the review to the job summary and SARIF", async () => {
  using app = await createGitHubProject({ fork: "public" });
  const { pr, model } = app;
  const runJob = (inputs) => runAction({ ...pr.getPipelineEnv(), ...model.env }, { "pull-request": pr.url, ...inputs });
  const question = `$(exit 9) "quoted"; *`;
  const [blocked, advisory] = await Promise.all([
    runJob({ args: `--focus\r\n ${question}\n` }),
    runJob({ config: "gate: advisory", status: "true" }),
  ]);
  expect([blocked.code, advisory.code, pr.notes]).toEqual([1, 0, []]);
  for (const expected of ["SQL injection", "read-only token"]) expect(blocked.summary).toContain(expected);
  expect(model.calls.some(({ text }) => text.includes(question))).toBeTrue();
  expect(blocked.log).toMatch(/^::stop-commands::(\S+)\n.*SQL injection.*\n::\1::\n$/s);
  const sarif = await Bun.file(/^sarif=(.*)/m.exec(blocked.output)[1]).json();
  expect(sarif.runs[0].results).toHaveLength(1);
});

test.concurrent("after a push, the action finds the branch's pull request and gates it, without a checkout", async () => {
  using app = await createGitHubProject();
  const { code } = await runAction(
    { ...getBranchJobEnv(app.github, "feature"), ...app.model.env },
    { "pull-request": "" },
  );
  expect([code, app.pr.threads.length]).toEqual([1, 1]);
});

test("the action rejects an event without a pull request, and a boolean input that is neither true nor false", async () => {
  for (const inputs of [
    { "pull-request": "" },
    { "pull-request": "x", "upload-transcript": "yes" },
    { "pull-request": "x", status: "yes" },
  ])
    expect(await runAction({ GITHUB_TOKEN: "" }, inputs)).toMatchObject({
      code: 2,
      log: expect.stringMatching(/^::error::/),
      output: "",
    });
});

test.each([
  ["a private repository", { isPrivate: true }, true],
  ["a public repository", { isPrivate: false }, false],
  ["a public repository that opts in", { isPrivate: false, input: "true" }, true],
  ["a private repository that opts out", { isPrivate: true, input: "false" }, false],
  ["another repository's pull request", { isPrivate: true, project: "team/other" }, false],
])("the action writes a transcript, and decides whether to upload it: %s", async (_name, scenario, isUploaded) => {
  const { isPrivate, input, project = "team/app" } = scenario;
  const GITHUB_EVENT_PATH = join(createTempDirectory(), "event.json");
  await Bun.write(GITHUB_EVENT_PATH, JSON.stringify({ repository: { private: isPrivate } }));
  // Without a token, the review ends with a usage error.
  await using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("", { status: 401 }) });
  const { code, output, log } = await runAction(
    { GITHUB_TOKEN: "", GITHUB_EVENT_PATH, GITHUB_SERVER_URL: server.url.origin, GITHUB_REPOSITORY: "team/app" },
    { "pull-request": `${server.url.origin}/${project}/pull/1`, "upload-transcript": input },
  );
  expect([code, /^artifact=assize-transcript-\w+$/m.test(output)]).toEqual([2, isUploaded]);
  expect(log.includes("The transcript is not uploaded")).toBe(!isUploaded);
  expect(await Bun.file(/^transcript=(.*)/m.exec(output)[1]).json()).toMatchObject({ outcome: "aborted" });
});

test.skipIf(!Bun.which("actionlint"))(
  "actionlint, which must be on PATH, passes on the documented workflow",
  async () => {
    const [, workflow] = /```yaml\n(.*?)```/s.exec(readFileSync(join(REPOSITORY_ROOT, "docs/github.md"), "utf8"));
    // Referencing it as a local action makes actionlint validate its inputs too.
    const repo = TestRepo.create({
      "action.yml": ACTION_YAML,
      ".github/workflows/documented.yml": workflow,
      ".github/workflows/local.yml": workflow.replace(/(?<=uses: )\S+\/assize@\S+/, "./"),
    });
    const { exitCode, stdout } = await Bun.$`actionlint`.cwd(repo.dir).nothrow().quiet();
    expect([exitCode, stdout.toString()]).toEqual([0, ""]);
  },
);
