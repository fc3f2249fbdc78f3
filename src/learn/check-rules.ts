// Accepts only the proposed rules that the threads and the repository support.

import { distance } from "fastest-levenshtein";
import type { Config } from "../config/schema.ts";
import { sanitizeLine } from "../report/plain-text.ts";
import { MASK_PLACEHOLDER, type Masker } from "../secrets/masker.ts";
import { globMatcher } from "../util/glob.ts";
import type { Feedback } from "./feedback.ts";
import { type RuleCandidate, spansSeveralMergeRequests } from "./request-rules.ts";

const RULE_LIMITS = { ruleCount: 10, characterCount: 500, globCount: 10, linkCount: 20 };
/** Two checks are the same if at most this fraction of their characters differ. */
const MAX_DUPLICATE_DISTANCE = 0.1;
/** Characters that a person cannot see in a diff, or that the config loader rejects. */
const INVISIBLE_CHARACTER_PATTERN = /(?![\u200C\u200D])[\p{Cf}\uFFFC-\uFFFF]/gu;

type Rule = Config["rules"][number];

export interface ProposedRule extends Rule {
  threads: Feedback[];
}

interface RuleSources {
  /** The threads that the model received, in the same order. */
  feedback: Feedback[];
  existingRules: Rule[];
  /** The files on the default branch. */
  paths: string[];
  masker: Masker;
}

export async function checkRuleCandidates(
  candidates: RuleCandidate[],
  { feedback, existingRules, paths, masker }: RuleSources,
): Promise<{ rules: ProposedRule[]; rejections: { check: string; reason: string }[] }> {
  const rules: ProposedRule[] = [];
  const rejections: { check: string; reason: string }[] = [];
  const cleanText = (text: string) =>
    masker.maskAllSecrets(sanitizeLine(text.replace(INVISIBLE_CHARACTER_PATTERN, "")));

  function findRejectionReason({ check, files, threads }: ProposedRule): string | undefined {
    if (check === "" || check.length > RULE_LIMITS.characterCount)
      return `it is empty, or longer than ${RULE_LIMITS.characterCount} characters`;
    if (check.includes(MASK_PLACEHOLDER)) return "it contains a secret";
    if (!spansSeveralMergeRequests(threads)) return "it does not cite threads from two merge requests";
    if ([...existingRules, ...rules].some((rule) => isSameCheck(rule.check, check))) return "it is already a rule";
    if (files.length > RULE_LIMITS.globCount) return `it has more than ${RULE_LIMITS.globCount} globs`;
    if (!paths.some(globMatcher(files))) return "its globs match no file on the default branch";
    return rules.length < RULE_LIMITS.ruleCount ? undefined : `a proposal has at most ${RULE_LIMITS.ruleCount} rules`;
  }

  for (const candidate of candidates) {
    const globs = (await Promise.all(candidate.files.map(cleanText))).filter(Boolean);
    const rule = {
      check: await cleanText(candidate.check),
      files: globs.length > 0 ? globs : ["**"],
      threads: selectLinkedThreads([...new Set(candidate.threads)].flatMap((id) => feedback[id - 1] ?? [])),
    };
    const reason = findRejectionReason(rule);
    if (reason) rejections.push({ check: rule.check, reason });
    else rules.push(rule);
  }
  return { rules, rejections };
}

/** Lists one thread of each merge request first, so that the limit keeps as many merge requests as possible. */
function selectLinkedThreads(threads: Feedback[]): Feedback[] {
  const groups = [...Map.groupBy(threads, ({ mergeRequestNumber }) => mergeRequestNumber).values()];
  return [...groups.flatMap((group) => group.slice(0, 1)), ...groups.flatMap((group) => group.slice(1))]
    .slice(0, RULE_LIMITS.linkCount)
    .sort((a, b) => a.mergeRequestNumber - b.mergeRequestNumber || a.url.localeCompare(b.url, "en"));
}

function isSameCheck(first: string, second: string): boolean {
  const [a = "", b = ""] = [first, second].map((text) =>
    text
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, " ")
      .trim(),
  );
  return distance(a, b) <= Math.max(a.length, b.length) * MAX_DUPLICATE_DISTANCE;
}
