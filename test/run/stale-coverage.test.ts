import { expect, test } from "bun:test";
import { createVerificationResult, MergeRequestFixture } from "../support/merge-request-fixture.ts";

const listPendingPaths = ({ pendingWork }) => pendingWork?.unreviewedParts.map(({ file }) => file.path) ?? [];
const renderFunction = (name: string, body: string) => `export function ${name}(id) {\n  ${body}\n}\n`;
const PADDING = Array.from({ length: 4 }, (_, index) => renderFunction(`padding${index}`, "return 0;")).join("");

/** In each case, `caller` is the merge request, and the target branch then replaces SAFE with UNSAFE in `library`. */
test.concurrent.each([
  [
    "TypeScript, through two calls",
    { "a.ts": `import { outer } from "./b.ts";\n${renderFunction("load", "return outer(id);")}` },
    {
      "b.ts": `import { inner } from "./c.ts";\n${renderFunction("outer", "return inner(id);")}`,
      "c.ts": renderFunction("inner", "return SAFE;"),
    },
  ],
  [
    "TypeScript, a one-word constant",
    { "a.ts": `import { limit } from "./b.ts";\n${renderFunction("load", "return id < limit;")}` },
    { "b.ts": "export const limit = SAFE;\n" },
  ],
  [
    "Python",
    { "app/a.py": "from app.ids import clean\n\ndef load(id):\n    return clean(id)\n" },
    { "app/ids.py": "def clean(id):\n    return SAFE\n" },
  ],
  [
    "Go",
    { "app/a.go": "package app\n\nfunc Load(id string) string {\n\treturn cleanID(id)\n}\n" },
    { "app/ids.go": "package app\n\nfunc cleanID(id string) string {\n\treturn SAFE\n}\n" },
  ],
  [
    "a Java overload",
    { "app/A.java": "class A {\n  String load(String id) {\n    return Ids.clean(id);\n  }\n}\n" },
    {
      "app/Ids.java":
        "class Ids {\n  static String clean(int id) {\n    return null;\n  }\n  static String clean(String id) {\n    return SAFE;\n  }\n}\n",
    },
  ],
  [
    "an anonymous default export",
    { "a.ts": `import clean from "./b.ts";\n${renderFunction("load", "return clean(id);")}` },
    { "b.ts": "export default function (id) {\n  return SAFE;\n}\n" },
  ],
  [
    "imported JSON",
    { "a.ts": `import limits from "./limits.json";\n${renderFunction("load", "return limits.mode;")}` },
    { "limits.json": '{"mode":"SAFE"}\n' },
  ],
  [
    "the import of a callee",
    { "a.ts": `import { clean } from "./b.ts";\n${renderFunction("load", "return clean(id);")}` },
    { "b.ts": `import { quote } from "SAFE";\n${renderFunction("clean", "return quote(id);")}` },
  ],
  [
    "a shell function",
    { "run.sh": '. ./lib.sh\nremove_cache "$1"\n' },
    { "lib.sh": "remove_cache() {\n  echo SAFE\n}\n" },
  ],
  [
    "a constant that a Vue component calls",
    { "A.vue": "<script>\ncleanId(id);\n</script>\n" },
    { "b.ts": "const cleanId = (id) => SAFE;\n" },
  ],
  [
    "Kotlin, which has no parser",
    { "A.kt": "fun load(id: String): String {\n  return clean(id)\n}\n" },
    { "Ids.kt": "fun clean(id: String): String {\n  return SAFE\n}\n" },
  ],
])("a rebase over a definition that a hunk uses invalidates its review: %s", async (_name, caller, library) => {
  using fixture = new MergeRequestFixture(caller, library);
  await fixture.runReview();
  fixture.rebaseOntoNewCommit({ "unrelated.ts": renderFunction("other", "return 1;") });
  expect(await fixture.runReview()).toMatchObject({ calledModel: false });
  fixture.rebaseOntoNewCommit(
    Object.fromEntries(Object.entries(library).map(([path, text]) => [path, text.replace("SAFE", "UNSAFE")])),
  );
  expect(listPendingPaths(await fixture.runReview())).toEqual(Object.keys(caller));
});

const LIBRARY = { "lib.ts": PADDING + renderFunction("chargeCard", "return 1;") };
const CALLER = { "pay.ts": 'import { chargeCard } from "./lib.ts";\nchargeCard(1);\n' };
const renderServer = (guard: string) => ({
  "server.ts": `import { router } from "./routes.ts";\n${guard}app.use(router);\n`,
});

test.concurrent.each([
  ["a caller of a removed function", LIBRARY, { "lib.ts": PADDING }, CALLER],
  [
    "a caller of a changed function",
    LIBRARY,
    { "lib.ts": LIBRARY["lib.ts"].replace("return 1", "return null") },
    CALLER,
  ],
  ["an import of a renamed file", LIBRARY, { "lib.ts": null, "util.ts": LIBRARY["lib.ts"] }, CALLER],
  [
    "the removal of an importer's guard",
    renderServer("app.use(requireAdmin);\n"),
    { "routes.ts": "router.get(listUsers);\n" },
    renderServer(""),
  ],
])("a rebase over %s invalidates the review", async (_name, before, after, target) => {
  using fixture = new MergeRequestFixture(after, before);
  await fixture.runReview();
  fixture.rebaseOntoNewCommit(target);
  expect(listPendingPaths(await fixture.runReview())).toHaveLength(1);
});

test.concurrent("reverting the update of a caller has the changed signature reviewed again", async () => {
  const renderCaller = (callArguments: string, label: string) => ({
    "pay.ts": `import { sendMoney } from "./lib.ts";\n${renderFunction("pay", `sendMoney(${callArguments});`)}${PADDING}${renderFunction("getLabel", `return "${label}";`)}`,
  });
  const renderLibrary = (parameters: string) => ({ "lib.ts": `export function sendMoney(${parameters}) {}\n` });
  using fixture = new MergeRequestFixture(
    { ...renderLibrary("to, from"), ...renderCaller("to, from", "a") },
    { ...renderLibrary("from, to"), ...renderCaller("from, to", "a") },
  );
  await fixture.runReview();
  fixture.mr.commit(renderCaller("from, to", "b"));
  expect(listPendingPaths(await fixture.runReview())).toEqual(["lib.ts", "pay.ts"]);
});

test.concurrent.each([
  ["another function", { other: "return 2;" }, 1],
  ["the enclosing function", { firstLine: "id = id.raw;" }, 2],
  ["code outside any function", { header: "app.use(second);" }, 2],
])("a push to %s of the same file has the expected number of hunks reviewed", async (_name, edit, hunkCount) => {
  const render = ({ header = "app.use(first);", firstLine = "id = id.text;", result = "1", other = "return 1;" }) => ({
    "a.ts": [
      `${header}\n`,
      PADDING,
      renderFunction("load", `${firstLine}\n${"  step();\n".repeat(10)}  return ${result};`),
      PADDING.replaceAll("padding", "filler"),
      renderFunction("other", other),
    ].join(""),
  });
  using fixture = new MergeRequestFixture(render({ result: "run(id)" }), render({}));
  await fixture.runReview();
  fixture.mr.commit(render({ result: "run(id)", ...edit }));
  expect((await fixture.runReview()).pendingWork.unreviewedParts[0].hunks).toHaveLength(hunkCount);
});

test.concurrent.each([
  ["replaces a guard", "app.use(logRequests);\napp.use(compress);\n", ["routes.ts", "server.ts"]],
  ["only removes a line", "app.use(requireAdmin);\n", ["routes.ts", "server.ts"]],
  ["replaces another line", "app.use(requireAdmin);\napp.use(gzip);\n", ["server.ts"]],
])("a push that %s has the expected files reviewed", async (_name, server, expectedPaths) => {
  using fixture = new MergeRequestFixture({
    "routes.ts": 'app.get("/users", listUsers);\n',
    "server.ts": "app.use(requireAdmin);\napp.use(compress);\n",
  });
  await fixture.runReview();
  fixture.mr.commit({ "server.ts": server });
  expect(listPendingPaths(await fixture.runReview())).toEqual(expectedPaths);
});

test.concurrent.each([
  ["removes a check and adds a common line to another file", "app.use(rejectGuests);\n", "run();\n"],
  ["moves a guard to another file", "app.use(requireAdmin);\n", "app.use(requireAdmin);\n"],
])("a push that %s has everything reviewed", async (_name, check, otherText) => {
  using fixture = new MergeRequestFixture({
    "routes.ts": 'app.get("/users", listUsers);\n',
    "server.ts": `${check}run();\n`,
  });
  await fixture.runReview();
  fixture.mr.commit({ "server.ts": "run();\n", "worker.ts": otherText });
  expect(listPendingPaths(await fixture.runReview())).toContain("routes.ts");
});

test.concurrent.each([
  ["an instruction file", { "AGENTS.md": "Use transactions.\n" }, ["a.ts", "lib/b.ts"]],
  ["a nested instruction file", { "lib/AGENTS.md": "Use transactions.\n" }, ["lib/b.ts"]],
  ["a reviewer's prompt", { ".assize/prompts/general.md": "Check transactions.\n" }, ["a.ts", "lib/b.ts"]],
  ["the prompt of a reviewer that is not selected", { ".assize/prompts/performance.md": "Check loops.\n" }, []],
])(
  "a retry after %s changes on the target branch reviews the files that it applies to",
  async (_name, policy, paths) => {
    using fixture = new MergeRequestFixture({ "a.ts": "first();\n", "lib/b.ts": "second();\n" });
    await fixture.runReview();
    fixture.origin.git("switch", "-q", "main");
    fixture.origin.commit(policy);
    expect(listPendingPaths(await fixture.runReview())).toEqual(paths);
    expect(await fixture.runReview()).toMatchObject({ calledModel: false });
  },
);

test.concurrent.each([
  ["README.md", "# Notes\n", false],
  ["totals.ts", "sum();\n", false],
  ["orders.test.ts", 'import { load } from "./orders.ts";\n', false],
  ["handler.ts", 'import { load } from "./orders.ts";\n', true],
  ["server.ts", "app.use(sanitizeParameters);\n", true],
  ["settings.yml", "raw_sql: false\n", true],
])(
  "after a push to %s, a critical finding is verified again only if that could affect it",
  async (path, text, isAffected) => {
    using fixture = new MergeRequestFixture({ "orders.ts": renderFunction("load", "return query(id);") });
    const verificationResult = createVerificationResult("confirmed", "return query(id);", "orders.ts");
    await fixture.runReview({ findings: [{ file: "orders.ts", quote: "return query(id);", verificationResult }] });
    fixture.mr.commit({ [path]: text });
    const { pendingWork, exitCode } = await fixture.runReview();
    expect(pendingWork.rechecks).toHaveLength(isAffected ? 1 : 0);
    expect(exitCode).toBe(1);
    expect(await fixture.runReview()).toMatchObject({ calledModel: false });
  },
);

test.concurrent.each([
  ["is deleted from a test", "tests/a.ts", {}],
  ["moves to a changed document", "a.ts", { "notes.md": "# Notes\nquery(input);\n" }],
])("the other locations of a critical finding are reviewed again when its line %s", async (_name, file, added) => {
  using fixture = new MergeRequestFixture({
    [file]: "query(input);\n",
    "b.ts": "query(input);\n",
    "notes.md": "# Notes\n",
  });
  await fixture.runReview({ findings: [{ file, quote: "query(input);", explanation: "Also in b.ts." }] });
  fixture.mr.commit({ [file]: null, ...added });
  expect(listPendingPaths(await fixture.runReview())).toContain("b.ts");
  expect(await fixture.runReview()).toMatchObject({ calledModel: false });
});

test.concurrent("a confirmed warning on reviewed code is published, and an unconfirmed one is not", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": "first(value);\nsecond(value);\n" });
  await fixture.runReview();
  fixture.mr.commit({ "b.ts": "third();\n" });
  const verificationResult = createVerificationResult("confirmed", "first(value);");
  const review = await fixture.runReview({
    findings: [
      { severity: "warning", quote: "first(value);", headline: "Confirmed", verificationResult },
      { severity: "warning", quote: "second(value);", headline: "Unconfirmed" },
    ],
  });
  expect(review).toMatchObject({ findings: [{ headline: "Confirmed" }], dropped: [{ headline: "Unconfirmed" }] });
});

test.concurrent("a push that selects an optional reviewer is reviewed once, and one that deselects it leaves no gap", async () => {
  const createCode = (name) => `export function ${name}() {}\n${"// Padding.\n".repeat(12)}`;
  using fixture = new MergeRequestFixture(
    { "b.ts": createCode("other") },
    { "a.ts": createCode("loadUser"), "README.md": "Call loadUser.\n" },
  );
  async function expectApproval(hasDocumentationReviewer) {
    const { verdict, approvable, pendingWork } = await fixture.runReview();
    expect([verdict, approvable]).toEqual(["approved", true]);
    const { reviewers } = await pendingWork.loadDependencies();
    expect("documentation" in reviewers).toBe(hasDocumentationReviewer);
    expect(await fixture.runReview()).toMatchObject({ calledModel: false, approvable: true });
  }
  await expectApproval(false);
  fixture.mr.commit({ "a.ts": createCode("fetchUser") });
  await expectApproval(true);
  fixture.mr.commit({ "a.ts": createCode("loadUser") });
  expect(await fixture.runReview()).toMatchObject({ verdict: "approved", approvable: true });
});
