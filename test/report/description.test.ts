import { expect, test } from "bun:test";
import { renderDescription } from "../../src/report/description.ts";

function renderRows(files, rows, maxCharacters = 65_000) {
  return renderDescription(
    { overview: "Overview.", rows, checks: ["A check."] },
    {
      review: { commits: { base: "base", head: "head" }, renamedFrom: {} },
      dialect: { fileUrl: (commit, path) => `https://host.test/${commit}/${encodeURIComponent(path)}` },
      files,
      maxCharacters,
    },
  );
}

test("lists each changed file at most once, in two cells, and links a deleted file at the base", () => {
  const files = [
    { path: "a|b.ts", status: "deleted" },
    { path: "c.ts", status: "modified" },
  ];
  const rows = ["a|b.ts", "a|b.ts", "invented.ts"].map((path) => ({ path, text: "`x | y` | z\n| <img src=x>" }));
  const html = Bun.markdown.html(renderRows(files, rows));
  expect(html.match(/<td.*?<\/td>/g)).toEqual([
    expect.stringContaining('href="https://host.test/base/a%7Cb.ts"'),
    expect.stringContaining("<code>x ¦ y</code> ¦ z ¦ &lt;img src=x&gt;"),
  ]);
  expect(html).toContain("Not listed: 1 changed file.");
});

test("omits the last rows to fit maxCharacters, and counts them", () => {
  const files = Array.from({ length: 500 }, (_, index) => ({ path: `${index}.ts`, status: "modified" }));
  const text = renderRows(
    files,
    files.map(({ path }) => ({ path, text: "<".repeat(1000) })),
    10_000,
  );
  expect(text.length).toBeLessThanOrEqual(10_000);
  expect(text).toMatch(/`6\.ts`[^\n]*\n\n_Not listed: 493 changed files\._.*A check/s);
});
