import { type GitAccess, type PluginContext, ReviewError, type Subject, UsageError } from "assize/plugin";
import { buildRemote, type GitLabInstance, getPipelineCommit, type MergeRequestAddress } from "./locate.ts";
import { RevisionResolver } from "./revision-resolver.ts";
import { shaSchema } from "./schema.ts";

/** Builds the subject from CI variables and git only, for a pipeline without `GITLAB_TOKEN`. */
export function createPipelineSubject(
  context: PluginContext,
  git: GitAccess,
  instance: GitLabInstance,
  address: MergeRequestAddress,
): Subject {
  const { env } = context;
  const targetBranch = env.CI_MERGE_REQUEST_TARGET_BRANCH_NAME;
  const head = shaSchema.safeParse(getPipelineCommit(env)).data;
  if (!targetBranch || !head) {
    throw new UsageError(
      "Without GITLAB_TOKEN, a review needs CI_COMMIT_SHA and CI_MERGE_REQUEST_TARGET_BRANCH_NAME. Run in a merge request pipeline, or pass --base REF.",
    );
  }
  const revisionResolver = new RevisionResolver(context, git, {
    iid: address.iid,
    project: address.project,
    targetBranch,
    remote: buildRemote(instance, address.projectPath, env.CI_JOB_TOKEN),
    lookUpBranch: async () => undefined,
  });
  return {
    title: env.CI_MERGE_REQUEST_TITLE ?? "",
    description: env.CI_MERGE_REQUEST_DESCRIPTION ?? "",
    linkedIssues: async () => [],
    async revisions() {
      await revisionResolver.ensureCommits([head]);
      const tip = await revisionResolver.fetchBranchTip(targetBranch);
      // The variable can be stale after retargeting, so it is used only if the clone is too shallow for a merge base.
      const base =
        (tip && (await git.mergeBase(tip, head))) || shaSchema.safeParse(env.CI_MERGE_REQUEST_DIFF_BASE_SHA).data;
      if (!base)
        throw new ReviewError(`The clone does not contain the merge base with ${targetBranch}. Set GIT_DEPTH: 0.`);
      return revisionResolver.resolveRevisions({ base_sha: base, start_sha: tip ?? base, head_sha: head });
    },
  };
}
