import { expect, test } from "bun:test";
import { createFeatureBranchRepo, generateCodeLines, runAssize, runReviewCommand } from "../support/assize.ts";
import { renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createTempDirectory } from "../support/repo.ts";

test("review and plan use the state of an earlier local review, except in CI", async () => {
  using model = await startFakeModel((call) =>
    call.agent === "general" ? renderFindingsXml({ file: "a.ts", quote: "compute(1);" }) : undefined,
  );
  const repo = createFeatureBranchRepo({ "a.ts": generateCodeLines(1), "b.ts": generateCodeLines(1, "b") });
  const env = { ...model.env, XDG_CACHE_HOME: createTempDirectory() };
  const args = ["--commit", "HEAD", "a.ts"];
  const planUnits = async (addedEnv: object) =>
    (await runAssize(["plan", "--format", "json", ...args], repo.dir, { ...env, ...addedEnv })).json.units;

  const first = await runReviewCommand(repo.dir, env, ...args);
  expect(first.json).toMatchObject({ findings: [{ file: "a.ts" }], coverage: { reviewed: ["a.ts"] } });
  const callCount = model.calls.length;
  expect((await runReviewCommand(repo.dir, env, ...args)).json.findings).toEqual(first.json.findings);
  expect(model.calls).toHaveLength(callCount);
  expect(await planUnits({})).toEqual([]);
  expect(await planUnits({ CI: "true" })).toMatchObject([{ files: ["a.ts"] }]);
});
