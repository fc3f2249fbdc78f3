import { compareFindings } from "../findings/finding.ts";
import type { ReplyMarker } from "../history/markers.ts";
import { isConcurrentDuplicate } from "../history/merge-states.ts";
import { type FindingThread, getDisplayedStatus, type MergeRequestRecord } from "../history/record.ts";
import type { StoredFinding } from "../history/state.ts";
import type { ThreadMode } from "./thread-mode.ts";

export type ThreadAction =
  | { step: "resolve" | "unresolve" | "rewrite" | "remove" }
  | { step: "reply"; says: Exclude<ReplyMarker["says"], "answer" | "refusal"> };

/**
 * Returns the actions that make `thread` display the status of `finding`. The reply is always last and marks the
 * update as complete, so the next run finishes an interrupted update, and a thread that a user reopens afterwards is
 * not changed.
 */
export function planThreadActions(
  thread: FindingThread,
  finding: StoredFinding,
  record: MergeRequestRecord,
  mode: ThreadMode,
): ThreadAction[] {
  const displayedStatus = getDisplayedStatus(thread);
  const resolveActions: ThreadAction[] = thread.resolved || !thread.resolvable ? [] : [{ step: "resolve" }];
  if (isRemovableDuplicate(thread, finding, record)) return [{ step: "remove" }];
  if (thread !== record.findingThreads.get(finding.id)?.[0]) return resolveActions;

  const isResolvedByUser = thread.resolved && thread.resolvedBy !== undefined && !record.isBotUser(thread.resolvedBy);
  if (finding.status !== "open") {
    if (displayedStatus === finding.status) return mode === "resolved" ? resolveActions : [];
    const isReplyUnnecessary = finding.status === "dismissed" && finding.severity !== "critical" && isResolvedByUser;
    return isReplyUnnecessary ? [] : [...resolveActions, { step: "reply", says: finding.status }];
  }

  // If the summary is deleted, the thread's `criticalSince` decides which dismissals apply.
  const isOutdated =
    thread.finding.severity !== finding.severity || thread.finding.criticalSince !== finding.criticalSince;
  const actions: ThreadAction[] = thread.isEditable && isOutdated ? [{ step: "rewrite" }] : [];
  if (mode === "resolved") return [...actions, ...resolveActions];
  // For a warning, the next run treats this as a dismissal. A critical finding stays open in the summary.
  const isBlocking = mode === "blocking" && finding.severity === "critical";
  if (isResolvedByUser && !isBlocking && displayedStatus === "open") return actions;
  if (thread.resolved) actions.push({ step: "unresolve" });
  if (displayedStatus !== "open") actions.push({ step: "reply", says: "reopened" });
  else if (isResolvedByUser && !thread.replies.some(({ says }) => says === "still_blocking"))
    actions.push({ step: "reply", says: "still_blocking" });
  return actions;
}

/** Whether concurrent runs opened another thread for the same defect, and `thread` has no replies. */
export function isRemovableDuplicate(
  thread: FindingThread,
  finding: StoredFinding,
  record: MergeRequestRecord,
): boolean {
  const isDuplicate = isConcurrentDuplicate(finding) || thread !== record.findingThreads.get(finding.id)?.[0];
  return isDuplicate && thread.isEditable && thread.comments.length === 1;
}

/**
 * Returns the open findings that require a new thread: all critical ones, and the most certain warnings up to
 * `maxWarnings`.
 */
export function selectFindingsForNewThreads(
  findings: StoredFinding[],
  record: MergeRequestRecord,
  maxWarnings: number,
): StoredFinding[] {
  const openFindings = findings.filter(({ status }) => status === "open").sort(compareFindings);
  const hasThread = ({ id }: StoredFinding) => record.findingThreads.has(id);
  const getUncertaintyRank = (finding: StoredFinding) =>
    finding.reviewer === "lint" ? 3 : ["confirmed", "unverified", "disputed"].indexOf(finding.verification);
  const warnings = openFindings.filter(({ severity }) => severity === "warning");
  const remainingCount = Math.max(0, maxWarnings - warnings.filter(hasThread).length);
  return [
    ...openFindings.filter((finding) => finding.severity === "critical" && !hasThread(finding)),
    ...warnings
      .filter((finding) => !hasThread(finding))
      .sort((a, b) => getUncertaintyRank(a) - getUncertaintyRank(b))
      .slice(0, remainingCount),
  ];
}
