import { type GitAccess, type ReviewPlugin, type ReviewRequest, type Subject, UsageError } from "assize/plugin";

const COMMON_DEFAULT_BRANCHES = ["main", "master", "trunk", "develop"];

export const local: ReviewPlugin = {
  name: "local",
  bootstrap({ request, registerHost }) {
    // With --mr, a URL that no host plugin recognises must fail instead of falling back to a local review.
    if (request.mr === undefined)
      registerHost({ name: "local", fallback: true, open: (git) => openLocalSubject(git, request) });
  },
};

async function openLocalSubject(git: GitAccess, request: ReviewRequest): Promise<Subject> {
  if (!git.hasCheckout) {
    throw new UsageError(
      "This directory is not in a git repository. Run assize in one, or specify a merge request with --mr URL.",
    );
  }
  const hasWorkTree = (await git.query(["rev-parse", "--is-inside-work-tree"])) === "true";
  if (request.staged && !hasWorkTree)
    throw new UsageError(
      "--staged requires a work tree, but there is none here. Specify commits with --base and --head.",
    );
  const { base, head, staged, commit } = request;
  const revisions = await resolveRevisions(git, hasWorkTree ? request : { ...request, head: head ?? "HEAD" });
  const isEntireWorkTree = !staged && [base, head, commit].every((ref) => ref === undefined);
  const policy =
    isEntireWorkTree || !hasWorkTree ? revisions.head : await git.uncommittedTree("policy").catch(() => revisions.head);
  return {
    title: "",
    description: "",
    linkedIssues: async () => [],
    revisions: async () => ({ ...revisions, policy }),
    async localStateKey() {
      const gitDirectoryAndBranch = await Promise.all([
        git.query(["rev-parse", "--absolute-git-dir"]),
        git.query(["symbolic-ref", "--quiet", "HEAD"]),
      ]);
      return JSON.stringify([...gitDirectoryAndBranch, { base, head, staged, commit }]);
    },
  };
}

async function resolveRevisions(git: GitAccess, { base, head, staged, commit }: ReviewRequest) {
  if (commit !== undefined) {
    const tip = await resolveCommit(git, "--commit", commit);
    return { base: await findFirstParent(git, commit, tip), head: tip, tip };
  }
  if (base !== undefined || head !== undefined) {
    const tip = await resolveCommit(git, "--head", head ?? "HEAD");
    return { base: await findForkPoint(git, base ?? (await findDefaultBranch(git)), tip), head: tip, tip };
  }
  const tip = await git.resolve("HEAD");
  const [baseCommit, tree] = await Promise.all([
    resolveWorkTreeBase(git, tip, staged),
    git.uncommittedTree(staged ? "staged" : "all"),
  ]);
  const isClean = tip !== undefined && tree === (await git.query(["rev-parse", `${tip}^{tree}`]));
  return { base: baseCommit, head: isClean ? tip : tree, tip };
}

/** Returns the empty tree for a root commit. */
async function findFirstParent(git: GitAccess, ref: string, commit: string): Promise<string> {
  // `rev-parse` would treat the boundary of a shallow clone as a root commit.
  const parent = /^tree \w+\nparent (\w+)/.exec((await git.query(["cat-file", "commit", commit])) ?? "")?.[1];
  if (!parent) return git.emptyTree();
  if (await git.resolve(parent)) return parent;
  throw new UsageError(`The parent of --commit ${ref} is not in this shallow clone. Run git fetch --deepen=1.`);
}

async function resolveWorkTreeBase(
  git: GitAccess,
  tip: string | undefined,
  staged: boolean | undefined,
): Promise<string> {
  if (tip === undefined) return git.emptyTree();
  return staged ? tip : findForkPoint(git, await findDefaultBranch(git), tip);
}

async function findForkPoint(git: GitAccess, ref: string, tip: string): Promise<string> {
  // Passing the empty tree as the base is the only way to review a repository's first commit.
  if (ref === (await git.emptyTree())) return ref;
  const forkPoint = await git.mergeBase(await resolveCommit(git, "--base", ref), tip);
  if (forkPoint) return forkPoint;
  throw new UsageError(
    `${ref} shares no history with the commit to review. If the clone is shallow, run git fetch --unshallow; otherwise pass another --base.`,
  );
}

async function resolveCommit(git: GitAccess, flag: string, ref: string): Promise<string> {
  const commit = await git.resolve(ref);
  if (commit) return commit;
  const remoteCommit = await git.resolve(`origin/${ref}`);
  const remedy = remoteCommit ? `Did you mean origin/${ref}?` : "Check its spelling, or fetch it first.";
  throw new UsageError(`${flag} ${ref} is not a commit in this repository. ${remedy}`);
}

/** Prefers the remote-tracking branch, which is the merge target and is unaffected by local commits. */
async function findDefaultBranch(git: GitAccess): Promise<string> {
  const candidateNames = ["origin/HEAD", ...COMMON_DEFAULT_BRANCHES.flatMap((name) => [`origin/${name}`, name])];
  const refs =
    (await git.query(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/remotes"]))?.split("\n") ??
    [];
  const defaultBranch =
    candidateNames.find((name) => refs.includes(name)) ??
    (refs.length === 1 && !refs[0]?.startsWith("origin/") ? refs[0] : undefined);
  if (defaultBranch) return defaultBranch;
  throw new UsageError("The default branch could not be found. Specify the base, for example --base origin/main.");
}
