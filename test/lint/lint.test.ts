import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { findingSchema } from "../../src/findings/finding.ts";
import { readLintFindings } from "../../src/lint/lint.ts";
import { UsageError } from "../../src/util/errors.ts";
import { createChangeView, createTempDirectory } from "../support/repo.ts";

const FILE = "src/größe 1.ts";
const ENCODED_FILE = encodeURI(FILE);
const view = await createChangeView(
  { [FILE]: "old();\n" },
  { [FILE]: "old();\neval(a);\neval(a);\n", "100%.ts": "\nb\n" },
);

function writeSarifFile(content) {
  const path = join(createTempDirectory(), "lint.sarif");
  writeFileSync(path, content);
  return path;
}

function createResult({ artifactLocation = { uri: ENCODED_FILE }, region = { startLine: 2 }, ...rest } = {}) {
  const locations = [{ physicalLocation: { artifactLocation, region } }];
  return { ruleId: "no-eval", message: { text: "Avoid eval." }, locations, ...rest };
}

function serializeSarif(results, run = {}) {
  const rules = [
    { id: "strict", defaultConfiguration: { level: "error" }, messageStrings: { bad: { text: "{0} is bad." } } },
  ];
  return JSON.stringify({ version: "2.1.0", runs: [{ tool: { driver: { name: "Lint", rules } }, results, ...run }] });
}

const readResults = (results, run, root = "/builds/app") =>
  readLintFindings([writeSarifFile(serializeSarif(results, run))], view, root).then(({ findings }) => findings);

test("a result on an added line becomes one finding, even if its file is passed twice", async () => {
  const path = writeSarifFile(`\uFEFF${serializeSarif([createResult({ level: "error" })])}\r\n`);
  const { findings } = await readLintFindings([path, path], view, "/builds/app");
  expect(findings.map((finding) => findingSchema.parse(finding))).toMatchObject([
    {
      severity: "warning",
      reviewer: "lint",
      verification: "confirmed",
      file: FILE,
      startLine: 2,
      headline: "Lint no-eval: Avoid eval.",
      quote: "eval(a);",
    },
  ]);
});

test("a result inherits the level and message of its rule", async () => {
  const resultWithRuleIndex = createResult({
    ruleId: undefined,
    ruleIndex: 0,
    message: { id: "bad", arguments: ["eval"] },
  });
  expect(
    await readResults([resultWithRuleIndex, createResult(), createResult({ ruleId: "strict", level: "note" })]),
  ).toMatchObject([
    { severity: "warning", headline: "Lint strict: eval is bad." },
    { severity: "suggestion" },
    { severity: "suggestion" },
  ]);
});

test("a region is clamped to the added lines", async () => {
  expect(await readResults([createResult({ region: { startLine: 1, endLine: 9 } })])).toMatchObject([
    { startLine: 2, endLine: 3 },
  ]);
});

test.each([
  [{ region: { startLine: 1 } }],
  [{ artifactLocation: { uri: `vendor/${ENCODED_FILE}` } }],
  [{ artifactLocation: { uri: `file:///builds/app2/vendor/${ENCODED_FILE}` } }],
  [{ suppressions: [{ kind: "inSource" }] }],
  [{ kind: "pass" }],
  [{ baselineState: "absent" }],
])("ignores a result with %j", async (overrides) => expect(await readResults([createResult(overrides)])).toEqual([]));

test.each(
  [
    [{ uri: `./${FILE}` }],
    [{ uri: "100%.ts" }],
    [{ uri: FILE.replace("/", "\\") }],
    [{ uri: `/builds/app/${FILE}` }],
    [{ uri: `file:///builds/app/${ENCODED_FILE}` }],
    [{ uri: `file:///c%3A/app/${ENCODED_FILE}` }, "C:\\app"],
    [{ uri: `C:\\app\\${FILE}` }, "c:\\app\\"],
    [{ uri: ENCODED_FILE, uriBaseId: "%SRCROOT%" }],
    [{ uri: ENCODED_FILE.slice(4), uriBaseId: "SRC" }],
    [{ uri: ENCODED_FILE.slice(4), uriBaseId: "SRC" }, "/another/checkout"],
    [{ index: 0 }],
  ].map(([artifactLocation, root = "/builds/app"]) => [artifactLocation, root]),
)("resolves the artifact location %j in %s", async (artifactLocation, root) => {
  const run = {
    originalUriBaseIds: { SRC: { uri: "src/", uriBaseId: "TOP" }, TOP: { uri: "file:///builds/app/" } },
    artifacts: [{ location: { uri: ENCODED_FILE } }],
  };
  expect(await readResults([createResult({ artifactLocation })], run, root)).toHaveLength(1);
});

test("a result with no line is a file-level finding if its file changed", async () => {
  const partlyChangedView = await createChangeView({ "unchanged.ts": "a;\n" }, { [FILE]: "b;\n" });
  const results = [ENCODED_FILE, "unchanged.ts"].map((uri) =>
    createResult({ artifactLocation: { uri }, region: null }),
  );
  const path = writeSarifFile(serializeSarif(results));
  expect(await readLintFindings([path, path], partlyChangedView, "/builds/app")).toMatchObject({
    findings: [{ file: FILE, startLine: null, endLine: null, headline: "Lint no-eval: Avoid eval." }],
    notices: [],
  });
});

test("a result with no file is reported", async () => {
  const path = writeSarifFile(serializeSarif([createResult({ locations: [] })]));
  expect(await readLintFindings([path], view, "/builds/app")).toEqual({
    findings: [],
    notices: ["--lint ignored 1 result with no file: Lint no-eval: Avoid eval."],
  });
});

test("ids distinguish identical lines and are stable when lines shift", async () => {
  const createResultsAtLines = (...lines) => lines.map((startLine) => createResult({ region: { startLine } }));
  const ids = (await readResults(createResultsAtLines(2, 3))).map(({ id }) => id);
  const shiftedView = await createChangeView(undefined, { [FILE]: "\n\n\neval(a);\neval(a);\n" });
  const { findings: shiftedFindings } = await readLintFindings(
    [writeSarifFile(serializeSarif(createResultsAtLines(5, 4)))],
    shiftedView,
    "/builds/app",
  );
  expect(new Set(ids).size).toBe(2);
  expect(shiftedFindings.map(({ id }) => id)).toEqual(ids);
});

test("a suffix that an unchanged file shares is ambiguous, and is reported", async () => {
  const ambiguousView = await createChangeView({ "web/a.ts": "a;\n" }, { "api/a.ts": "\neval(a);\n" });
  const path = writeSarifFile(serializeSarif([createResult({ artifactLocation: { uri: "a.ts" } })]));
  expect(await readLintFindings([path], ambiguousView, "/builds/app")).toEqual({
    findings: [],
    notices: [expect.stringContaining("1 result whose path matches several files in the repository: a.ts")],
  });
});

test.each([
  [join(createTempDirectory(), "absent.sarif"), /absent\.sarif cannot be read.*Run the linter first/],
  [writeSarifFile(""), /is empty/],
  [writeSarifFile("3 problems"), /not valid JSON.*SARIF 2\.1\.0/],
  [writeSarifFile(Buffer.from(`\uFEFF${serializeSarif([])}`, "utf16le")), /in UTF-8/],
  [writeSarifFile(serializeSarif([createResult({ level: "error." })])), /results\.0\.level/],
  [writeSarifFile('{"runs":[{}]}'), /not SARIF \(runs\.0\.tool/],
])("an invalid SARIF file is a usage error (case %#)", async (path, expectedMessage) => {
  const error = await readLintFindings([path], view, "/").catch((caughtError) => caughtError);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(expectedMessage);
});
