import { expect, test } from "bun:test";
import { join } from "node:path";
import { generateCodeLines } from "../support/assize.ts";
import { LocalReviewFixture } from "../support/local-review-fixture.ts";
import { MergeRequestFixture } from "../support/merge-request-fixture.ts";
import { createTempDirectory } from "../support/repo.ts";

const DEFECT = { quote: "value1 = compute(1);" };

test("--commit reviews an ordinary, a root or a merge commit, and rejects an unknown or shallow one", async () => {
  const fixture = new LocalReviewFixture({ "a.ts": generateCodeLines(1) }, { "root.ts": generateCodeLines(1, "root") });
  const { repo } = fixture;
  repo.commit({ "b.ts": generateCodeLines(1, "b") });
  repo.git("switch", "-q", "main");
  repo.commit({ "c.ts": generateCodeLines(1, "c") });
  repo.git("merge", "-q", "--no-edit", "feature");
  repo.writeFiles({ "uncommitted.ts": generateCodeLines(1, "d") });
  const reviewCommit = async (commit: string, cwd?: string) =>
    (await fixture.runReview({ request: { commit }, cwd })).reviewedPaths;

  expect(await reviewCommit("feature")).toEqual(["b.ts"]);
  expect(await reviewCommit("feature~2")).toContain("root.ts");
  expect(await reviewCommit("HEAD")).toEqual(["a.ts", "b.ts"]);
  await expect(reviewCommit("main..feature")).rejects.toThrow("--commit main..feature is not a commit");
  const shallowClone = createTempDirectory();
  repo.git("clone", "-q", "--depth=1", `file://${repo.dir}`, shallowClone);
  await expect(reviewCommit("HEAD", shallowClone)).rejects.toThrow("git fetch --deepen=1");
});

test("paths are relative to the current directory, and must be changed files or directories", async () => {
  const fixture = new LocalReviewFixture(
    {
      "src/a.ts": generateCodeLines(1, "a"),
      "src/[id].ts": generateCodeLines(1, "id"),
      "src2/b.ts": generateCodeLines(1),
    },
    { "src/same.ts": generateCodeLines(1, "same"), "old/gone.ts": generateCodeLines(3, "gone") },
  );
  fixture.repo.git("rm", "-q", "old/gone.ts");
  const cwd = join(fixture.repo.dir, "src");
  const reviewPaths = async (...paths: string[]) => (await fixture.runReview({ cwd, flags: { paths } })).coverage;

  expect((await reviewPaths(".")).reviewed).toEqual(["src/[id].ts", "src/a.ts"]);
  expect((await reviewPaths("[id].ts", join(fixture.repo.dir, "src2/"))).reviewed).toEqual([
    "src/[id].ts",
    "src2/b.ts",
  ]);
  expect((await reviewPaths("../old")).reviewed).toEqual(["old/gone.ts"]);
  await expect(reviewPaths("a.ts", "same.ts")).rejects.toThrow("same.ts has no changes");
  await expect(reviewPaths("src/a.ts")).rejects.toThrow("src/a.ts is not a file or directory");
  await expect(reviewPaths("../..")).rejects.toThrow("outside the repository");
});

test("a review of some paths is no approval, and changes neither the coverage nor the findings of other files", async () => {
  const fixture = new LocalReviewFixture({ "a.ts": generateCodeLines(1), "b.ts": generateCodeLines(1, "b") });
  const partialOptions = { flags: { paths: ["b.ts"] } };
  expect(await fixture.runReview(partialOptions)).toMatchObject({
    approvable: false,
    withheld: ["This review covered only b.ts."],
  });
  const { reviewedPaths, findings } = await fixture.runReview({ findings: [DEFECT] });
  expect([reviewedPaths, findings.length]).toEqual([["a.ts", "b.ts"], 1]);
  expect(await fixture.runReview(partialOptions)).toMatchObject({ findings: [], settled: [], calledModel: false });
  expect(await fixture.runReview()).toMatchObject({ findings, calledModel: false });
});

test("a merge request review with paths writes nothing, and requires --dry-run", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(1), "b.ts": generateCodeLines(1, "b") });
  await fixture.runReview({ findings: [DEFECT] });
  const writeCount = fixture.gitlab.writes.length;
  const flags = { paths: ["b.ts"] };

  await expect(fixture.runReview({ flags, request: { status: true } })).rejects.toThrow("cannot gate a merge request");
  expect(await fixture.runReview({ flags, request: { dryRun: true } })).toMatchObject({
    coverage: { reviewed: ["b.ts"] },
    approvable: false,
    settled: [],
  });
  expect(fixture.gitlab.writes).toHaveLength(writeCount);
});
