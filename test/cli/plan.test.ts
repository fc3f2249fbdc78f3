import { expect, test } from "bun:test";
import { join } from "node:path";
import { createFeatureBranchRepo, createOperatorConfigArgs, generateCodeLines, runAssize } from "../support/assize.ts";
import { MODEL_API_KEY, startFakeModel } from "../support/model/index.ts";
import { TestRepo } from "../support/repo.ts";

const listPlannedFiles = async (cwd, ...args) =>
  (await runAssize(["plan", "--format", "json", ...args], cwd)).json.files.map(({ path }) => path);

test.concurrent("plan prints files, tier, reviewers, models, cost and setting sources without calling a model", async () => {
  using model = await startFakeModel();
  const repo = createFeatureBranchRepo(
    { "a.ts": generateCodeLines(20), "a.js.map": '{"version":3,"sources":[],"mappings":""}' },
    { ".assize.yml": "reviewers: {security: {model: custom/big}}\n" },
  );
  const price = { input: 3, output: 15 };
  const configArgs = createOperatorConfigArgs({
    prices: { "custom/main": price, "custom/big": price },
    providers: { custom: { headers: { "x-team": "abc" } } },
  });
  const { code, stdout } = await runAssize(["plan", ...configArgs], repo.dir, model.env);
  expect(code).toBe(0);
  for (const expectedPattern of [
    /lite tier/,
    /a\.ts +added +\+20 -0/,
    /a\.js\.map +source map/,
    /security +required +standard +custom\/big/,
    /reviewers\.security\.model +\.assize\.yml/,
    /models\.top +ASSIZE_MODEL/,
    /security +selected +required on the lite tier/,
    /documentation +not selected +no document changed/,
    /codex +not selected +no standard is defined/,
    /4 model calls .* about \$0\.\d\d/,
  ]) {
    expect(stdout).toMatch(expectedPattern);
  }
  expect((await runAssize(["plan", "--format", "json", "--tier", "full"], repo.dir)).json.selection).toContainEqual({
    reviewer: "performance",
    selected: true,
    reason: "requested by --tier full",
    files: ["a.ts"],
  });
  const openCodeConfigResult = await runAssize(["plan", "--opencode-config", ...configArgs], repo.dir, model.env);
  expect(openCodeConfigResult.json).toMatchObject({
    permission: { "*": "deny" },
    agent: { security: { model: "custom/big" } },
    provider: { custom: { options: { apiKey: "[MASKED]" } } },
  });
  expect(stdout + openCodeConfigResult.stdout).not.toMatch(new RegExp(`${MODEL_API_KEY}|"abc"`));
  expect(model.calls).toEqual([]);
});

test.concurrent("plan selects all local changes, staged changes or a commit range from a subdirectory", async () => {
  const repo = createFeatureBranchRepo({ "sub/committed.ts": generateCodeLines(1) });
  repo.git("switch", "-q", "main");
  repo.commit({ "later-on-main.ts": generateCodeLines(1, "m") });
  repo.git("switch", "-q", "feature");
  repo.writeFiles({ "staged.ts": generateCodeLines(1, "s") });
  repo.git("add", "staged.ts");
  repo.writeFiles({ "untracked.ts": generateCodeLines(1, "u") });
  const cwd = join(repo.dir, "sub");
  expect(await listPlannedFiles(cwd)).toEqual(["staged.ts", "sub/committed.ts", "untracked.ts"]);
  expect(await listPlannedFiles(cwd, "--staged")).toEqual(["staged.ts"]);
  expect(await listPlannedFiles(cwd, "--base", "main")).toEqual(["sub/committed.ts"]);
  repo.writeFiles({ ".assize.yml": "ignore: sub/\n" });
  expect(await listPlannedFiles(cwd, "--base", "main")).toEqual([]);
});

test.concurrent("plan works in a repository with no commits", async () => {
  const repo = new TestRepo();
  repo.git("init", "-q");
  repo.writeFiles({ "a.ts": generateCodeLines(1) });
  expect(await listPlannedFiles(repo.dir)).toEqual(["a.ts"]);
});

test.concurrent("a unit's prompt contains only the instruction files, rules and checklists that match its files", async () => {
  const instructionFiles = [
    "AGENTS.md",
    "AGENT_REVIEWER.md",
    "REVIEW.md",
    "CLAUDE.md",
    "GEMINI.md",
    ".github/copilot-instructions.md",
    "api/AGENTS.md",
  ];
  const before = Object.fromEntries([...instructionFiles, "web/AGENTS.md"].map((path) => [path, `Rule of ${path}.\n`]));
  before[".assize.yml"] =
    'rules:\n  - {files: "*.py", check: No bare except.}\n  - {files: "*.sql", check: Index concurrently.}\n';
  const repo = createFeatureBranchRepo({ "api/v1/a.py": "x = 1\n" }, before, "Explain the intent");
  const { stdout } = await runAssize(["plan", "--prompts"], repo.dir);
  for (const text of [
    ...instructionFiles.map((path) => `Rule of ${path}.`),
    "No bare except.",
    "Explain the intent",
    "A generator consumed twice",
  ])
    expect(stdout).toContain(text);
  for (const text of ["web/AGENTS.md", "Index concurrently.", "goroutine"]) expect(stdout).not.toContain(text);
});
