import { closest, distance } from "fastest-levenshtein";
import { resolvePath } from "../findings/anchor.ts";
import { groupFilesByReason } from "../report/wording.ts";
import { UsageError } from "../util/errors.ts";
import { formatCount, formatTruncatedList } from "../util/text.ts";
import { explainFile } from "./explain-file.ts";
import { explainFinding } from "./explain-finding.ts";
import { buildEarlierRunsSection, buildFindingItem, type Explanation, formatGuidance } from "./explanation.ts";
import type { Transcript, TranscriptFile } from "./transcript.ts";

const MIN_ID_PREFIX_LENGTH = 4;
const LINE_SUFFIX_PATTERN = /(?::|#L)(\d+)(?::\d+|-L?(\d+))?$/;

/** `target` is a finding's id or a prefix of it, a path, or a path with a line or a range. Absent for an overview. */
export function explainTarget(transcript: Transcript, target: string | undefined): Explanation {
  if (target === undefined) return explainRun(transcript);
  const { findings, files, excerpts } = transcript;
  const id = target
    .trim()
    .replace(/^(?:id )?`?|`$/g, "")
    .toLowerCase();
  const exactFinding = findings.find((finding) => finding.id === id);
  if (exactFinding) return explainFinding(transcript, exactFinding);

  const changedPaths = files.map(({ path }) => path);
  const paths = [
    ...new Set([...changedPaths, ...findings.map(({ file }) => file), ...excerpts.map(({ path }) => path)]),
  ];
  const lineSuffix = paths.includes(target) ? null : LINE_SUFFIX_PATTERN.exec(target);
  const name = target.slice(0, lineSuffix?.index);
  const path = paths.includes(name) ? name : (resolvePath(name, changedPaths) ?? resolvePath(name, paths));
  if (path !== undefined) {
    const range = lineSuffix && { startLine: Number(lineSuffix[1]), endLine: Number(lineSuffix[2] ?? lineSuffix[1]) };
    if (range && (range.startLine < 1 || range.endLine < range.startLine))
      throw new UsageError(`${target} has an invalid line number. Pass FILE:LINE or FILE:FIRST-LAST, counting from 1.`);
    return explainFile(transcript, path, range ?? undefined);
  }

  const matches = findings.filter((finding) => id.length >= MIN_ID_PREFIX_LENGTH && finding.id.startsWith(id));
  const matchingIds = [...new Set(matches.map((finding) => finding.id))];
  if (matches[0] && matchingIds.length === 1) return explainFinding(transcript, matches[0]);
  const candidates = [...matchingIds, ...paths.filter((candidate) => candidate.endsWith(`/${name}`))];
  if (candidates.length > 1)
    throw new UsageError(`${name} is ambiguous. Pass one of these: ${formatTruncatedList(candidates)}.`);
  throw new UsageError(describeUnknownTarget(transcript, name, [...paths, ...findings.map((finding) => finding.id)]));
}

function describeUnknownTarget({ outcome, title, head }: Transcript, name: string, knownNames: string[]): string {
  const remedy = "Run `assize explain` without an id or a path for an overview.";
  if (outcome !== "reviewed" && knownNames.length === 0)
    return `This run did not load the change ("${title}"), so it has no record of ${name}. ${remedy}`;
  const nearestName = knownNames.length > 0 ? closest(name, knownNames) : "";
  const suggestion = distance(name, nearestName) <= name.length / 3 ? ` Did you mean ${nearestName}?` : "";
  const cause = /^[\da-f]+(?:-\d+)?$/i.test(name)
    ? `No finding has the id ${name} in the review of ${head.slice(0, 8)}. It may be in another run's transcript.`
    : `${name} is not a changed file in the review of ${head.slice(0, 8)}, and no reviewer read it.`;
  return `${cause}${suggestion} ${remedy}`;
}

function explainRun(transcript: Transcript): Explanation {
  const { title, head, description, selection, files, findings, questions, notices, tasks, guidance } = transcript;
  const reviews = files.flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.reviews));
  const hasEarlierReviews = reviews.some(({ status }) => status === "earlier");
  const appliedIndexes = new Set(files.flatMap(({ guidanceIndexes }) => guidanceIndexes));
  const listFiles = (status: TranscriptFile["status"]) =>
    groupFilesByReason(
      files.filter((file) => file.status === status).map(({ path, reason = "" }) => ({ file: path, reason })),
    ).map(({ reason, files: paths }) => ({ text: `${formatTruncatedList(paths)}: ${reason}` }));
  return {
    title: head ? `${title} · ${head.slice(0, 8)}` : title,
    summary: [
      ...description,
      ...(hasEarlierReviews
        ? [`Earlier runs reviewed ${tasks.some(({ hunks }) => hunks.length > 0) ? "part" : "all"} of this code.`]
        : []),
    ],
    sections: [
      { title: "Notes", items: notices.map((text) => ({ text })) },
      buildEarlierRunsSection(hasEarlierReviews || transcript.outcome !== "reviewed" ? transcript.earlierRuns : []),
      { title: "Findings", items: findings.map(buildFindingItem) },
      { title: "Open questions", items: questions.map(({ reviewer, text }) => ({ text: `${reviewer}: ${text}` })) },
      { title: "Not reviewed", items: listFiles("missed") },
      { title: "Skipped", items: listFiles("skipped") },
      {
        title: "Reviewers",
        items: selection
          .toSorted((a, b) => Number(b.isSelected) - Number(a.isSelected))
          .map(({ agent, isSelected, reason }) => {
            const taskCount = tasks.filter((task) => task.agent === agent).length;
            const status = isSelected ? `selected, ${formatCount(taskCount, "conversation")}` : "not selected";
            return { text: `${agent} (${status}): ${reason}` };
          }),
      },
      {
        title: "Rules and instructions",
        items: guidance.flatMap((item, index) => (appliedIndexes.has(index) ? { text: formatGuidance(item) } : [])),
      },
    ],
  };
}
