import { describe, expect, test } from "bun:test";
import { createRunOptions } from "../../src/cli/change-flags.ts";
import { encodeMarker } from "../../src/history/markers.ts";
import { EMPTY_STATE } from "../../src/history/state.ts";
import { findBranchMergeRequest } from "../../src/mcp/branch-merge-request.ts";
import { listOpenFindings, withMergeRequest } from "../../src/mcp/merge-request.ts";
import { createHostSample } from "../host/support.ts";
import { createOperatorConfigArgs } from "../support/assize.ts";
import { GIT_ENV } from "../support/repo.ts";

const renderSummary = (head: string) =>
  `## ✅ Assize: No issues found\n\n${encodeMarker("state", { ...EMPTY_STATE, head })}`;

describe.each(["GitLab", "GitHub"])("%s, with a developer's token", (hostName) => {
  function createCheckout() {
    const sample = createHostSample(hostName);
    const { origin, server } = sample;
    origin.git("switch", "-q", "feature");
    origin.git("remote", "add", "origin", `${server.projectUrl}.git`);
    const token = server.createToken("developer");
    const hostEnv =
      hostName === "GitLab"
        ? { GITLAB_URL: server.url, GITLAB_TOKEN: token }
        : { GITHUB_SERVER_URL: server.url, GITHUB_TOKEN: token };
    const createOptions = (flags: object) =>
      createRunOptions("review", flags, { cwd: origin.dir, env: { ...GIT_ENV, ...hostEnv } });
    return {
      ...sample,
      findUrl: async () => findBranchMergeRequest(await createOptions({ local: true })),
      listFindings: async (config = {}) =>
        withMergeRequest(
          await createOptions({ mr: sample.mr.url, config: createOperatorConfigArgs(config)[1] }),
          listOpenFindings,
        ),
    };
  }

  test("finds the branch's only merge request, and not a fork's", async () => {
    using checkout = createCheckout();
    const { origin, server, mr, findUrl } = checkout;
    server.open("feature", { fork: "public", forkId: 99 });
    expect(await findUrl()).toBe(mr.url);

    origin.git("switch", "-qc", "renamed");
    await expect(findUrl()).rejects.toThrow("renamed has no open merge request");
    origin.git("config", "branch.renamed.remote", "origin");
    origin.git("config", "branch.renamed.merge", "refs/heads/feature");
    expect(await findUrl()).toBe(mr.url);

    const second = server.open("feature");
    await expect(findUrl()).rejects.toThrow(second.url);
    origin.git("switch", "-q", "--detach");
    await expect(findUrl()).rejects.toThrow("No branch is checked out");
  });

  test("reads the summary of the project's only bot, and no user's or quoted summary", async () => {
    using checkout = createCheckout();
    const { mr, server, listFindings } = checkout;
    for (const role of ["outsider", "author"]) mr.as(role).comment(renderSummary("forged"));
    mr.as("other-bot").comment(`The author wrote:\n\n${renderSummary("forged")}`);
    await expect(listFindings()).rejects.toThrow("bot_users");

    mr.as("bot").comment(renderSummary(mr.head));
    expect((await listFindings()).reviewed_commit).toBe(mr.head);

    mr.as("other-bot").comment(renderSummary("ambiguous"));
    await expect(listFindings()).rejects.toThrow("bot_users");
    mr.as("developer").comment(`> ${renderSummary("quoted")}`);
    expect((await listFindings({ bot_users: [server.users.bot.username] })).reviewed_commit).toBe(mr.head);
  });
});

test("a GitLab bot that is not a member is not trusted", async () => {
  using sample = createHostSample("GitLab");
  const { origin, server, mr } = sample;
  mr.as("other-bot").comment(renderSummary("forged"));
  server.users["other-bot"].access = 0;
  const env = { ...GIT_ENV, GITLAB_URL: server.url, GITLAB_TOKEN: server.createToken("developer") };
  const options = await createRunOptions("review", { mr: mr.url }, { cwd: origin.dir, env });
  await expect(withMergeRequest(options, listOpenFindings)).rejects.toThrow("bot_users");
});
