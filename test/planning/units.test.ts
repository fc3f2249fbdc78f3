import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { estimateDiffTokens, partitionIntoUnits } from "../../src/planning/units.ts";
import { generateCodeLines } from "../support/assize.ts";
import { createChangeView } from "../support/repo.ts";

const getFileParts = (view) => view.files.map((file) => ({ file, hunks: file.hunks }));

async function partitionPaths(files, maxFiles, limits = {}) {
  const view = await createChangeView({ "README.md": "a\n" }, files);
  const units = await partitionIntoUnits(getFileParts(view), view, { maxFiles, maxTokens: 10_000, ...limits });
  return units.map((unit) => unit.map(({ file }) => file.path));
}

test("groups a source file with its test in any directory", async () => {
  const paths = [
    "a/order.go",
    "a/order_test.go",
    "b/order.go",
    "b/order_test.go",
    "src/Cart.java",
    "src/tax.py",
    "test/CartTest.java",
    "tests/test_tax.py",
  ];
  expect(await partitionPaths(Object.fromEntries(paths.map((path) => [path, `${path}\n`])), 2)).toEqual([
    ["a/order.go", "a/order_test.go"],
    ["b/order.go", "b/order_test.go"],
    ["src/Cart.java", "test/CartTest.java"],
    ["src/tax.py", "tests/test_tax.py"],
  ]);
});

test.each([
  ["a/one.ts", 'import {\n  x,\n} from "../z/two.js";', "z/two.ts"],
  ["a/one.ts", 'import x from "@/z/two";', "z/two/index.ts"],
  ["a/one.py", "from ..z import two", "z/two.py"],
  ["a/one.go", 'import (\n\t"example.com/app/z"\n)', "z/two.go"],
  ["a/One.java", "import com.z.Two;", "src/com/z/Two.java"],
  ["a/one.rs", "use crate::z::two::{X, Y};", "src/z/two.rs"],
  ["a/one.c", '#include "two.h"', "z/two.h"],
  ["a/one.rb", 'require_relative "../z/two"', "z/two.rb"],
  ["a/One.php", "use App\\Z\\Two;", "src/Z/Two.php"],
])("groups an importer with the imported file: %s, %j", async (importer, statement, imported) => {
  const units = await partitionPaths(
    { [importer]: `${statement}\n`, "b/x.txt": "x\n", "c/y.txt": "y\n", [imported]: "z\n" },
    2,
  );
  expect(units).toEqual([
    [importer, imported],
    ["b/x.txt", "c/y.txt"],
  ]);
});

test("packs unrelated files into the fewest units that the limits allow, in path order", async () => {
  const files = Object.fromEntries(
    Array.from({ length: 25 }, (_, index) => [`d${index % 5}/f${index + 10}.txt`, `${index + 10}\n`]),
  );
  const units = await partitionPaths(files, 9);
  expect(units.map(({ length }) => length)).toEqual([9, 9, 7]);
  expect(units.flat()).toEqual(Object.keys(files).sort());
});

test.each([
  ["a one-line remainder joins a neighbour", [...Array(10).fill(40), 1], [11]],
  ["small files share a unit", Array(20).fill(1), [20]],
  ["units over the file limit are balanced", Array(14).fill(40), [7, 7]],
  ["units over the token limit are balanced", Array(6).fill(150), [3, 3]],
])("%s", async (_, lineCounts, expectedFileCounts) => {
  const files = Object.fromEntries(lineCounts.map((count, index) => [`f${index + 10}.ts`, generateCodeLines(count)]));
  const units = await partitionPaths(files, 10, { smallFileTokens: 300 });
  expect(units.map(({ length }) => length)).toEqual(expectedFileCounts);
});

test("a file just over the token limit is split evenly", async () => {
  const lines = [{ kind: "added", text: "x".repeat(300) }];
  const hunks = Array.from({ length: 10 }, (_, index) => ({ id: `${index}`, lines }));
  const units = await partitionIntoUnits(
    [{ file: { path: "a.txt" }, hunks }],
    {},
    {
      maxFiles: 10,
      maxTokens: 9 * estimateDiffTokens(lines),
    },
  );
  expect(units.map(([part]) => part.hunks.length)).toEqual([5, 5]);
});

test("assigns every hunk to exactly one unit within the limits, regardless of file order", async () => {
  const generateFileText = (fileIndex, isEdited) =>
    Array.from({ length: 20 * (fileIndex + 1) }, (_, index) =>
      index === 0
        ? `import "./f${(fileIndex * 3) % 12}";`
        : `line(${fileIndex}, ${index})${isEdited && index % 20 === 9 ? ".x".repeat(index) : ""};`,
    ).join("\n");
  const generateFiles = (isEdited) =>
    Object.fromEntries(Array.from({ length: 12 }, (_, index) => [`f${index}.ts`, generateFileText(index, isEdited)]));
  const view = await createChangeView(generateFiles(false), generateFiles(true));
  const limitsArbitrary = fc.record({
    maxFiles: fc.integer({ min: 1, max: 12 }),
    maxTokens: fc.integer({ min: 1, max: 3_000 }),
  });
  const property = fc.property(fc.shuffledSubarray(getFileParts(view)), limitsArbitrary, async (parts, limits) => {
    const units = await partitionIntoUnits(parts, view, limits);
    const listHunkIds = (unitParts) => unitParts.flatMap(({ hunks }) => hunks.map(({ id }) => id)).sort();
    expect(listHunkIds(units.flat())).toEqual(listHunkIds(parts));
    for (const unit of units) {
      const hunks = unit.flatMap((part) => part.hunks);
      expect(new Set(unit.map(({ file }) => file.path)).size).toBe(unit.length);
      expect(unit.length).toBeLessThanOrEqual(limits.maxFiles * 1.25);
      if (hunks.length > 1)
        expect(estimateDiffTokens(hunks.flatMap(({ lines }) => lines))).toBeLessThanOrEqual(limits.maxTokens);
    }
    expect((await partitionIntoUnits(parts.toReversed(), view, limits)).map(listHunkIds)).toEqual(
      units.map(listHunkIds),
    );
  });
  await fc.assert(property, { seed: 1 });
});
