import { expect, test } from "bun:test";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  generateCodeLines,
  runReviewCommand,
} from "../support/assize.ts";
import { createToolCallReply, createVerifierReply, renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";

const GUARD = "assertKnownTable(table);";
const CONSTANT = "const PAGE_SIZE = 20;";
const cite = (quoted_code: string) => [{ file_path: "a.ts", quoted_code }];
const refute = (quote: string) => ({ verdict: "refuted", reason: "Guarded by the caller.", mitigation: cite(quote) });
const lower = (severity: string, quote: string) => ({ verdict: "confirmed", severity, evidence: cite(quote) });
const listSeverities = ({ findings }) =>
  Object.fromEntries(findings.map(({ headline, severity }) => [headline, severity]));

test.concurrent("a critical finding is cleared or lowered only by two verifications with connected citations", async () => {
  /** The first result, the second result, and the expected severity. */
  const cases = {
    "own line": [refute("value1 ="), refute("value1 ="), "critical"],
    "unrelated constant": [refute(CONSTANT), refute(CONSTANT), "critical"],
    "lowered on its own line": [lower("warning", "value3 ="), lower("warning", "value3 ="), "critical"],
    "second disagrees": [refute(GUARD), lower("critical", GUARD), "critical"],
    "second cites a constant": [refute(GUARD), refute(CONSTANT), "critical"],
    "both refute": [refute(GUARD), refute(GUARD), undefined],
    "both lower": [lower("warning", GUARD), lower("suggestion", GUARD), "warning"],
    "one refutes and one lowers": [refute(GUARD), lower("suggestion", GUARD), "suggestion"],
    confirmed: [lower("critical", GUARD), undefined, "critical"],
  };
  const repo = createFeatureBranchRepo(
    { "a.ts": `${CONSTANT}\nfunction load(table) {\n${GUARD}\n${generateCodeLines(9).replaceAll("export ", "")}}\n` },
    { "a.ts": `${CONSTANT}\nfunction load(table) {\n${GUARD}\n}\n` },
  );
  using model = await startFakeModel((call) => {
    const findings = Object.keys(cases).map((headline, index) => ({
      severity: "critical",
      headline,
      file: "a.ts",
      quote: `value${index + 1} =`,
    }));
    if (call.agent === "general") return renderFindingsXml(...findings);
    if (call.agent !== "verifier") return undefined;
    return createVerifierReply(call, ({ headline }) => cases[headline][model.getAgentCalls("verifier").length - 1]);
  });
  const { code, json } = await runReviewCommand(repo.dir, model.env);

  expect(listSeverities(json)).toEqual(Object.fromEntries(Object.entries(cases).map(([name, row]) => [name, row[2]])));
  expect(code).toBe(1);
  const [, secondCall, ...laterCalls] = model.getAgentCalls("verifier");
  expect(secondCall.shownFindings.map(({ headline }) => headline)).toEqual(Object.keys(cases).slice(0, -1));
  expect([secondCall.turn, laterCalls]).toEqual([0, []]);
  expect(secondCall.raw).not.toContain("Guarded by the caller.");
});

test.concurrent("missing verdicts are requested again, then named, and a retry verifies only those findings", async () => {
  const findings = ["Answered", "Late", "Omitted", "Refuted once"].map((headline, index) => ({
    headline,
    severity: headline === "Refuted once" ? "critical" : "warning",
    file: "a.ts",
    // Two findings share a line, so that the coordinator's model is called.
    quote: `value${headline === "Omitted" ? index : index + 1} =`,
  }));
  function script(call) {
    const findId = (headline) => call.shownFindings.find((finding) => finding.headline === headline).id;
    if (call.agent === "general") return renderFindingsXml(...findings);
    if (call.agent === "review_coordinator")
      return createToolCallReply("submit_review", {
        decisions: [{ id: findId("Late"), action: "Regrade", severity: "Low", category: " Memory Safety!" }],
      });
    if (call.shownFindings.length === 1) return createToolCallReply("submit_verdicts", {});
    const verdictsByTurn = [
      [
        { id: findId("Answered"), ...lower("high", GUARD), verdict: "Confirmed" },
        { id: findId("Refuted once"), ...refute(GUARD) },
        { id: findId("Late"), verdict: "perhaps" },
      ],
      [{ id: findId("Late"), verdict: "unsure" }],
    ];
    return createToolCallReply("submit_verdicts", { verdicts: verdictsByTurn[call.turn] });
  }
  using project = await createGitLabProject({ after: { "a.ts": `${GUARD}\n${generateCodeLines(4)}` }, script });
  const { json, requests } = await project.runPipeline();

  expect(listSeverities(json)).toEqual({
    Answered: "critical",
    Late: "suggestion",
    Omitted: "warning",
    "Refuted once": "critical",
  });
  const findFinding = (headline) => json.findings.find((finding) => finding.headline === headline);
  expect(findFinding("Late").category).toBe("memory_safety");
  expect(json.agents.find(({ agent }) => agent === "verifier").failure).toContain(
    `no valid verdict for ${findFinding("Omitted").id}`,
  );
  expect(requests.filter(({ agent }) => agent === "verifier").map(({ turn }) => turn)).toEqual([0, 1, 2, 0, 1]);

  project.model.script = () => undefined;
  const retry = await project.runPipeline();
  expect(retry.requests.flatMap(({ shownFindings }) => shownFindings.map(({ headline }) => headline)).sort()).toEqual([
    "Omitted",
    "Refuted once",
  ]);
});

test.concurrent("a report or a refusal beside an empty element is never a clean review", async () => {
  const renderJson = (title: string, code: string) =>
    JSON.stringify({ findings: [{ severity: "critical", file: "a.ts", title, code }] });
  const MARKDOWN = "## Critical: SQL injection in a.ts\n";
  const createXml = (headline: string, quote: string, severity = "critical") =>
    renderFindingsXml({ severity, file: "a.ts", quote, headline });
  /** The responses of each reviewer, and whether it is expected to fail. */
  const reviewers = {
    code_quality: [[`${MARKDOWN}<findings/>`, "<findings/>"], true],
    security: [["I cannot answer <findings/>", "<findings/>"], true],
    json_then_empty: [[renderJson("From JSON", "value1 ="), "<findings/>"], true],
    markdown_then_blank: [[MARKDOWN, " ", "<findings/>"], true],
    second_report: [
      [MARKDOWN + createXml("Slow", "value2 =", "warning"), createXml("Slow", "value2 =", "warning")],
      true,
    ],
    json_and_element: [[`${renderJson("From JSON too", "value3 =")}<findings/>`], false],
    repaired: [[`${MARKDOWN}<findings/>`, createXml("Repaired", "value4 =")], false],
    requoted: [[createXml("Not located", "missing();"), createXml("Typo", "value5 =", "suggestion")], false],
    ambiguous: [["Alles in Ordnung. <findings/>", "<findings/>"], false],
    clean: [["No issues found. <findings/>"], false],
  };
  const reviewerFiles = Object.keys(reviewers)
    .slice(2)
    .map((name) => [`.assize/reviewers/${name}.md`, "Review.\n"]);
  const repo = createFeatureBranchRepo({ "a.ts": generateCodeLines(11) }, Object.fromEntries(reviewerFiles));
  using model = await startFakeModel((call) => reviewers[call.agent]?.[0][model.getAgentCalls(call.agent).length - 1]);
  const { json } = await runReviewCommand(
    repo.dir,
    model.env,
    ...createOperatorConfigArgs({ reviewers: { verifier: { enabled: false } } }),
  );

  const outcomes = Object.keys(reviewers).map((name) => [
    name,
    model.getAgentCalls(name).length,
    json.agents.find(({ agent }) => agent === name).failure !== undefined,
  ]);
  expect(outcomes).toEqual(
    Object.entries(reviewers).map(([name, [responses, isFailure]]) => [name, responses.length, isFailure]),
  );
  expect(json.coverage.missed).toMatchObject([{ reason: expect.stringMatching(/another format.*refused/) }]);
  expect(listSeverities(json)).toEqual({
    "From JSON": "critical",
    "From JSON too": "critical",
    Repaired: "critical",
    "Not located": "critical",
    Slow: "warning",
    Typo: "suggestion",
  });
});
