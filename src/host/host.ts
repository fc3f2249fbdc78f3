import type { GitAccess } from "../git/access.ts";
import type { DiffLine } from "../git/diff.ts";
import { ReviewError } from "../util/errors.ts";

/** The source of a change: a code host, or the local repository. */
export interface Host {
  name: string;
  /** A fallback host is used only when no other was registered. */
  fallback?: boolean;
  /** Throws `UsageError` for a problem that the user can fix, and `ReviewError` if the change cannot be read. */
  open(git: GitAccess): Promise<Subject>;
  /** For a job with several subjects. Called after each review; if it returns true, `open` returns the next subject. */
  advance?(outcome: SubjectOutcome): Promise<boolean>;
}

/** The fields of a review that decide whether a host has another subject. */
export interface SubjectOutcome {
  verdict: string;
  gate: string;
  exitCode: number;
  commits: { base: string };
}

/** The change under review. */
export interface Subject {
  title: string;
  description: string;
  /** Never rejects: the review continues without linked issues. */
  linkedIssues(): Promise<{ title: string; description: string }[]>;
  /** Makes the commits available, fetching them if necessary. */
  revisions(): Promise<Revisions>;
  /** Absent in a local review, and where the host cannot be read by design. */
  mergeRequest?: MergeRequest;
  /** Set for commits that a branch job gates without a merge request. */
  isPushedBranch?: boolean;
  /** In a local review, identifies the checkout, the branch and the selection, whose runs share a stored state. */
  localStateKey?(): Promise<string>;
  /** The project's full path, which selects its remote config if there is no `mergeRequest`. */
  project?: string;
  /** Added to the review's notices. */
  notices?: string[];
}

export interface Revisions {
  base: string;
  head: string;
  /** The revision from which `.assize.yml` and the instruction files are read. */
  policy: string;
  /** The last commit, when `head` is a tree of uncommitted work. */
  tip?: string;
}

export interface Person {
  id: string;
  username: string;
}

export interface Comment {
  id: string;
  author: Person;
  body: string;
  /** In milliseconds since the epoch. */
  createdAt: number;
  edited: boolean;
  /** True if some readers of the merge request cannot read it. */
  isInternal?: boolean;
}

/** A comment and its replies, oldest first, without system notes. `comments` is never empty. */
export interface Thread {
  id: string;
  comments: Comment[];
  /** The file that an inline thread is on. */
  path?: string;
  resolvable: boolean;
  resolved: boolean;
  /** Set only if a user resolved the thread, and not if the host did so because a push changed its line. */
  resolvedBy?: Person;
}

/** The location of a thread. `start` equals `end` for a single line. */
export interface ThreadPosition {
  path: string;
  oldPath: string;
  /** Absent for a thread on the whole file. */
  lines?: { start: Omit<DiffLine, "text">; end: Omit<DiffLine, "text"> };
}

export interface NewThread {
  position: ThreadPosition;
  /** `isOnTargetLines` is false if the thread is posted elsewhere, where a suggestion would replace other code. */
  body(isOnTargetLines: boolean): string;
}

/** The state of the diff after one push. */
export interface Version {
  base: string;
  head: string;
  /** The host's timestamp. Commit dates are not used, because the author controls them. */
  createdAt: number;
  /** The host's fingerprint of the patch, if it provides one. */
  patchId?: string;
}

/** Bots and non-members are `other`, regardless of their access level. */
export type Role = "maintainer" | "developer" | "other";

/** Host-specific Markdown syntax and limits. */
export interface Dialect {
  /** The maximum length of a comment, in characters. */
  bodyLimit: number;
  fileUrl(commit: string, path: string, lines?: { start: number; end: number }): string;
  /** Returns the info string of a suggestion block, or undefined if the host cannot replace `lineCount` lines. */
  suggestionFence(lineCount: number): string | undefined;
}

/**
 * A write was rejected because the host issues a read-only token to this kind of run, such as a fork's pipeline.
 * This is not a configuration error, so only the verdict determines the exit code.
 */
export class ReadOnlyError extends ReviewError {}

/** A merge request on a code host, as of the start of the run. Methods throw `ReviewError` on failure. */
export interface MergeRequest {
  url: string;
  /** The project's full path, such as `group/app`. */
  project: string;
  number: number;
  author: Person;
  draft: boolean;
  labels: string[];
  /** The commit under review. */
  head: string;
  /** The token's user. */
  self: Person;
  dialect: Dialect;
  /** How to rerun the review, such as "retry the `assize` job". */
  rerunHint: string;
  /** The page of the CI job that runs this review. */
  jobUrl?: string;
  /** True if a new comment starts a run, so that its author need not rerun the review. */
  startsRunOnComment?: boolean;

  /** Fetches the threads on every call, oldest first. */
  threads(): Promise<Thread[]>;
  /** Newest first, with no gaps. A break glass override applies only to these versions. */
  versions(): Promise<Version[]>;
  /** Makes the commits of an earlier version available to git. Returns false if they no longer exist. */
  fetchVersion(version: Version): Promise<boolean>;
  roleOf(user: Person): Promise<Role>;
  /** Whether `user` is a machine account that only an administrator of the project could have given access. */
  isProjectBot?(user: Person): Promise<boolean>;
  /** Distinguishes a bot from a human whose role is `other`. */
  isBot?(user: Person): Promise<boolean>;
  /** Whether `head` is still the newest commit. */
  isCurrent(): Promise<boolean>;
  /** Whether an unresolved thread blocks the merge. If this is absent, that is assumed. */
  requiresResolvedThreads?(): Promise<boolean>;

  /**
   * Posts an unresolvable comment and returns its id. `comment`, `openThreads` and `reply` create each comment at most
   * once: if the outcome of a request is unknown, they search for the comment before they retry.
   */
  comment(body: string): Promise<string>;
  /** Posts each thread as near its position as the host allows, or omits it. One failure does not stop the others. */
  openThreads(threads: NewThread[]): Promise<void>;
  reply(threadId: string, body: string): Promise<void>;
  editComment(id: string, body: string): Promise<void>;
  deleteComment(id: string): Promise<void>;

  /** The next three methods are idempotent. They return a notice if the host's tier or the token's role forbids it. */
  setResolved(threadId: string, resolved: boolean): Promise<string | undefined>;
  setApproved(approved: boolean): Promise<string | undefined>;
  setChangesRequested(requested: boolean): Promise<string | undefined>;
  setStatus(state: "running" | "success" | "failed", description: string): Promise<void>;
}

/** The part of a merge request that reads and writes comments. */
export type CommentAccess = Pick<
  MergeRequest,
  "threads" | "comment" | "openThreads" | "reply" | "editComment" | "deleteComment" | "setResolved"
>;
