// Reviews each subject of a host that has several, such as the merge requests of one branch.

import { isDeepStrictEqual } from "node:util";
import type { TranscriptRecorder } from "../explain/recorder.ts";
import { EXIT_CODES } from "../findings/verdict.ts";
import type { GitAccess } from "../git/access.ts";
import type { Host, Subject } from "../host/host.ts";
import type { Review } from "../report/review.ts";
import { getVerdictTitle } from "../report/wording.ts";
import type { ExecutionResult } from "../result/run-result.ts";
import { addNotices } from "./commit-status.ts";
import type { executeAgents } from "./execute-agents.ts";
import type { RunOptions } from "./options.ts";
import type { ReviewInputs } from "./review-inputs.ts";

type AgentExecutor = typeof executeAgents;

interface SubjectReview {
  review: Review;
  /** Undefined if the subject is not a merge request, or could not be opened. */
  url: string | undefined;
  transcript: TranscriptRecorder | undefined;
}

/** In descending severity. */
const EXIT_CODE_ORDER = [EXIT_CODES.blocked, EXIT_CODES.usage, EXIT_CODES.failed, EXIT_CODES.pass];

/** Each subject has its own run, with its own budget and state. All runs share the first run's host. */
export async function reviewEachSubject(
  options: RunOptions,
  baseExecutor: AgentExecutor,
  reviewSubject: (options: RunOptions, executor: AgentExecutor) => Promise<Review>,
): Promise<Review> {
  const executor = reuseBranchExecution(baseExecutor);
  let sharedHost: Host | undefined;
  async function reviewCurrentSubject(): Promise<SubjectReview> {
    let url: string | undefined;
    const transcript = options.jobRecorder?.startReview();
    function selectHost(registeredHost: Host): Host {
      sharedHost ??= registeredHost;
      const host = sharedHost;
      if (!host.advance) return host;
      async function open(git: GitAccess): Promise<Subject> {
        const subject = await host.open(git);
        url = subject.mergeRequest?.url;
        transcript?.recordMergeRequestUrl(url);
        return subject;
      }
      return { ...host, open };
    }
    const review = await reviewSubject({ ...options, selectHost, transcript }, executor);
    transcript?.recordResult(review);
    return { review, url, transcript };
  }

  let latest = await reviewCurrentSubject();
  const results = [latest];
  while (await sharedHost?.advance?.(latest.review)) {
    latest = await reviewCurrentSubject();
    results.push(latest);
  }
  return results.length === 1 ? latest.review : combineReviews(results, latest);
}

/** Returns the review with the most severe exit code, with a notice for each merge request. */
function combineReviews(results: SubjectReview[], latest: SubjectReview): Review {
  // On a tie, a merge request takes precedence over a review that was not posted.
  const candidates = results.toSorted((a, b) => Number(!a.url) - Number(!b.url));
  const [decisive = latest] = EXIT_CODE_ORDER.flatMap((code) =>
    candidates.filter(({ review }) => review.exitCode === code),
  );
  const notices = results.flatMap((result) => {
    if (!result.url) return [];
    return result === decisive
      ? `This result is for ${result.url}.`
      : `Also reviewed ${result.url}: ${getVerdictTitle(result.review)}.`;
  });
  const review = addNotices(decisive.review, notices);
  decisive.transcript?.recordResult(review);
  return review;
}

/**
 * Returns an executor that reuses the review of a branch for a merge request that was opened meanwhile, if that has the
 * same inputs and no comments. The model calls are omitted, because the branch's run has already reported their cost.
 */
function reuseBranchExecution(executor: AgentExecutor): AgentExecutor {
  const describeInputs = ({ revisions, change, config }: ReviewInputs) => ({ revisions, tier: change.tier, config });
  let branchRun: { inputs: ReviewInputs; execution: ExecutionResult; transcript?: TranscriptRecorder } | undefined;
  return async (run, subject, inputs, work) => {
    if (
      branchRun &&
      isDeepStrictEqual(describeInputs(branchRun.inputs), describeInputs(inputs)) &&
      (await subject.mergeRequest?.threads())?.length === 0
    ) {
      const { execution, transcript } = branchRun;
      if (transcript) run.transcript?.recordReusedExecution(transcript);
      return { ...execution, journal: execution.journal.filter(({ type }) => type !== "model_call") };
    }
    const execution = await executor(run, subject, inputs, work);
    if (!subject.mergeRequest) branchRun = { inputs, execution, transcript: run.transcript };
    return execution;
  };
}
