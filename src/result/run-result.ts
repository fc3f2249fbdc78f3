import type { Change } from "../change/change.ts";
import type { Config } from "../config/schema.ts";
import type { Finding } from "../findings/finding.ts";
import type { FileDiff } from "../git/diff.ts";
import type { CommandRejection } from "../history/comment-commands.ts";
import type { FileTree } from "../history/lookup-results.ts";
import type { StoredState } from "../history/state.ts";
import type { Revisions } from "../host/host.ts";
import type { AgentSelection } from "../planning/agent-selection.ts";
import type { ReviewScope } from "../planning/scope.ts";
import type { JournalEntry } from "../protocol/journal.ts";
import type { Review } from "../report/review.ts";

/** What was reviewed, by which agents, and under which settings. */
export interface ResultInputs {
  change: Change;
  revisions: Revisions;
  config: Config;
  scope: ReviewScope;
  agentSelection: AgentSelection;
  staticFindings: Finding[];
  notices: string[];
  /** False if the operator has set no remote config, in which case a stored copy is removed. */
  hasRemoteConfig: boolean;
  startedAt: number;
  readTree(commit: string): Promise<FileTree>;
  /** The diff from an earlier `commit` to the head, or undefined if that commit cannot be fetched. Never rejects. */
  loadDiffSince(commit: string): Promise<FileDiff[] | undefined>;
}

/** What the agents did. */
export interface ExecutionResult {
  journal: JournalEntry[];
  /** Set if the subprocess ended before it wrote `done` to the journal. */
  abortReason?: string;
  /** Set instead of `abortReason` if only `/assize` commands were unfinished. */
  commandAbortReason?: string;
  /** By the id of a reviewed hunk, the ids of the identical hunks that count as reviewed with it. */
  duplicateHunks: Map<string, string[]>;
  notices: string[];
}

/** The data to render, store and post. */
export interface RunResult {
  review: Review;
  state: StoredState;
  config: Config;
  /** Set only if `review.outcome` is `reviewed`. Without it, no thread is opened. */
  change?: Change;
  replies: ThreadReply[];
  rejections: CommandRejection[];
}

/** The coordinator's reply to a user's comment on a finding. */
export interface ThreadReply {
  findingId: string;
  commentId: string;
  text: string;
}
