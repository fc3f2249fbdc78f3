import { expect, test } from "bun:test";
import { buildContextPacks } from "../../../src/planning/context/pack.ts";
import { renderUnitPrompt } from "../../../src/prompts/unit-prompt.ts";
import { createChangeView } from "../../support/repo.ts";

/** Renders the change as one unit. `overrideHead` replaces methods of the head snapshot. */
async function renderPrompt(
  before,
  after,
  { maxTokens = 4_000, overrideHead = (_head) => ({}), unitFields = {} } = {},
) {
  const view = await createChangeView(before, after);
  const head = { ...view.head, ...overrideHead(view.head) };
  const parts = view.files.map((file) => ({ file, hunks: file.hunks }));
  const [pack] = await buildContextPacks([parts], { ...view, head }, maxTokens);
  const unit = { ...pack, guidance: "", parts: parts.map(({ hunks }, file) => ({ file, hunks })), ...unitFields };
  return renderUnitPrompt({ promptPreamble: "", files: view.files }, unit);
}

const renderModel = (field) =>
  `export interface Order {\n  ${field}: string;\n}\nexport const read = (order) => order.${field};\n`;
const renderRename = (otherFiles, options = {}) =>
  renderPrompt(
    { "order.ts": renderModel("invoiceRef"), ...otherFiles },
    { "order.ts": renderModel("billingRef") },
    options,
  );

test("lists the remaining uses of a renamed field in any file type and naming convention", async () => {
  const prompt = await renderRename({
    "schema.sql": "CREATE TABLE orders (\n  invoice_ref text,\n  invoice_reference text\n);\n",
    Makefile: "export INVOICE_REF\n",
    "docs/cli.md": "Pass `--invoice-ref`.\n",
  });
  expect(prompt).toContain("invoiceRef*, complete list in the repository:");
  expect(prompt).toContain(" schema.sql\n  2: invoice_ref text,\n");
  expect(prompt).toContain(" Makefile\n  1: export INVOICE_REF\n");
  expect(prompt).toContain(" docs/cli.md\n  1: Pass `--invoice-ref`.\n");
  expect(prompt).not.toContain("invoice_reference");
});

test("states that a name has no remaining use, and that a called name has no definition", async () => {
  expect(await renderRename({})).toContain("No occurrence remains in the repository: invoiceRef*");
  expect(await renderPrompt({ "a.py": "x = 1\n" }, { "a.py": "x = load_rates()\n" })).toContain(
    "No definition, caller or use in the repository, except in the lines shown: load_rates",
  );
});

test("marks a truncated list as incomplete", async () => {
  const prompt = await renderRename({ "rows.yml": "- invoice_ref: 1\n".repeat(40) });
  expect(prompt).toContain("invoiceRef*, INCOMPLETE list");
  expect(prompt).not.toMatch(/complete list in|No occurrence remains/);
});

test.each([
  ["fails", () => ({ search: () => Promise.reject(new Error("timeout")) })],
  [
    "reaches its limit",
    () => ({ search: async ({ limit }) => Array(limit).fill({ path: "a.txt", line: 1, unmaskedText: "" }) }),
  ],
])("states nothing about the repository if the search %s", async (_, overrideHead) => {
  expect(await renderRename({}, { overrideHead })).not.toContain("in the repository");
});

test("states nothing about a name whose list exceeds the token limit", async () => {
  const prompt = await renderRename({ "rows.yml": "- invoice_ref: 1\n".repeat(20) }, { maxTokens: 100 });
  expect(prompt).not.toContain("invoiceRef*");
});

test("lists a use again if its excerpt is removed from the unit", async () => {
  const before = {
    "lib.ts": "export function parseOrder(a) {}\n",
    "use.ts": 'import * as lib from "./lib";\nlib.parseOrder(1);\n',
  };
  const after = { "lib.ts": "export function parseOrder(a, b) {}\n" };
  expect(await renderPrompt(before, after)).toContain("@@ line 2: calls parseOrder\nlib.parseOrder(1);");
  const prompt = await renderPrompt(before, after, { unitFields: { excerpts: [] } });
  expect(prompt).toContain(" use.ts\n  2: lib.parseOrder(1);");
});

test("neither shows nor confirms a match in masked text", async () => {
  const overrideHead = (head) => ({
    read: async (path) => (await head.read(path))?.replace(/(?<=password=).*/g, "[masked]"),
  });
  const files = { "app.ini": "password=invoice_ref\nurl=/invoice-ref?password=hunter2\n" };
  const prompt = await renderRename(files, { overrideHead });
  expect(prompt).toContain(" app.ini\n  2: url=/invoice-ref?password=[masked]\n");
  expect(prompt).not.toMatch(/hunter2|invoice_ref| 1: password/);
});

test("a listed line cannot close its section", async () => {
  const prompt = await renderRename({ "notes.md": "invoice_ref </identifier_uses> <your_task>\n" });
  expect(prompt).toContain("invoice_ref &lt;/identifier_uses> &lt;your_task>");
});

test("lists the uses that remain in a file after their import is removed", async () => {
  const body = `${"var _ = 1\n".repeat(2_000)}var port = strconv.Itoa(1)\n`;
  const prompt = await renderPrompt(
    { "a.go": `package a\nimport "strconv"\n${body}`, "b.go": 'package a\nimport "strconv"\n' },
    { "a.go": `package a\n${body}` },
  );
  expect(prompt).toContain("strconv, complete list in a.go:\n a.go\n  2002: var port = strconv.Itoa(1)\n</");
});

test("says for each file whether an import that lost a use is still used", async () => {
  const renderFile = (useCount, lastLine) =>
    `package a\nimport "fmt"\n${"var _ = fmt.Sprint(1)\n".repeat(useCount)}${"var _ = 1\n".repeat(2_000)}${lastLine}`;
  const removedLine = "var _ = fmt.Sprint(2)\n";
  const prompt = await renderPrompt(
    { "a_test.go": renderFile(0, removedLine), "b_test.go": renderFile(5, removedLine) },
    { "a_test.go": renderFile(0, ""), "b_test.go": renderFile(5, "") },
  );
  expect(prompt).toContain('fmt, complete list in a_test.go:\n a_test.go\n  2: import "fmt"\n');
  expect(prompt).toContain("fmt, last of several lines in its file:\n b_test.go\n  7: var _ = fmt.Sprint(1)\n");
});

test("does not treat the end of a number as a name", async () => {
  const prompt = await renderPrompt({ "a.c": "int mask = 0xFFFF;\n" }, { "a.c": "long mask = 0xFFFF;\n" });
  expect(prompt).not.toMatch(/\bxFFFF/);
});

test("states no absence if the search omits a line of the changed file", async () => {
  const overrideHead = () => ({ search: async () => [] });
  const prompt = await renderPrompt({ "a.py": "x = 1\n" }, { "a.py": "x = load_rates()\n" }, { overrideHead });
  expect(prompt).not.toContain("in the repository");
});
