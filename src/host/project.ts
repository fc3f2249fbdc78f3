// What `assize learn` reads from and writes to a project on a code host.

import type { Person, Role, Thread } from "./host.ts";

/** Methods throw `UsageError` for a problem that the user can fix, and otherwise `ReviewError`. */
export interface HostedProject {
  /** The token's user. */
  self: Person;
  defaultBranch: string;
  /** Makes the tip of `branch` available to git and returns it, or returns undefined if there is no such branch. */
  fetchBranch(branch: string): Promise<string | undefined>;
  /** Unlike `MergeRequest.roleOf`, it returns the actual role of `self`. */
  readRole(user: Person): Promise<Role>;
  /** Whether `user` is a bot that the project has admitted. It may also be true for a human with a role. */
  isProjectBot(user: Person): Promise<boolean>;
  /** In any order. The result may include some that were merged before `since`, in milliseconds since the epoch. */
  listMergedMergeRequests(since: number): Promise<MergedMergeRequest[]>;
  /** In any state, newest first. Excludes those from a fork's branch of the same name. */
  listBranchMergeRequests(branch: string): Promise<ProposalMergeRequest[]>;
  /** Creates or resets `commit.branch`, so that it has one commit on top of `commit.parent`. */
  replaceBranch(commit: FileCommit): Promise<void>;
  /** Opens a merge request into the default branch, at most once, and returns its URL. */
  openMergeRequest(request: { branch: string; title: string; description: string }): Promise<string>;
  updateDescription(number: number, description: string): Promise<void>;
}

export interface MergedMergeRequest {
  number: number;
  author: Person;
  sourceBranch: string;
  /** In milliseconds since the epoch. */
  mergedAt: number;
  readThreads(): Promise<Thread[]>;
  getCommentUrl(commentId: string): string;
}

export interface ProposalMergeRequest {
  number: number;
  url: string;
  isOpen: boolean;
  head: string;
  description: string;
}

export interface FileCommit {
  branch: string;
  /** Whether `branch` exists. */
  hasBranch: boolean;
  parent: string;
  message: string;
  path: string;
  /** Whether `path` exists in `parent`. */
  hasFile: boolean;
  text: string;
}
