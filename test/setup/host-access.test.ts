// The checks of `doctor` for tokens, policies and projects that a review job depends on.

import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { runAssize } from "../support/assize.ts";
import { FakeGitHub } from "../support/github/index.ts";
import { FakeGitLab } from "../support/gitlab/index.ts";
import { runHostChecks } from "../support/host-checks.ts";
import { TestRepo } from "../support/repo.ts";
import { REPOSITORY_ROOT, TEMPLATES } from "../templates/pipeline.ts";

const ORIGIN = TestRepo.create();
const findCheck = (checks, name: string) => checks.find((check) => check.name === name);

describe("GitLab", () => {
  const [{ spec }, jobs] = parseAllDocuments(TEMPLATES["templates/review.yml"]).map((document) => document.toJS());
  function startGitLab({ memberRoles = ["author"], jobTokenAllowlist = [], inputs = {} } = {}) {
    const gitlab = new FakeGitLab(ORIGIN);
    gitlab.otherProjects.set("group/assize", { repo: ORIGIN, memberRoles, jobTokenAllowlist });
    gitlab.pipeline = JSON.parse(
      JSON.stringify(jobs).replace(/"\$\[\[ inputs\.([\w-]+) ]]"/g, (_, name) =>
        JSON.stringify(inputs[name] ?? spec.inputs[name].default),
      ),
    );
    return gitlab;
  }

  test("the command accepts a fine-grained token, and fails if the job cannot fetch Assize", async () => {
    using gitlab = startGitLab();
    const env = { ...gitlab.getJobEnv(), GITLAB_TOKEN: gitlab.createFineGrainedToken("bot") };
    const { json } = await runAssize(["doctor", "--format", "json"], ORIGIN.dir, env);
    expect(json.checks.filter(({ name, status }) => name.startsWith("GitLab") && status !== "ok")).toMatchObject([
      { name: "GitLab token's scope", status: "skip" },
      { name: "GitLab source project", status: "fail", remedy: expect.stringContaining("Job token permissions") },
    ]);
  });

  test.each([
    [/personal_access_tokens|ci\/lint|:project$/, []],
    [/^git$/, [expect.stringContaining("cannot fetch group/app")]],
    [/merge_requests/, [expect.stringContaining("needs the permission for GET /projects/:project/merge_requests")]],
    [/^GET \/user$/, [expect.stringContaining("needs the permission for GET /user")]],
  ])("a fine-grained token without permission for %p", async (deniedRoutes, expectedFailures) => {
    using gitlab = startGitLab();
    const checks = await runHostChecks(gitlab, {
      env: { GITLAB_TOKEN: gitlab.createFineGrainedToken("bot", deniedRoutes) },
    });
    expect(checks.filter(({ status }) => status === "fail").map(({ detail }) => detail)).toEqual(expectedFailures);
  });

  test.each([
    [{ jobTokenAllowlist: ["group/app"] }, true, "ok"],
    [{ memberRoles: ["author", "bot"] }, true, "ok"],
    [{}, false, "warn"],
    [{ inputs: { image: "registry.example.com/assize" } }, true, "warn"],
    [{ inputs: { source: "$CI_SERVER_URL/group/missing.git" } }, true, "fail"],
    [{ inputs: { source: "https://gitlab.example.com/group/assize.git" } }, true, undefined],
  ])("the source project with %j (in a job: %p) is %p", async (options, isJob, expectedStatus) => {
    using gitlab = startGitLab(options);
    const checks = await runHostChecks(gitlab, { env: isJob ? gitlab.getJobEnv() : {} });
    expect(findCheck(checks, "GitLab source project")?.status).toBe(expectedStatus);
  });

  test("init prints the allowlist step", async () => {
    const { stdout } = await runAssize(["init", "--host", "gitlab", "--source", "group/assize"], TestRepo.create().dir);
    expect(stdout).toMatch(/If group\/assize is private.*Job token permissions/);
  });
});

describe("GitHub", () => {
  const createFiles = (path: string) => ({
    ".github/workflows/assize.yml": readFileSync(join(REPOSITORY_ROOT, path), "utf8"),
  });
  const createPolicy = (allowed_events: string[], overrides = {}) => ({
    enforcement: "active",
    rules: [{ type: "restrict_action_events", parameters: { allowed_events } }],
    ...overrides,
  });
  const createPathCondition = (include: string[], exclude = []) => ({
    conditions: { workflow_path: { include, exclude } },
  });
  const EVENTS = ["pull_request_target"];

  test.each([
    ["a private repository", false, [], undefined],
    ["no policy", true, [], "fail"],
    ["unreadable policies", true, undefined, "warn"],
    ["a policy for all workflows", true, [createPolicy(EVENTS)], "ok"],
    [
      "a policy for this workflow",
      true,
      [createPolicy(EVENTS, createPathCondition([".github/workflows/a*.yml"]))],
      "ok",
    ],
    [
      "a policy that excludes it",
      true,
      [createPolicy(EVENTS, createPathCondition(["~ALL"], ["**/assize.yml"]))],
      "fail",
    ],
    ["a policy that is not enforced", true, [createPolicy(EVENTS, { enforcement: "evaluate" })], "fail"],
    ["a second policy that omits the event", true, [createPolicy(EVENTS), createPolicy(["push"])], "fail"],
  ])("pull_request_target with %s", async (_name, isPublic, policies, expectedStatus) => {
    using github = new FakeGitHub(ORIGIN, { isPublic });
    github.actionsPolicies.push(...(policies ?? []));
    const env = policies && { GITHUB_TOKEN: github.createToken("owner", { administration: "read" }) };
    const checks = await runHostChecks(github, { env, files: createFiles("test/host/workflow-0.1.0.yml") });
    expect(findCheck(checks, "GitHub Actions policy")?.status).toBe(expectedStatus);
  });

  test("the default workflow needs no policy, but fails without its trigger workflow", async () => {
    using github = new FakeGitHub(ORIGIN, { isPublic: true });
    const checks = await runHostChecks(github, { files: createFiles("plugins/github/workflow.yml") });
    expect(findCheck(checks, "GitHub Actions policy")).toBeUndefined();
    expect(findCheck(checks, "GitHub workflow")).toMatchObject({ status: "fail", remedy: "Run assize init." });
  });
});
