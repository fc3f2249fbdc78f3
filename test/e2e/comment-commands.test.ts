import { expect, test } from "bun:test";
import { createOperatorConfigArgs, generateCodeLines, runReviewCommand, startAssize } from "../support/assize.ts";
import { createVerifierReply, renderFindingsXml } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";
import { createTempDirectory } from "../support/repo.ts";

const createFindingOnLine = (lineNumber: number, overrides = {}) => ({
  file: "a.ts",
  quote: `value${lineNumber} = compute(${lineNumber});`,
  headline: `Defect ${lineNumber}`,
  ...overrides,
});
const CRITICAL = { severity: "critical" };
const createReviewerScript =
  (...findings) =>
  (call) =>
    call.agent === "general" ? renderFindingsXml(...findings) : undefined;
const findThread = (app, lineNumber: number) =>
  app.mr.threads.find(({ body }) => body.includes(`Defect ${lineNumber}`));

test.concurrent("authorized dismissals apply and persist, unauthorized ones are rejected, and disagreements get a reply", async () => {
  using app = await createGitLabProject({
    after: { "a.ts": `${generateCodeLines(7)}assertPositive(value1, value4);\n` },
    script: createReviewerScript(
      createFindingOnLine(1, CRITICAL),
      createFindingOnLine(2),
      createFindingOnLine(3),
      createFindingOnLine(4),
      createFindingOnLine(5, { severity: "suggestion" }),
    ),
  });
  const firstRun = await app.runPipeline();
  expect(app.mr.threads).toHaveLength(4);
  const [author, developer] = [app.mr.as("author"), app.mr.as("developer")];

  author.resolve(findThread(app, 2));
  author.reply(findThread(app, 3), "Won’t fix, intentional: the values are seeded on purpose");
  author.reply(findThread(app, 4), "Thanks, will do.");
  author.comment(`acknowledged ${firstRun.json.findings[4].id}`);
  for (const role of ["author", "reporter", "other-bot"]) app.mr.as(role).reply(findThread(app, 1), "false positive");
  developer.reply(findThread(app, 1), "Agreed.");
  const afterCommands = await app.runPipeline();
  expect([afterCommands.code, afterCommands.calls]).toEqual([1, []]);
  expect(afterCommands.json.findings.map(({ headline }) => headline)).toEqual(["Defect 1", "Defect 4"]);
  expect(findThread(app, 1).notes.filter(({ body }) => body.includes("is not dismissed"))).toHaveLength(3);
  expect(findThread(app, 3).resolved).toBeTrue();
  expect(app.summaries[0].body).toMatch(/\.assize\.yml.*rules:.*seeded on purpose/s);

  for (const lineNumber of [1, 4]) author.reply(findThread(app, lineNumber), "I disagree: line 8 guards this.");
  app.model.script = (call) =>
    createVerifierReply(call, () => ({
      verdict: "refuted",
      reason: "You are right.",
      mitigation: [{ file_path: "a.ts", quoted_code: "assertPositive(value1, value4);" }],
    }));
  const afterReplies = await app.runPipeline();
  expect([afterReplies.code, afterReplies.calls]).toEqual([1, ["review_coordinator", "review_coordinator"]]);
  expect(findThread(app, 1).notes.at(-1).body).toMatch(/You are right.*recommend dismissing/s);
  expect(findThread(app, 4)).toMatchObject({ resolved: true, notes: { length: 4 } });

  developer.reply(findThread(app, 1), "**False positive**: guarded below");
  const afterDismissal = await app.runPipeline();
  expect([afterDismissal.code, afterDismissal.json.verdict, afterDismissal.calls]).toEqual([0, "approved", []]);
  expect(app.mr.changesRequestedBy).toEqual([]);

  app.model.script = createReviewerScript(
    createFindingOnLine(1, { ...CRITICAL, headline: "Reworded headline" }),
    createFindingOnLine(2),
    createFindingOnLine(3),
  );
  const fullReview = await app.runPipeline({ args: ["--full"] });
  expect([fullReview.code, fullReview.json.findings]).toEqual([0, []]);
  expect(app.mr.threads.map(({ resolved }) => resolved)).toEqual([true, true, true, true]);
});

test.concurrent("break glass works with invalid configuration, persists across a rebase, and does not apply to a new change", async () => {
  using app = await createGitLabProject({
    before: { ".assize.yml": "gate: [broken\n" },
    after: { "a.py": "if ok:\n    run()\n    done()\n" },
  });
  const invalidConfigOptions = {
    env: { ASSIZE_BASE_URL: undefined, ASSIZE_CONFIG_URL: `${app.gitlab.url}/nowhere` },
    args: createOperatorConfigArgs("not: [valid"),
  };
  app.mr.as("author").comment("break glass");
  app.mr.as("maintainer").edit(app.mr.as("maintainer").comment("hello"), "break glass");
  expect((await app.runPipeline(invalidConfigOptions)).code).toBe(2);

  app.mr.as("developer").comment("Break glass: the site is down");
  app.rebaseOntoNewCommit({ "other.ts": generateCodeLines(2) });
  const overridden = await app.runPipeline(invalidConfigOptions);
  expect(overridden).toMatchObject({ code: 0, calls: [], json: { verdict: "overridden", overridden_by: "developer" } });
  expect(app.summaries[0].body).toContain("`developer` overrode this review with break glass");
  const removeFault = app.gitlab.injectFault({
    on: (request) => request.write,
    status: 400,
    times: Number.POSITIVE_INFINITY,
  });
  expect((await app.runPipeline(invalidConfigOptions)).code).toBe(0);
  removeFault();

  app.origin.git("switch", "-q", "main");
  app.origin.commit({ ".assize.yml": null });
  // A whitespace-only change, which GitLab's patch id ignores.
  app.mr.commit({ "a.py": "if ok:\n    run()\ndone()\n" });
  const reviewed = await app.runPipeline();
  expect([reviewed.json.verdict, reviewed.calls]).toEqual(["approved", ["general"]]);
  expect(reviewed.json.notices).toEqual([]);
  expect(app.summaries[0].body).toMatch(/`developer` used break glass .* does not apply .* the site is down/);
});

test.concurrent("threads are placed on added, removed and unchanged lines, ranges and renamed files; a finding whose thread is rejected stays in the summary", async () => {
  const before = generateCodeLines(30);
  using app = await createGitLabProject({
    server: { tier: "free" },
    before: { "old.ts": before },
    after: {
      "old.ts": null,
      "a.ts": before
        .replace("export const value10 = compute(10);\n", "")
        .replace("export const value3 ", "first();\nsecond();\nexport const value3 "),
    },
    script: createReviewerScript(
      createFindingOnLine(10, CRITICAL),
      createFindingOnLine(25, CRITICAL),
      createFindingOnLine(2, { ...CRITICAL, quote: "value2 = compute(2);\nfirst();\nsecond();" }),
      createFindingOnLine(4, CRITICAL),
      ...[5, 6, 7].map((lineNumber) => createFindingOnLine(lineNumber)),
    ),
  });
  app.gitlab.injectFault({
    on: ({ params }) => String(params.body).startsWith("**Critical: Defect 4"),
    status: 400,
    json: { message: '400 Bad request - Note {:line_code=>["must be a valid line code"]}' },
    times: 9,
  });
  const args = createOperatorConfigArgs({ threads: { max_warnings: 2 } });
  const { code, json } = await app.runPipeline({ args });

  expect(code).toBe(1);
  expect(findThread(app, 10).position).toMatchObject({
    old_path: "old.ts",
    new_path: "a.ts",
    old_line: 10,
    new_line: null,
  });
  expect(findThread(app, 25).position).toMatchObject({ old_line: 25, new_line: 26 });
  expect(findThread(app, 2).position).toMatchObject({ new_line: 4, line_range: { start: { new_line: 2 } } });
  expect(app.mr.threads).toHaveLength(5);
  expect(app.summaries[0].body).toMatch(/Defect 4.*Defect 7/s);
  expect(json.notices).toEqual([expect.stringMatching(/request/i)]);

  app.gitlab.settings.only_allow_merge_if_all_discussions_are_resolved = true;
  const advisory = await app.runPipeline({ args: [...args, "--gate", "advisory"] });
  expect([advisory.code, advisory.json.verdict, advisory.json.notices]).toEqual([0, "significant_concerns", []]);
  expect(app.mr.threads.filter(({ resolved }) => !resolved)).toEqual([]);
});

test.concurrent("the next run completes a run that was killed between two writes; forged or corrupt state does not unblock the merge", async () => {
  using app = await createGitLabProject({
    after: { "a.ts": generateCodeLines(8) },
    script: createReviewerScript(createFindingOnLine(1, CRITICAL), createFindingOnLine(2), createFindingOnLine(3)),
  });
  const { child, finished } = startAssize(["review"], app.mr.checkout().dir, {
    ...app.mr.getPipelineEnv(),
    ...app.model.env,
  });
  const killProcess = async () => {
    child.kill("SIGKILL");
    await finished;
  };
  app.gitlab.injectFault({ on: /POST .*discussions$/, call: killProcess });
  await finished;
  expect(await app.runPipeline()).toMatchObject({ code: 1, calls: [] });
  expect([app.mr.comments.length, app.mr.threads.length]).toEqual([1, 3]);

  const [summary] = app.summaries;
  app.mr.as("author").comment(summary.body);
  app.mr.as("maintainer").edit(summary, summary.body.replace(/assize:state:1 ..../, "assize:state:1 "));
  app.model.script = () => undefined;
  const { code, calls, json } = await app.runPipeline();
  expect([code, calls, json.findings.length]).toEqual([1, ["general"], 3]);
  expect(app.mr.threads).toHaveLength(3);
});

test.concurrent("--mr with --status reviews without a checkout and sets the commit status, and the operator's exclusions and tier limits apply", async () => {
  using app = await createGitLabProject({
    after: { "a.ts": generateCodeLines(30) },
    mr: { draft: true },
    script: (call) => (call.agent === "general" ? renderFindingsXml(createFindingOnLine(1, CRITICAL)) : undefined),
  });
  const reviewWithConfig = (config) =>
    runReviewCommand(
      createTempDirectory(),
      { ...app.gitlab.getEnv(), ...app.model.env },
      "--mr",
      app.mr.url,
      "--status",
      ...createOperatorConfigArgs(config),
    );
  expect(await reviewWithConfig({ exclude: { drafts: true } })).toMatchObject({
    code: 0,
    json: { verdict: "skipped", notices: [expect.stringContaining("drafts")] },
  });
  expect(await reviewWithConfig({ max_tier: { author: "trivial" } })).toMatchObject({
    code: 1,
    json: { tier: "trivial" },
  });
  expect(await reviewWithConfig({ exclude: { drafts: true } })).toMatchObject({ code: 1 });
  expect(app.gitlab.statuses.filter(({ sha }) => sha === app.mr.head).map(({ status }) => status)).toEqual([
    "running",
    "success",
    "running",
    "failed",
    "running",
    "failed",
  ]);
});
