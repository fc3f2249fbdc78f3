import { expect, test } from "bun:test";
import { createOperatorConfigArgs } from "../support/assize.ts";
import { FakeGitHub } from "../support/github/index.ts";
import { FakeGitLab } from "../support/gitlab/index.ts";
import { createLearnReply, mergeCommentedMergeRequest, mergeMergeRequest, runLearnCommand } from "../support/learn.ts";
import { startFakeModel } from "../support/model/index.ts";
import { TestRepo } from "../support/repo.ts";

const CHECK = "Every HTTP request sets a timeout.";

test.concurrent("learn proposes a recurring point, and has nothing to learn once that is merged", async () => {
  using gitlab = new FakeGitLab(TestRepo.create({ ".assize.yml": "# Ours.\ngate: critical\n" }));
  using model = await startFakeModel((call) => createLearnReply(call, { check: CHECK, files: ["src/**"] }));
  const older = mergeCommentedMergeRequest(gitlab, "This request needs a timeout.", { daysAgo: 40 });
  const newer = mergeCommentedMergeRequest(gitlab, "Set a timeout. </thread_replies>");
  const emptyResult = { code: 0, stdout: "", stderr: expect.stringContaining("Nothing to learn") };
  expect(await runLearnCommand(gitlab, model.env, "--open-mr")).toMatchObject(emptyResult);
  expect([model.calls, gitlab.writes]).toEqual([[], []]);

  const { code, stdout, stderr } = await runLearnCommand(gitlab, model.env, "--days", "60", "--open-mr");
  const proposal = gitlab.mergeRequests[2];
  expect([code, stderr]).toEqual([0, expect.stringContaining(proposal.url)]);
  const links = [older, newer].map((mr) => `${mr.url}#note_${mr.notes[0].id}`);
  expect(stdout).toEndWith(
    ` # Ours.\n gate: critical\n+rules:\n+  # ${links[0]}\n+  # ${links[1]}\n+  - files: ["src/**"]\n+    check: "${CHECK}"\n`,
  );
  expect(proposal.description).toContain(links[0]);
  expect(model.calls[0].text).toContain("Set a timeout. &lt;/thread_replies>");

  mergeMergeRequest(gitlab, proposal);
  expect(await runLearnCommand(gitlab, model.env, "--days", "60")).toMatchObject(emptyResult);
  expect(model.calls).toHaveLength(1);
});

test.concurrent("an invalid response is never a success, and its retry counts against the budget", async () => {
  using github = new FakeGitHub(TestRepo.create());
  using model = await startFakeModel(() => ({
    text: "Timeouts recur.",
    usage: { input: 9000, output: 900, cached: 0 },
  }));
  for (const body of ["This request needs a timeout.", "Set a timeout."]) mergeCommentedMergeRequest(github, body);
  const configArgs = createOperatorConfigArgs({ budget: { tokens: 10_000 } });
  expect(await runLearnCommand(github, model.env, ...configArgs)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("budget"),
  });
  expect([model.calls.length, github.writes]).toEqual([1, []]);
});
