import { expect, test } from "bun:test";
import { findDocumentationSignals } from "../../src/planning/signals/documentation.ts";
import { findPerformanceSignals } from "../../src/planning/signals/performance.ts";
import { createChangeView } from "../support/repo.ts";

/** Each case is `[path, before, after, expectedDescription]`. All cases are files of one change. */
async function expectSignals(findSignals, cases, unchangedFiles = {}) {
  const collectFiles = (column) => Object.fromEntries(cases.map((row) => [row[0], row[column]]));
  const before = Object.entries(collectFiles(1)).filter(([, text]) => text !== null);
  const view = await createChangeView({ ...unchangedFiles, ...Object.fromEntries(before) }, collectFiles(2));
  const signals = await findSignals({ ...view, reviewable: view.files });
  expect(Object.fromEntries(signals.map(({ path, description }) => [path, description]))).toEqual(
    Object.fromEntries(cases.flatMap(([path, , , text]) => (text ? [[path, expect.stringContaining(text)]] : []))),
  );
}

test("performance signals: I/O in a loop, nested loops and removed safeguards", async () => {
  const longLoop = `for user in users:\n${"    count += 1\n".repeat(9)}`;
  const queryLoop = "for (const id of ids) {\n  await load(id);\n}\n";
  await expectSignals(findPerformanceSignals, [
    ["io.ts", null, queryLoop, "I/O"],
    ["callback.ts", null, "const rows = ids.map((id) => db.query(id));\n", "I/O"],
    ["io.py", longLoop, `${longLoop}    Order.objects.get(user=user)\n`, "line 11"],
    ["io.go", null, "for _, id := range ids {\n\trow := db.QueryRow(q, id)\n}\n", "I/O"],
    ["Io.cs", null, "foreach (var id in ids)\n{\n    repository.Load(id);\n}\n", "I/O"],
    ["io.rb", null, "ids.each do |id|\n  User.find_by(id: id)\nend\n", "I/O"],
    ["io.php", null, "foreach ($ids as $id) {\n  $db->query($id);\n}\n", "I/O"],
    ["io.rs", null, "for id in ids {\n    load(id).await?;\n}\n", "I/O"],
    ["wrapped.ts", "await save(id);\n", "for (const id of ids) {\n  await save(id);\n}\n", "I/O"],
    ["Nested.java", null, "for (User a : users) {\n  for (Order b : orders) {\n    f(a, b);\n  }\n}\n", "nested"],
    ["search.ts", null, "for (const a of users) {\n  orders.find((b) => b.id === a.id);\n}\n", "nested"],
    ["search.go", null, "for _, a := range users {\n\tok := slices.Contains(ids, a.ID)\n}\n", "nested"],
    ["limit.sql", "SELECT a FROM b LIMIT 10;\n", "SELECT a FROM b;\n", "a limit"],
    ["cache.py", "@lru_cache\ndef f(): pass\n", "def f(): pass\n", "a cache"],
    ["migrations/2.sql", null, "DROP INDEX by_name;\n", "an index"],
    ["member.ts", null, "for (const order of orders) {\n  for (const line of order.lines) sum(line);\n}\n"],
    ["member.rb", null, "orders.each do |order|\n  order.lines.each do |line|\n    sum(line)\n  end\nend\n"],
    ["derived.py", null, "for page in pages:\n    rows = split(page)\n    for row in rows:\n        f(row)\n"],
    ["after.py", null, "for a in users:\n    count(a)\nawait save()\n"],
    ["once.ts", null, "const ids = (await load()).map((row) => row.id);\n"],
    ["poll.go", null, "for {\n\tconn.Read(buffer)\n}\n"],
    ["unchanged.ts", queryLoop, `${queryLoop}await close();\n`],
    ["resized.sql", "SELECT c FROM d LIMIT 10;\n", "SELECT c FROM d LIMIT 20;\n"],
    ["io.test.ts", null, queryLoop],
    ["examples/io.ts", null, queryLoop],
  ]);
});

test("documentation signals: changed documents, and removed names that a document mentions", async () => {
  await expectSignals(
    findDocumentationSignals,
    [
      ["docs/new.md", null, "New.\n", "is documentation"],
      ["api.ts", "export function loadUser() {}\n", "export function fetchUser() {}\n", "loadUser, which README.md"],
      ["cli.py", 'add("--out")\n', 'add("--out-file")\n', "--out,"],
      ["api.go", "func (s *Store) Flush() {}\n", "func (s *Store) Sync() {}\n", "Flush"],
      ["app.yml", "retry_count: 1\n", "retries: 1\n", "retry_count"],
      ["env.js", "f(process.env.API_URL);\n", "f(process.env.BASE_URL);\n", "API_URL"],
      ["docs/old.md", "Old.\n", null, "old.md"],
      ["signature.ts", "export function saveUser(a) {}\n", "export function saveUser(a, b) {}\n"],
      ["from.ts", "export function moveUser() {}\n", "start();\n"],
      ["to.ts", "stop();\n", "stop();\nexport function moveUser() {}\n"],
      ["word.py", "def call(): pass\n", "def invoke(): pass\n"],
      ["history.ts", "export function oldName() {}\n", "export function newName() {}\n"],
      ["AGENTS.md", null, "Rules.\n"],
      ["requirements.txt", null, "requests\n"],
      ["docs/CHANGELOG.md", null, "Removed oldName.\n"],
    ],
    {
      "README.md":
        "You call loadUser, saveUser, moveUser or `Flush`.\nSet --out, retry_count or API_URL; see [old](docs/old.md).\n",
    },
  );
});
