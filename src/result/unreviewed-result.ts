import type { Config } from "../config/schema.ts";
import { decideVerdict, EXIT_CODES, type Verdict } from "../findings/verdict.ts";
import { applyCommentCommands } from "../history/comment-commands.ts";
import type { ReviewHistory } from "../history/record.ts";
import { EMPTY_STATE, type StoredState } from "../history/state.ts";
import type { Review } from "../report/review.ts";
import { getErrorMessage, UsageError } from "../util/errors.ts";
import type { RunResult } from "./run-result.ts";
import { buildStoredReview } from "./stored-review.ts";

/** Why a run ended without reviewing the change. */
export type EarlyExit =
  | { outcome: "overridden"; username: string; config: Config }
  | { outcome: "excluded"; reason: string; config: Config }
  | { outcome: "failed"; error: unknown };

/** The stored coverage is unchanged, and no finding is added. */
export async function buildUnreviewedResult(
  exit: EarlyExit,
  history: ReviewHistory | undefined,
  { startedAt, operatorConfig }: { startedAt: number; operatorConfig: Config },
): Promise<RunResult> {
  const config = exit.outcome === "failed" ? operatorConfig : exit.config;
  const previousState = history?.record.state ?? EMPTY_STATE;
  const head = history?.mergeRequest.head ?? "";
  function createResult(state: StoredState, verdict: Verdict, details: Partial<Review>): RunResult {
    const storedReview = buildStoredReview({ verdict, config, startedAt }, state);
    const review = { ...storedReview, outcome: exit.outcome, commits: { base: "", head }, summary: "", ...details };
    return { review, state, config, replies: [], rejections: [] };
  }

  switch (exit.outcome) {
    case "overridden":
      return createResult({ ...previousState, overridden: head }, "overridden", { overriddenBy: exit.username });
    case "excluded": {
      // A critical finding from an earlier run still blocks, so dismissals still apply.
      const { findings, rejections } = history
        ? await applyCommentCommands(previousState.findings, history.record, history.mergeRequest)
        : { findings: [], rejections: [] };
      const state = { ...previousState, findings };
      const verdict = decideVerdict(filterOpenFindings(state), { complete: true, empty: true });
      return { ...createResult(state, verdict, { notices: [exit.reason] }), rejections };
    }
    case "failed": {
      // This fails under every gate: the change that could not be read might contain a critical defect.
      const verdict = decideVerdict(filterOpenFindings(previousState), { complete: false, empty: false });
      const isBlocked = verdict === "significant_concerns" && config.gate !== "advisory";
      const failureCode = exit.error instanceof UsageError ? EXIT_CODES.usage : EXIT_CODES.failed;
      return createResult(previousState, verdict, {
        exitCode: isBlocked ? EXIT_CODES.blocked : failureCode,
        notices: [`The review could not be run. ${getErrorMessage(exit.error)}`],
      });
    }
  }
}

function filterOpenFindings({ findings }: StoredState) {
  return findings.filter(({ status }) => status === "open");
}
