import { expect, test } from "bun:test";
import { join } from "node:path";
import { parseTranscript } from "../../src/explain/transcript.ts";
import { renderText } from "../explain/fixtures.ts";
import { generateGitHubToken } from "../secrets/fake-secrets.ts";
import { createFeatureBranchRepo, generateCodeLines, runAssize, startAssize, waitUntil } from "../support/assize.ts";
import { createToolCallReply, MODEL_API_KEY, renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";
import { createTempDirectory } from "../support/repo.ts";

const RULE = "Amounts are integers in cents.";

async function readTranscript(file: string) {
  return parseTranscript(await Bun.file(file).text(), file);
}

test.concurrent("a transcript explains a finding without leaking a secret, and a retry refers to the earlier job", async () => {
  const [storedToken, responseToken] = [generateGitHubToken("stored"), generateGitHubToken("response")];
  let hasFailed = false;
  using app = await createGitLabProject({
    before: {
      ".assize.yml": `rules: [{ check: ${RULE} }]`,
      "AGENTS.md": "Be strict.",
      "auth.ts": `use("${storedToken}");\n`,
    },
    after: { "a.ts": generateCodeLines(3) },
    script(call) {
      if (call.agent !== "general") return undefined;
      if (!hasFailed) {
        hasFailed = true;
        return {
          status: 500,
          body: { error: { message: `Upstream rejected ${btoa(MODEL_API_KEY)} ${MODEL_API_KEY}` } },
        };
      }
      if (call.turn === 0) return createToolCallReply("read_file", { file_path: "auth.ts" });
      if (call.turn === 1) return createToolCallReply("read_diff", {});
      const text = renderFindingsXml({ file: "a.ts", quote: "value1 = compute(1);", headline: "A float", rule: RULE });
      return { text, thinking: `Line 3 of a.ts is fine, like ${responseToken}` };
    },
  });
  const file = join(createTempDirectory(), "transcript.json");
  const args = ["--report", `transcript=${file}`];
  const { json } = await app.runPipeline({ args, env: { CI_JOB_URL: "https://ci.example/jobs/7" } });
  expect(json.findings).toMatchObject([{ reviewer: "general", rule: RULE }]);
  for (const { body } of [app.summaries[0], app.mr.threads[0]])
    for (const expected of ["general reviewer", `**Rule:** ${RULE}`]) expect(body).toContain(expected);

  const text = await Bun.file(file).text();
  const { GITLAB_TOKEN } = app.mr.getPipelineEnv();
  for (const secret of [storedToken, responseToken, MODEL_API_KEY, btoa(MODEL_API_KEY), GITLAB_TOKEN])
    expect(text).not.toContain(secret);
  expect(text).toContain("Upstream rejected [MASKED] [MASKED]");
  // Five requests contained the diff.
  expect(text.split("+export const value3")).toHaveLength(2);

  const [{ id }] = json.findings;
  const { stdout } = await runAssize(["explain", id, "--transcript", file], createTempDirectory());
  for (const expected of [
    "The general reviewer reported it with severity warning.",
    'The verifier answered "confirmed": Checked.',
    `It enforces this house rule: ${RULE}`,
    "Instruction file: AGENTS.md",
    'read_file {"file_path":"auth.ts"}',
    "read_diff {} (failed)",
  ])
    expect(stdout).toContain(expected);
  expect(renderText(await readTranscript(file), "a.ts:3")).toContain("Line 3 of a.ts is fine, like [MASKED]");

  expect((await app.runPipeline({ args })).calls).toEqual([]);
  const retryTranscript = await readTranscript(file);
  expect(retryTranscript.earlierRuns).toEqual([{ head: app.mr.head, jobUrl: "https://ci.example/jobs/7" }]);
  for (const target of [undefined, id, "a.ts:3"])
    expect(renderText(retryTranscript, target)).toContain("https://ci.example/jobs/7");
});

test.concurrent("a cancelled run writes its transcript", async () => {
  using model = await startFakeModel(() => ({ fault: "hang" }));
  const repo = createFeatureBranchRepo({ "a.ts": generateCodeLines(3) });
  const file = join(createTempDirectory(), "transcript.json");
  const { child, finished } = startAssize(["review", "--report", `transcript=${file}`], repo.dir, model.env);
  await waitUntil(() => model.calls.length > 0);
  child.kill("SIGTERM");
  await finished;
  const transcript = await readTranscript(file);
  expect(renderText(transcript)).toContain("A signal cancelled the run.");
  expect(renderText(transcript, "a.ts:1")).toContain("general did not review it (the run ended before it responded)");
});
