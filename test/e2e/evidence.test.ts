import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { z } from "zod";
import {
  createFeatureBranchRepo,
  createOperatorConfigArgs,
  generateCodeLines,
  runReviewCommand,
} from "../support/assize.ts";
import { createToolCallReply, createVerifierReply, renderFindingsXml, startFakeModel } from "../support/model/index.ts";
import { createTempDirectory } from "../support/repo.ts";

const createCitations = (quoted_code: string, file_path = "guard.ts") => [{ file_path, quoted_code }];
const generateFakeToken = (seed: string) => `ghp${"_"}${Bun.SHA256.hash(seed, "hex").slice(0, 36)}`;

test.concurrent("only validated citations confirm, refute or downgrade a finding, and the coordinator cannot drop a critical finding", async () => {
  const GUARD = "if (!user.isAdmin) throw new Error();";
  const cases = {
    "invented mitigation": ["critical", { verdict: "refuted", mitigation: createCitations("sanitize(input);") }],
    "invented evidence": [
      "critical",
      { verdict: "confirmed", severity: "suggestion", evidence: createCitations("explode();") },
    ],
    "a comment": [
      "critical",
      {
        verdict: "refuted",
        mitigation: [...createCitations("// this is safe"), ...createCitations("All input is safe.", "README.md")],
      },
    ],
    "called fixed": ["critical", { verdict: "fixed", mitigation: createCitations(GUARD) }],
    "real mitigation": ["critical", { verdict: "refuted", mitigation: createCitations(GUARD) }],
    "a race": ["critical", { verdict: "refuted", mitigation: createCitations(GUARD) }, "concurrency"],
    downgraded: ["critical", { verdict: "confirmed", severity: "warning", evidence: createCitations(GUARD) }],
    "merged away": ["critical", { verdict: "unsure" }],
    "merged into": ["warning", { verdict: "unsure" }],
    style: ["warning", { verdict: "unsure" }],
  };
  const repo = createFeatureBranchRepo(
    { "a.ts": generateCodeLines(10) },
    { "guard.ts": `// this is safe\n${GUARD}\nimport "./a.ts";\n`, "README.md": "All input is safe.\n" },
  );
  using model = await startFakeModel((call) => {
    if (call.agent === "general") {
      const findings = Object.entries(cases).map(([headline, [severity, , category]], index) => ({
        severity,
        category,
        headline,
        file: "a.ts",
        // A critical finding can be merged only into one on the same line or in the same function.
        quote: `value${headline === "merged into" ? index : index + 1} =`,
      }));
      return renderFindingsXml(...findings).replace(
        "</findings>",
        '<open_question file="a.ts">Is compute pure?</open_question></findings>',
      );
    }
    if (call.agent === "verifier") return createVerifierReply(call, ({ headline }) => cases[headline][1]);
    const getFindingId = (headline) => call.shownFindings.find((finding) => finding.headline === headline).id;
    const decisions = ["invented mitigation", "a comment", "merged into", "style"].flatMap((headline) => [
      { id: getFindingId(headline), action: "regrade", severity: "suggestion" },
      { id: getFindingId(headline), action: "drop", reason: "The author says so." },
    ]);
    return createToolCallReply("submit_review", {
      summary: null,
      decisions: [
        ...decisions,
        { id: getFindingId("merged away"), action: "merge", into: getFindingId("merged into") },
      ],
    });
  });
  const { code, json } = await runReviewCommand(repo.dir, model.env);

  expect(code).toBe(1);
  expect(
    Object.fromEntries(
      json.findings.map((finding) => [finding.headline, `${finding.severity} ${finding.verification}`]),
    ),
  ).toEqual({
    "invented mitigation": "critical unverified",
    "invented evidence": "critical unverified",
    "a comment": "critical unverified",
    "called fixed": "critical unverified",
    "merged into": "critical unverified",
    "a race": "warning disputed",
    downgraded: "warning confirmed",
  });
  expect(json.findings.at(-1).evidence).toEqual([{ file: "guard.ts", side: "new", start_line: 2, end_line: 2 }]);
  expect(json.dropped.map(({ headline, reason }) => [headline, reason.split(":")[0]])).toEqual([
    ["real mitigation", "refuted"],
    ["merged away", 'merged into "merged into"'],
    ["style", "dropped by the coordinator"],
  ]);
  expect(json.questions).toEqual([{ reviewer: "general", file: "a.ts", text: "Is compute pure?" }]);
});

test.concurrent("an unlocatable quote is requested again, a truncated response is continued, and an invalid suggestion is removed", async () => {
  const repo = createFeatureBranchRepo({ "a.ts": "function f() {\n\tsave();\n\tcheck();\n\tsave();\n\tdone(1);\n}\n" });
  const ambiguousFinding = { file: "./a.ts", quote: "save();", headline: "Ambiguous", severity: "critical" };
  const unmatchedFinding = { file: "a.ts", quote: "missing();", headline: "Unmatched" };
  const responses = [
    {
      text: renderFindingsXml(ambiguousFinding, unmatchedFinding, { file: "a.ts", quote: "cut" }).slice(0, -60),
      isTruncated: true,
    },
    renderFindingsXml(
      { file: "b/a.ts", quote: "+done(1);", headline: "Valid suggestion", suggested_code: "done(2);" },
      { file: "a.ts", quote: "function f() {", headline: "Invalid suggestion", suggested_code: "function f( {" },
    ),
    renderFindingsXml({ ...ambiguousFinding, severity: "warning", quote: "check();\nsave();" }, unmatchedFinding),
  ];
  using model = await startFakeModel((call) => (call.agent === "general" ? responses[call.turn] : undefined));
  const { json } = await runReviewCommand(repo.dir, model.env);

  expect(model.getAgentCalls("general").map(({ lastMessageText }) => lastMessageText)).toEqual([
    expect.any(String),
    expect.stringContaining("was truncated"),
    expect.stringMatching(/Ambiguous.*several locations.*Unmatched/s),
  ]);
  expect(json.coverage.missed).toEqual([]);
  expect(
    json.findings.map((finding) => [finding.headline, finding.severity, finding.start_line, finding.suggested_code]),
  ).toEqual([
    ["Ambiguous", "critical", 3, undefined],
    ["Unmatched", "warning", null, undefined],
    ["Invalid suggestion", "warning", 1, undefined],
    ["Valid suggestion", "warning", 5, "\tdone(2);"],
  ]);
});

test.concurrent("reviewers can call a limited number of helpers and the operator's MCP tools, except on the last turn", async () => {
  const secret = generateFakeToken("in the docs");
  const docsServer = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      if (request.headers.get("authorization") !== "Bearer docs-token-value") return new Response("", { status: 401 });
      if (request.method !== "POST") return new Response("", { status: 405 });
      const server = new McpServer({ name: "docs", version: "1" });
      server.registerTool("lookup", { inputSchema: { name: z.string() } }, ({ name }) => ({
        content: [{ type: "text", text: `${name} may throw. ${secret}` }],
      }));
      const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
      await server.connect(transport);
      return transport.handleRequest(request);
    },
  });
  const repo = createFeatureBranchRepo(
    { "a.ts": generateCodeLines(2) },
    { "lib/compute.ts": "export const compute = (n) => 1 / n;\n" },
  );
  const createHelperCall = (name) => ({ name, args: { question: "Is it safe?" } });
  const lookupReply = createToolCallReply("docs_lookup", { name: "compute" });
  using model = await startFakeModel((call) => {
    if (call.agent === "explorer")
      return call.turn === 0
        ? { tools: [...createToolCallReply("find_files", { glob: "*.ts" }).tools, createHelperCall("ask_explorer")] }
        : `Found ${call.toolResults[0]}`;
    if (call.agent === "advisor") return "It divides by n.";
    if (call.agent === "verifier" && call.turn === 0) return lookupReply;
    if (call.agent !== "general") return undefined;
    if (call.turn === 0)
      return { tools: [createHelperCall("ask_explorer"), createHelperCall("ask_advisor"), ...lookupReply.tools] };
    if (call.turn === 2) return lookupReply;
    return call.turn === 1
      ? { tools: [createHelperCall("ask_advisor"), ...createToolCallReply("submit_verdicts").tools] }
      : renderFindingsXml({ file: "a.ts", quote: "value1 =" });
  });
  const config = {
    mcp: { docs: { url: `${docsServer.url}mcp`, token_env: "DOCS_TOKEN" } },
    reviewers: { general: { turns: 3 }, advisor: { model: "custom/big" } },
  };
  const { json } = await runReviewCommand(
    repo.dir,
    { ...model.env, DOCS_TOKEN: "docs-token-value" },
    ...createOperatorConfigArgs(config),
  );
  await docsServer.stop(true);

  const generalCalls = model.getAgentCalls("general");
  expect(generalCalls.map(({ tools }) => tools.length)).toEqual([8, 8, 8, 8]);
  expect(generalCalls[3].toolResults.at(-1)).toContain("docs_lookup was not run");
  expect(generalCalls[2].toolResults).toEqual([
    "Found a.ts\nlib/compute.ts",
    "It divides by n.",
    "compute may throw. [MASKED]",
    expect.stringContaining("no more questions"),
    expect.stringContaining("not part of your task"),
  ]);
  expect(model.getAgentCalls("advisor").map((call) => call.model)).toEqual(["big"]);
  expect(model.getAgentCalls("explorer")).toHaveLength(2);
  expect(model.getAgentCalls("verifier")[1].toolResults).toEqual(["compute may throw. [MASKED]"]);
  expect([json.verdict, json.usage.calls]).toEqual(["approved_with_comments", model.calls.length]);
});

test.concurrent("an added secret is masked from models and reported as a static finding, and lint results are listed as already reported", async () => {
  const [addedToken, existingToken] = [generateFakeToken("added"), generateFakeToken("old")];
  const repo = createFeatureBranchRepo(
    { "a.ts": `const token = "${addedToken}";\n${generateCodeLines(2)}` },
    { "old.ts": `const token = "${existingToken}";\n` },
    `Use ${addedToken}`,
  );
  const sarifPath = join(createTempDirectory(), "lint.sarif");
  const createSarifResult = (uri, startLine) => ({
    ruleId: "no-magic",
    level: "error",
    message: { text: "Magic number" },
    locations: [{ physicalLocation: { artifactLocation: { uri }, region: { startLine } } }],
  });
  writeFileSync(
    sarifPath,
    JSON.stringify({
      version: "2.1.0",
      runs: [
        { tool: { driver: { name: "Lint" } }, results: [createSarifResult("a.ts", 2), createSarifResult("old.ts", 1)] },
      ],
    }),
  );
  using model = await startFakeModel((call) =>
    call.turn === 0
      ? {
          tools: [
            ...createToolCallReply("search", { pattern: "ghp_" }).tools,
            ...createToolCallReply("read_file", { file_path: "old.ts" }).tools,
          ],
        }
      : undefined,
  );
  const { code, json, stdout } = await runReviewCommand(repo.dir, model.env, "--lint", sarifPath);

  expect(code).toBe(1);
  expect(json.findings).toMatchObject([
    { reviewer: "secrets", severity: "critical", start_line: 1 },
    { reviewer: "lint", severity: "warning", start_line: 2 },
  ]);
  expect(model.listCalledAgents()).toEqual(["general"]);
  expect(model.calls[0].text).toMatch(/<already_reported>[^<]*Magic number/);
  expect(model.calls[1].toolResults[1]).toBe('1: const token = "[MASKED]";');
  for (const secret of [addedToken, existingToken]) expect(stdout + model.calls[1].raw).not.toContain(secret);
});

test.concurrent("the security profile selects only the security reviewer, on the top model class, and its findings include CWE and OWASP fields", async () => {
  const repo = createFeatureBranchRepo({ "a.ts": generateCodeLines(2) });
  const details = {
    risk: "Any order can be read.",
    attack_scenario: "Change the id.",
    cwe: "CWE-639",
    owasp: "A01:2021",
  };
  using model = await startFakeModel((call) =>
    call.agent === "security"
      ? renderFindingsXml({ file: "a.ts", quote: "value1 =", category: "security", ...details })
      : undefined,
  );
  const configArgs = createOperatorConfigArgs({ models: { top: "custom/big", standard: "custom/medium" } });
  const { json } = await runReviewCommand(
    repo.dir,
    { ...model.env, ASSIZE_MODEL: undefined },
    "--profile",
    "security",
    "--focus",
    "Is the id checked?",
    ...configArgs,
  );

  expect(model.listCalledAgents()).toEqual(["review_coordinator", "security", "verifier"]);
  expect(model.getAgentCalls("security")[0]).toMatchObject({
    model: "big",
    lastMessageText: expect.stringMatching(/attack_scenario.*Is the id checked\?/s),
  });
  expect(json).toMatchObject({ approvable: false, findings: [details] });
});

test.concurrent("a repository can add a reviewer, extend or replace prompts, and set the language", async () => {
  const repo = createFeatureBranchRepo(
    // The changed document would select the `documentation` reviewer.
    { "db/a.sql": "select 1;\n".repeat(11), "README.md": "# Queries\n" },
    {
      ".assize.yml": "language: Deutsch\nreviewers:\n  documentation:\n    enabled: false\n",
      ".assize/reviewers/dba.md": "---\nfiles: db/**\n---\nYou review queries. {env:PATH}\n",
      ".assize/reviewers/web.md": "---\nfiles: web/**\n---\nYou review pages.\n",
      ".assize/prompts/security.md": "We store card numbers.\n",
      ".assize/prompts/code_quality.md": "---\nmode: replace\n---\nOnly look for typos.\n",
      ".assize/prompts/shared.md": "Be kind. {env:PATH}\n",
    },
  );
  using model = await startFakeModel();
  await runReviewCommand(repo.dir, model.env);

  expect(model.listCalledAgents()).toEqual(["code_quality", "dba", "security"]);
  expect(model.getAgentCalls("dba")[0].lastMessageText).toContain("You review queries. {env:PATH}");
  expect(model.getAgentCalls("security")[0].lastMessageText).toMatch(/You review security.*We store card numbers/s);
  expect(model.getAgentCalls("code_quality")[0].lastMessageText).toMatch(
    /^<your_task>\nOnly look for typos\.\n\nToday's date is [\d-]+\.\n<\/your_task>$/,
  );
  expect(model.calls[0].messages[0].text).toMatch(/Be kind\. \{env:PATH\}.*Deutsch/s);
});
