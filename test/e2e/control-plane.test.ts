import { expect, test } from "bun:test";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  generateCodeLines,
  runReviewCommand,
} from "../support/assize.ts";
import { startFakeBraintrust } from "../support/braintrust.ts";
import { createToolCallReply, MODEL_API_KEY, renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";
import { startWorker } from "../support/worker.ts";

const CRITICAL_FINDING_XML = renderFindingsXml({ severity: "critical", file: "a.ts", quote: "value1 =" });

test("the Worker changes a reviewer's model, disables a provider and counts the run, and Braintrust receives the trace", async () => {
  const [worker, braintrust] = [await startWorker(), await startFakeBraintrust()];
  using disabledProvider = await startFakeModel();
  using app = await createGitLabProject({
    after: { "a.ts": generateCodeLines(20) },
    script: (call) =>
      call.agent === "security"
        ? call.turn === 0
          ? createToolCallReply("read_file", { file_path: "a.ts" })
          : CRITICAL_FINDING_XML
        : undefined,
  });
  const args = createOperatorConfigArgs({
    providers: { spare: { base_url: `${disabledProvider.url}/v1`, api_key_env: "SPARE_KEY" } },
    reviewers: { documentation: { enabled: true, model: "spare/small" }, security: { model: "custom/old" } },
  });
  try {
    await worker.setConfig({
      reviewers: { security: { model: "custom/new" }, code_quality: { model: "elsewhere/big" } },
      providers: { spare: { enabled: false } },
    });
    const { code, requests, stderr } = await app.runPipeline({
      args,
      env: { ...worker.env, ...braintrust.env, SPARE_KEY: MODEL_API_KEY },
    });

    expect(code).toBe(1);
    expect(Object.fromEntries(requests.map(({ agent, model }) => [agent, model]))).toMatchObject({
      security: "new",
      documentation: "main",
      code_quality: "main",
    });
    expect(disabledProvider.calls).toEqual([]);
    expect(stderr).toContain("not configured");
    expect(await worker.fetchMetrics()).toMatch(/^assize_reviews_total\{.*significant_concerns.*\} 1$/m);
    const types = braintrust.getSpans().map((span) => span.span_attributes.type);
    expect([types.filter((type) => type === "llm").length, types.includes("tool")]).toEqual([requests.length, true]);
    expect(JSON.stringify(braintrust.bodies)).not.toContain("compute(1)");
  } finally {
    await Promise.all([worker.stop(), braintrust.stop()]);
  }
});

test.concurrent.each(["hang", "invalid_json"])(
  "a failing control plane and Braintrust (%s) do not change the verdict if remote config is not required",
  async (fault) => {
    const braintrust = await startFakeBraintrust({ fault });
    const controlPlane = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch: () => (fault === "hang" ? new Promise(() => {}) : new Response("<html>")),
    });
    using model = await startFakeModel((call) => (call.agent === "general" ? CRITICAL_FINDING_XML : undefined));
    const env = {
      ...model.env,
      ...braintrust.env,
      ASSIZE_CONFIG_URL: `${controlPlane.url}config`,
      ASSIZE_TELEMETRY_URL: `${controlPlane.url}events`,
    };
    const { code, stderr } = await runReviewCommand(
      createFeatureBranchRepo({ "a.ts": generateCodeLines(2) }).dir,
      env,
      ...createOperatorConfigArgs({ plugins: { "reviewer-config": { required: false } } }),
    );
    void controlPlane.stop(true);
    await braintrust.stop();

    expect(code).toBe(1);
    for (const plugin of ["reviewer-config", "telemetry", "braintrust"])
      expect(stderr).toMatch(new RegExp(`^warn: .*plugin="${plugin}"`, "m"));
  },
);
