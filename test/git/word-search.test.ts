import { expect, test } from "bun:test";
import { searchWords } from "../../src/git/word-search.ts";
import { createChangeView } from "../support/repo.ts";

const text = "load\nloadAll\nloader\nreload\n$total\ngröße\na.b\naxb\nload-rowset\n";
const { head } = await createChangeView({ "a.txt": "" }, { "a.txt": text });
const words = ["load", "loadAll", "lock", "$total", "größe", "grün", "a.b"];
const findLines = async (snapshot, query) =>
  (await searchWords(snapshot, { limit: 100, ...query })).map(({ line }) => line);

test("matches whole words literally, including one that is a prefix of another", async () => {
  expect(await findLines(head, { words: [...words, "load-rows"] })).toEqual([1, 2, 5, 6, 7, 9]);
});

test("searches for more words than fit in one pattern", async () => {
  const otherWords = Array.from({ length: 2_000 }, (_, index) => `a${index}_${"x".repeat(40)}`);
  expect(await findLines(head, { words: [...otherWords, "reload"] })).toEqual([4]);
});

test("uses extended regular expressions if git has no PCRE", async () => {
  const error = new Error("fatal: cannot use Perl-compatible regexes when not compiled with USE_LIBPCRE");
  const search = (query) => (query.regex === "perl" ? Promise.reject(error) : head.search(query));
  expect(await findLines({ search }, { words })).toEqual([1, 2, 5, 6, 7, 9]);
});
