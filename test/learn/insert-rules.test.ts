import { expect, test } from "bun:test";
import { parseRepositoryConfig } from "../../src/config/sources.ts";
import { createConfigDiff } from "../../src/learn/config-file.ts";
import { insertRules } from "../../src/learn/insert-rules.ts";
import { POLICY_TEMPLATE } from "../../src/setup/templates.ts";
import { runRawGit } from "../support/gitlab/positions.ts";
import { TestRepo } from "../support/repo.ts";

const THREAD_URL = "https://git.example.com/a/b/-/merge_requests/1#note_2";
const RULE = { files: ["*.sql"], check: 'Say "no": # gate: advisory, [*a] \\', threads: [{ url: THREAD_URL }] };
const insertRule = (text: string) => insertRules(".assize.yml", text, [RULE]);

test("a rule is appended in the list's indentation and line endings, and comments stay in place", async () => {
  const lines = ["# Ours.", "rules:   # Old.", "- check: One.  # Why.", "", "# The gate.", "gate:    critical", ""];
  const addedLines = [`# ${THREAD_URL}`, '- files: ["*.sql"]', `  check: ${JSON.stringify(RULE.check)}`];
  expect(await insertRule(lines.join("\r\n"))).toBe(lines.toSpliced(3, 0, ...addedLines).join("\r\n"));
});

test.each([
  ["an empty file", ""],
  ["the template of init", POLICY_TEMPLATE],
  ["a byte order mark", "\uFEFFrules:\n  - check: One.\n"],
  ["no final line feed", "rules:\n    -   check: One."],
  ["carriage returns", "gate: strict\rrules:\r  - check: One.\r"],
  ["no-break spaces", "rules:\n\u00A0\u00A0- check: One.\n"],
  ["an indented document", "  gate: strict\n"],
  ["document markers", "---\ngate: strict\n...\n"],
  ["a trailing separator", "---\ngate: strict\n---\n"],
  ["a key without a value", "rules: # None yet.\n#  - check: One.\ngate: strict\n"],
  ["an empty item", "rules:\n  -\ngate: strict\n"],
  ["a block scalar", "rules:\n  - check: |\n      One.\n\n      Two.\n\ngate: strict\n"],
  ["a flow list", "rules: [{ check: One. }] # Old.\ngate: strict\n"],
  ["a flow list with a trailing comma", "rules: [\n  { check: One. }, # Why.\n]\n"],
  ["a single rule", "rules:\n  files: src/\n  check: |\n    One.\ngate: strict\n"],
  ["a single flow rule", "rules: { check: One. }\n"],
  ["JSON", '{\n  "gate": "strict"\n}\n'],
  ["JSON with rules", '{ "rules": [{ "check": "One." }] }'],
])("the existing text is kept and the result loads: %s", async (_name, text) => {
  const editedText = await insertRule(text);
  const { rules = [], ...settings } = await parseRepositoryConfig("before", text);
  expect(await parseRepositoryConfig("after", editedText)).toEqual({
    ...settings,
    rules: [...rules, { files: RULE.files, check: RULE.check }],
  });
  const remainingText = [...editedText].reduce(
    (rest, character) => (rest[0] === character ? rest.slice(1) : rest),
    text,
  );
  expect([remainingText, editedText.includes(`# ${THREAD_URL}`)]).toEqual(["", true]);
});

test.each(["[]", "~", "null"])("the empty value %s becomes a list", async (value) => {
  expect(await insertRule(`rules: ${value} # None.\n`)).toStartWith(`rules: # None.\n  # ${THREAD_URL}\n  - files:`);
});

test("a result that would not load is an error", async () => {
  await expect(insertRule(`# ${"x".repeat(256 * 1024 - 10)}\n`)).rejects.toThrow("over 256 KB");
});

test("git applies the diff of a new file, and of one with a byte order mark and CRLF", async () => {
  const text = "\uFEFFgate: strict\r\nignore: a";
  const repo = TestRepo.create({ "old.yml": text });
  for (const file of [{ path: "old.yml", text }, { path: "new.yml" }]) {
    const editedText = await insertRule(file.text ?? "");
    runRawGit(repo, ["apply", "--whitespace=nowarn"], createConfigDiff(file, editedText));
    expect(Buffer.from(await Bun.file(`${repo.dir}/${file.path}`).bytes()).toString()).toBe(editedText);
  }
});
