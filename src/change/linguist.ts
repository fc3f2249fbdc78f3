import { splitLines } from "../git/diff.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { createFileNameMatcher } from "./paths.ts";

/** As in git, the last matching line of `.gitattributes` takes precedence. */
export async function loadLinguistGeneratedMatcher(snapshot: Snapshot): Promise<(path: string) => boolean> {
  const attributeRules = splitLines((await snapshot.read(".gitattributes")) ?? "").flatMap((line) => {
    const [, pattern, negation, value] =
      /^([^#\s]\S*)\s(?:.*\s)?([-!]?)linguist-generated(?:=(\w+))?(?:\s|$)/.exec(line) ?? [];
    return pattern ? { matches: createFileNameMatcher(pattern), generated: !negation && value !== "false" } : [];
  });
  return (path) => attributeRules.findLast(({ matches }) => matches(path))?.generated ?? false;
}
