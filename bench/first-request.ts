import { createLogger } from "../src/cli/log.ts";
import { masker } from "../src/cli/masker.ts";
import type { EvalLocation } from "../src/eval/case.ts";
import { escapePromptText } from "../src/prompts/sections.ts";
import { previewReview } from "../src/run/preview.ts";
import { createSyntheticRunOptions } from "../src/run/synthetic-change.ts";
import { MASK_PLACEHOLDER } from "../src/secrets/masker.ts";

export const env = { PATH: process.env.PATH };
const log = createLogger(env, (line) => process.stderr.write(line));
const options = {
  cwd: ".",
  env,
  request: { command: "plan" as const },
  flags: {},
  plugins: [],
  listeners: [],
  log,
  masker,
};

/** Plans the review of `base` to `head` in the repository at `cwd`, with the base's policy. */
export function previewChange(cwd: string, base: string, head: string, intent = { title: "", description: "" }) {
  return previewReview(
    createSyntheticRunOptions(options, cwd, { ...intent, revisions: async () => ({ base, head, policy: base }) }),
  );
}

/** Returns the line numbers of `file` that `request` contains. Each passage is searched for after the previous one. */
export function findShownLineNumbers(
  request: string,
  { file, side }: Pick<EvalLocation, "file" | "side">,
  lines: string[],
): Set<number> {
  const shown = new Set<number>();
  for (const [, tag, path, body = ""] of request.matchAll(
    /^<(changed_file|related_code) path="([^"]*)".*\n([\s\S]*?)\n<\/\1>$/gm,
  )) {
    if (path !== file || (tag === "related_code" && side === "old")) continue;
    let searchStart = 0;
    for (const passage of body.split(/(?:^|\n)@@(?: .*)?\n/)) {
      const rows = passage
        .split("\n")
        .flatMap((row) => (tag === "related_code" ? row : row[0] === (side === "new" ? "-" : "+") ? [] : row.slice(1)));
      const matchesAt = (index: number) =>
        index >= searchStart &&
        rows.every(
          (row, offset) => row.includes(MASK_PLACEHOLDER) || row === escapePromptText(lines[index + offset] ?? "\n"),
        );
      const start = passage === "" ? -1 : lines.findIndex((_line, index) => matchesAt(index));
      if (start < 0) continue;
      searchStart = start + rows.length;
      for (const offset of rows.keys()) shown.add(start + offset + 1);
    }
  }
  return shown;
}
