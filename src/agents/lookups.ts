import type { Finding } from "../findings/finding.ts";
import { renderSection } from "../prompts/sections.ts";
import { estimateTokens } from "../util/tokens.ts";

/** A reviewer's tool call and its masked result. */
export interface Lookup {
  tool: string;
  args: unknown;
  output: string;
  /** True if a helper made the call for the reviewer. Such a lookup is never rendered. */
  isFromHelper?: boolean;
}

/** The token limit of the lookups in one prompt, as a fraction of `maxUnitTokens`. */
const LOOKUPS_TOKEN_FRACTION = 0.5;
/** A verifier pays for lookups uncached, but a turn that repeats an omitted one costs as much as `base` tokens. */
const VERIFIER_TOKENS = { base: 5000, perFinding: 500 };
const MAX_BLOCK_LINES = 25;
/** A block this short, such as "No match.", is kept first. */
const SHORT_BLOCK_TOKENS = 30;
const OMISSION_MARKER = "[omitted]";
const WORD_PATTERN = /[\p{L}_][\p{L}\p{N}_]{3,}/gu;

/** Renders what a verifier of `findings` would otherwise look up again. */
export function renderVerifierLookups(lookups: Lookup[], findings: Finding[], maxUnitTokens: number): string {
  const topic = findings.map(({ quote, headline, explanation, citations }) =>
    [quote, headline, explanation, ...(citations ?? []).flatMap(Object.values)].join(" "),
  );
  const maxTokens = VERIFIER_TOKENS.base + VERIFIER_TOKENS.perFinding * findings.length;
  return renderLookups(lookups, topic.join(" "), maxUnitTokens, maxTokens);
}

/** Renders the distinct `lookups`. If they exceed the limit, the blocks that are least related to `topic` are omitted. */
export function renderLookups(lookups: Lookup[], topic: string, maxUnitTokens: number, maxTokens = Infinity): string {
  const outputsByCall = new Map(
    lookups
      .filter(({ isFromHelper }) => !isFromHelper)
      .map(({ tool, args, output }) => [`> ${tool} ${JSON.stringify(args)}`, output]),
  );
  const entries = [...outputsByCall].map(([call, output]) => ({ call, blocks: splitIntoBlocks(output) }));
  let remainingTokens = Math.min(maxTokens, maxUnitTokens * LOOKUPS_TOKEN_FRACTION);
  const keptBlocks = new Set<string>();
  for (const block of rankBlocks(new Set(entries.flatMap(({ blocks }) => blocks)), topic)) {
    if (estimateTokens(block) > remainingTokens) continue;
    remainingTokens -= estimateTokens(block);
    keptBlocks.add(block);
  }
  const renderedEntries = entries.map(({ call, blocks }) => {
    const rows = blocks.map((block) => (keptBlocks.has(block) ? block : OMISSION_MARKER));
    return [call, ...rows.filter((row, index) => row !== OMISSION_MARKER || rows[index - 1] !== row)].join("\n");
  });
  return renderSection("earlier_lookups", renderedEntries.join("\n\n"));
}

/** Splits a search result at each pattern and each group of surrounding lines, and other text by length. */
function splitIntoBlocks(output: string): string[] {
  return output.split(/\n+(?=--\n|## )/).flatMap((section) => {
    const lines = section.split("\n");
    if (lines.length <= 2 * MAX_BLOCK_LINES) return section;
    const groups = Map.groupBy(lines, (_line, index) => Math.floor(index / MAX_BLOCK_LINES));
    return [...groups.values()].map((group) => group.join("\n"));
  });
}

/** Sorts `blocks` by the words that they share with `topic`. A word that few blocks contain has more weight. */
function rankBlocks(blocks: Set<string>, topic: string): string[] {
  const topicWords = new Set(topic.match(WORD_PATTERN));
  const entries = [...blocks].map((block) => ({
    block,
    words: [...topicWords.intersection(new Set(block.match(WORD_PATTERN)))],
  }));
  const occurrencesByWord = Map.groupBy(
    entries.flatMap(({ words }) => words),
    (word) => word,
  );
  const computeScore = ({ block, words }: (typeof entries)[number]) =>
    estimateTokens(block) <= SHORT_BLOCK_TOKENS
      ? Number.MAX_SAFE_INTEGER
      : words.reduce((score, word) => score + 1 / (occurrencesByWord.get(word)?.length ?? 1), 0);
  return entries
    .map((entry) => ({ block: entry.block, score: computeScore(entry) }))
    .sort((a, b) => b.score - a.score)
    .map(({ block }) => block);
}
