import { expect, test } from "bun:test";
import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { renderReport } from "../../src/report/formats.ts";
import { generateCodeLines } from "../support/assize.ts";
import { LocalReviewFixture } from "../support/local-review-fixture.ts";
import { createVerificationResult } from "../support/merge-request-fixture.ts";
import { createTempDirectory } from "../support/repo.ts";

const DEFECTIVE_CODE = "export function pay(order) {\n  charge(order);\n  validate(order);\n}\n";
const DEFECT = { quote: "charge(order);", verificationResult: createVerificationResult("confirmed", "charge(order);") };

/** Reviews an uncommitted defect in a.ts, and an unrelated b.ts. */
async function createReviewedFixture() {
  const fixture = new LocalReviewFixture({ "b.ts": generateCodeLines(2) });
  fixture.repo.writeFiles({ "a.ts": DEFECTIVE_CODE });
  const first = await fixture.runReview({ findings: [DEFECT] });
  expect(first).toMatchObject({ verdict: "significant_concerns", reviewedPaths: ["a.ts", "b.ts"], notices: [] });
  return { fixture, first };
}

test("an unchanged or merely committed change calls no model, and an edit reviews only its file", async () => {
  const { fixture, first } = await createReviewedFixture();
  const reused = { findings: first.findings, exitCode: 1, calledModel: false };
  expect(await fixture.runReview()).toMatchObject({ ...reused, notices: [expect.stringContaining("an earlier run")] });
  fixture.repo.commit({});
  expect(await fixture.runReview()).toMatchObject(reused);

  fixture.repo.writeFiles({ "b.ts": generateCodeLines(3) });
  expect(await fixture.runReview()).toMatchObject({
    findings: first.findings,
    reviewedPaths: ["b.ts"],
    notices: [expect.stringContaining("1 of 2 files")],
  });
  expect(await fixture.runReview({ flags: { full: true } })).toMatchObject({
    findings: [],
    reviewedPaths: ["a.ts", "b.ts"],
  });
  expect(await fixture.runReview()).toMatchObject({ findings: [], calledModel: false });
});

test("a fix that only reorders uncommitted lines closes the finding, which returns with the defect", async () => {
  const { fixture } = await createReviewedFixture();
  fixture.repo.writeFiles({ "b.ts": generateCodeLines(3) });
  await fixture.runReview();
  fixture.repo.writeFiles({ "a.ts": "export function pay(order) {\n  validate(order);\n  charge(order);\n}\n" });

  const recheckResult = createVerificationResult("fixed", "validate(order);");
  expect(await fixture.runReview({ recheckResult })).toMatchObject({ findings: [], settled: [{ status: "fixed" }] });
  expect(await fixture.runReview()).toMatchObject({ exitCode: 0, settled: [], calledModel: false });

  fixture.repo.writeFiles({ "a.ts": DEFECTIVE_CODE });
  expect((await fixture.runReview()).exitCode).toBe(1);
});

test("another model, prompt, policy, selection or branch has its own state, and another gate or key does not", async () => {
  const fixture = new LocalReviewFixture({ "a.ts": generateCodeLines(2) });
  await fixture.runReview();
  const neutralOptions = { flags: { gate: "advisory" }, env: { ASSIZE_API_KEY: "rotated-key-0123456789" } };
  expect((await fixture.runReview(neutralOptions)).calledModel).toBeFalse();
  for (const options of [
    { env: { ASSIZE_MODEL: "custom/other" } },
    { env: { ASSIZE_BASE_URL: "http://127.0.0.1:1/other" } },
    { flags: { focus: "Is it rounded?" } },
    { request: { commit: "HEAD" } },
  ])
    expect([options, (await fixture.runReview(options)).reviewedPaths]).toEqual([options, ["a.ts"]]);
  for (const files of [{ ".assize/prompts/verifier.md": "Be strict.\n" }, { ".assize.yml": "language: German\n" }]) {
    fixture.repo.writeFiles(files);
    expect((await fixture.runReview({ request: { commit: "HEAD" } })).reviewedPaths).toEqual(["a.ts"]);
  }
  fixture.repo.git("switch", "-qc", "other");
  expect((await fixture.runReview({ request: { commit: "HEAD" } })).reviewedPaths).toEqual(["a.ts"]);
});

test("a finding in a staged change does not carry over to the next commit", async () => {
  const fixture = new LocalReviewFixture({ "b.ts": generateCodeLines(2) });
  fixture.repo.writeFiles({ "a.ts": DEFECTIVE_CODE });
  fixture.repo.git("add", "-A");
  expect((await fixture.runReview({ request: { staged: true }, findings: [DEFECT] })).exitCode).toBe(1);
  fixture.repo.commit({});
  fixture.repo.writeFiles({ "a.ts": DEFECTIVE_CODE + generateCodeLines(1) });
  fixture.repo.git("add", "-A");
  expect(await fixture.runReview({ request: { staged: true } })).toMatchObject({ findings: [], settled: [] });
});

test("an incomplete review is completed by the next run", async () => {
  const fixture = new LocalReviewFixture({ "a.ts": generateCodeLines(2) });
  expect((await fixture.runReview({ executeAgents: async () => [] })).verdict).toBe("incomplete");
  expect(await fixture.runReview()).toMatchObject({ verdict: "approved", reviewedPaths: ["a.ts"] });
});

test("concurrent runs leave one private entry, a corrupt entry is replaced, and old entries are pruned", async () => {
  const fixture = new LocalReviewFixture({ "a.ts": generateCodeLines(2) });
  const { stateDirectory } = fixture;
  await Promise.all([fixture.runReview(), fixture.runReview()]);
  const [name, ...otherNames] = readdirSync(stateDirectory);
  const entryPath = join(stateDirectory, name);
  expect([otherNames, statSync(stateDirectory).mode & 0o777, statSync(entryPath).mode & 0o777]).toEqual([
    [],
    0o700,
    0o600,
  ]);
  expect((await fixture.runReview()).calledModel).toBeFalse();

  writeFileSync(entryPath, readFileSync(entryPath).subarray(0, 40));
  writeFileSync(join(stateDirectory, "old.json.gz"), "");
  utimesSync(join(stateDirectory, "old.json.gz"), 0, 0);
  expect((await fixture.runReview()).calledModel).toBeTrue();
  expect((await fixture.runReview()).calledModel).toBeFalse();
  expect(readdirSync(stateDirectory)).toEqual([name]);
});

test("a state directory that is unwritable, shared or in the work tree is not used, and the review says so", async () => {
  const fixture = new LocalReviewFixture({ "a.ts": generateCodeLines(2), ".gitignore": "cache\n" });
  await fixture.runReview();
  const { stateDirectory, repo } = fixture;
  const filePath = join(createTempDirectory(), "file");
  writeFileSync(filePath, "");
  symlinkSync(stateDirectory, join(repo.dir, "cache"));
  async function expectUnusedState(directory: string, cause: string) {
    fixture.stateDirectory = directory;
    const notices = [expect.stringMatching(`could not be stored.*${cause}`)];
    expect(await fixture.runReview()).toMatchObject({ exitCode: 0, calledModel: true, notices });
  }

  await expectUnusedState(join(filePath, "reviews"), "ENOTDIR");
  await expectUnusedState(join(repo.dir, "cache"), "inside the work tree");
  chmodSync(stateDirectory, 0o777);
  await expectUnusedState(stateDirectory, "mode 0700");
});

const token = `glpat-${"aB3dE6gH9k".repeat(2)}`;

test.each([
  ["new", {}],
  ["allowed", { ".assize.yml": "allow_secrets: [key.ts]\n" }],
  ["already in the base", { "key.ts": `login("${token}");\n` }],
])("the state has no copy of a secret in an uncommitted file, if it is %s", async (_name, baseFiles) => {
  const fixture = new LocalReviewFixture({ "b.ts": generateCodeLines(2) }, { "README.md": "App\n", ...baseFiles });
  fixture.repo.writeFiles({ "a.ts": DEFECTIVE_CODE, "key.ts": `export const token = "${token}";\n` });
  await fixture.runReview({ flags: { paths: ["a.ts"] }, findings: [{ ...DEFECT, explanation: `See ${token}.` }] });

  const [name] = readdirSync(fixture.stateDirectory);
  const entry = JSON.parse(gunzipSync(readFileSync(join(fixture.stateDirectory, name))).toString());
  expect(entry).toEqual({ state: expect.anything() });
  expect(entry.state.findings).toMatchObject([{ explanation: "See [MASKED]." }]);
});

test("no format of a local review mentions a merge", async () => {
  const { fixture, first } = await createReviewedFixture();
  const advisory = await fixture.runReview({ flags: { gate: "advisory" } });
  const incomplete = await fixture.runReview({ flags: { full: true }, executeAgents: async () => [] });
  const passed = await fixture.runReview();
  const render = (format, review) => renderReport(format, review, { color: false, excerpts: false, width: 120 });
  for (const review of [first, advisory, incomplete, passed])
    for (const format of ["text", "markdown", "json", "sarif"])
      expect(await render(format, review)).not.toMatch(/merge/i);
  expect(await render("text", first)).toContain("does not pass until every critical finding is fixed.");
});
