import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { generateCodeLines } from "../support/assize.ts";
import { getBranchJobEnv } from "../support/branch-job.ts";
import { renderFindingsXml } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";
import { createTempDirectory } from "../support/repo.ts";
import { pipelineTest, runPipeline, TEMPLATES } from "./pipeline.ts";

const COMPONENT = "$CI_SERVER_FQDN/$CI_PROJECT_PATH/review@$CI_COMMIT_SHA";
const CRITICAL_FINDING = { severity: "critical", file: "a.ts", quote: "value1 = compute(1);", headline: "The defect" };

/** Runs `pipeline` as the .gitlab-ci.yml of a merge request that has a critical finding. */
async function runMergeRequestPipeline(pipeline: object, { files = {}, env = {} } = {}) {
  using app = await createGitLabProject({
    before: { ...TEMPLATES, ".gitlab-ci.yml": JSON.stringify(pipeline), ...files },
    after: { "a.ts": generateCodeLines(3) },
    script: (call) => (call.agent === "general" ? renderFindingsXml(CRITICAL_FINDING) : undefined),
  });
  const { dir } = app.mr.checkout();
  const result = await runPipeline(dir, { ...app.mr.getPipelineEnv(), ...app.model.env, ...env });
  return { ...result, app, hasFile: (path: string) => existsSync(join(dir, path)) };
}

pipelineTest("the component fails on a critical finding, posts it, and writes its reports", async () => {
  const { code, output, readArtifact, app, hasFile } = await runMergeRequestPipeline({
    default: { before_script: ["touch default-ran"] },
    include: [{ component: COMPONENT }],
  });
  expect(output).toContain("FAIL 1");
  expect(code).toBe(1);
  expect(readArtifact("assize", "assize-reports/review.json")).toMatchObject({ verdict: "significant_concerns" });
  expect(readArtifact("assize", "assize-reports/review.sarif").runs[0].results).toMatchObject([{ level: "error" }]);
  expect(readArtifact("assize", "assize-reports/code-quality.json")).toMatchObject([{ severity: "critical" }]);
  expect(readArtifact("assize", "assize-reports/transcript.json").findings).toMatchObject([{ status: "open" }]);
  expect(app.mr.threads.map(({ body }) => body)).toEqual([expect.stringContaining("The defect")]);
  expect([hasFile("default-ran"), hasFile(".assize-cache")]).toEqual([false, false]);
});

pipelineTest(
  "a dry run without a token applies the gate, and the gate input overrides the repository's gate",
  async () => {
    const inputs = { "job-name": "review", "dry-run": true, gate: "critical" };
    const { code, readArtifact, app } = await runMergeRequestPipeline(
      { include: [{ local: "templates/review.yml", inputs }] },
      { files: { ".assize.yml": "gate: advisory\n" }, env: { GITLAB_TOKEN: undefined } },
    );
    expect(code).toBe(1);
    expect(readArtifact("review", "assize-reports/review.json")).toMatchObject({ gate: "critical", exit_code: 1 });
    expect(app.gitlab.writes).toEqual([]);
  },
);

pipelineTest(
  "without a gate input the repository's gate applies, and other inputs are not shell-expanded",
  async () => {
    const focusText = "Is `touch ran` or $(touch ran); $HOME * safe?";
    const inputs = { config: join(createTempDirectory(), "it's a config.yml"), args: `--focus "${focusText}"` };
    await Bun.write(inputs.config, "rules: [{ check: The operator's rule. }]\n");
    const { code, output, readArtifact, app, hasFile } = await runMergeRequestPipeline(
      { include: [{ component: COMPONENT, inputs }] },
      { files: { ".assize.yml": "gate: advisory\n" } },
    );
    expect(output).toContain("The defect");
    expect([code, readArtifact("assize", "assize-reports/review.json").gate, hasFile("ran")]).toEqual([
      0,
      "advisory",
      false,
    ]);
    const prompts = app.model.calls.map((call) => call.text).join();
    for (const expected of [focusText, "The operator's rule."]) expect(prompts).toContain(expected);
  },
);

for (const [inputs, message] of [
  [{ gate: "lenient" }, "not in the list of allowed options"],
  [{ source: "assize" }, "does not match required regex"],
  [{ args: "--focus 'open" }, "A quote in the input args is not closed"],
]) {
  pipelineTest(
    `${JSON.stringify(inputs)} is rejected, and a committed report is not uploaded as the job's artifact`,
    async () => {
      const { code, output, readArtifact, app } = await runMergeRequestPipeline(
        { include: [{ component: COMPONENT, inputs }] },
        { files: { "assize-reports/review.json": "{}" } },
      );
      expect(output).toContain(message);
      expect([code, readArtifact("assize", "assize-reports/review.json"), app.model.calls]).toEqual([1, undefined, []]);
    },
  );
}

test("only developers can download the component's artifacts, which include the transcript", () => {
  const [job] = Object.values(parseAllDocuments(TEMPLATES["templates/review.yml"])[1].toJS());
  expect(job.artifacts).toMatchObject({ access: "developer", when: "always" });
});

pipelineTest("with pipelines: all, a branch pipeline reviews and gates the branch's merge request", async () => {
  const include = [{ component: COMPONENT, inputs: { pipelines: "all", stage: ".post" } }];
  using app = await createGitLabProject({
    before: { ...TEMPLATES, ".gitlab-ci.yml": JSON.stringify({ include, unit: { script: "echo unit-ran" } }) },
    after: { "a.ts": generateCodeLines(3) },
    script: (call) => (call.agent === "general" ? renderFindingsXml(CRITICAL_FINDING) : undefined),
  });
  const env = { ...getBranchJobEnv(app.gitlab, "feature"), ...app.model.env };
  const { code, output } = await runPipeline(app.mr.checkout().dir, env);
  expect([code, output]).toEqual([1, expect.stringContaining("> unit-ran")]);
  expect(app.mr.threads.map(({ body }) => body)).toEqual([expect.stringContaining("The defect")]);
});

test("the component serializes the runs of one branch and its merge request", () => {
  const [job] = Object.values(parseAllDocuments(TEMPLATES["templates/review.yml"])[1].toJS());
  expect(job.resource_group).toBe("assize-$CI_COMMIT_REF_SLUG");
});
