import type { GitAccess, Remote } from "../git/access.ts";
import { UsageError } from "../util/errors.ts";
import type { Revisions } from "./host.ts";

/** The depths to which a shallow clone is extended until it contains the merge base. The last is git's maximum. */
const FETCH_DEPTHS = [200, 2 ** 31 - 1];

export interface BranchSource {
  branch: string;
  defaultBranch: string;
  /** Used if the checkout's `origin` cannot be fetched. */
  remote?: Remote;
}

/** Compares `head` with the default branch, which also supplies the policy, so that a branch cannot lower its gate. */
export async function resolveBranchRevisions(
  git: GitAccess,
  { branch, defaultBranch, remote }: BranchSource,
  head: string,
): Promise<Revisions> {
  const tip =
    (await git.fetchBranch(defaultBranch, remote)) ?? (await git.resolve(`refs/remotes/origin/${defaultBranch}`));
  if (!tip)
    throw new UsageError(
      `The default branch ${defaultBranch} could not be fetched. Give the job read access to it, or pass --base REF.`,
    );
  await git.ensure([head, tip], { refs: [`refs/heads/${branch}`, `refs/heads/${defaultBranch}`], remote });
  let base = await git.mergeBase(tip, head);
  for (const depth of FETCH_DEPTHS)
    if (!base && (await git.deepenHistory([head, tip], depth))) base = await git.mergeBase(tip, head);
  if (base) return { base, head, policy: tip };
  throw new UsageError(
    `${branch} shares no history with ${defaultBranch}. Exclude the branch from the review job, or pass --base REF.`,
  );
}
