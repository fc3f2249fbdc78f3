import type { ChangedFile, IdentifiedHunk } from "../change/change.ts";
import type { ModelClass } from "../config/remote.ts";
import type { Finding, OpenQuestion } from "../findings/finding.ts";
import type { AgentRoute, ModelCallLimits, ModelSpec } from "../models/route.ts";

export const COORDINATOR_AGENT = "review_coordinator";
export const VERIFIER_AGENT = "verifier";
/** The coordinator when it replies to a user. It requires a reviewer's tools, so it is a separate OpenCode agent. */
export const REPLY_AGENT = "reply";
export const HELPER_AGENTS = ["explorer", "advisor"] as const;

export interface AgentSpec extends AgentRoute {
  /** The agent's role prompt, which is sent after the shared prefix. */
  prompt: string;
}

/** The part of the change that a reviewer receives in one session. */
export interface ReviewUnit {
  /** `file` is an index into the job's files. */
  parts: { file: number; hunks: IdentifiedHunk[] }[];
  excerpts: Excerpt[];
  usages?: IdentifierUsage[];
  /** The repository rules, checklists and known findings for the unit's files, as prompt sections. */
  guidance: string;
  /** The human discussion. It is not in the shared prefix, because only reviewers receive it. */
  discussion?: string;
}

/** An `/assize` command that requires a response from the `reply` agent. */
export interface CommandTask {
  name: "ask" | "describe";
  commentId: string;
  prefix: string;
  prompt: string;
}

/** A user's comment on a finding that requires a reply from the coordinator. */
export interface Dispute {
  /** The id of the comment to reply to. */
  commentId: string;
  finding: Finding;
  conversation: { author: string; text: string }[];
}

/** The code that is sent with a finding from an earlier run. */
export interface RecheckContext {
  /** An index into the job's units. If it is out of range, the prompt prefix is only `promptPreamble`. */
  unitIndex: number;
  /** The code around the finding that is not in the unit, as prompt sections. */
  code: string;
}

/** The models of each agent, and the limits on calls to them. */
export interface ModelRoutes {
  agents: Record<string, AgentSpec>;
  /** Each class's model and its failback chain. A focus unit's `depth` selects the class. */
  modelsByClass: Record<ModelClass, string[]>;
  models: Record<string, ModelSpec>;
  limits: ModelCallLimits & { maxUnitTokens: number };
}

/** The input that the runner passes to the subprocess. All text in it is already masked. */
export type Job = ReviewJob | PromptJob;

interface JobBase extends ModelRoutes {
  gitDirectory: string;
  base: string;
  head: string;
  secretDigests: string[];
  captureContent: boolean;
  /** Whether the journal is to include `message` entries, from which the transcript is built. */
  captureMessages?: boolean;
}

export interface ReviewJob extends JobBase {
  kind: "review";
  /** The reviewable files with all their hunks, in the order by which the coordinator numbers them. */
  files: ChangedFile[];
  /** The sections at the start of every unit's prompt. */
  promptPreamble: string;
  /** In descending order of risk. */
  units: ReviewUnit[];
  /** The first pass, in start order. */
  assignments: { unit: number; reviewer: string }[];
  /** Open findings of earlier runs to verify again. */
  rechecks: (RecheckContext & { findings: Finding[] })[];
  disputes: (Dispute & RecheckContext)[];
  commands: CommandTask[];
  /** Open findings of earlier runs, into which the coordinator may merge new ones. */
  earlierFindings: Finding[];
  /** When the coordinator is asked, after the first pass, whether to order a second one. */
  secondPass: "never" | "for_open_questions" | "always";
  /** The open questions of an earlier run whose second pass failed. */
  earlierQuestions: OpenQuestion[];
  /** The reviewers to which the coordinator may assign focus units. */
  focusReviewers: string[];
  /** True if an earlier run did not complete its `judge` step. */
  shouldJudgeEarlierFindings: boolean;
}

export interface PromptRequest {
  agent: string;
  text: string;
  /** Overrides the agent's model chain. */
  models?: string[];
  /** Ends the task after the first model response, even if that response calls a tool. */
  stopAfterFirstCall?: boolean;
}

/** A job that sends each of `prompts` in a separate session. */
export interface PromptJob extends JobBase {
  kind: "prompt";
  prompts: PromptRequest[];
}

/** Passed to the runtime plugin through `opencode.json`, before the job exists. */
export interface RuntimeOptions {
  jobFile: string;
  journalFile: string;
  /** If this process exits without deleting `privateDirectory`, the subprocess deletes it. */
  runnerPid: number;
  privateDirectory: string;
}

/** Lines of a file at head. */
export interface Excerpt {
  path: string;
  startLine: number;
  lines: string[];
  /** Why the excerpt is included, such as "calls parseOrder". May be empty. */
  reason: string;
}

/** The lines at head that contain an identifier as a whole word. */
export interface IdentifierUsage {
  name: string;
  /** Its spellings in other naming conventions were searched for too. */
  isAnyConvention: boolean;
  /** The files that the list covers: all text files, those that are not tests, or one file. */
  scope: "repository" | "non-test" | { path: string };
  /** No file in `scope` has an occurrence that `occurrences` lacks. */
  isComplete: boolean;
  occurrences: { path: string; line: number; text: string }[];
}
