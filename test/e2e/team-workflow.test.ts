import { expect, test } from "bun:test";
import { join } from "node:path";
import { generateGitHubToken } from "../secrets/fake-secrets.ts";
import { generateCodeLines, runAssize, runReviewCommand } from "../support/assize.ts";
import { checkOutBranch, getBranchJobEnv } from "../support/branch-job.ts";
import { createLearnReply, mergeCommentedMergeRequest, mergeMergeRequest, runLearnCommand } from "../support/learn.ts";
import { MODEL_API_KEY, renderFindingsXml } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";
import { createTempDirectory } from "../support/repo.ts";

const ADDED_SECRET = generateGitHubToken("added");
const HOUSE_RULE = "Values are computed lazily.";
const LEARNED_RULE = "compute is pure, so do not flag calls at module level.";
const ANSWER = "It runs on every import.";
const DESCRIPTION_XML = `<description><overview>Adds three values.</overview>
<changed_path path="a.ts">Computes them.</changed_path></description>`;
const QUESTION = "/assize ask when does this run?";
const DISMISSAL = "false positive: compute is pure";
const INTERNAL_TEXT = "the customer's audit";

function replyAsModel(call) {
  if (call.agent === "learn") return createLearnReply(call, { check: LEARNED_RULE });
  if (call.text.includes("</user_question>")) return ANSWER;
  if (call.text.includes("<human_check>")) return DESCRIPTION_XML;
  if (call.agent !== "general") return undefined;
  return renderFindingsXml({ file: "a.ts", quote: "value1 = compute(1);", severity: "critical", rule: HOUSE_RULE });
}

test("a team reviews from a branch pipeline, asks, dismisses, learns a rule and reads the transcript", async () => {
  using app = await createGitLabProject({
    before: { ".assize.yml": `allow_secrets: [testdata/]\nrules:\n  - check: ${HOUSE_RULE}\n` },
    after: { "a.ts": generateCodeLines(3), "testdata/b.ts": `login("${ADDED_SECRET}");\n` },
    script: replyAsModel,
  });
  const { gitlab, mr, model } = app;
  const jobEnv = { ...getBranchJobEnv(gitlab, "feature"), ...model.env };
  async function runBranchJob() {
    model.calls.length = 0;
    const file = join(createTempDirectory(), "transcript.json");
    const args = ["--tier", "trivial", "--report", `transcript=${file}`];
    const { code, json } = await runReviewCommand(checkOutBranch(gitlab, "feature").dir, jobEnv, ...args);
    const transcript = await Bun.file(file).text();
    for (const privateText of [ADDED_SECRET, MODEL_API_KEY, jobEnv.GITLAB_TOKEN, INTERNAL_TEXT])
      expect(transcript).not.toContain(privateText);
    const explain = async (...words) => (await runAssize(["explain", "--transcript", file, ...words], "/")).stdout;
    return { code, json, transcript, explain, agents: model.calls.map(({ agent }) => agent) };
  }
  const listReplies = () => mr.notes.map(({ body }) => body).filter((body) => body.includes("assize:reply"));

  // The branch pipeline reviews and gates the merge request.
  mr.as("developer").comment("Please name the values.");
  mr.as("maintainer").comment(`Wait for ${INTERNAL_TEXT}.`).internal = true;
  const reviewJob = await runBranchJob();
  expect(reviewJob).toMatchObject({ code: 1, agents: ["general", "verifier"], json: { findings: { length: 1 } } });
  expect(reviewJob.transcript).toContain('login(\\"[MASKED]\\")');
  expect([app.summaries.length, mr.threads.length]).toEqual([1, 1]);
  const [thread] = mr.threads;
  const [{ id }] = reviewJob.json.findings;

  // Commands from an outsider, a bot, quoted text or an internal note do nothing.
  for (const command of [QUESTION, "/assize describe", "/assize review full"]) {
    for (const role of ["outsider", "other-bot"]) mr.as(role).comment(command);
    for (const body of [`> ${command}`, `\`\`\`\n${command}\n\`\`\``]) mr.as("maintainer").comment(body);
  }
  for (const role of ["outsider", "other-bot"]) mr.as(role).reply(thread, DISMISSAL);
  mr.as("maintainer").reply(thread, `> ${DISMISSAL}`);
  mr.as("maintainer").comment(`/assize ask what about ${INTERNAL_TEXT}?`).internal = true;
  mr.as("maintainer").reply(thread, `Does this affect ${INTERNAL_TEXT}?`).internal = true;
  expect(await runBranchJob()).toMatchObject({ code: 1, agents: [] });
  for (const reply of listReplies()) expect(reply).toStartWith("This critical finding is not dismissed.");
  const refusalCount = listReplies().length;

  // Members' commands are executed without another review.
  mr.as("author").reply(thread, `${QUESTION} It logs in with ${ADDED_SECRET}`);
  mr.as("developer").comment("/assize describe");
  mr.as("maintainer").reply(thread, DISMISSAL);
  const commandJob = await runBranchJob();
  expect(commandJob).toMatchObject({ code: 0, agents: ["review_coordinator", "review_coordinator"] });
  for (const { text } of model.calls) expect(text).toContain(`<house_rules>\n- In **: ${HOUSE_RULE}`);
  expect(listReplies().slice(refusalCount)).toEqual([
    expect.stringContaining("Dismissed by `maintainer`"),
    expect.stringMatching(/^> `author`: .*when does this run\?.*\n\nIt runs on every import\./),
    expect.stringMatching(/Adds three values\..*a\.ts.*Computes them\./s),
  ]);
  expect([mr.threads[0].resolved, mr.effects]).toEqual([true, []]);

  // The dismissal and a comment on another merge request become a proposed rule.
  mergeMergeRequest(gitlab, mr);
  mergeCommentedMergeRequest(gitlab, "Calling compute at module level is fine: it is pure.");
  const learnResult = await runLearnCommand(gitlab, model.env, "--open-mr");
  expect(learnResult).toMatchObject({ code: 0, stdout: expect.stringContaining(`+  - check: "${LEARNED_RULE}"`) });
  const learnPrompt = model.calls.at(-1).text;
  expect(learnPrompt.split(DISMISSAL.concat("\n"))).toHaveLength(2);
  for (const privateText of [ADDED_SECRET, INTERNAL_TEXT]) expect(learnPrompt).not.toContain(privateText);
  expect(gitlab.mergeRequests.at(-1).description).toContain(`[\`dismissal in merge request 1\`](${mr.url}#note_`);

  // Each job's transcript explains what that job decided.
  const [keptText, fileText, page] = await Promise.all([
    reviewJob.explain(id),
    reviewJob.explain("a.ts:3"),
    commandJob.explain("--html"),
  ]);
  for (const expected of ["Kept: the verifier confirmed it", "The general reviewer", `Rule: ${HOUSE_RULE}`])
    expect(keptText).toContain(expected);
  expect(fileText).toContain("They also received the human discussion");
  for (const expected of [`Dismissed by maintainer: ${DISMISSAL}`, ANSWER, "Adds three values."])
    expect(page).toContain(expected);
});
