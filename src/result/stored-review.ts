import type { Config } from "../config/schema.ts";
import { compareFindings, type Finding, findingSchema } from "../findings/finding.ts";
import { computeExitCode } from "../findings/verdict.ts";
import type { StoredState } from "../history/state.ts";
import { ZERO_USAGE } from "../models/usage.ts";
import type { Review } from "../report/review.ts";

/** Builds the review fields that depend only on `state`. The others default to those of a run that reviewed nothing. */
export function buildStoredReview(
  { verdict, config, startedAt }: Pick<Review, "verdict"> & { config: Config; startedAt: number },
  state: StoredState,
  previousState: StoredState = state,
): Omit<Review, "outcome" | "commits"> {
  const stripStoredFields = (finding: Finding) => findingSchema.parse(finding);
  const previousStatusById = new Map(previousState.findings.map(({ id, status }) => [id, status]));
  const findings = state.findings.toSorted(compareFindings);
  const withdrawnFindings = findings.filter(({ status }) => status === "withdrawn");
  return {
    verdict,
    gate: config.gate,
    isThorough: config.thorough,
    exitCode: computeExitCode(verdict, config.gate),
    approvable: verdict === "overridden",
    withheld: [],
    summary: state.summary,
    findings: findings.filter(({ status }) => status === "open").map(stripStoredFields),
    preExisting: (state.preExisting ?? []).toSorted(compareFindings).map(stripStoredFields),
    dropped: [...withdrawnFindings, ...state.dropped].map((finding) => ({
      ...stripStoredFields(finding),
      reason: finding.reason ?? "",
    })),
    settled: findings.flatMap((finding) => {
      const { id, status, reason = "", by, lastingReason } = finding;
      if (status !== "fixed" && status !== "dismissed") return [];
      return {
        ...stripStoredFields(finding),
        status,
        reason,
        by,
        lastingReason,
        justNow: previousStatusById.get(id) !== status,
      };
    }),
    questions: state.questions,
    coverage: { reviewed: [], skipped: [], missed: [] },
    renamedFrom: {},
    agents: [],
    notices: [],
    failbacks: [],
    usage: ZERO_USAGE,
    durationMs: Date.now() - startedAt,
  };
}
