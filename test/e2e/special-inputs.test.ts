import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateGitHubToken, generatePseudoRandomString } from "../secrets/fake-secrets.ts";
import { createFeatureBranchRepo, runAssize } from "../support/assize.ts";
import { createCsv, createJestSnapshot, createLocaleJson, createNotebook } from "../support/data-files.ts";
import { renderFindingsXml } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";
import { createTempDirectory } from "../support/repo.ts";

test.concurrent("a token that a later commit removes blocks the merge request from a shallow clone, and is masked", async () => {
  const [token, password] = [generateGitHubToken(), generatePseudoRandomString(14)];
  const origin = createFeatureBranchRepo({ "a.ts": `login("${token}");\nconst password = "${password}";\n` });
  const commit = origin.git("rev-parse", "--short=8", "HEAD");
  origin.commit({ "a.ts": "login(readToken());\n" }, `Remove ${password}`);
  using project = await createGitLabProject({ origin });
  const { code, json, requests, stdout, stderr } = await project.runPipeline();

  expect(code).toBe(1);
  expect(json.findings).toMatchObject([
    { severity: "critical", file: "a.ts", headline: `GitHub token in commit ${commit}` },
    { severity: "warning", headline: `Password in commit ${commit}` },
  ]);
  expect(json.findings[0].explanation).toContain("Rotate it");
  const output = JSON.stringify([stdout, stderr, requests, project.mr.notes]);
  expect(output).toContain("Remove [MASKED]");
  for (const secret of [token, password]) expect(output).not.toContain(secret);
});

test.concurrent("notebooks and bulk data are condensed, lint paths are matched, and suggestions keep the encoding", async () => {
  const [outputToken, rowToken] = [generateGitHubToken("output"), generateGitHubToken("row")];
  const image = generatePseudoRandomString(200_000);
  const notebook = createNotebook(['df = load("a")', "df.drop(1)", "show(df)"], `${image} ${outputToken}`);
  const sarifFile = join(createTempDirectory(), "lint.sarif");
  const results = ["file:///src/src/a.ts", "missing.ts"].map((uri) => ({
    ruleId: "no-eval",
    message: { text: "Avoid eval." },
    locations: [{ physicalLocation: { artifactLocation: { uri }, region: { startLine: 1 } } }],
  }));
  writeFileSync(sarifFile, JSON.stringify({ runs: [{ tool: { driver: { name: "Lint" } }, results }] }));
  const toolCalls = [
    { name: "read_file", args: { file_path: "model.ipynb" } },
    { name: "read_diff", args: { file_path: "model.ipynb" } },
    { name: "search", args: { pattern: image.slice(0, 12) } },
  ];
  using project = await createGitLabProject({
    before: {
      "model.ipynb": createNotebook(['df = load("a")', "df.head()", "show(df)"], "old output"),
      "rerun.ipynb": createNotebook(["plot()"], "old output"),
    },
    after: {
      "model.ipynb": notebook,
      "rerun.ipynb": createNotebook(["plot()"], image),
      "test/orders.csv": createCsv(30_000).replace("name12345", rowToken),
      "test/__snapshots__/page.test.ts.snap": createJestSnapshot(3000),
      "locales/de.json": createLocaleJson(2000),
      "src/a.ts": "eval(input);\n",
      "gbk.py": Buffer.from('greet("\xc4\xe3\xba\xc3", user.nmae)\n', "latin1"),
      "setup.ps1": Buffer.from("\uFEFFRemove-Item $all\r\n", "utf16le"),
    },
    script({ agent, turn }) {
      if (agent === "verifier") return undefined;
      if (turn === 0) return { tools: toolCalls };
      return renderFindingsXml(
        { file: "model.ipynb", quote: "df.drop(1)", headline: "Drop", suggested_code: 'df = df.drop("id")' },
        { file: "gbk.py", quote: "user.nmae", headline: "Typo", suggested_code: "user.name" },
        { file: "setup.ps1", quote: "Remove-Item $all", headline: "Removal", suggested_code: "Remove-Item $one" },
      );
    },
  });
  const { json, requests } = await project.runPipeline({ args: ["--lint", sarifFile] });

  const findLine = (text) => notebook.split("\n").findIndex((line) => line.includes(text)) + 1;
  expect(json.findings.map((item) => [item.file, item.start_line, item.suggested_code ?? null]).sort()).toEqual(
    [
      ["gbk.py", 1, null],
      ["model.ipynb", findLine("df.drop"), '    "df = df.drop(\\"id\\")\\n",'],
      ["model.ipynb", findLine(outputToken), null],
      ["setup.ps1", 1, null],
      ["src/a.ts", 1, null],
      ["test/orders.csv", 12347, null],
    ].sort(),
  );
  const thread = project.mr.notes.find(({ body }) => body.includes("```suggestion"));
  expect(thread.position).toMatchObject({ new_path: "model.ipynb", new_line: findLine("df.drop") });
  expect(json.tier).toBe("trivial");
  expect(json.coverage.skipped).toEqual([{ file: "rerun.ipynb", reason: "only notebook outputs or metadata changed" }]);
  expect(json.notices).toEqual([
    expect.stringMatching(/sample of the bulk data in locales\/de.json, .*snap, test\/orders.csv/),
    expect.stringMatching(/1 result whose path matches no file in the repository: missing.ts/),
  ]);
  expect(requests.length).toBeLessThan(8);
  expect(Math.max(...requests.map(({ raw }) => raw.length))).toBeLessThan(40_000);
  const { text, toolResults } = requests.find(({ toolResults }) => toolResults.length === toolCalls.length);
  expect(text).toContain("a sample of 25 of 30,001 changed lines");
  expect(text).not.toMatch(/old output|image\/png/);
  expect(toolResults[0]).toContain(`${findLine("df.drop")}:     "df.drop(1)\\n",`);
  expect(toolResults[1]).toContain('+    "df.drop(1)\\n",');
  expect(toolResults[2]).toBe("No match.");
});

// Not even root can create a directory in /proc.
test.concurrent.each([
  ["review", "/proc"],
  ["plan", "/proc"],
  ["demo", "/proc"],
  ["init", "/proc"],
  ["doctor", "/proc"],
  ["mcp", "/proc"],
  ["eval --history", "/proc"],
])("%s exits with 2 if TMPDIR is %s", async (command, TMPDIR) => {
  const { code, stderr } = await runAssize(command.split(" "), createFeatureBranchRepo({ "a.ts": "a;\n" }).dir, {
    TMPDIR,
  });
  expect(stderr).toMatch(/assize: A temporary directory cannot be created in .*Set TMPDIR .*\n$/);
  expect(code).toBe(2);
});
