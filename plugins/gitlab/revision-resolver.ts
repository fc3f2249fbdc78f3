import { type GitAccess, type PluginContext, type Remote, ReviewError } from "assize/plugin";
import type { DiffRefs, GitLabBranch } from "./schema.ts";

interface RevisionSource {
  iid: number;
  /** The id or path of the merge request's project. */
  project: string;
  targetBranch: string;
  defaultBranch?: string;
  remote: Remote | undefined;
  /** Returns undefined if the API does not provide the branch. */
  lookUpBranch(branch: string): Promise<GitLabBranch | undefined>;
}

/** Chooses the commits of a review, and makes them available to git. */
export class RevisionResolver {
  /** False with --mr and in a fork's pipeline, where the checkout and CI variables belong to another project. */
  readonly #isOwnPipeline: boolean;
  readonly #fetchedTips = new Map<string, string | undefined>();

  constructor(
    private readonly context: PluginContext,
    private readonly git: GitAccess,
    private readonly source: RevisionSource,
  ) {
    const { CI_PROJECT_ID = source.project } = context.env;
    this.#isOwnPipeline = !context.request.mr && CI_PROJECT_ID === source.project;
  }

  async resolveRevisions({ base_sha: base, start_sha: startSha, head_sha: head }: DiffRefs) {
    const branch = await this.#resolvePolicyBranch(startSha);
    if (!branch) {
      this.context.log.warn("The default branch is unknown, so the repository's policy is not read");
      await this.ensureCommits([base, head]);
      return { base, head, policy: await this.git.emptyTree() };
    }
    // If the trusted branch is the source branch, read the policy from `base`, which excludes the change.
    const policy = branch.tip === head ? base : branch.tip;
    await this.ensureCommits([base, head, policy], branch.name);
    return { base, head, policy };
  }

  ensureCommits(commits: string[], branch = this.source.targetBranch): Promise<void> {
    const { iid, targetBranch, remote } = this.source;
    const refs = new Set([`refs/merge-requests/${iid}/head`, `refs/heads/${targetBranch}`, `refs/heads/${branch}`]);
    return this.git.ensure(commits, { refs: [...refs], remote });
  }

  /** Also returns undefined if the checkout's `origin` may be another project with a branch of the same name. */
  async fetchBranchTip(branch: string): Promise<string | undefined> {
    if (this.git.hasCheckout && !this.#isOwnPipeline) return undefined;
    const tip = this.#fetchedTips.get(branch) ?? (await this.git.fetchBranch(branch, this.source.remote));
    this.#fetchedTips.set(branch, tip);
    return tip;
  }

  /** `startSha` is the tip of the target branch when the diff was computed. */
  async #resolvePolicyBranch(startSha: string): Promise<{ name: string; tip: string } | undefined> {
    const { targetBranch, lookUpBranch } = this.source;
    const branch = await lookUpBranch(targetBranch);
    const name =
      branch?.default || (branch?.protected ?? this.#isTargetProtectedInEnvironment())
        ? targetBranch
        : await this.#resolveDefaultBranch();
    if (!name) return undefined;
    const policyBranch = name === targetBranch ? branch : await lookUpBranch(name);
    const tip =
      policyBranch?.commit?.id ?? (await this.fetchBranchTip(name)) ?? (name === targetBranch ? startSha : undefined);
    if (tip) return { name, tip };
    throw new ReviewError(
      `The policy is read from ${name}, which could not be fetched. Give the job read access to that branch.`,
    );
  }

  #isTargetProtectedInEnvironment(): boolean {
    const { env, request } = this.context;
    const isSameTarget = !request.mr && env.CI_MERGE_REQUEST_TARGET_BRANCH_NAME === this.source.targetBranch;
    return isSameTarget && env.CI_MERGE_REQUEST_TARGET_BRANCH_PROTECTED === "true";
  }

  async #resolveDefaultBranch(): Promise<string | undefined> {
    if (this.source.defaultBranch || !this.#isOwnPipeline) return this.source.defaultBranch;
    if (this.context.env.CI_DEFAULT_BRANCH) return this.context.env.CI_DEFAULT_BRANCH;
    const output = await this.git.query(["ls-remote", "--symref", "origin", "HEAD"]);
    return output?.match(/^ref: refs\/heads\/(\S+)/)?.[1];
  }
}
