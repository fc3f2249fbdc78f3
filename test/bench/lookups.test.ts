import { describe, expect, test } from "bun:test";
import { ASSIZE_LOOKUP_PROTOCOL } from "../../bench/compare/assize.ts";
import { createPassageMatcher, listLookupCalls } from "../../bench/compare/lookups.ts";
import { OCR_LOOKUP_PROTOCOL } from "../../bench/compare/ocr.ts";
import { BenchRepo } from "../../bench/compare/repository.ts";
import { ChangeAnalysis } from "../../bench/compare/required-code.ts";
import { renderLookups } from "../../src/agents/lookups.ts";
import { renderUsages } from "../../src/prompts/usage-prompt.ts";

const createPassage = (path: string, ...lines: string[]) => ({ path, startLine: 7, lines, fileLineCount: 90 });
const enclosingCode = createPassage("a.ts", "function f() {", "  a();", "", "  b();", "}");
const CALLEE_CODE = "function b() {\n  return 1;\n}";
const callee = { name: "b", passage: createPassage("b.ts", ...CALLEE_CODE.split("\n")), isPathKnown: false };
const COMPLETE_DIFF = " function f() {\n   a();\n \n-  old();\n+  b();\n }";
const PARTIAL_DIFF = "@@ -8,3 +8,3 @@ function f() {\n   a();\n \n+  b();\n }";

function listCalls(protocol, required: object, ...turns: string[]) {
  const requirement = { enclosingCode, callees: [], changedIdentifiers: [], ...required };
  const request = { prompt: turns.join("\n"), turnIndex: turns.length - 1 };
  return listLookupCalls([requirement, requirement], request, protocol);
}

test.each([
  ["a diff with all its lines", COMPLETE_DIFF, true],
  ["plain text", enclosingCode.lines.join("\n"), true],
  ["Assize's read", "7: function f() {\n8:   a();\n9: \n10:   b();\n11: }", true],
  ["Assize's search", "a.ts:7: function f() {\n8-   a();\n10-   b();\n11- }", true],
  ["ocr's read", "7|function f() {\n8|  a();\n9|\n10|  b();\n11|}", true],
  ["a diff that lacks its first line", PARTIAL_DIFF, false],
  ["a diff that lacks a line in its middle", COMPLETE_DIFF.replace("   a();", "@@"), false],
  ["a diff that removes one of its lines", COMPLETE_DIFF.replace("   a();", "-  a();"), false],
])("createPassageMatcher checks for the function in %s", (_name, text, expected) => {
  expect(createPassageMatcher(text)(enclosingCode)).toBe(expected);
});

describe.each([
  ["Assize", ASSIZE_LOOKUP_PROTOCOL],
  ["ocr", OCR_LOOKUP_PROTOCOL],
])("the reviewer of %s", (_name, protocol) => {
  const createRead = (file_path: string) => ({ name: protocol.readToolName, args: { file_path } });
  const search = protocol.createSearchCall(["b"]);
  const serializedSearch = search.name + JSON.stringify(search.args);

  test("fetches everything that the prompt lacks in one turn", () => {
    const required = {
      callees: [{ ...callee, isPathKnown: true }],
      changedIdentifiers: [{ name: "old", otherUses: ["hook: old"] }],
      unpredictableFile: createPassage("c.ts", "const c = 1;"),
    };
    expect(listCalls(protocol, required, PARTIAL_DIFF)).toEqual([
      protocol.createSearchCall(["old"]),
      ...["a.ts", "c.ts", "b.ts"].map(createRead),
    ]);
    expect(listCalls(protocol, required, `${COMPLETE_DIFF}\n${CALLEE_CODE}\nhook: old\nconst c = 1;`)).toEqual([]);
  });

  test("searches for a callee with an unknown path, and reads it only if the result lacks its body", () => {
    const listCallsAfter = (...turns: string[]) => listCalls(protocol, { callees: [callee] }, COMPLETE_DIFF, ...turns);
    expect(listCallsAfter()).toEqual([search]);
    expect(listCallsAfter(`${serializedSearch}\n${CALLEE_CODE}`)).toEqual([]);
    expect(listCallsAfter(`${serializedSearch}\n7|function b() {`)).toEqual([createRead("b.ts")]);
    expect(() => listCallsAfter(serializedSearch, "No such file")).toThrow("still lacks");
  });

  test("searches once to establish that an identifier has no other use", () => {
    const required = { changedIdentifiers: [{ name: "b", otherUses: [] }] };
    expect(listCalls(protocol, required, COMPLETE_DIFF)).toEqual([search]);
    expect(listCalls(protocol, required, COMPLETE_DIFF, serializedSearch)).toEqual([]);
  });
});

test("Assize's statement of absence saves a search only if it is true and covers the repository", () => {
  function countCalls(scope: string, otherUses: string[]) {
    const usages = [{ name: "old", isAnyConvention: true, scope, isComplete: true, occurrences: [] }];
    const prompt = `${COMPLETE_DIFF}\n${renderUsages({ parts: [], excerpts: [], usages }, [])}`;
    return listCalls(ASSIZE_LOOKUP_PROTOCOL, { changedIdentifiers: [{ name: "old", otherUses }] }, prompt).length;
  }
  expect(countCalls("repository", [])).toBe(0);
  expect(countCalls("non-test", [])).toBe(1);
  expect(countCalls("repository", ["hook: old"])).toBe(1);
});

test("Assize's verifier does not repeat a search whose result it received", () => {
  const { name, args } = ASSIZE_LOOKUP_PROTOCOL.createSearchCall(["old"]);
  const prompt = `${COMPLETE_DIFF}\n${renderLookups([{ tool: name, args, output: "No match." }], "", 1000)}`;
  const required = { changedIdentifiers: [{ name: "old", otherUses: [] }] };
  expect(listCalls(ASSIZE_LOOKUP_PROTOCOL, required, prompt)).toEqual([]);
});

test("the analysis finds a line's callees and the other uses of a renamed identifier", async () => {
  const generateModule = (constantName: string) => `import { scale } from "./units.ts";
import { clamp } from "./index.ts";
export const ${constantName} = 1;
export function total(amount: number) {
  return Math.abs(clamp(scale(amount))) + ${constantName};
}
`;
  const repo = await BenchRepo.create();
  const base = await repo.commit("Start", {
    "a.ts": generateModule("FEE"),
    "units.ts": "export function scale(value: number) {\n  return value * 100;\n}\n",
    "range.ts": "export function clamp(value: number) {\n  return value;\n}\n",
    "config.yml": "override: FEE\n",
  });
  const head = await repo.commit("Rename", { "a.ts": generateModule("CHARGE") }, base);
  expect(await (await ChangeAnalysis.create(repo, { base, head })).findRequiredCode("a.ts", 5)).toMatchObject({
    enclosingCode: { startLine: 4 },
    callees: [
      { name: "clamp", passage: { path: "range.ts" }, isPathKnown: false },
      { name: "scale", passage: { path: "units.ts" }, isPathKnown: true },
    ],
    changedIdentifiers: [
      { name: "CHARGE", otherUses: ["export const CHARGE = 1;"] },
      { name: "FEE", otherUses: ["override: FEE"] },
    ],
  });
});
