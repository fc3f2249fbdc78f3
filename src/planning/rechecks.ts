import type { Change } from "../change/change.ts";
import { findFileByPath, getDiffLines } from "../change/diff-index.ts";
import type { Finding } from "../findings/finding.ts";
import { renderUnitPrompt } from "../prompts/unit-prompt.ts";
import type { RecheckContext, ReviewJob, ReviewUnit } from "../protocol/job.ts";
import { maskAndTruncate } from "../secrets/mask-comment.ts";
import type { Masker } from "../secrets/masker.ts";
import { buildReviewUnits } from "./first-pass.ts";
import type { PendingWork } from "./pending-work.ts";
import { partitionIntoUnits, type UnitPart } from "./units.ts";

const MAX_COMMENT_CHARACTERS = 3000;

/**
 * Assigns each recheck and dispute to a unit, and adds the code around the finding that is not in that unit.
 * A fix must be in the pushed code, so a recheck uses the unit that contains the finding's file, or else the first.
 */
export async function planRechecks(
  work: PendingWork,
  change: Change,
  units: ReviewUnit[],
  maxUnitTokens: number,
  masker: Masker,
): Promise<Pick<ReviewJob, "rechecks" | "disputes">> {
  const plannedParts = units.flatMap(({ parts }, unit) =>
    parts.map(({ file, hunks }) => ({ unit, path: change.reviewable[file]?.path, hunks })),
  );
  const unitIndexByPath = new Map(plannedParts.toReversed().map(({ path, unit }) => [path, unit]));
  const unitIndexByHunkId = new Map(plannedParts.flatMap(({ unit, hunks }) => hunks.map(({ id }) => [id, unit])));

  async function buildRecheckContext(unitIndex: number, findings: Finding[]): Promise<RecheckContext> {
    const missingParts = [...Map.groupBy(findings, ({ file }) => file)].flatMap(
      ([path, findingsInFile]): UnitPart[] => {
        const file = findFileByPath(change.reviewable, path);
        const hunkIds = new Set(
          findingsInFile.flatMap((finding) => getDiffLines(change.reviewable, finding).map(({ hunkId }) => hunkId)),
        );
        const hunks = file?.hunks.filter(({ id }) => hunkIds.has(id) && unitIndexByHunkId.get(id) !== unitIndex) ?? [];
        return file && hunks.length > 0 ? [{ file, hunks }] : [];
      },
    );
    // Only the first group is sent. The model can read the rest with a tool.
    const groups = await partitionIntoUnits(missingParts, change, {
      maxFiles: missingParts.length,
      maxTokens: maxUnitTokens / 2,
    });
    const [contextUnit] = await buildReviewUnits(groups.slice(0, 1), change, maxUnitTokens);
    return {
      unitIndex,
      code: contextUnit ? renderUnitPrompt({ promptPreamble: "", files: change.reviewable }, contextUnit) : "",
    };
  }

  const batches = Map.groupBy(work.rechecks, ({ file }) => unitIndexByPath.get(file) ?? 0);
  const rechecks = [...batches].map(async ([unit, findings]) => ({
    ...(await buildRecheckContext(unit, findings)),
    findings,
  }));
  const disputes = work.disputes.map(async (dispute) => {
    const maskedComments = dispute.conversation.map(async ({ author, text }) => ({
      author,
      text: await maskAndTruncate(masker, text, MAX_COMMENT_CHARACTERS),
    }));
    const context = await buildRecheckContext(unitIndexByPath.get(dispute.finding.file) ?? -1, [dispute.finding]);
    return { ...dispute, ...context, conversation: await Promise.all(maskedComments) };
  });
  return { rechecks: await Promise.all(rechecks), disputes: await Promise.all(disputes) };
}
