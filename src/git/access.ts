/** The git operations available to a host plugin. Revisions are full object ids. */
export interface GitAccess {
  /** False when the run was started outside any git repository. */
  hasCheckout: boolean;
  /** Resolves a ref of the checkout to a commit id. */
  resolve(ref: string): Promise<string | undefined>;
  mergeBase(a: string, b: string): Promise<string | undefined>;
  /** Runs a read-only git command in the checkout. Returns its trimmed output, or undefined if it failed. */
  query(args: string[]): Promise<string | undefined>;
  emptyTree(): Promise<string>;
  /** Returns a tree of uncommitted changes without modifying the checkout, its index or its objects. */
  uncommittedTree(selection: Uncommitted): Promise<string>;
  /**
   * Fetches the missing `commits` from the checkout's `origin` and then from `source.remote`: first by id, then
   * through the history of `source.refs`. Throws `ReviewError` if any commit cannot be fetched.
   */
  ensure(commits: string[], source: FetchSource): Promise<void>;
  /** Fetches a branch from the same remotes. Returns its tip, or undefined if it cannot be fetched. */
  fetchBranch(name: string, remote?: Remote): Promise<string | undefined>;
  /** Extends the shallow history of `commits` to `depth`, from the source of the last `ensure`. False if it cannot. */
  deepenHistory(commits: string[], depth: number): Promise<boolean>;
}

/** `policy` is the staged content plus the work tree versions of `.assize.yml` and `.assize/`. */
export type Uncommitted = "staged" | "policy" | "all";

export interface FetchSource {
  /** Full names, such as `refs/heads/main`. */
  refs: string[];
  remote?: Remote;
}

export interface Remote {
  url: string;
  /** The value of the Authorization header. It is sent only to `url` and is never stored. */
  authorization?: string;
}
