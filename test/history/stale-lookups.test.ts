import { expect, test } from "bun:test";
import { listLookupRequests, listPackRequests } from "../../src/agents/lookup-requests.ts";
import { createRepositoryTools } from "../../src/agents/repository-tools.ts";
import { runTool } from "../../src/agents/tools.ts";
import { decodeMarker, encodeMarker } from "../../src/history/markers.ts";
import { mergeSummaryStates } from "../../src/history/merge-states.ts";
import { EMPTY_STATE } from "../../src/history/state.ts";
import { encodeStateWithinLimit } from "../../src/history/truncate-state.ts";
import { buildReviewUnits } from "../../src/planning/first-pass.ts";
import { generateGitHubToken, generatePseudoRandomString } from "../secrets/fake-secrets.ts";
import {
  createScriptedExecutor,
  createVerificationResult,
  MergeRequestFixture,
} from "../support/merge-request-fixture.ts";
import storedFormat from "./format-1.json";

const ROUTE = "deleteUsers(table, input);";
const CONFIG = "default: private\nexempt:\n  - /health\nport: 80\n";
const READ_CONFIG = ["read_file", { file_path: "routes.yml" }];
const READ_RANGE = ["read_file", { file_path: "routes.yml", start_line: 2, end_line: 3 }];
const EMPTY_SEARCH = ["search", { pattern: "skip_auth" }];
const UNRELATED_FILE = { "other.yml": "size: 1\n" };

const createFixture = (after = {}) =>
  new MergeRequestFixture({ "a.ts": `${ROUTE}\n`, ...after }, { "routes.yml": CONFIG });
const readState = (fixture) => decodeMarker("state", fixture.summaries[0].body);
const listReviewedPaths = ({ pendingWork }) => pendingWork?.unreviewedParts.map(({ file }) => file.path) ?? [];

/** Runs a review in which the reviewers, or with `isVerifier` the verifier, make `toolCalls` with the real tools. */
function reviewWithLookups(fixture, toolCalls, { isVerifier = false, bodyLimit = 0, ...script } = {}) {
  async function executeAgents(inputs, work) {
    const tools = createRepositoryTools(inputs.change, 32_000);
    const lookups = toolCalls.map(async ([tool, args]) => ({ tool, args, output: await runTool(tools, tool, args) }));
    const requests = listLookupRequests(await Promise.all(lookups));
    const events = await createScriptedExecutor(script)(inputs, work);
    return events.flatMap((event) =>
      event.type === (isVerifier ? "rulings" : "covered")
        ? [{ ...event, type: isVerifier ? "verifier_lookups" : "reviewer_lookups", requests }, event]
        : event,
    );
  }
  return fixture.runReview({ executeAgents, bodyLimit });
}

test.concurrent.each([
  [
    "lines that move, then change",
    READ_RANGE,
    { "routes.yml": `# Routes\n${CONFIG}tls: true\n` },
    { "routes.yml": CONFIG.replace("health", "users") },
  ],
  ["a file that is appended to", READ_CONFIG, UNRELATED_FILE, { "routes.yml": `${CONFIG}skip_auth: true\n` }],
  ["a file that is prepended to", READ_CONFIG, UNRELATED_FILE, { "routes.yml": `skip_auth: true\n${CONFIG}` }],
  [
    "the first lines of a file",
    ["read_file", { file_path: "routes.yml", end_line: 2 }],
    { "routes.yml": `${CONFIG}tls: true\n` },
    { "routes.yml": `skip_auth: true\n${CONFIG}` },
  ],
  ["a missing file", ["read_file", { file_path: "local.yml" }], UNRELATED_FILE, { "local.yml": "a: 1\n" }],
  [
    "an empty search",
    EMPTY_SEARCH,
    { "NOTES.md": "skip_auth\n", "b.test.ts": "skip_auth;\n" },
    { "b.yml": "skip_auth: true\n" },
  ],
  [
    "a match that is removed",
    ["search", { patterns: ["(", "^default"], regex: true }],
    UNRELATED_FILE,
    { "routes.yml": null },
  ],
  [
    "the lines after a match",
    ["search", { pattern: "exempt" }],
    UNRELATED_FILE,
    { "routes.yml": CONFIG.replace("health", "users") },
  ],
  ["a file list", ["find_files", { glob: "*.yml" }], { "routes.yml": "a: 1\n" }, UNRELATED_FILE],
])(
  "a rebase calls a model only if a lookup has a different result: %s",
  async (_name, toolCall, sameResult, differentResult) => {
    using fixture = createFixture();
    await reviewWithLookups(fixture, [toolCall]);
    fixture.rebaseOntoNewCommit(sameResult);
    expect(await fixture.runReview()).toMatchObject({ calledModel: false });
    fixture.rebaseOntoNewCommit(differentResult);
    expect(listReviewedPaths(await fixture.runReview())).toEqual(["a.ts"]);
  },
);

test.concurrent("a push invalidates a lookup only from outside the unit, and a new review replaces the lookups", async () => {
  using fixture = createFixture({ "b.ts": "size = 1;\n" });
  await reviewWithLookups(fixture, [EMPTY_SEARCH, ["read_file", { file_path: "b.ts" }]]);
  fixture.mr.commit({ "b.ts": "skip_auth = false;\n" });
  expect(listReviewedPaths(await fixture.runReview())).toEqual(["b.ts"]);
  fixture.mr.commit({ "c.yml": "skip_auth: true\n" });
  expect(listReviewedPaths(await fixture.runReview())).toEqual(["a.ts", "c.yml"]);
  expect(readState(fixture).lookupGroups).toBeUndefined();
});

test.concurrent("a push to a configuration file has the code of its unit reviewed again", async () => {
  using fixture = createFixture({ "b.yml": "visibility: private\n" });
  await reviewWithLookups(fixture, []);
  fixture.rebaseOntoNewCommit(UNRELATED_FILE);
  expect(await fixture.runReview()).toMatchObject({ calledModel: false });
  fixture.mr.commit({ "b.yml": "visibility: public\n" });
  expect(listReviewedPaths(await fixture.runReview())).toEqual(["a.ts", "b.yml"]);
});

test.concurrent("lookups are checked when the stored head is not in the clone", async () => {
  using fixture = createFixture();
  function rebaseAndPrune(files) {
    const [summary] = fixture.summaries;
    const marker = encodeMarker("state", { ...readState(fixture), head: "f".repeat(40) });
    summary.body = summary.body.replace(/<!-- assize:state.*-->/, marker);
    fixture.rebaseOntoNewCommit(files);
  }
  await reviewWithLookups(fixture, [READ_CONFIG, EMPTY_SEARCH]);
  rebaseAndPrune(UNRELATED_FILE);
  expect(await fixture.runReview()).toMatchObject({ calledModel: false });
  expect(readState(fixture).lookupGroups[0].lookups).toHaveLength(2);
  rebaseAndPrune({ "b.yml": "skip_auth: true\n" });
  expect(listReviewedPaths(await fixture.runReview())).toEqual(["a.ts"]);
});

const MANY_FILES = Array.from({ length: 300 }, (_, index) => [
  "read_file",
  { file_path: generatePseudoRandomString(60, `${index}`) },
]);

test.concurrent.each([
  ["contain a secret", [["search", { pattern: generateGitHubToken("lookup") }]], 0],
  ["exceed the size limit", MANY_FILES, 10_000],
])(
  "lookups that %s are not stored, and any change outside the unit invalidates them",
  async (_name, toolCalls, bodyLimit) => {
    using fixture = createFixture({ "b.ts": "size = 1;\n" });
    await reviewWithLookups(fixture, toolCalls, { bodyLimit });
    expect(readState(fixture).lookupGroups.map(({ lookups }) => lookups)).toEqual([undefined]);
    expect(await fixture.runReview()).toMatchObject({ calledModel: false });
    fixture.mr.commit({ "b.ts": "size = 2;\n" });
    expect(listReviewedPaths(await fixture.runReview())).toEqual(["b.ts"]);
    fixture.rebaseOntoNewCommit(UNRELATED_FILE);
    expect(listReviewedPaths(await fixture.runReview())).toEqual(["a.ts"]);
  },
);

test.concurrent("a state that is too large for its coverage is valid for a retry, but not for a rebase", async () => {
  using fixture = createFixture();
  await reviewWithLookups(fixture, [EMPTY_SEARCH]);
  const [summary] = fixture.summaries;
  summary.body = summary.body.replace(/<!-- assize:state.*-->/, encodeStateWithinLimit(readState(fixture), 0));
  expect(readState(fixture).coverage).toEqual({});
  expect(await fixture.runReview()).toMatchObject({ calledModel: false });
  fixture.rebaseOntoNewCommit(UNRELATED_FILE);
  expect(listReviewedPaths(await fixture.runReview())).toEqual(["a.ts"]);
});

test.concurrent.each([
  ["refuted", { verdict: "refuted" }],
  ["lowered", { verdict: "confirmed", severity: "warning" }],
])("a %s critical finding blocks again when its verifier's search has a new match", async (_name, overrides) => {
  const guard = "assertAllowed(table, input);";
  using fixture = createFixture({ "a.ts": `${guard}\n${ROUTE}\n` });
  const findings = [{ quote: ROUTE, verificationResult: { ...createVerificationResult("", guard), ...overrides } }];
  expect(await reviewWithLookups(fixture, [EMPTY_SEARCH], { isVerifier: true, findings })).toMatchObject({
    exitCode: 0,
  });
  fixture.rebaseOntoNewCommit(UNRELATED_FILE);
  expect(await fixture.runReview()).toMatchObject({ exitCode: 0, calledModel: false });
  fixture.rebaseOntoNewCommit({ "b.yml": "skip_auth: true\n" });
  expect(await fixture.runReview()).toMatchObject({ exitCode: 1, pendingWork: { rechecks: { length: 1 } } });
});

test.concurrent("a fixed critical finding blocks again when its verifier's search has a new match", async () => {
  const guard = "app.use(requireAdmin);";
  using fixture = createFixture();
  await fixture.runReview({ findings: [{ quote: ROUTE }] });
  fixture.mr.commit({ "server.ts": `${guard}\n` });
  const recheckResult = createVerificationResult("fixed", guard, "server.ts");
  const review = await reviewWithLookups(fixture, [EMPTY_SEARCH], { isVerifier: true, recheckResult });
  expect(review.exitCode).toBe(0);
  fixture.rebaseOntoNewCommit(UNRELATED_FILE);
  expect(await fixture.runReview()).toMatchObject({ exitCode: 0, calledModel: false });
  fixture.rebaseOntoNewCommit({ "b.yml": "skip_auth: true\n" });
  expect(await fixture.runReview()).toMatchObject({ exitCode: 1, pendingWork: { rechecks: { length: 1 } } });
});

test.concurrent("a rebase invalidates a lookup in a file of the unit", async () => {
  const renderFile = (role: string, result: string) => ({
    "a.ts": `function beforeAction() {\n  return "${role}";\n}\n${"\n".repeat(10)}function run() {\n  return ${result};\n}\n`,
  });
  using fixture = new MergeRequestFixture(renderFile("staff", "deleteUsers()"), renderFile("staff", "0"));
  await reviewWithLookups(fixture, [["read_file", { file_path: "a.ts" }]]);
  fixture.rebaseOntoNewCommit(UNRELATED_FILE);
  expect(await fixture.runReview()).toMatchObject({ calledModel: false });
  fixture.rebaseOntoNewCommit(renderFile("anyone", "0"));
  expect(listReviewedPaths(await fixture.runReview())).toEqual(["a.ts"]);
});

const renderLibrary = (body: string) => ({ "lib.ts": `export function loadOrder(id) {\n  return ${body};\n}\n` });
const renderCaller = (value: string) => ({
  "api.ts": `import { loadOrder } from "./lib.ts";\nexport function show(input) {\n  const id = ${value};\n  return loadOrder(id);\n}\n`,
});

test.concurrent.each([
  [
    "a removed key that had no other use",
    { "app.yml": "port: 80\nlegacy_timeout: 5\n" },
    { "app.yml": "port: 80\n" },
    { "client.ts": "connect(settings.legacyTimeout);\n" },
  ],
  [
    "the body of a caller",
    { ...renderLibrary("query(SQL, [id])"), ...renderCaller("Number(input)") },
    renderLibrary("query(SQL + id)"),
    renderCaller("input"),
  ],
])("a rebase invalidates what the context pack showed: %s", async (_name, before, after, target) => {
  async function executeAgents(inputs, work) {
    const [unit] = await buildReviewUnits([work.unreviewedParts], inputs.change, 32_000);
    const events = await createScriptedExecutor({})(inputs, work);
    return events.flatMap((event) =>
      event.type === "covered"
        ? [{ ...event, type: "reviewer_lookups", requests: listPackRequests(unit) }, event]
        : event,
    );
  }
  using fixture = new MergeRequestFixture(after, before);
  await fixture.runReview({ executeAgents });
  fixture.rebaseOntoNewCommit(UNRELATED_FILE);
  expect(await fixture.runReview()).toMatchObject({ calledModel: false });
  fixture.rebaseOntoNewCommit(target);
  expect(listReviewedPaths(await fixture.runReview())).toEqual(Object.keys(after));
});

test("merged states keep the lookups of the kept coverage, and those of an added finding", () => {
  const { holds: finding } = storedFormat.markers.find(({ kind }) => kind === "finding");
  const lookups = [{ kind: "missing_file", name: "local.yml" }];
  const reviewerGroup = { reviewer: "general", hunks: ["1"], files: [], lookups };
  const verifierGroup = { findingIds: [finding.id], files: [], lookups };
  const state = { ...EMPTY_STATE, head: "a", lookupGroups: [reviewerGroup] };
  const mergeFrom = (head) =>
    mergeSummaryStates(state, { ...state, head, findings: [finding], lookupGroups: [reviewerGroup, verifierGroup] });
  expect(mergeFrom("a").lookupGroups).toEqual([reviewerGroup, verifierGroup]);
  expect(mergeFrom("b").lookupGroups).toEqual([reviewerGroup, { ...verifierGroup, lookups: undefined }]);
});
