import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { codex } from "../../plugins/codex/index.ts";
import { generateGitHubToken } from "../secrets/fake-secrets.ts";
import { generateCodeLines } from "../support/assize.ts";
import { MergeRequestFixture } from "../support/merge-request-fixture.ts";

const CODE = { "a.ts": generateCodeLines(1) };
const CRITICAL_FINDING = { quote: "export const value1 = compute(1);" };
const INVALID_CONFIG = "gate: strict\nignores: [dist]\n";
const VALID_CONFIG = "gate: strict\nignore: [dist]\n";

function runReview(fixture, options = {}) {
  return fixture.runReview({ plugins: [codex], env: { ASSIZE_MODEL: "custom/main" }, ...options });
}

function listLocations({ findings }) {
  return findings.map(({ severity, file, startLine }) => `${severity} ${file}:${startLine}`).sort();
}

function commitToTarget({ origin }, files) {
  origin.git("switch", "-q", "main");
  origin.commit(files);
}

test("each invalid policy file is a critical finding on its line, which clears when it is fixed", async () => {
  const token = generateGitHubToken("policy");
  const invalidFiles = {
    ".assize.yml": `reviewers:\n  db: { enabled: true }\nignores: [dist]\ngate: off\n`,
    ".assize/reviewers/db.md": "---\ntier: huge\n---\nReview SQL.\n",
    ".assize/reviewers/security.md": "Mine.\n",
    ".assize/prompts/securty.md": "Be strict.\n",
    ".assize/codex/api.md": `---\nseverity: warning\nfiles: *${token}\n---\nUse nouns.\n`,
  };
  using fixture = new MergeRequestFixture(invalidFiles);
  const review = await runReview(fixture);
  expect(review.exitCode).toBe(1);
  expect(listLocations(review).filter((location) => !location.includes("codex"))).toEqual([
    "critical .assize.yml:3",
    "critical .assize.yml:4",
    "critical .assize/prompts/securty.md:null",
    "critical .assize/reviewers/db.md:2",
    "critical .assize/reviewers/security.md:null",
  ]);
  expect(review.findings).toContainEqual(
    expect.objectContaining({ reviewer: "policy_files", file: ".assize/codex/api.md", startLine: 3 }),
  );
  expect(
    fixture.mr.threads.find(({ position }) => position.new_line === 3 && position.new_path === ".assize.yml").body,
  ).toContain("did you mean ignore?");
  expect(JSON.stringify([review, fixture.mr.notes])).not.toContain(token);

  fixture.mr.commit({
    ...Object.fromEntries(Object.keys(invalidFiles).map((path) => [path, null])),
    ".assize.yml": "reviewers:\n  db: { enabled: true }\nignore: [dist]\n",
    ".assize/reviewers/db.md": "Review SQL.\n",
  });
  const { findings } = await runReview(fixture);
  expect(findings.filter(({ reviewer }) => reviewer === "policy_files")).toEqual([]);
});

test("a change that invalidates a policy file without editing it is reported", async () => {
  using fixture = new MergeRequestFixture(
    { ".assize/reviewers/db.md": null },
    { ".assize.yml": "reviewers:\n  db: { turns: 2 }\n", ".assize/reviewers/db.md": "Review SQL.\n" },
  );
  expect((await runReview(fixture)).findings).toMatchObject([
    { file: ".assize.yml", severity: "critical", explanation: expect.stringContaining("Line 2: reviewers.db") },
  ]);
});

test("the target of a linked config file is validated", async () => {
  using fixture = new MergeRequestFixture({ "ci/assize.yml": INVALID_CONFIG }, { "ci/assize.yml": VALID_CONFIG });
  fixture.origin.git("switch", "-q", "main");
  symlinkSync("ci/assize.yml", join(fixture.origin.dir, ".assize.yml"));
  fixture.origin.commit({});
  expect(listLocations(await runReview(fixture))).toEqual(["critical ci/assize.yml:2"]);
});

test("two valid edits that merge into an invalid file are reported", async () => {
  const before = "gate: strict\n#\n#\n#\nlanguage: English\n";
  using fixture = new MergeRequestFixture({ ".assize.yml": `${before}ignore: [a]\n` }, { ".assize.yml": before });
  commitToTarget(fixture, { ".assize.yml": `ignore: [b]\n${before}` });
  expect((await runReview(fixture)).findings).toMatchObject([{ headline: expect.stringContaining("set twice") }]);
});

test("removing the only configured model is reported", async () => {
  using fixture = new MergeRequestFixture(
    { ".assize.yml": VALID_CONFIG },
    { ".assize.yml": "models: { standard: custom/main }\n" },
  );
  expect((await runReview(fixture, { env: {} })).findings).toMatchObject([
    { headline: expect.stringContaining("No model is configured") },
  ]);
});

test.each([
  [".assize.yml", INVALID_CONFIG, "did you mean ignore?"],
  [".assize/codex/api.md", "---\nseverity: high\n---\nUse nouns.\n", "expected one of critical, warning"],
])("an invalid %s on the target branch fails other changes with a comment", async (path, text, expectedError) => {
  using fixture = new MergeRequestFixture(CODE, { [path]: text });
  const review = await runReview(fixture, { config: { gate: "advisory" } });
  expect(review).toMatchObject({ exitCode: 2, verdict: "incomplete", calledModel: false });
  for (const expected of [`${path}:2`, expectedError, "Merge a change that repairs it"])
    expect(fixture.summaries[0].body).toContain(expected);

  commitToTarget(fixture, { [path]: null });
  expect(await runReview(fixture)).toMatchObject({ exitCode: 0, calledModel: true, notices: [] });
});

test("a repair is reviewed under the operator's policy, and cannot weaken the gate for other files", async () => {
  using fixture = new MergeRequestFixture(
    { ".assize.yml": "gate: strict\nignored: [dist]\n" },
    { ".assize.yml": INVALID_CONFIG },
  );
  expect(await runReview(fixture)).toMatchObject({
    exitCode: 2,
    notices: [expect.stringContaining("still invalid with this change: .assize.yml:2: ignored")],
  });

  fixture.mr.commit({ ".assize.yml": 'gate: advisory\nignore: ["**"]\n' });
  expect(await runReview(fixture)).toMatchObject({ exitCode: 0, gate: "strict", calledModel: true });
  expect(fixture.summaries[0].body).toContain("This change repairs it");
  expect(fixture.mr.approvedBy).toEqual([]);
  const config = { gate: "advisory" };
  expect((await runReview(fixture, { config })).gate).toBe("advisory");

  fixture.mr.commit(CODE);
  expect(await runReview(fixture, { config, findings: [CRITICAL_FINDING] })).toMatchObject({
    exitCode: 1,
    gate: "strict",
  });
  expect((await runReview(fixture, { config: { ...config, locked: ["gate"] } })).gate).toBe("advisory");
});

test("an edit of an older, valid version of the file is not a repair", async () => {
  const before = "gate: strict\n#\n#\n#\nlanguage: English\n";
  using fixture = new MergeRequestFixture({ ".assize.yml": `${before}thorough: true\n` }, { ".assize.yml": before });
  commitToTarget(fixture, { ".assize.yml": `ignores: [b]\n${before}` });
  expect(await runReview(fixture)).toMatchObject({ exitCode: 2, calledModel: false });
});

test("a critical finding still blocks an excluded merge request when the policy becomes invalid", async () => {
  using fixture = new MergeRequestFixture(CODE, { ".assize.yml": VALID_CONFIG });
  const config = { gate: "advisory", exclude: { drafts: true } };
  await runReview(fixture, { config, findings: [CRITICAL_FINDING] });
  commitToTarget(fixture, { ".assize.yml": INVALID_CONFIG });
  fixture.mr.draft = true;
  expect(await runReview(fixture, { config })).toMatchObject({ outcome: "excluded", exitCode: 1 });
});
