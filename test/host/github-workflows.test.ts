import { describe, expect, test } from "bun:test";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { createFeatureBranchRepo, generateCodeLines, runAssize } from "../support/assize.ts";
import { ACTION_YAML, runAction } from "../support/github/action.ts";
import { FakeGitHub } from "../support/github/index.ts";
import { dispatchEvent } from "../support/github/workflow-runner.ts";
import { renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createTempDirectory, TestRepo } from "../support/repo.ts";

const readFile = (path: string) => readFileSync(join(import.meta.dirname, path), "utf8");
const REVIEW_WORKFLOW = readFile("../../plugins/github/workflow.yml");
const TRIGGER_WORKFLOW = readFile("../../plugins/github/trigger-workflow.yml");
const RELEASED_WORKFLOW = readFile("workflow-0.1.0.yml");
const OTHER_WORKFLOW = `name: CI / tests
on: { pull_request: {}, pull_request_review: {}, push: {} }
jobs: { assize: { steps: [{ run: exit 0 }] } }`;
const DEFAULT_WORKFLOWS = [REVIEW_WORKFLOW, TRIGGER_WORKFLOW];
const ORIGIN = createFeatureBranchRepo({ "a.ts": generateCodeLines(3) });

function createCheckout(files = undefined) {
  const repo = TestRepo.create(files);
  repo.git("remote", "add", "origin", "https://github.com/group/app");
  return repo;
}

test("the workflows from init set the required status for a fork's pull request in a public repository", async () => {
  const repo = createCheckout();
  await runAssize(["init"], repo.dir);
  const paths = [...new Bun.Glob("*").scanSync({ cwd: join(repo.dir, ".github/workflows"), absolute: true })];
  using github = new FakeGitHub(ORIGIN, { isPublic: true });
  const finding = { severity: "critical", file: "a.ts", quote: "value1 = compute(1);", headline: "The defect" };
  using model = await startFakeModel(({ agent }) => (agent === "general" ? renderFindingsXml(finding) : undefined));
  const pr = github.open("feature", { fork: "public", author: "outsider" });
  const workflows = paths.map((path) => readFileSync(path, "utf8"));
  for (const event of ["pull_request", "pull_request_target"])
    for (const { inputs, env } of await dispatchEvent(github, pr, workflows, event))
      await runAction({ ...env, ...model.env }, inputs);
  expect(github.statuses).toMatchObject([
    { sha: pr.head, context: "assize", state: "pending" },
    { sha: pr.head, context: "assize", state: "failure" },
  ]);
  expect(pr.threads).toMatchObject([{ body: expect.stringContaining("The defect") }]);
});

describe("the number of reviews that an event starts", () => {
  const withOtherWorkflow = [...DEFAULT_WORKFLOWS, OTHER_WORKFLOW];
  const withoutTrigger = [REVIEW_WORKFLOW, OTHER_WORKFLOW];
  test.each([
    ["a push to a same-repository pull request", undefined, "pull_request", withOtherWorkflow, {}, 1],
    ["a fork that replaces the trigger with its own check", "public", "pull_request", withoutTrigger, {}, 1],
    ["a fork's own check on a review event", "public", "pull_request_review", withoutTrigger, {}, 1],
    ["a reply in a fork's thread", "public", "pull_request_review_comment", DEFAULT_WORKFLOWS, {}, 1],
    ["a review's body", undefined, "pull_request_review", DEFAULT_WORKFLOWS, {}, 1],
    ["a user's comment", "public", "issue_comment", DEFAULT_WORKFLOWS, {}, 1],
    ["a bot's comment", undefined, "issue_comment", DEFAULT_WORKFLOWS, { sender: { type: "Bot" } }, 0],
    ["a comment on an issue", undefined, "issue_comment", DEFAULT_WORKFLOWS, { issue: { state: "open" } }, 0],
    ["a superseded commit", "public", "pull_request", DEFAULT_WORKFLOWS, { workflow_run: { head_sha: "0" } }, 0],
    ["a push event", undefined, "push", withOtherWorkflow, {}, 0],
  ])("%s", async (_name, fork, event, workflows, overrides, expectedCount) => {
    using github = new FakeGitHub(ORIGIN, { isPublic: true });
    const pr = github.open("feature", { fork });
    const steps = await dispatchEvent(github, pr, workflows, event, overrides);
    expect(steps.map(({ inputs }) => inputs)).toEqual(
      Array(expectedCount).fill({ "pull-request": pr.url, status: "true" }),
    );
  });

  test("each pull request with the same head commit is reviewed", async () => {
    using github = new FakeGitHub(ORIGIN);
    const pulls = [github.open("feature"), github.open("feature")];
    const steps = await dispatchEvent(github, pulls[0], DEFAULT_WORKFLOWS, "pull_request");
    expect(steps.map(({ inputs }) => inputs["pull-request"])).toEqual(pulls.map(({ url }) => url));
  });
});

test("init keeps a pull_request_target workflow, and states what a public repository needs", async () => {
  const repo = createCheckout({ ".github/workflows/assize.yml": RELEASED_WORKFLOW });
  const { stdout } = await runAssize(["init"], repo.dir);
  expect(stdout).toContain("Settings > Actions > Policies");
  expect(repo.git("status", "--porcelain", ".github")).toBe("");
});

test("init restores a missing trigger workflow", async () => {
  const repo = createCheckout({ ".github/workflows/assize.yml": REVIEW_WORKFLOW });
  await runAssize(["init"], repo.dir);
  expect(readFileSync(join(repo.dir, ".github/workflows/assize-trigger.yml"), "utf8")).toBe(TRIGGER_WORKFLOW);
});

test("the programs that setup-node starts run outside the workspace", async () => {
  const { env } = parse(ACTION_YAML).runs.steps.find(({ uses }) => uses?.startsWith("actions/setup-node@"));
  const RUNNER_TEMP = createTempDirectory();
  const child = Bun.spawn(["node", "-p", "child_process.execFileSync('pwd', { encoding: 'utf8' })"], {
    cwd: createTempDirectory(),
    env: { PATH: process.env.PATH, RUNNER_TEMP, ...env },
  });
  expect((await child.stdout.text()).trim()).toBe(realpathSync(RUNNER_TEMP));
});

test("the review workflow serializes the runs of one pull request", () => {
  expect(parse(REVIEW_WORKFLOW).jobs.review.concurrency).toMatch(/^assize-\$\{\{ matrix\.number }}$/);
});
