// The host of a CI job that a push to a branch started. The job's result gates every merge request from that branch,
// including one that is opened or retargeted later without a new job. A job that passes must therefore have covered
// every commit since a trusted branch.

import type { GitAccess } from "../git/access.ts";
import { type BranchSource, resolveBranchRevisions } from "./branch-revisions.ts";
import type { Host, Subject, SubjectOutcome } from "./host.ts";

/** An open merge request whose source is the job's branch. */
export interface BranchMergeRequest {
  /** Whether the target is the default branch or a protected one. */
  isTargetTrusted(): Promise<boolean>;
  open(git: GitAccess): Promise<Subject>;
}

export interface BranchJob extends BranchSource {
  /** The project's full path. */
  project: string | undefined;
  commit: string;
  /** Returns a clause that states the reason, if the token is missing or may not list merge requests. */
  listMergeRequests(): Promise<BranchMergeRequest[] | string>;
  /** Whether this job has succeeded for `commit`. */
  hasPassedFor(commit: string): Promise<boolean>;
}

/** Yields a function that opens each subject, and receives the outcome of its review. */
type SubjectGenerator = AsyncGenerator<Host["open"], undefined, SubjectOutcome>;

/** `loadJob` is called once, by the first `open`. */
export function createBranchHost(name: string, loadJob: () => Promise<BranchJob>): Host {
  let steps: SubjectGenerator | undefined;
  let openCurrent: Host["open"] | undefined;
  return {
    name,
    async open(git) {
      if (!steps) {
        steps = generateSubjects(await loadJob());
        openCurrent = (await steps.next()).value;
      }
      if (!openCurrent) throw new Error("open was called after advance returned false");
      return openCurrent(git);
    },
    async advance(outcome) {
      openCurrent = (await steps?.next(outcome))?.value;
      return openCurrent !== undefined;
    },
  };
}

async function* generateSubjects(job: BranchJob): SubjectGenerator {
  let mergeRequests = await job.listMergeRequests();
  if (typeof mergeRequests === "string" || mergeRequests.length === 0) {
    const cause = typeof mergeRequests === "string" ? mergeRequests : `${job.branch} has no open merge request`;
    const remedy = typeof mergeRequests === "string" ? "" : " After you open one, run this job again to post there.";
    const notice = `${cause}, so the branch was reviewed against ${job.defaultBranch} and nothing was posted.${remedy}`;
    yield (git) => openBranchSubject(git, job, job.commit, notice);
    // Authors often open the merge request while the job runs. A failed lookup loses only the comment.
    mergeRequests = await job.listMergeRequests().catch(() => []);
    if (typeof mergeRequests !== "string") for (const { open } of mergeRequests) yield open;
    return;
  }

  const outcomes: SubjectOutcome[] = [];
  for (const { open } of mergeRequests) outcomes.push(yield open);
  const base = outcomes.find(({ commits }) => commits.base)?.commits.base;
  const isGating = outcomes.every(({ exitCode, gate, verdict }) => {
    return exitCode === 0 && gate !== "advisory" && verdict !== "overridden";
  });
  if (!base || !isGating || (await isBaseCovered(job, mergeRequests, base))) return;
  const notice = `The target branch has not passed a review at ${base.slice(0, 8)}, and a change of target starts no new job, so its commits since ${job.defaultBranch} were reviewed too. Once its own job has passed for that commit, they are skipped.`;
  yield (git) => openBranchSubject(git, job, base, notice);
}

/** A failed lookup counts as false, which costs a review and cannot cause a false pass. */
async function isBaseCovered(job: BranchJob, mergeRequests: BranchMergeRequest[], base: string): Promise<boolean> {
  for (const { isTargetTrusted } of mergeRequests) if (await isTargetTrusted().catch(() => false)) return true;
  return job.hasPassedFor(base).catch(() => false);
}

async function openBranchSubject(git: GitAccess, job: BranchJob, head: string, notice: string): Promise<Subject> {
  const revisions = await resolveBranchRevisions(git, job, head);
  return {
    title: "",
    description: "",
    isPushedBranch: true,
    project: job.project,
    notices: [notice],
    linkedIssues: async () => [],
    revisions: async () => revisions,
  };
}
