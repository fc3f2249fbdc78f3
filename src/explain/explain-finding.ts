import { isStaticFinding } from "../history/static-findings.ts";
import * as wording from "../report/wording.ts";
import {
  buildEarlierRunsSection,
  buildReadingSection,
  type Explanation,
  formatGuidance,
  isMerged,
  selectTasks,
} from "./explanation.ts";
import type { Transcript, TranscriptFinding } from "./transcript.ts";

export function explainFinding(transcript: Transcript, finding: TranscriptFinding): Explanation {
  const { id, severity, headline, explanation, reviewer, raisedAt, steps, taskIds } = finding;
  const tasks = selectTasks(transcript, (task) => taskIds.includes(task.id));
  const selectionReason = transcript.selection.find(({ agent }) => agent === reviewer)?.reason;
  const reviewerLabel = wording.formatReviewerLabel(reviewer);
  const decisions = steps.map(({ at, text }) => {
    const [firstLine, ...details] = text.split("\n");
    return { text: `${wording.formatDuration(at)}: ${firstLine}`, details };
  });
  if (raisedAt)
    decisions.unshift({ text: `An earlier run reported it, on commit ${raisedAt.slice(0, 8)}.`, details: [] });
  return {
    title: `${wording.SEVERITY_NAMES[severity].label}: ${headline}`,
    summary: [
      [wording.formatLocation(finding), ...wording.listFindingLabels(finding), `id ${id}`].join(" · "),
      explanation,
      describeStatus(finding),
    ],
    sections: [
      { title: "Decisions", items: decisions },
      buildEarlierRunsSection(transcript.earlierRuns.filter(({ head }) => head === raisedAt)),
      {
        title: "Reviewer",
        items: [{ text: selectionReason ? `The ${reviewerLabel}: ${selectionReason}` : `The ${reviewerLabel}` }],
      },
      { title: "Rule", items: listRuleTexts(transcript, finding).map((text) => ({ text })) },
      buildReadingSection(tasks),
    ],
    tasks,
  };
}

function describeStatus(finding: TranscriptFinding): string {
  const { status, reason, by } = finding;
  switch (status) {
    case "open":
      return `Kept: ${describeVerification(finding)}`;
    case "pre_existing":
      return "Listed separately: it is in code that the change did not add, so it is not verified and does not block.";
    case "dropped":
      return isMerged(finding) ? `It was ${reason}` : `Dropped: ${reason}`;
    case "fixed":
      return reason ? `Fixed: ${reason}` : "Fixed.";
    case "dismissed":
      return `Dismissed${by ? ` by ${by}` : ""}${reason ? `: ${reason}` : "."}`;
    case "repeated":
      return "Not listed under this id: it repeats another finding, which keeps its own id and status.";
    case "pending":
      return "Not decided: the run ended before it had a result.";
  }
}

function describeVerification(finding: TranscriptFinding): string {
  const { verification, evidence, severity } = finding;
  const locations = evidence.map(wording.formatLocation).join(", ");
  if (isStaticFinding(finding)) return "a static check found it, and no model can drop it.";
  if (verification === "confirmed") return `the verifier confirmed it${locations && `, citing ${locations}`}.`;
  if (verification === "disputed")
    return `the verifier cited ${locations} against it, but this kind of defect is hard to rule out.`;
  return severity === "suggestion"
    ? "a suggestion does not require verification."
    : "no verifier confirmed or refuted it with cited code, and a finding stays until it is refuted.";
}

function listRuleTexts({ files, guidance }: Transcript, finding: TranscriptFinding): string[] {
  if (isStaticFinding(finding)) return [];
  const { rule, standard } = finding;
  const indexes = files.find(({ path }) => path === finding.file)?.guidanceIndexes ?? [];
  const guidanceTexts = guidance.flatMap((item, index) => (indexes.includes(index) ? formatGuidance(item) : []));
  const citedTexts = [
    rule && `It enforces this house rule: ${rule}`,
    standard && `It enforces this standard: ${standard}`,
  ];
  return [
    ...(rule || standard ? citedTexts.flatMap((text) => text || []) : ["It cites no house rule or standard."]),
    ...guidanceTexts.map((text) => `Applies to the file · ${text}`),
  ];
}
