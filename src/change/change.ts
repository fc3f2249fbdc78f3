import type { Tier } from "../config/schema.ts";
import type { FileDiff, Hunk } from "../git/diff.ts";
import type { Snapshot } from "../git/snapshot.ts";

export interface IdentifiedHunk extends Hunk {
  /** Hash of the file path and hunk content, stable across rebases. Coverage is keyed by this id. */
  id: string;
  /**
   * Describes a change that is not shown as a diff: a rename, a mode change, or the packages of a lock file. Such a
   * hunk has no `lines`, so nothing is anchored to it.
   */
  summary?: string[];
}

export interface ChangedFile extends FileDiff {
  /** In `ChangeView.files`, the diff, then a hunk without lines for each other hunk that a reviewer receives. */
  hunks: IdentifiedHunk[];
  /** A lock file in a format that has no parser. Its diff is reviewed, but does not count towards the tier. */
  isUnparsedLockFile?: boolean;
  /** Whether `path` or `oldPath` matches the built-in or configured security-sensitive patterns. */
  sensitive?: boolean;
  /** Set in `Change.reviewable` if `hunks` is not the file's diff, but its cell sources or a sample. */
  condensed?: {
    kind: "notebook" | "sample";
    /** Tells the reviewer what is omitted. */
    note: string;
    /** Whether every changed line is valid data. Such a file does not count towards the tier. */
    isPlainData?: boolean;
  };
}

export interface FileReason {
  file: string;
  reason: string;
}

/** The diff and its base and head snapshots, with secrets masked. */
export interface ChangeView {
  /** Every changed file, noise included. */
  files: ChangedFile[];
  head: Snapshot;
  base: Snapshot;
}

export interface Change extends ChangeView {
  tier: Tier;
  /** Short explanation of why `tier` was chosen. */
  tierReason: string;
  /** The files whose hunks need a reviewer. */
  reviewable: ChangedFile[];
  /** Noise. */
  skipped: FileReason[];
  /** Files that need review but are too large or are not text. */
  unreadable: FileReason[];
  /** Paths of skipped files that may contain code: exempt by the trusted branch, or binary data. They prevent approval. */
  skippedCode: string[];
}
