import { expect, test } from "bun:test";
import { generateCodeLines } from "../support/assize.ts";
import { createToolCallReply, createVerifierReply, renderFindingsXml } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";

const SQL_CALL = 'return db.query("select * from orders where id = " + normalizeId(id));';
const ORDERS_FILE = `import { normalizeId } from "./ids.ts";\n\nexport function loadOrder(id) {\n  ${SQL_CALL}\n}\n`;
const renderIdsFile = (body: string) => ({ "src/ids.ts": `export function normalizeId(id) {\n  ${body}\n}\n` });
const SAFE_IDS = renderIdsFile("return Number(id);");
const UNSAFE_IDS = renderIdsFile("return String(id);");
const APPROVE = { ".assize.yml": "approve: true\n" };

/** Returns a script whose reviewer reports `finding` only if its prompt contains the quote and `isDefect` accepts it. */
function createReviewerScript(finding, isDefect: (prompt: string) => boolean) {
  return (call) =>
    call.agent === "general" && call.text.includes(finding.quote) && isDefect(call.text)
      ? renderFindingsXml({ severity: "critical", ...finding })
      : undefined;
}
const SQL_FINDING = { file: "src/orders.ts", quote: SQL_CALL };
const sqlInjectionScript = createReviewerScript(SQL_FINDING, (prompt) => prompt.includes("return String(id);"));

test.concurrent("a push that only removes the access check has the route reviewed again", async () => {
  const route = 'app.delete("/users", deleteAllUsers);';
  const server = { "src/server.ts": "app.listen(80);\n" };
  using app = await createGitLabProject({
    before: { ...APPROVE, ...server },
    after: { "src/server.ts": "app.use(requireAdmin);\napp.listen(80);\n", "src/routes.ts": `${route}\n` },
    script: createReviewerScript({ file: "src/routes.ts", quote: route }, (prompt) => !prompt.includes("requireAdmin")),
  });
  expect(await app.runPipeline()).toMatchObject({ code: 0, calls: ["general"] });
  app.mr.commit(server);
  expect(await app.runPipeline()).toMatchObject({ code: 1, json: { findings: [{ file: "src/routes.ts" }] } });
  expect(app.mr.approvedBy).toEqual([]);
});

test.concurrent("a reviewed call is reviewed again when a push makes the function that it uses unsafe, and is not verified again after an unrelated push", async () => {
  using app = await createGitLabProject({
    before: { ...APPROVE, ...SAFE_IDS },
    after: { "src/orders.ts": ORDERS_FILE },
    script: sqlInjectionScript,
  });
  expect(await app.runPipeline()).toMatchObject({ code: 0, calls: ["general"] });
  app.mr.commit(UNSAFE_IDS);
  const findings = [{ file: "src/orders.ts", verification: "confirmed" }];
  expect(await app.runPipeline()).toMatchObject({ code: 1, json: { findings } });
  expect(app.mr.approvedBy).toEqual([]);

  const mitigation = [{ file_path: "src/ids.ts", quoted_code: "return String(id);" }];
  app.model.script = (call) =>
    call.agent === "verifier" ? createVerifierReply(call, () => ({ verdict: "refuted", mitigation })) : undefined;
  app.mr.commit({ "README.md": "# Orders\n", "src/totals.ts": generateCodeLines(1) });
  expect(await app.runPipeline()).toMatchObject({ code: 1, calls: ["general"] });
});

test.concurrent("a confirmed warning on a reviewed call is published when a push makes its function nullable", async () => {
  using app = await createGitLabProject({
    before: SAFE_IDS,
    after: { "src/orders.ts": ORDERS_FILE },
    script: createReviewerScript({ ...SQL_FINDING, severity: "warning" }, (prompt) => prompt.includes(": null;")),
  });
  await app.runPipeline();
  app.mr.commit(renderIdsFile("return id ? Number(id) : null;"));
  const { json } = await app.runPipeline();
  expect(json).toMatchObject({ findings: [{ severity: "warning", verification: "confirmed" }], dropped: [] });
  expect(app.mr.threads).toHaveLength(1);
});

test.concurrent("a reviewed call is reviewed again when the target branch adds a matching rule or makes the function that it uses unsafe", async () => {
  using app = await createGitLabProject({
    before: { ...APPROVE, ...SAFE_IDS },
    after: { "src/orders.ts": ORDERS_FILE },
    script: sqlInjectionScript,
  });
  function mergeRule(files: string) {
    app.origin.git("switch", "-q", "main");
    app.origin.commit({
      ".assize.yml": `approve: true\nrules:\n  - files: "${files}"\n    check: Never interpolate SQL.\n`,
    });
  }
  expect(await app.runPipeline()).toMatchObject({ code: 0, calls: ["general"] });
  mergeRule("*.py");
  expect(await app.runPipeline()).toMatchObject({ code: 0, calls: [] });
  mergeRule("src/**");
  const retry = await app.runPipeline();
  expect([retry.calls, app.mr.approvedBy]).toEqual([["general"], ["bot"]]);
  for (const text of ["Never interpolate SQL.", SQL_CALL]) expect(retry.requests[0].text).toContain(text);

  app.rebaseOntoNewCommit(UNSAFE_IDS);
  expect(await app.runPipeline()).toMatchObject({ code: 1, json: { findings: [{ file: "src/orders.ts" }] } });
  expect(app.mr.approvedBy).toEqual([]);
});

test.concurrent("a route is reviewed again when a file that its reviewer read, or a search of its explorer, has a new result", async () => {
  const route = 'app.delete("/users", deleteAllUsers);';
  function script({ agent, turn, toolResults }) {
    if (agent === "explorer")
      return turn === 0 ? createToolCallReply("search", { pattern: "skip_auth" }) : toolResults[0];
    if (agent !== "general") return undefined;
    const tools = [
      { name: "read_file", args: { file_path: "config/routes.yml" } },
      { name: "ask_explorer", args: { question: "Is any route exempt?" } },
    ];
    if (turn === 0) return { tools };
    const isExposed = /skip_auth: \/users/.test(toolResults.join("\n"));
    return isExposed ? renderFindingsXml({ severity: "critical", file: "src/routes.ts", quote: route }) : undefined;
  }
  using app = await createGitLabProject({
    before: { ...APPROVE, "config/routes.yml": "default: private\n" },
    after: { "src/routes.ts": `${route}\n` },
    script,
  });
  const firstRun = await app.runPipeline();
  expect(firstRun).toMatchObject({ code: 0, calls: ["explorer", "explorer", "general", "general"] });
  app.rebaseOntoNewCommit({ "config/routes.yml": "default: members\n" });
  expect(await app.runPipeline()).toMatchObject({ code: 0, calls: firstRun.calls });
  app.rebaseOntoNewCommit({ "config/production.yml": "skip_auth: /users\n" });
  expect(await app.runPipeline()).toMatchObject({ code: 1, json: { findings: [{ file: "src/routes.ts" }] } });
  expect(app.mr.approvedBy).toEqual([]);
});

test.concurrent("a removed key is reviewed again when a rebase adds a use that the context pack lacked", async () => {
  using app = await createGitLabProject({
    before: { "app.yml": "port: 80\nlegacy_timeout: 5\n" },
    after: { "app.yml": "port: 80\n" },
    script: createReviewerScript({ file: "app.yml", quote: "legacy_timeout: 5" }, (prompt) =>
      prompt.includes("settings.legacyTimeout"),
    ),
  });
  expect(await app.runPipeline()).toMatchObject({ code: 0, calls: ["general"] });
  app.rebaseOntoNewCommit({ "src/client.ts": "connect(settings.legacyTimeout);\n" });
  expect(await app.runPipeline()).toMatchObject({ code: 1, json: { findings: [{ file: "app.yml" }] } });
});
