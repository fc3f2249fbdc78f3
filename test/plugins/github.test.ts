import { describe, expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { resolveInstance } from "../../plugins/github/locate.ts";
import { findBreakGlassOverride } from "../../src/history/break-glass.ts";
import { decodeMarker, encodeMarker } from "../../src/history/markers.ts";
import { parseMergeRequestRecord } from "../../src/history/record.ts";
import { EMPTY_STATE } from "../../src/history/state.ts";
import { ReadOnlyError } from "../../src/host/host.ts";
import { ThreadPublisher } from "../../src/publish/thread-publisher.ts";
import {
  bootstrapHost,
  captureRejection,
  commitToBranch,
  createHostSample,
  createNewThread,
  createThreadOnNewFile,
  getHostUser,
  openHost,
  openHostSample,
} from "../host/support.ts";
import { FakeGitHub } from "../support/github/index.ts";

const openGitHubSample = (options = {}) => openHostSample("GitHub", options);
const PULL_REQUEST_URL = "https://github.example.com/a/b/pull/3";
const PULL_REQUEST_JOB_ENV = { GITHUB_EVENT_NAME: "pull_request" };

describe("finding the pull request", () => {
  test.each([
    [PULL_REQUEST_JOB_ENV, {}, "github"],
    [{ GITHUB_EVENT_NAME: "push" }, {}, "local"],
    [PULL_REQUEST_JOB_ENV, { local: true }, "local"],
    [PULL_REQUEST_JOB_ENV, { mr: "https://gitlab.example.com/a/b/-/merge_requests/3" }, "gitlab"],
    ...["", "/files", "?w=1", "#issuecomment-2"].map((suffix) => [{}, { mr: PULL_REQUEST_URL + suffix }, "github"]),
  ])("with %j and %j the host is %s", async (env, request, name) => {
    expect((await bootstrapHost(env, request)).host.name).toBe(name);
  });

  test("the token is masked in a local review too, as git sends it as well", async () => {
    const token = `made-up-${crypto.randomUUID()}`;
    const { masker } = await bootstrapHost({ GITHUB_TOKEN: `${token}\n` });
    expect(masker.maskKnownSecrets(`${token} ${btoa(`x-access-token:${token}`)}`)).toBe("[MASKED] [MASKED]");
  });

  test.each([
    [{}, "https://github.com", "https://api.github.com"],
    [{ GITHUB_API_URL: "https://api.github.com/" }, "https://github.com", "https://api.github.com"],
    [{ GITHUB_SERVER_URL: "Acme.ghe.com" }, "https://acme.ghe.com", "https://api.acme.ghe.com"],
    [{ GITHUB_SERVER_URL: "git.example.com/" }, "https://git.example.com", "https://git.example.com/api/v3"],
    [{ GITHUB_API_URL: "https://git.example.com/api/v3" }, "https://git.example.com", "https://git.example.com/api/v3"],
  ])("%j resolves to %s", (env, webUrl, apiUrl) => {
    expect(resolveInstance(env)).toEqual({ webUrl, apiUrl });
  });

  test("every event identifies the pull request, and all except issue_comment identify the commit, also with --mr", async () => {
    using sample = createHostSample("GitHub");
    const { mr } = sample;
    const events = ["pull_request", "pull_request_target", "pull_request_review", "pull_request_review_comment"];
    const [commentEnv, ...jobEnvs] = ["issue_comment", ...events].map((event) => mr.getPipelineEnv(event));
    for (const env of jobEnvs) expect((await openHost(env)).review.head).toBe(mr.head);
    mr.commit({ "x.ts": "1\n" });
    expect((await openHost(commentEnv)).review).toMatchObject({
      head: mr.head,
      rerunHint: expect.stringContaining("`Assize`"),
    });
    const request = { mr: mr.url.replace("group", "Group") };
    expect((await captureRejection(openHost(jobEnvs[0], { request }))).message).toMatch(
      /is still at \w{8}, but this job is for/,
    );
  });

  test("a comment on an issue or an unreadable event is an error, not a local review", async () => {
    using sample = createHostSample("GitHub");
    const env = sample.mr.getPipelineEnv("issue_comment");
    const issueEvent = JSON.stringify({ repository: sample.server.repository, issue: { number: 1 } });
    for (const [event, expectedMessage] of [
      [issueEvent, "on an issue"],
      ["{}", "GITHUB_EVENT_PATH"],
      ["", "GITHUB_EVENT_PATH"],
    ]) {
      writeFileSync(env.GITHUB_EVENT_PATH, event);
      expect(await captureRejection(openHost(env))).toMatchObject({
        name: "UsageError",
        message: expect.stringContaining(expectedMessage),
      });
    }
  });

  test("issues from other repositories are excluded, and file URLs include line ranges", async () => {
    using sample = await openGitHubSample({
      mr: { closes: [{ title: "Ours" }, { title: "Private", project: "group/secret" }] },
    });
    expect(await sample.subject.linkedIssues()).toEqual([{ title: "Ours", description: "" }]);
    expect(sample.review.dialect.fileUrl("abc", "x/a (1)#.md", { start: 2, end: 4 })).toBe(
      `${sample.server.projectUrl}/blob/abc/x/a%20%281%29%23.md?plain=1#L2-L4`,
    );
  });

  test("a next page on another server is not followed", async () => {
    using sample = await openGitHubSample();
    using otherServer = new FakeGitHub(sample.origin);
    sample.server.nextPageOrigin = otherServer.url;
    expect((await captureRejection(sample.review.openThreads([createThreadOnNewFile("Finding")]))).message).toContain(
      "sent only to",
    );
    expect(otherServer.requests).toEqual([]);
  });
});

describe("inline comments", () => {
  const getThreadPositions = (mr) =>
    mr.threads.map(({ body, position }) => [body, position.start_line, position.line ?? position.subject_type]);

  test("are posted in one review; a comment outside the hunks moves to the nearest position and uses its fallback body", async () => {
    using sample = await openGitHubSample();
    const { review, mr, server } = sample;
    await review.openThreads([
      createNewThread("Range", "app.ts", ["added", 4, 4], ["added", 4, 5]),
      createNewThread("Outside", "app.ts", ["context", 19, 20]),
      createNewThread("Partly outside", "app.ts", ["context", 12, 13], ["context", 19, 20]),
      createNewThread("Removed", "app.ts", ["removed", 10, 12]),
    ]);
    expect(getThreadPositions(mr)).toEqual([
      ["Range", 4, 5],
      ["Partly outside, elsewhere", undefined, 13],
      ["Removed", undefined, 10],
      ["Outside, elsewhere", undefined, "file"],
    ]);
    expect(server.writes.map(({ status, path }) => [status, path.split("/").at(-1)])).toEqual([
      [200, "reviews"],
      [201, "comments"],
    ]);
  });

  test("are posted individually when GitHub rejects the review", async () => {
    using sample = await openGitHubSample();
    const { review, mr, server } = sample;
    server.injectFault({ on: ({ params }) => JSON.stringify(params).includes('"Bad"'), status: 422, times: 2 });
    await review.openThreads([createThreadOnNewFile("Bad"), createThreadOnNewFile("Good")]);
    expect(getThreadPositions(mr)).toEqual([
      ["Bad, elsewhere", undefined, "file"],
      ["Good", undefined, 1],
    ]);
  });

  test("a submitted review's body is read, a draft is not, and a reply in the conversation becomes a comment", async () => {
    using sample = await openGitHubSample();
    const { review, mr } = sample;
    const comments = [{ path: "new.ts", line: 1, side: "RIGHT", body: "Draft" }];
    mr.as("developer").review({ body: "Not sent", comments });
    mr.as("maintainer").review({ event: "COMMENT", body: "break glass" });
    await review.setApproved(true);
    await review.reply((await review.threads())[0].id, "Seen");
    expect((await review.threads()).map(({ comments }) => comments.map(({ body }) => body))).toEqual([
      ["break glass"],
      ["Seen"],
    ]);
  });
});

describe("trust", () => {
  test("a comment edited by another user has no trusted author, so it provides no state and no role", async () => {
    using sample = await openGitHubSample();
    const { review, mr } = sample;
    const encodeStateMarker = (head: string) => encodeMarker("state", { ...EMPTY_STATE, head });
    await review.comment(encodeStateMarker("true"));
    expect(parseMergeRequestRecord(await review.threads(), review.self, []).state.head).toBe("true");
    mr.as("author").edit(mr.comments[0], encodeStateMarker("forged"));
    mr.as("author").edit(mr.as("maintainer").comment("Hello"), "false positive");
    const threads = await review.threads();
    expect(parseMergeRequestRecord(threads, review.self, [review.self.username]).state.head).toBe("");
    expect(await review.roleOf(threads[1].comments[0].author)).toBe("other");
  });

  test("an app or a reassigned username does not get the role of the user with that name; custom roles are recognized", async () => {
    using sample = await openGitHubSample();
    const { review, mr, server } = sample;
    mr.as("other-bot").comment("Hello");
    expect((await review.threads())[0].comments[0].author.username).toBe("maintainer[bot]");
    expect(await review.roleOf({ id: "999", username: "owner" })).toBe("other");
    server.users.maintainer.customRole = "release-manager";
    expect(await review.roleOf(getHostUser(server, "maintainer"))).toBe("maintainer");
  });

  test("another workflow's approval is kept, and the bot's approval is dismissed even if its marker was removed", async () => {
    using sample = await openGitHubSample();
    const { review, mr } = sample;
    mr.as("bot").approve();
    await review.setApproved(true);
    mr.as("author").edit(mr.reviews[1], "Fine");
    await review.setApproved(false);
    expect(mr.reviews.map(({ state }) => state)).toEqual(["APPROVED", "DISMISSED"]);
  });
});

describe("break glass", () => {
  async function findOverridingUser(mr) {
    const { review } = await openHost(mr.getPipelineEnv("issue_comment"));
    const record = parseMergeRequestRecord(await review.threads(), review.self, []);
    return (
      await findBreakGlassOverride(
        record,
        review,
        async (earlierVersion, currentVersion) => earlierVersion.head === currentVersion.head,
      )
    ).by;
  }

  test.each([
    ["a push", (mr) => mr.commit({ "x.ts": "1\n" })],
    ["a change of target", (mr) => mr.retarget("release")],
    ["reopening", (mr, server) => mr.events.push({ type: "ReopenedEvent", createdAt: server.advanceClock() })],
  ])("must be requested again after %s", async (_, updatePullRequest) => {
    using sample = createHostSample("GitHub", {}, { fork: "public" });
    const { mr, server, origin } = sample;
    commitToBranch(origin, "release", { "other.ts": "1\n" }, "main");
    mr.as("maintainer").comment("break glass");
    expect(await findOverridingUser(mr)).toBe("maintainer");
    updatePullRequest(mr, server);
    expect(await findOverridingUser(mr)).toBeUndefined();
    mr.as("owner").comment("break glass");
    expect(await findOverridingUser(mr)).toBe("owner");
  });

  test("does not apply to a push in the same second, or across a version that no longer exists", async () => {
    using sample = createHostSample("GitHub");
    const { mr, server } = sample;
    const comment = mr.as("maintainer").comment("break glass");
    mr.pushes.unshift(
      { ...mr.pushes[0], createdAt: server.advanceClock() },
      { head: "1".repeat(40), createdAt: mr.pushes[0].createdAt },
    );
    expect(await findOverridingUser(mr)).toBeUndefined();
    mr.commit({ "x.ts": "1\n" });
    comment.createdAt = mr.pushes[0].createdAt;
    expect(await findOverridingUser(mr)).toBeUndefined();
  });

  test.each(["is ignored when the pushes of a %s fork cannot be read", "deleted"])(
    "does not break where the pushes of a %s fork cannot be read",
    async (fork) => {
      using sample = createHostSample("GitHub", {}, { fork });
      sample.mr.as("maintainer").comment("break glass");
      expect(await findOverridingUser(sample.mr)).toBeUndefined();
    },
  );
});

describe("a token with reduced permissions", () => {
  test("reports each missing permission", async () => {
    using sample = createHostSample("GitHub");
    const { server, mr } = sample;
    const GITHUB_TOKEN = server.createToken("bot", { contents: "read", pull_requests: "write" });
    const { review } = await openHost({ ...mr.getPipelineEnv(), GITHUB_TOKEN });
    Object.assign(server.settings, { actionsMayApprove: false, dismissalsRestricted: true });
    await review.openThreads([createThreadOnNewFile("Finding")]);
    await review.setChangesRequested(true);
    expect(await review.setResolved(mr.threads[0].id, true)).toContain("contents: write");
    expect(await review.setApproved(true)).toContain("setting");
    expect(await review.setChangesRequested(false)).toContain("dismiss");
    expect((await captureRejection(review.setStatus("running", "Reviewing"))).message).toContain("statuses: write");
  });

  test.each([
    ["public", "pull_request", "author", true],
    ["public", "pull_request_review_comment", "author", true],
    [undefined, "pull_request", "dependabot[bot]", true],
    [undefined, "pull_request", "author", false],
    ["public", "pull_request_target", "author", false],
  ])("fork %s, event %s, started by %s: is read-only by design: %p", async (fork, event, GITHUB_ACTOR, expected) => {
    using sample = createHostSample("GitHub", {}, { fork });
    const GITHUB_TOKEN = sample.server.createToken("bot", { contents: "read", pull_requests: "read" });
    const { review } = await openHost({ ...sample.mr.getPipelineEnv(event), GITHUB_TOKEN, GITHUB_ACTOR });
    expect((await captureRejection(review.comment("Summary"))) instanceof ReadOnlyError).toBe(expected);
  });
});

describe("the status context", () => {
  async function listContexts(target: string, rulesetBranches: string[]) {
    using sample = createHostSample("GitHub");
    const { origin, server, mr } = sample;
    origin.git("branch", "release/1", "main");
    server.requiredChecks.rulesets.push("assize");
    for (const branch of rulesetBranches) server.rulesetBranches.add(branch);
    mr.retarget(target);
    await (await openHost(mr.getPipelineEnv())).review.setStatus("success", "No issues found");
    return server.statuses.map(({ context }) => context);
  }

  test("a review against another branch does not set the status that the default branch requires", async () => {
    expect(await listContexts("main", [])).toEqual(["assize"]);
    expect(await listContexts("release/1", [])).toEqual(["assize/release/1"]);
  });

  test("another branch that requires the status assize receives it", async () => {
    expect(await listContexts("release/1", ["release/1"])).toEqual(["assize/release/1", "assize"]);
  });
});

describe("limits", () => {
  test.each([
    [403, { message: "You have exceeded a secondary rate limit." }],
    [422, { message: "Validation Failed", errors: [{ message: "was submitted too quickly" }] }],
  ])("a secondary rate limit with status %d is retried after 240 times backoff_seconds", async (status, json) => {
    using sample = await openGitHubSample();
    sample.server.injectFault({ on: "write", status, json });
    await sample.review.openThreads([createThreadOnNewFile("Finding")]);
    expect(sample.warnings).toEqual([expect.stringContaining("Trying again in 0.24 s")]);
    expect(sample.mr.reviews).toHaveLength(1);
  });

  test("an exhausted hourly rate limit throws without waiting and is not treated as a permission error", async () => {
    using sample = await openGitHubSample();
    sample.server.exhaustedUntil = Date.now() + 1_800_000;
    for (const sendRequest of [() => sample.review.setApproved(true), () => sample.review.isCurrent()])
      expect((await captureRejection(sendRequest())).message).toMatch(/asked to wait 1[78]\d\d s/);
  });

  test("a finding too large for one comment still gets its thread", async () => {
    using sample = await openGitHubSample();
    const { review, subject, git, mr } = sample;
    const { base, head } = await subject.revisions();
    const location = { file: "new.ts", side: "new", startLine: 1, endLine: 1 };
    const randomText = randomBytes(60_000).toString("base64");
    const texts = { headline: "Large", explanation: randomText, quote: randomText, suggestedCode: randomText };
    const labels = { id: "f1", severity: "critical", category: "bug", reviewer: "general", verification: "confirmed" };
    const finding = { ...location, ...texts, ...labels, evidence: [], status: "open", origin: [], raisedOn: "" };
    const runResult = {
      review: { commits: { base, head }, renamedFrom: {} },
      state: { findings: [finding] },
      config: { threads: { max_warnings: 0 } },
      change: { files: await git.repository.diffRevisions(base, head) },
      rejections: [],
    };
    for (const write of new ThreadPublisher(
      review,
      runResult,
      parseMergeRequestRecord([], review.self, []),
      "blocking",
    ).planWrites())
      await write();
    expect(decodeMarker("finding", mr.threads[0].body)).toMatchObject({ id: "f1", severity: "critical" });
  });

  test("writes are serialized, and a status description may contain emoji", async () => {
    using sample = await openGitHubSample();
    const writeCounts = [];
    const recordWriteCount = () => Bun.sleep(20).then(() => writeCounts.push(sample.server.writes.length));
    sample.server.injectFault({ on: "write", times: 3, call: recordWriteCount });
    await Promise.all([1, 2, 3].map(() => sample.review.setStatus("failed", "🛑 Blocked")));
    expect(writeCounts).toEqual([1, 2, 3]);
  });
});
