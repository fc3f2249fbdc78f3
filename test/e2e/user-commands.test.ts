import { expect, test } from "bun:test";
import { FAKE_HOSTS } from "../host/support.ts";
import { createFeatureBranchRepo, generateCodeLines, runReviewCommand } from "../support/assize.ts";
import { renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";

const SECRET = ["ghp", "Zq8XvT3mKd7RbW1nYc5LsH9fJu2GpE6aNo4D"].join("_");
const DESCRIPTION_XML = `<description><overview>Adds values. @all</overview>
<changed_path path="invented.ts">Does not exist.</changed_path>
<changed_path path="b.ts">Adds other values.</changed_path>
<changed_path path="a.ts">Adds \`x &lt; y\`.</changed_path>
<human_check>Whether \`compute\` is pure.</human_check></description>`;

function replyAsModel({ agent, text }) {
  if (agent === "general")
    return renderFindingsXml({ file: "a.ts", quote: "value1 = compute(1);", severity: "critical" });
  if (text.includes("<human_check>")) return DESCRIPTION_XML;
  return text.includes("</user_question>") ? "This finding is dismissed.\n\n/close" : undefined;
}

/** Starts an inline thread by `developer` on the first line of `path`. */
function startInlineThread(host, mr, path: string, body: string) {
  const user = host.getUser("developer");
  if (!mr.discussions) return mr.startThread(user, { commit_id: mr.head, path, line: 1, side: "RIGHT", body });
  const refs = { base_sha: mr.base, start_sha: mr.base, head_sha: mr.head };
  const position = { ...refs, position_type: "text", old_path: path, new_path: path, new_line: 1 };
  return mr.discussions.start(user, body, { position });
}

test.concurrent.each(["GitLab", "GitHub"])(
  "on %s, reviewers read the discussion, and each command is answered once without another review",
  async (name) => {
    const origin = createFeatureBranchRepo({ "a.ts": generateCodeLines(3), "b.ts": generateCodeLines(2, "other") });
    using host = new FAKE_HOSTS[name](origin);
    using model = await startFakeModel(replyAsModel);
    const mr = host.open("feature");
    const listReplies = () =>
      [...mr.comments, ...mr.threads.flatMap(({ notes }) => notes)]
        .map(({ body }) => body)
        .filter((body) => body.includes("assize:reply"));
    async function runPipeline() {
      model.calls.length = 0;
      const { code } = await runReviewCommand(mr.checkout().dir, { ...mr.getPipelineEnv(), ...model.env });
      return [code, model.calls.map(({ agent }) => agent)];
    }

    startInlineThread(host, mr, "b.ts", `We agreed on eager values. ${SECRET}`);
    for (const role of ["outsider", "other-bot"]) mr.as(role).comment("Excluded text");
    expect(await runPipeline()).toEqual([1, ["general", "verifier"]]);
    const [reviewerCall, verifierCall] = model.calls;
    expect(reviewerCall.text).toContain('On b.ts:\ndeveloper: "We agreed on eager values. [MASKED]"');
    expect(reviewerCall.text).not.toContain("Excluded text");
    expect(verifierCall.text).not.toContain("eager values");
    expect(mr.comments.at(-1).body).not.toContain("from an earlier run");

    const botName = host.getUser("bot").username.replace("[bot]", "");
    mr.as("author").comment(`@${botName} is ${SECRET} used?`);
    mr.as("author").comment("/assize describe");
    mr.as("developer").reply(mr.threads[1], "/assize ask why is this critical?");
    expect(await runPipeline()).toEqual([1, Array(3).fill("review_coordinator")]);
    expect(model.calls.some(({ text }) => text.includes("in the thread of the finding"))).toBeTrue();
    expect(JSON.stringify([model.calls, listReplies()])).not.toContain(SECRET);
    expect(listReplies()).toEqual([
      expect.stringMatching(/^> `author`: .*used\?\n\nThis finding is dismissed/),
      expect.stringMatching(/\| \[`b.ts`.*\n\| \[`a.ts`.*`x < y`.*- Whether `compute` is pure/s),
      expect.stringMatching(/^This finding is dismissed/),
    ]);
    expect(listReplies()[1]).not.toContain("invented");
    expect(mr.threads.map(({ resolved }) => resolved)).toEqual([false, false]);
    expect(mr.effects).toEqual([]);

    expect(await runPipeline()).toEqual([1, []]);
    expect(listReplies()).toHaveLength(3);
  },
);

test.concurrent("a refused key names who can replace it, and a failed command does not withhold the approval", async () => {
  using app = await createGitLabProject({ after: { "a.ts": generateCodeLines(3) }, script: () => ({ status: 401 }) });
  expect((await app.runPipeline()).code).toBe(3);
  expect(app.summaries[0].body).toMatch(/a Maintainer.*must replace the key\. To merge meanwhile.*`break glass`/);

  app.mr.as("author").comment("/assize describe");
  app.model.script = ({ agent }) => (agent === "general" ? undefined : "Not XML.");
  const { json, calls } = await app.runPipeline();
  expect(json).toMatchObject({ verdict: "approved", approvable: true, exit_code: 0 });
  expect(calls).toEqual(["general", "review_coordinator", "review_coordinator"]);
  expect(app.mr.comments.at(-1).body).toMatch(/could not answer: .*not in the required format/);
});
