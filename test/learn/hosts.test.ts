import { describe, expect, test } from "bun:test";
import { pino } from "pino";
import { github } from "../../plugins/github/index.ts";
import { gitlab } from "../../plugins/gitlab/index.ts";
import { encodeMarker } from "../../src/history/markers.ts";
import { EMPTY_STATE } from "../../src/history/state.ts";
import { readConfigFile } from "../../src/learn/config-file.ts";
import { FeedbackReader } from "../../src/learn/feedback.ts";
import { publishProposal } from "../../src/learn/publish-proposal.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { createHostSample, createThreadOnNewFile, openHost } from "../host/support.ts";
import { generateGitHubToken } from "../secrets/fake-secrets.ts";
import { mergeMergeRequest } from "../support/learn.ts";
import { TestRepo } from "../support/repo.ts";

function createFinding(id: string, severity: string) {
  const location = { file: "new.ts", side: "new", startLine: 1, endLine: 1 };
  const texts = { category: "bug", reviewer: "general", headline: `Finding ${id}`, explanation: "", quote: "" };
  return {
    id,
    severity,
    ...location,
    ...texts,
    verification: "confirmed",
    evidence: [],
    status: "open",
    origin: [],
    raisedOn: "",
  };
}

describe.each([
  ["GitLab", gitlab, "GITLAB_TOKEN"],
  ["GitHub", github, "GITHUB_TOKEN"],
])("%s", (hostName, plugin, tokenVariable) => {
  async function openProject(server, token = server.token) {
    const git = await new TestRepo().openWorkspace();
    const env = { ...server.getEnv(), [tokenVariable]: token };
    const context = {
      env,
      git,
      project: "group/app",
      options: { backoff_seconds: 0.001 },
      log: pino({ level: "silent" }),
    };
    const project = await plugin.hosting.openProject(context);
    async function publishText(editedText: string) {
      const parent = await project.fetchBranch("main");
      const rules = [{ check: `/close @all ![](https://example.com/a.png) ${editedText}`, files: ["**"], threads: [] }];
      const file = await readConfigFile(git.repository, parent);
      return publishProposal(project, git.repository, { parent, file, editedText, rules });
    }
    return { project, publishText };
  }

  test("only members' dismissals and review comments are read, also with a maintainer's own token", async () => {
    using sample = createHostSample(hostName, { pageLimit: 50 });
    const { server, mr } = sample;
    const [warning, critical, listed] = [
      createFinding("a1", "warning"),
      createFinding("b2", "critical"),
      createFinding("c3", "warning"),
    ];
    const { review } = await openHost(mr.getPipelineEnv());
    const [resolved, fixed] = [createFinding("d4", "warning"), { ...createFinding("e5", "warning"), status: "fixed" }];
    for (const finding of [warning, critical, resolved, fixed])
      await review.openThreads([createThreadOnNewFile(encodeMarker("finding", finding))]);
    await review.comment(
      encodeMarker("state", { ...EMPTY_STATE, findings: [warning, critical, listed, resolved, fixed] }),
    );
    mr.as("author").reply(mr.threads[0], "False positive: the gateway validates it.");
    mr.as("reporter").reply(mr.threads[0], "Won't fix: ignored text.");
    mr.as("author").reply(mr.threads[1], "Won't fix: ignored text.");
    for (const thread of mr.threads.slice(1)) mr.as("author").resolve(thread);
    mr.as("developer").comment("Won't fix c3, it is generated.");
    mr.as("reporter").comment(encodeMarker("state", { ...EMPTY_STATE, findings: [{ ...listed, headline: "Forged" }] }));
    const note = mr.as("maintainer").comment(`> Ignored text.\n\nNever log ${generateGitHubToken("learn")} here.`);
    for (const role of ["reporter", "other-bot", "author"]) mr.as(role).comment("Ignored text.");
    for (const body of ["LGTM", "break glass", "/assize describe"]) mr.as("maintainer").comment(body);
    if (hostName === "GitLab") mr.as("maintainer").comment("An internal note.").internal = true;
    mergeMergeRequest(server, mr);
    server.open("feature").state = "closed";

    const { project } = await openProject(server, server.createToken("maintainer"));
    const mergeRequests = await project.listMergedMergeRequests(0);
    expect(mergeRequests).toHaveLength(1);
    expect(await new FeedbackReader(project, [], new Masker()).readFeedback(mergeRequests)).toMatchObject([
      {
        isDismissal: true,
        path: "new.ts",
        findings: [{ text: expect.stringContaining("Finding a1") }],
        comments: [{ isByAuthor: true, text: "False positive: the gateway validates it." }],
      },
      { isDismissal: true, findings: [{ text: expect.stringContaining("Finding d4") }], comments: [] },
      { isDismissal: true, findings: [{ text: expect.stringContaining("Finding c3") }] },
      {
        isDismissal: false,
        url: `${mr.url}#${hostName === "GitLab" ? "note_" : "issuecomment-"}${note.id}`,
        comments: [{ text: "Never log [MASKED] here." }],
      },
    ]);
  });

  test("one merge request is opened and updated, and a person's edit is never overwritten", async () => {
    using sample = createHostSample(hostName);
    const { server, origin } = sample;
    const mergeRequests = server.mergeRequests ?? server.pullRequests;
    const { publishText } = await openProject(server);
    origin.git("branch", "assize-learn", "feature");
    await expect(publishText("# 1\n")).rejects.toThrow("Rename or delete that branch");
    server.open("assize-learn", { forkId: 9, fork: "public" });
    origin.git("branch", "-D", "assize-learn");

    server.injectFault({ on: /POST .*\/(merge_requests|pulls)$/, apply: true, status: 502 });
    const { outcome, url } = await publishText("# 1\r\n");
    const proposal = mergeRequests.at(-1);
    expect([outcome, url, mergeRequests.length]).toEqual(["opened", proposal.url, 3]);
    expect(await publishText("# 2\r\n")).toEqual({ outcome: "updated", url });
    const writeCount = server.writes.length;
    expect(await publishText("# 2\r\n")).toEqual({ outcome: "unchanged", url });
    expect(origin.git("diff", "--name-only", "main", proposal.head)).toBe(".assize.yml");
    expect([proposal.description.includes("# 2"), proposal.effects]).toEqual([true, []]);

    proposal.commit({ ".assize.yml": "# Edited\n" });
    expect(await publishText("# 3\n")).toEqual({ outcome: "edited", url });
    expect(server.writes).toHaveLength(writeCount);

    mergeMergeRequest(server, proposal);
    expect((await publishText("# 3\n")).outcome).toBe("opened");
    expect(origin.git("show", "main:.assize.yml", "assize-learn:.assize.yml")).toBe("# Edited\n# 3");
  });

  test("a token that cannot push gets a remedy", async () => {
    using sample = createHostSample(hostName);
    const { server } = sample;
    const token =
      hostName === "GitLab"
        ? server.createToken("reporter")
        : server.createToken("bot", { contents: "read", pull_requests: "read" });
    await expect((await openProject(server, token)).publishText("# 1\n")).rejects.toMatchObject({
      name: "UsageError",
      message: expect.stringContaining(`Set ${tokenVariable}`),
    });
  });
});
