import type { Change, IdentifiedHunk } from "../change/change.ts";
import type { Config } from "../config/schema.ts";
import type { Snapshot } from "../git/snapshot.ts";
import type { ReviewCoverage } from "../history/coverage.ts";
import type { AgentSelection } from "../planning/agent-selection.ts";
import { loadChecklists } from "../prompts/checklists.ts";
import { createInstructionLoader } from "../prompts/instructions.ts";
import { filterEntries, type JournalEntry } from "../protocol/journal.ts";
import { globMatcher } from "../util/glob.ts";
import type { Transcript, TranscriptFile, TranscriptHunk } from "./transcript.ts";

type Guidance = Transcript["guidance"][number];
type HunkReview = TranscriptHunk["reviews"][number];

export interface GuidanceIndex {
  /** Includes the rules that match no file. */
  guidance: Guidance[];
  indexesByPath: Map<string, number[]>;
}

/** Finds the rules, instruction files and checklists that apply to each of `paths`. */
export async function indexGuidance(paths: string[], policy: Snapshot, rules: Config["rules"]): Promise<GuidanceIndex> {
  const [loadInstructions, checklists] = await Promise.all([createInstructionLoader(policy), loadChecklists()]);
  const entriesByKey = new Map<string, { index: number; item: Guidance }>();
  const getIndex = (item: Guidance) =>
    entriesByKey.getOrInsert(JSON.stringify(item), { index: entriesByKey.size, item }).index;
  const matchers = [
    ...rules.map(({ check, files }) => ({ index: getIndex({ kind: "rule", name: check, globs: files }), files })),
    ...checklists.map(({ name, files }) => ({ index: getIndex({ kind: "checklist", name }), files })),
  ].map(({ index, files }) => ({ index, matches: globMatcher(files) }));
  const indexesByPath = new Map<string, number[]>();
  for (const path of paths) {
    const instructions = await loadInstructions([path]);
    const indexes = [
      ...instructions.map(({ path: name, globs }) => getIndex({ kind: "instructions", name, globs })),
      ...matchers.flatMap(({ index, matches }) => (matches(path) ? index : [])),
    ];
    indexesByPath.set(path, [...new Set(indexes)]);
  }
  return { guidance: [...entriesByKey.values()].map(({ item }) => item), indexesByPath };
}

interface FileRecordSources {
  change: Change;
  agentSelection: AgentSelection;
  earlierCoverage: ReviewCoverage;
  guidanceIndex: GuidanceIndex;
  journal: JournalEntry[];
  duplicateHunks: Map<string, string[]>;
}

/** Describes each changed file: who reviewed each of its hunks, or why nobody did. */
export function buildFileRecords(sources: FileRecordSources): TranscriptFile[] {
  const { change, agentSelection, earlierCoverage, guidanceIndex } = sources;
  const reviewsByKey = indexHunkReviews(sources);
  const reviewers = agentSelection.reviewers.map(({ name, files }) => ({ name, paths: new Set(files) }));
  function getReview(agent: string, hunkId: string): HunkReview {
    const review = reviewsByKey.get(`${agent} ${hunkId}`);
    if (review && review.status !== "missed") return review;
    if (earlierCoverage.isCovered(agent, hunkId)) return { agent, status: "earlier" };
    return review ?? { agent, status: "missed", reason: "the run ended before it responded" };
  }

  const files = new Map<string, TranscriptFile>();
  for (const { path, hunks, condensed } of change.reviewable) {
    const hunkRecords = hunks.map((hunk) => ({
      id: hunk.id,
      range: getLineRange(hunk),
      // A reviewer receives its whole unit, which may include files for which it was not selected.
      reviews: reviewers
        .filter(({ name, paths }) => paths.has(path) || reviewsByKey.get(`${name} ${hunk.id}`)?.status === "reviewed")
        .map(({ name }) => getReview(name, hunk.id)),
    }));
    const [reason] = agentSelection.requiredReviewers.flatMap((name) =>
      reviewers.some((reviewer) => reviewer.name === name)
        ? hunks.map(({ id }) => getReview(name, id)).flatMap(({ reason }) => (reason ? `${name}: ${reason}` : []))
        : `${name}: this required reviewer is disabled`,
    );
    files.set(path, {
      path,
      status: reason ? "missed" : "reviewed",
      reason,
      note: condensed?.note,
      guidanceIndexes: guidanceIndex.indexesByPath.get(path) ?? [],
      hunks: hunkRecords,
    });
  }
  for (const [status, fileReasons] of [
    ["skipped", change.skipped],
    ["missed", change.unreadable],
  ] as const)
    for (const { file: path, reason } of fileReasons)
      files.set(path, { guidanceIndexes: [], hunks: [], ...files.get(path), path, status, reason });
  return [...files.values()];
}

/** Returns this run's outcomes, by reviewer and hunk id. */
function indexHunkReviews({ journal, duplicateHunks }: FileRecordSources): Map<string, HunkReview> {
  const reviews = new Map<string, HunkReview>();
  for (const { seat: agent, hunks, reason } of filterEntries(journal, "missed"))
    for (const id of hunks.flatMap((id) => [id, ...(duplicateHunks.get(id) ?? [])]))
      reviews.set(`${agent} ${id}`, { agent, status: "missed", reason });
  for (const { seat: agent, hunks } of filterEntries(journal, "covered"))
    for (const id of hunks) {
      for (const duplicateId of duplicateHunks.get(id) ?? [])
        reviews.set(`${agent} ${duplicateId}`, { agent, status: "duplicate" });
      reviews.set(`${agent} ${id}`, { agent, status: "reviewed" });
    }
  return reviews;
}

function getLineRange({ lines }: IdentifiedHunk): TranscriptHunk["range"] {
  const [firstLine, lastLine] = [lines[0], lines.at(-1)];
  return firstLine && lastLine && { startLine: firstLine.newLine, endLine: lastLine.newLine };
}
