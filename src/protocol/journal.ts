import type { ChangeDescription } from "../change/description.ts";
import type { CoordinatorDecision, VerificationResult } from "../findings/decision-schemas.ts";
import type { Finding, OpenQuestion } from "../findings/finding.ts";
import type { ConversationMessage, ModelEvent, TaskRef } from "../models/model-event.ts";

/** `plan` includes the entire second pass. */
export type CoordinatorStep = "plan" | "judge";

/** What a tool call read at the head commit. `name` is a path as the model wrote it. */
export type LookupRequest =
  | { kind: "lines"; name: string; startLine: number; endLine: number; isSearchContext?: boolean; isFromPack?: boolean }
  | { kind: "diff"; name: string }
  | { kind: "paths"; glob: string }
  | { kind: "words"; words: string[] }
  | { kind: "search"; pattern: string; regex?: boolean; glob?: string };

/** Exactly one field is set. */
export interface CommandOutput {
  answer?: string;
  description?: ChangeDescription;
  failure?: string;
}

export type JournalEvent =
  | ModelEvent
  /**
   * `subject` describes the input, such as "unit 2 of 3". For a reviewer, `hunks` are the hunk ids of its unit. For a
   * helper, `parent` is the calling task.
   */
  | ({ type: "task_started"; subject: string; model: string; parent?: number; hunks?: string[] } & TaskRef)
  /**
   * Recorded only if the job's `captureMessages` is true, and never sent to a listener. A prefix has its `text` only
   * in the first entry with its `digest`.
   */
  | ({ type: "message"; taskId: number; digest?: string } & ConversationMessage)
  /** `failure` is set if the task produced no complete response. */
  | ({ type: "task_ended"; failure?: string } & TaskRef)
  /** `input` and `output` are set only if the job's `captureContent` is true. */
  | ({ type: "tool_call"; tool: string; startedAt: number; input?: string; output?: string } & TaskRef)
  /**
   * A later entry with the same id replaces the earlier one. `quoted` is the model's original quote, and `hunks` are
   * the hunk ids of the reviewed unit. `otherReviewers` reported the same critical finding.
   */
  | { type: "finding"; finding: Finding; quoted: string; hunks: string[]; otherReviewers?: string[] }
  /** A file-level finding was located by a corrected quote, and is now recorded under another id. */
  | { type: "finding_moved"; id: string }
  /** The program found that the finding `id` repeats the finding `into`. */
  | { type: "duplicate"; id: string; into: string }
  | { type: "question"; question: OpenQuestion }
  /** A second pass completed without repeating the open question that has this `text`. */
  | { type: "question_answered"; text: string }
  /** The reviewer named in `seat` returned a complete response for `hunks`. */
  | { type: "covered"; seat: string; hunks: string[] }
  /** Precedes `covered`, so that a killed subprocess leaves no coverage without its lookups. */
  | { type: "reviewer_lookups"; seat: string; hunks: string[]; requests: LookupRequest[] }
  /** What a verifier read while it judged the findings in `asked`. Precedes its `rulings`. */
  | { type: "verifier_lookups"; asked: string[]; requests: LookupRequest[] }
  | { type: "missed"; seat: string; hunks: string[]; reason: string }
  /**
   * The verifier's unchecked results. The runner validates their citations. An id in `asked` may have no result.
   * `isSecondVerification` marks the independent session that must agree before a critical finding is cleared or lowered.
   */
  | {
      type: "rulings";
      earlier: boolean;
      asked: string[];
      rulings: VerificationResult[];
      isSecondVerification?: boolean;
    }
  | { type: "judgement"; summary: string; decisions: CoordinatorDecision[] }
  /** The coordinator's reply to a user's comment on a finding. */
  | { type: "answer"; comment: string; ruling: VerificationResult }
  /** The review has finished, and only `/assize` commands remain. */
  | { type: "commands_started" }
  | ({ type: "command_result"; comment: string } & CommandOutput)
  /** A coordinator step completed or was unnecessary. `unfinished` overrides `finished` for the same step. */
  | { type: "finished" | "unfinished"; step: CoordinatorStep }
  | { type: "notice"; text: string }
  /** All agents have finished. */
  | { type: "done" };

/** `at` is in milliseconds since the epoch, as are `startedAt` and `endedAt`. */
export type JournalEntry = JournalEvent & { at: number };

export function filterEntries<Type extends JournalEntry["type"]>(journal: JournalEntry[], type: Type) {
  return journal.filter((entry): entry is JournalEntry & { type: Type } => entry.type === type);
}

/**
 * Returns the last entry of each finding, except moved findings. A finding reported again after its move is included.
 */
export function getCurrentFindingEntries(journal: JournalEntry[]) {
  const entriesById = new Map<string, JournalEntry & { type: "finding" }>();
  for (const entry of journal) {
    if (entry.type === "finding") entriesById.set(entry.finding.id, entry);
    if (entry.type === "finding_moved") entriesById.delete(entry.id);
  }
  return [...entriesById.values()];
}
