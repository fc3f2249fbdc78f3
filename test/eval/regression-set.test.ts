import { expect, test } from "bun:test";
import { join } from "node:path";
import { readCaseSet } from "../../src/eval/case-sets.ts";
import { createDirectoryWithFiles } from "./fixtures.ts";

const RECORD = {
  id: "shop-1",
  repo: "acme/shop",
  language: "Python",
  base: "a".repeat(40),
  head: "b".repeat(40),
  fix: "c".repeat(40),
  file: "bill.py",
  start_line: 2,
  end_line: 3,
  severity: "warning",
  context: "file",
  note: "The remainder is lost.",
};

function writeSet(...records: unknown[]): string {
  return join(createDirectoryWithFiles({ "set.json": JSON.stringify(records) }), "set.json");
}

test("a regression becomes a case with one label, and without its fix", async () => {
  expect(await readCaseSet(writeSet(RECORD))).toEqual({
    kind: "regressions",
    name: "set.json",
    cases: [
      {
        id: "shop-1",
        language: "python",
        title: "",
        description: "",
        source: { repo: "https://github.com/acme/shop", base: RECORD.base, head: RECORD.head },
        faults: [
          {
            places: [{ file: "bill.py", side: "new", start_line: 2, end_line: 3 }],
            note: RECORD.note,
            category: "unstated",
            context: "file",
            severity: "warning",
          },
        ],
      },
    ],
  });
});

test("repo may be a URL, or a path relative to the set", async () => {
  const url = "https://git.example.com/acme/shop.git";
  const path = writeSet({ ...RECORD, id: "url", repo: url }, { ...RECORD, id: "path", repo: "./shop" });
  const { cases } = await readCaseSet(path);
  expect(Object.fromEntries(cases.map(({ id, source }) => [id, source.repo]))).toEqual({
    url,
    path: join(path, "../shop"),
  });
});

test.each([
  [{ head: undefined }, "not a valid regression set ([1].head: "],
  [{ start_line: 0 }, "[1].start_line: "],
  [{ end_line: 1 }, "[1].end_line: it must not be less than start_line"],
  [{ severity: "high" }, "[1].severity: "],
  [{ file: "../bill.py" }, "[1].file: write a file's path from the repository's root"],
  [{ id: RECORD.id }, "contains the case shop-1 twice"],
])("a record with %j is rejected", async (fields, message) => {
  await expect(readCaseSet(writeSet(RECORD, { ...RECORD, id: "shop-2", ...fields }))).rejects.toThrow(message);
});
