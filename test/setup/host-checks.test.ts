import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { FakeGitHub } from "../support/github/index.ts";
import { FakeGitLab } from "../support/gitlab/index.ts";
import { runHostChecks } from "../support/host-checks.ts";
import { TestRepo } from "../support/repo.ts";
import { REPOSITORY_ROOT, TEMPLATES } from "../templates/pipeline.ts";

const ORIGIN = TestRepo.create();
const getDateInDays = (days: number) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10);

/** Runs the host checks in a clone of `server`'s project. Returns "status: detail" by name for each that is not ok. */
async function getHostProblems(server, options = {}) {
  const checks = await runHostChecks(server, options);
  expect(server.writes).toEqual([]);
  const problems = checks.filter(({ status }) => status !== "ok");
  return Object.fromEntries(
    problems.map(({ name, status, detail }) => [name.replace(/^\w+ /, ""), `${status}: ${detail}`]),
  );
}

const expectPrefixes = (prefixes: Record<string, string>) =>
  Object.fromEntries(Object.entries(prefixes).map(([name, text]) => [name, expect.stringMatching(`^${text}`)]));

describe("GitLab", () => {
  const [header, template] = parseAllDocuments(TEMPLATES["templates/review.yml"]).map((document) => document.toJS());
  const job = { ...Object.values(template)[0], stage: "test", rules: header.spec.inputs.rules.default };
  const joiningJob = { ...job, stage: ".post", variables: { ...job.variables, ASSIZE_JOB_PIPELINES: "all" } };
  const unit = { script: ["make"] };
  const workflow = { rules: [{ if: "$CI_MERGE_REQUEST_IID || $CI_COMMIT_TAG" }] };
  const startGitLab = (options = {}) => Object.assign(new FakeGitLab(ORIGIN, options), { pipeline: { review: job } });
  const skippedChecks = { "role, job and merge checks": "skip" };

  test.each([
    [["bot", "api", getDateInDays(90)], {}],
    [["owner", "api", getDateInDays(5)], { "token's expiry": `warn: expires on ${getDateInDays(5)}` }],
    [["reporter", "read_api"], { "token's scope": "fail: read_api", "token's role": "fail: Reporter in group/app" }],
    [
      ["outsider"],
      { "token's role": "fail: not a member", job: "skip", "merge checks": "fail: Project group/app was not found" },
    ],
    [["bot", "job"], { token: "fail: .*401.*Set GITLAB_TOKEN", ...skippedChecks }],
  ])("checks the token %j", async (tokenArgs, expectedProblems) => {
    using gitlab = startGitLab();
    expect(await getHostProblems(gitlab, { env: { GITLAB_TOKEN: gitlab.createToken(...tokenArgs) } })).toEqual(
      expectPrefixes(expectedProblems),
    );
  });

  test.each([
    [
      { only_allow_merge_if_pipeline_succeeds: false },
      { review: { ...job, allow_failure: true } },
      { job: "fail", "merge checks": "fail" },
    ],
    [
      { allow_merge_on_skipped_pipeline: true },
      undefined,
      { job: "warn: no review", "merge checks": "fail: .*skip ci" },
    ],
    [
      {},
      { review: job, workflow: { rules: [{ if: "$CI_COMMIT_BRANCH" }] } },
      { job: "warn: workflow:rules may prevent" },
    ],
    [{}, { review: job, unit }, { job: "fail: Job `unit` does not run" }],
    [
      {},
      { review: job, workflow, unit: { ...unit, only: { refs: ["branches"] } }, lint: { script: ["lint"] } },
      { job: "fail: Job `unit` does not run" },
    ],
    [
      {},
      { review: job, unit, workflow: { rules: [{ if: "$CI_COMMIT_BRANCH" }] } },
      { job: "fail: the branch pipeline decides" },
    ],
    [
      {},
      { review: joiningJob, unit: { ...unit, only: ["tags"] } },
      { job: "warn: a merge request may get no pipeline" },
    ],
    [
      {},
      { review: { script: job.script.map((line) => line.replace("$[[ inputs.gate ]]", "advisory")) } },
      { job: "warn: .*advisory" },
    ],
  ])("reports a configuration that does not block merges: %j", async (settings, pipeline, expectedProblems) => {
    using gitlab = Object.assign(startGitLab(), { pipeline });
    Object.assign(gitlab.settings, settings);
    expect(await getHostProblems(gitlab)).toEqual(expectPrefixes(expectedProblems));
  });

  test.each([
    ["branch pipelines", { review: joiningJob, unit }],
    ["merge request pipelines", { review: job, workflow, unit }],
    ["a deployment for branches", { review: job, preview: { ...unit, environment: "preview" } }],
    ["a copy of a job for merge requests", { review: job, unit, copy: { ...unit, only: ["merge_requests"] } }],
  ])("accepts a setup with %s", async (_name, pipeline) => {
    using gitlab = Object.assign(startGitLab(), { pipeline });
    expect(await getHostProblems(gitlab)).toEqual({});
  });

  test("detects the project under a sub-path, over SSH and from --project", async () => {
    using gitlab = startGitLab({ subPath: "/gitlab" });
    expect(await getHostProblems(gitlab)).toEqual({});
    expect(await getHostProblems(gitlab, { remote: "git@127.0.0.1:group/app.git" })).toEqual({});
    expect(
      await getHostProblems(gitlab, { remote: "work:x/y", hostOptions: { host: "gitlab", project: "group/app" } }),
    ).toEqual({});
  });

  test("does not send the token if the remote is on another GitLab server", async () => {
    using gitlab = startGitLab();
    const problems = await getHostProblems(gitlab, {
      remote: "https://user:password@gitlab.example.com/group/app.git",
    });
    expect(problems).toEqual(
      expectPrefixes({ token: "fail: .*the remote is on gitlab.example.com$", ...skippedChecks }),
    );
    expect(gitlab.requests).toEqual([]);
  });

  test("a failing endpoint does not affect other checks", async () => {
    using gitlab = startGitLab();
    gitlab.injectFault({ on: /ci\/lint/, status: 500, times: 9 });
    expect(await getHostProblems(gitlab)).toEqual(expectPrefixes({ job: "fail: GitLab responded 500" }));
  });
});

describe("GitHub", () => {
  const WORKFLOW = readFileSync(join(REPOSITORY_ROOT, "plugins/github/workflow.yml"), "utf8");
  const MINIMAL_WORKFLOW = "on: pull_request\njobs:\n  review:\n    steps:\n      - uses: acme/assize@v1\n";
  const createWorkflowFiles = (text: string) => ({
    ".github/workflows/ci.yaml": text,
    ".github/workflows/trigger.yml": readFileSync(join(REPOSITORY_ROOT, "plugins/github/trigger-workflow.yml"), "utf8"),
    ".github/workflows/broken.yml": "a: [",
  });
  const createClassicTokenHeaders = (scopes: string) => ({ "x-oauth-scopes": scopes });

  test.each([
    [["developer", undefined, createClassicTokenHeaders("repo, workflow")], {}],
    [["bot"], { "token's scope": "skip" }],
    [["bot", { contents: "read" }], { "token's scope": "fail: .*403.*pull-requests: write" }],
    [
      [
        "reporter",
        undefined,
        {
          ...createClassicTokenHeaders("public_repo"),
          "github-authentication-token-expiration": `${getDateInDays(3)} 10:00:00 UTC`,
        },
      ],
      { "token's scope": "fail: public_repo", "token's expiry": "warn", "token's role": "fail" },
    ],
    [["outsider"], { token: "fail: Repository group/app was not found", "role and required checks": "skip" }],
  ])("checks the token %j", async (tokenArgs, expectedProblems) => {
    using github = new FakeGitHub(ORIGIN);
    github.requiredChecks.rulesets.push("assize");
    const env = { GITHUB_TOKEN: github.createToken(...tokenArgs) };
    expect(await getHostProblems(github, { env, files: createWorkflowFiles(WORKFLOW) })).toEqual(
      expectPrefixes(expectedProblems),
    );
  });

  test.each([
    ["the status, by a protection rule", { protection: ["build", "assize"] }, WORKFLOW, undefined],
    ["the job of a plain workflow", { rulesets: ["review"] }, MINIMAL_WORKFLOW, undefined],
    ["other checks", { protection: ["build"], rulesets: ["lint"] }, WORKFLOW, "fail: a failed review does not block"],
    ["a job that comments trigger", { rulesets: ["review"] }, WORKFLOW, "fail: .*skipped"],
    [
      "a job that cannot fail",
      { rulesets: ["review"] },
      `${MINIMAL_WORKFLOW}        continue-on-error: true\n`,
      "fail: .*continue-on-error",
    ],
    ["a status that nothing sets", { rulesets: ["assize"] }, MINIMAL_WORKFLOW, "fail: .*never sets it"],
  ])("checks a branch that requires %s", async (_name, requiredChecks, workflow, expectedProblem) => {
    using github = new FakeGitHub(ORIGIN);
    Object.assign(github.requiredChecks, requiredChecks);
    const env = { GITHUB_TOKEN: github.createToken("developer", undefined, createClassicTokenHeaders("repo")) };
    expect(await getHostProblems(github, { env, files: createWorkflowFiles(workflow) })).toEqual(
      expectPrefixes(expectedProblem ? { "required checks": expectedProblem } : {}),
    );
  });

  test("in GitHub Actions, uses the job's repository", async () => {
    using github = new FakeGitHub(ORIGIN);
    github.requiredChecks.protection.push("assize");
    github.injectFault({ on: /rules/, status: 403, json: { message: "Upgrade to GitHub Pro" } });
    const env = { GITHUB_ACTIONS: "true", GITHUB_REPOSITORY: "group/app" };
    expect(await getHostProblems(github, { env, remote: "other:x/y" })).toEqual(
      expectPrefixes({ workflow: "warn", "token's scope": "skip" }),
    );
  });
});
