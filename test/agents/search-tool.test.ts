import { expect, test } from "bun:test";
import { createRepositoryTools } from "../../src/agents/repository-tools.ts";
import { runTool } from "../../src/agents/tools.ts";
import { createChangeView } from "../support/repo.ts";

const FILES = {
  "price.ts": "// Cents.\nexport function roundPrice(price) {\n  return Math.round(price);\n}\n",
  "items.py": "def addItem(item):\n    check(item)\n    store(item)\nunrelated()\n",
  "lib/[id]/größe.ts": "measure();\n",
  "lib/[id]/size.ts": "measure();\n",
  ...Object.fromEntries(
    Array.from({ length: 51 }, (_, index) => [`app/many/f${index}.go`, index ? "\n" : "measure()\n"]),
  ),
  "app/many/other.ts": "measure();\n",
  "uses.ts": Array.from({ length: 70 }, (_, index) => `addItem(${index});\nseparator();\n`).join(""),
};
const view = await createChangeView({}, FILES);
const runSearch = (args, maxCharacters = 32_000) => runTool(createRepositoryTools(view, maxCharacters), "search", args);

test("a unique match comes with its surrounding lines", async () => {
  expect(await runSearch({ pattern: "function roundPrice" })).toBe(
    "1- // Cents.\nprice.ts:2: export function roundPrice(price) {\n3-   return Math.round(price);\n4- }",
  );
});

test("surrounding lines are omitted when they exceed the size limit", async () => {
  expect(await runSearch({ pattern: "function roundPrice" }, 50)).toBe(
    "price.ts:2: export function roundPrice(price) {",
  );
});

test("a frequent pattern returns only matching lines and the function's body, and hides no result of another pattern", async () => {
  const output = await runSearch({ pattern: "addItem", patterns: ["Math.round", "ceilPrice"] });
  expect(output).toContain("uses.ts:117: addItem(58);\n[There are more matches. Narrow the search.]");
  expect(output).toContain("items.py:1: def addItem(item):\n2-     check(item)\n3-     store(item)\nuses.ts:1:");
  expect(output).not.toContain("separator");
  expect(output).toContain("price.ts:3: return Math.round(price);");
  expect(output).toEndWith("## ceilPrice\nNo match.");
});

test("an invalid regular expression is reported beside the other results", async () => {
  const output = await runSearch({ patterns: ["round(", "Math\\.r.und"], regex: true });
  expect(output).toMatch(/## round\(\n.*Unmatched/);
  expect(output).toContain("price.ts:3:");
});

test.each([
  ["lib/**", ["lib/[id]/größe.ts", "lib/[id]/size.ts"]],
  ["size.ts", ["lib/[id]/size.ts"]],
  ["*.go", ["app/many/f0.go"]],
  ["*.rs", []],
])("the glob %s selects exactly its files", async (glob, expectedPaths) => {
  const output = await runSearch({ pattern: "measure", glob });
  expect(output.match(/^.+(?=:1: )/gm) ?? []).toEqual(expectedPaths);
});

test("a call with no pattern names the missing argument", async () => {
  expect(await runSearch({})).toContain("Set pattern");
});
