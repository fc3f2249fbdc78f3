import type { FileReason } from "../change/change.ts";
import type { Tier } from "../config/schema.ts";
import type { DroppedFinding, Finding, OpenQuestion } from "../findings/finding.ts";
import type { Gate, Verdict } from "../findings/verdict.ts";
import type { Usage } from "../models/usage.ts";

/** A finding of this or an earlier run that is no longer open. */
export interface SettledFinding extends Finding {
  status: "fixed" | "dismissed";
  /** How it was fixed, or the reason in the dismissal. */
  reason: string;
  /** The username of the user who dismissed it. */
  by?: string;
  /** Set if the dismissal's reason also applies to later changes ("intentional: …"). */
  lastingReason?: string;
  /** Whether this run resolved it. */
  justNow: boolean;
}

export interface AgentReport {
  agent: string;
  /** The models that responded, in order of first use. Empty if the agent's result is reused from an earlier run. */
  models: string[];
  /** The files that it reviewed. Empty if the agent is not a reviewer. */
  files: string[];
  /** Why some of its tasks failed. */
  failure?: string;
  usage: Usage;
  durationMs: number;
}

/**
 * The result of one run, from which every format is rendered.
 * Any string in it may contain untrusted text from the merge request or a model.
 */
export interface Review {
  /** How the run ended. `reviewed` means that the change was loaded; see `verdict` for whether it is complete. */
  outcome: "reviewed" | "excluded" | "overridden" | "failed";
  verdict: Verdict;
  /** True for a review of local work, which has no merge to block. */
  isLocal?: boolean;
  gate: Gate;
  /** Whether suggestions are shown in full. */
  isThorough: boolean;
  exitCode: number;
  /** True if the verdict allows approval and `withheld` is empty. */
  approvable: boolean;
  /** The reasons for withholding an approval that the verdict allows. */
  withheld: string[];
  /** Absent unless `outcome` is `reviewed`. */
  tier?: Tier;
  /** `head` is a tree when uncommitted work was reviewed. Both are empty when the change could not be read. */
  commits: { base: string; head: string };
  /** The coordinator's summary. Empty if none was requested. */
  summary: string;
  /** The username of the user who overrode the review with break glass. */
  overriddenBy?: string;
  /** The latest uses of break glass on this merge request, oldest first. `head` is the commit that it was for. */
  overrides?: { by: string; createdAt: number; head?: string; reason: string }[];
  /** Open findings, sorted by severity, then location. */
  findings: Finding[];
  /** Unverified defects in code that the change did not add. They are not in `findings` and never affect `verdict`. */
  preExisting: Finding[];
  dropped: DroppedFinding[];
  settled: SettledFinding[];
  questions: OpenQuestion[];
  coverage: { reviewed: string[]; skipped: FileReason[]; missed: FileReason[] };
  /** The previous path of each renamed file, for links to deleted lines. */
  renamedFrom: Record<string, string>;
  agents: AgentReport[];
  /** Messages to the user about this run, one sentence each. */
  notices: string[];
  failbacks: { agent: string; from: string; to: string; reason?: string }[];
  usage: Usage;
  durationMs: number;
}
