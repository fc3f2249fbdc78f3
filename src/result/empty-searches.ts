import { searchMaskedText } from "../change/masked-search.ts";
import type { EmptySearch } from "../findings/decision-schemas.ts";
import type { Finding } from "../findings/finding.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { globMatcher } from "../util/glob.ts";

const MAX_EMPTY_SEARCHES = 5;
const MAX_PATTERN_CHARACTERS = 200;
const IDENTIFIER_PATTERN = /[\p{L}_][\p{L}\p{N}_]{2,}/gu;

/**
 * Repeats the searches that a model cites as empty. Returns a sentence for each that is evidence, or undefined if one
 * has a match, because the verdict then rests on a false statement. Any invented text is absent, so a search is
 * evidence only if it covers a file and shares an identifier with `finding`.
 */
export async function checkEmptySearches(
  searches: EmptySearch[],
  { quote, headline, explanation }: Finding,
  head: Snapshot,
): Promise<string[] | undefined> {
  const findingIdentifiers = new Set(`${quote} ${headline} ${explanation}`.match(IDENTIFIER_PATTERN));
  const notes: string[] = [];
  for (const { pattern, glob } of searches.slice(0, MAX_EMPTY_SEARCHES)) {
    if (pattern.length > MAX_PATTERN_CHARACTERS || /[\r\n\0]/.test(pattern)) continue;
    if (findingIdentifiers.isDisjointFrom(new Set(pattern.match(IDENTIFIER_PATTERN)))) continue;
    if (glob && !(await head.paths()).some(globMatcher(glob))) continue;
    // A search that exceeds its time or memory limit proves nothing.
    const matches = await searchMaskedText(head, { pattern, glob }, 1).catch(() => undefined);
    if (matches?.length) return undefined;
    if (matches) notes.push(`\`${pattern}\` occurs in no file${glob ? ` that matches \`${glob}\`` : ""}.`);
  }
  return [...new Set(notes)];
}
