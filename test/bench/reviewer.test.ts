import { expect, test } from "bun:test";
import { assertFindingsMatchScript } from "../../bench/compare/reviewer.ts";

const suspectLine = { path: "a.ts", line: 10, isDefective: true };

test("a missing, moved or duplicate finding fails the run", () => {
  const createAssertion =
    (...lines: number[]) =>
    () =>
      assertFindingsMatchScript(
        { suspectLines: [suspectLine] },
        lines.map((line) => ({ path: "a.ts", line })),
      );
  expect(createAssertion(10)).not.toThrow();
  for (const failingAssertion of [createAssertion(), createAssertion(11), createAssertion(10, 10)])
    expect(failingAssertion).toThrow("should be a.ts:10");
});
