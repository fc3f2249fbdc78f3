import { expect, test } from "bun:test";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createRunOptions } from "../../src/cli/change-flags.ts";
import { initializeRepository } from "../../src/setup/init.ts";
import { generateJsonSchema } from "../../src/setup/json-schema.ts";
import { createOperatorConfigArgs, runAssize } from "../support/assize.ts";
import { createTempDirectory, GIT_ENV, TestRepo } from "../support/repo.ts";
import { pipelineTest, runPipeline, TEMPLATES } from "../templates/pipeline.ts";

const GITLAB_REMOTE = "git@gitlab.example.com:group/app.git";
const GITHUB_REMOTE = "https://github.com/acme/app";

function createProject(remote: string | undefined, files = undefined) {
  const repo = TestRepo.create(files);
  if (remote) repo.git("remote", "add", "origin", remote);
  return Object.assign(repo, {
    readFile: (path: string) => readFileSync(join(repo.dir, path), "utf8"),
    init: async (initOptions = {}, env = {}) =>
      initializeRepository(
        await createRunOptions(
          "init",
          {},
          { cwd: repo.dir, env: { ...GIT_ENV, ...env }, listeners: [], writeLog() {} },
        ),
        initOptions,
      ),
  });
}

const getOutcomesByPath = ({ files }) => Object.fromEntries(files.map(({ path, outcome }) => [path, outcome]));

test("init works from a subdirectory, does not prompt without a terminal, and is idempotent", async () => {
  const repo = createProject(GITHUB_REMOTE, { "src/a.ts": "" });
  const { code, stdout } = await runAssize(["init", "--source", "acme/tools@v1"], join(repo.dir, "src"));
  expect([code, stdout]).toEqual([0, expect.stringContaining("assize init --agents-md")]);
  const documentedWorkflow = /```yaml\n(name: Assize.*?)```/s.exec(
    readFileSync(join(import.meta.dirname, "../../docs/github.md"), "utf8"),
  )[1];
  expect(repo.readFile(".github/workflows/assize.yml")).toBe(
    documentedWorkflow.replace("YOUR_ORG/assize@main", "acme/tools@v1"),
  );
  expect(repo.git("status", "--porcelain")).toBe("?? .assize.yml\n?? .github/");

  repo.commit({});
  expect(Object.values(getOutcomesByPath(await repo.init()))).toEqual(["kept", "kept"]);
  expect(repo.git("status", "--porcelain")).toBe("");
});

test("updates a schema file that .assize.yml references", async () => {
  const repo = createProject(GITLAB_REMOTE, {
    ".assize.yml": "# yaml-language-server: $schema=./.assize.schema.json\n",
    ".assize.schema.json": "{}",
  });
  await repo.init();
  expect(repo.readFile(".assize.schema.json")).toBe(generateJsonSchema("policy"));
});

test.each([
  [GITLAB_REMOTE, ".gitlab-ci.yml", /gate: advisory\n.*assize:\n {2}allow_failure: true\n$/s],
  [GITHUB_REMOTE, ".github/workflows/assize.yml", /status: true\n {10}args: --gate=advisory\n/],
])("for %s, --dry-run writes nothing and prints the diff that --gate causes", async (remote, path, expectedText) => {
  const repo = createProject(remote, { ".gitlab-ci.yml": "unit:\n  script: make\n" });
  const { stdout } = await runAssize(["init", "--gate", "advisory", "--dry-run"], repo.dir);
  expect(repo.git("status", "--porcelain")).toBe("");
  const patchPath = join(createTempDirectory(), "init.patch");
  writeFileSync(patchPath, stdout);
  repo.git("apply", patchPath);
  expect(repo.readFile(path)).toMatch(expectedText);

  const result = await repo.init({ gate: "strict" });
  expect(new Set(Object.values(getOutcomesByPath(result)))).toEqual(new Set(["kept"]));
  expect(result.steps[0]).toContain("--gate changed nothing");
});

test.each([
  [GITLAB_REMOTE, { ".github/FUNDING.yml": "" }, {}, "gitlab"],
  ["ssh://git@ssh.github.com:443/acme/app.git", { ".gitlab-ci.yml": "" }, {}, "github"],
  ["https://git.example.com/a/b", { ".gitlab-ci.yml": "" }, {}, "gitlab"],
  ["https://git.example.com/a/b", { ".gitlab-ci.yml": "" }, { GITHUB_SERVER_URL: "git.example.com" }, "github"],
])("the remote %s with files %j and environment %j is detected as %s", async (remote, files, env, expectedHost) => {
  expect((await createProject(remote, files).init({}, env)).host).toBe(expectedHost);
});

test("if the host or source is ambiguous, names the required flag and writes nothing", async () => {
  const ambiguousRepo = createProject("https://git.example.com/a/b", { ".gitlab-ci.yml": "", ".github/a": "" });
  await expect(ambiguousRepo.init()).rejects.toThrow(
    "More than one host matches this repository. Pass --host gitlab or --host github.",
  );
  await expect(ambiguousRepo.init({ host: "gitea" })).rejects.toThrow("No plugin supports the host");
  expect(ambiguousRepo.git("status", "--porcelain")).toBe("");
  expect((await ambiguousRepo.init({ host: "GitHub" })).host).toBe("github");
  await expect(createProject(undefined).init()).rejects.toThrow("Pass --host");
  await expect(createProject(undefined).init({ host: "github" })).rejects.toThrow("--source");
});

test("never overwrites existing files", async () => {
  const files = {
    ".assize.yaml": "gate: critical\n",
    "agents.md": "Ours.\n",
    ".github/workflows/assize.yml": "name: Other\n",
  };
  const repo = createProject(GITHUB_REMOTE, files);
  const { steps } = await repo.init({ agentsMd: true });
  expect(repo.git("status", "--porcelain")).toBe("?? .github/workflows/assize-trigger.yml");
  expect(steps[0]).toContain("uses: acme/assize@main");
});

test("skips a symlinked directory and a file that is not UTF-8", async () => {
  const [symlinkRepo, latin1Repo] = [
    createProject(GITHUB_REMOTE),
    createProject(GITLAB_REMOTE, { ".gitlab-ci.yml": Buffer.from("# caf\xe9\n", "latin1") }),
  ];
  const symlinkTarget = createTempDirectory();
  symlinkSync(symlinkTarget, join(symlinkRepo.dir, ".github"));
  expect(getOutcomesByPath(await symlinkRepo.init())[".github/workflows/assize.yml"]).toBe("skipped");
  expect(existsSync(join(symlinkTarget, "workflows"))).toBe(false);
  expect((await latin1Repo.init()).steps[0]).toContain("- component:");
  expect(latin1Repo.git("diff")).toBe("");
});

test("creates AGENTS.md on confirmation, from the operator's template if configured", async () => {
  const routes = {
    "/raw": () => new Response("# Ours\n"),
    "/page": () => new Response("<p>", { headers: { "content-type": "text/html" } }),
  };
  using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    routes,
    fetch: () => new Response("", { status: 404 }),
  });
  const repo = createProject(GITLAB_REMOTE);
  await expect(repo.init({ agentsMd: `${server.url}page` })).rejects.toThrow("is a web page");
  await expect(repo.init({ agentsMd: `${server.url}missing` })).rejects.toThrow("HTTP 404");
  expect(repo.git("status", "--porcelain")).toBe("");
  expect(getOutcomesByPath(await repo.init({ askConfirmation: async () => false }))).not.toHaveProperty(["AGENTS.md"]);
  await repo.init({ askConfirmation: async () => true }, { ASSIZE_AGENTS_TEMPLATE_URL: `${server.url}raw` });
  expect(repo.readFile("AGENTS.md")).toBe("# Ours\n");
});

test("supports a host from a third-party plugin", async () => {
  const pluginPath = join(createTempDirectory(), "forge.js");
  writeFileSync(
    pluginPath,
    `export default { name: "forge", hosting: {
      recognise: ({ remote }) => remote.hostname === "forge.example.com" && "remote",
      install: async () => ({ path: ".forge/review.yml", text: "review: true", byHand: "", steps: ["Add the token."] }),
    } };`,
  );
  const repo = createProject("forge.example.com:a/b");
  const { stdout } = await runAssize(["init", ...createOperatorConfigArgs({ plugin_modules: [pluginPath] })], repo.dir);
  expect([repo.readFile(".forge/review.yml"), stdout]).toEqual([
    "review: true",
    expect.stringContaining("1. Add the token."),
  ]);
});

pipelineTest("the generated pipeline runs the review alongside the project's existing job", async () => {
  const repo = createProject(GITLAB_REMOTE, {
    ...TEMPLATES,
    ".gitlab-ci.yml": "stages: [build]\ncompile:\n  stage: build\n  script: echo build-ran\n",
  });
  await repo.init({ source: { project: "group/app" } });
  // The runner takes a component from the checkout only at the checkout's own commit.
  repo.commit({ ".gitlab-ci.yml": repo.readFile(".gitlab-ci.yml").replace("review@main", "review@$CI_COMMIT_SHA") });
  const { output } = await runPipeline(repo.dir, { CI_PIPELINE_SOURCE: "push", CI_COMMIT_BRANCH: "feature" });
  expect(output).toContain("> build-ran");
  expect(output).toContain("# assize review");
});
