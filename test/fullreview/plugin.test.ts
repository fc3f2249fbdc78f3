import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createOpencodeClient } from "@opencode-ai/sdk";
import { findOpenCodeBinary } from "../../src/opencode/binary.ts";
import { createSandbox } from "../../src/opencode/sandbox.ts";
import { createFeatureBranchRepo, findProcessesByTempDirectory, waitUntil } from "../support/assize.ts";
import { MODEL_API_KEY, renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createTempDirectory } from "../support/repo.ts";

/** Returns the environment of a standalone OpenCode with the plugin. Its session calls the model as the agent "session". */
function createOpenCodeEnv(model, env: object) {
  const options = { baseURL: `${model.url}/v1`, apiKey: MODEL_API_KEY, headers: { "x-assize-agent": "session" } };
  const config = {
    plugin: [join(import.meta.dirname, "../..")],
    model: "user/main",
    provider: { user: { npm: "@ai-sdk/openai-compatible", options, models: { main: {} } } },
    snapshot: false,
  };
  return createSandbox(createTempDirectory(), JSON.stringify(config), process.env, env).env;
}

async function runFullReviewCommand(cwd: string, model, env: object, ...commandArgs: string[]) {
  const child = Bun.spawn([findOpenCodeBinary(), "run", "--title", "test", "--command", "fullreview", ...commandArgs], {
    cwd,
    env: createOpenCodeEnv(model, env),
    stderr: "pipe",
  });
  return { stderr: await child.stderr.text(), code: await child.exited };
}

test.concurrent("sends the findings to the session without expanding commands or file references in them or in the focus", async () => {
  const repo = createFeatureBranchRepo({}, { "private.txt": "not for the model\n" });
  repo.writeFiles({ "pay.ts": "export const total = price * 100;\n" });
  const explanation = "See @private.txt, !`touch ran` and $ARGUMENTS.";
  using model = await startFakeModel((call) => {
    if (call.agent === "session") return "I will fix it.";
    return call.agent === "general"
      ? renderFindingsXml({ file: "pay.ts", quote: "price * 100", explanation })
      : undefined;
  });

  const { code } = await runFullReviewCommand(repo.dir, model, model.env, "is", "!`>ran`", "@private.txt", "safe?");

  expect(code).toBe(0);
  expect(model.getAgentCalls("general")[0].text).toContain("is !`>ran` @private.txt safe?");
  const [sessionCall, ...extraCalls] = model.getAgentCalls("session");
  expect(extraCalls).toEqual([]);
  expect(sessionCall.lastMessageText).toContain(`> pay.ts:1: A defect\n> ${explanation}`);
  expect(sessionCall.lastMessageText).toContain("fix those that are real");
  expect(sessionCall.raw).not.toContain("not for the model");
  expect(existsSync(join(repo.dir, "ran"))).toBeFalse();
});

test.concurrent("a review that cannot start reports the cause and does not call the session's model", async () => {
  using model = await startFakeModel();
  const { code, stderr } = await runFullReviewCommand(createTempDirectory(), model, model.env);

  expect(stderr).toContain("This directory is not in a git repository.");
  expect([code, model.calls]).toEqual([1, []]);
});

// The terminal UI enables Esc only while the session is busy, and then calls the session's abort route.
test.concurrent("the session is busy during a review, and aborting it ends the review's processes", async () => {
  using model = await startFakeModel(() => ({ fault: "hang" }));
  const repo = createFeatureBranchRepo({ "pay.ts": "export const total = price * 100;\n" });
  const env = { ...createOpenCodeEnv(model, model.env), TMPDIR: createTempDirectory() };
  await using opencode = Bun.spawn([findOpenCodeBinary(), "serve", "--port=0"], {
    cwd: repo.dir,
    env,
    stderr: "ignore",
  });
  let serverUrl: string;
  for await (const chunk of opencode.stdout) {
    serverUrl = /http:\S+/.exec(Buffer.from(chunk).toString())?.[0];
    if (serverUrl) break;
  }
  const { session } = createOpencodeClient({ baseUrl: serverUrl });
  const countReviewProcesses = async () =>
    (await findProcessesByTempDirectory(env.TMPDIR)).filter(({ pid }) => pid !== opencode.pid).length;
  const path = { id: (await session.create({ body: { title: "test" } })).data.id };

  const command = session.command({ path, body: { command: "fullreview", arguments: "" } });
  await waitUntil(() => model.calls.length > 0, 100_000);
  expect((await session.status()).data[path.id]).toEqual({ type: "busy" });
  expect(await countReviewProcesses()).toBeGreaterThan(0);
  await session.abort({ path });
  await command;

  await waitUntil(async () => (await countReviewProcesses()) === 0);
  await waitUntil(async () => (await session.messages({ path })).data[0].parts[0].text.includes("was stopped"));
  expect(model.getAgentCalls("session")).toEqual([]);
});
