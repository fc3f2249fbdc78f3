import type { Comment, MergeRequest, Person, Thread } from "../host/host.ts";
import { memoizeByIdentity } from "../util/memoize.ts";
import { decodeMarker, hasMarker, type ReplyMarker, type SpendMarker } from "./markers.ts";
import { mergeSpendMarkers, mergeSummaryStates, mergeThreads } from "./merge-states.ts";
import { getLatestSequence } from "./run-ledger.ts";
import { EMPTY_STATE, type RunEntry, type StoredFinding, type StoredState } from "./state.ts";

export interface FindingThread extends Thread {
  /** The finding as stored in the thread's first comment. */
  finding: StoredFinding;
  /** The run that last wrote the first comment. Version 0.1.0 did not store it. */
  run?: RunEntry;
  /** Whether the token's user created the thread, and can therefore edit it. */
  isEditable: boolean;
  /** The markers of Assize's replies, oldest first. */
  replies: ReplyMarker[];
}

interface SummaryComment extends Comment {
  /** Undefined if the marker could not be decoded. */
  state: StoredState | undefined;
}

interface CommandReplyComment {
  thread: Thread;
  comment: Comment;
  marker: ReplyMarker & Required<Pick<ReplyMarker, "command">>;
}

/** The data of earlier runs that is stored in a merge request's comments. */
export interface MergeRequestRecord {
  /** Merged from all summaries, threads and spend comments. */
  state: StoredState;
  /** True if a summary comment exists and its state marker could not be decoded. */
  isStateUnreadable: boolean;
  /** The summary comments by the token's user, oldest first. */
  summaries: SummaryComment[];
  /** The comments by the token's user that store only a run's spend. */
  spendComments: Comment[];
  /** By finding id, oldest first. Concurrent runs can create more than one thread for a finding. */
  findingThreads: Map<string, FindingThread[]>;
  threads: Thread[];
  /** The ids of the comments that Assize has replied to. */
  answeredCommentIds: Set<string>;
  /** Assize's replies to `/assize` commands. */
  commandReplies: CommandReplyComment[];
  /** The names by which a comment can mention Assize. */
  botUsernames: string[];
  isBotUser(user: Person): boolean;
}

export interface ReviewHistory {
  mergeRequest: MergeRequest;
  record: MergeRequestRecord;
}

/** Any user can forge a marker, so only markers written by `self` or by one of `botUsers` are trusted. */
export function parseMergeRequestRecord(threads: Thread[], self: Person, botUsers: string[]): MergeRequestRecord {
  const isBotUser = ({ id, username }: Person) =>
    id === self.id || botUsers.includes(id) || botUsers.includes(username);
  const decodeReplyMarkers = (comments: Comment[]) =>
    comments.flatMap(({ author, body }) => (isBotUser(author) && decodeMarker("reply", body)) || []);

  const summaries: SummaryComment[] = [];
  const spendComments: (Comment & SpendMarker)[] = [];
  const findingThreads: FindingThread[] = [];
  for (const thread of threads) {
    const [firstComment] = thread.comments;
    if (!firstComment || !isBotUser(firstComment.author)) continue;
    const { body, author } = firstComment;
    if (hasMarker("state", body)) summaries.push({ ...firstComment, state: decodeMarker("state", body) });
    const spendMarker = decodeMarker("spend", body);
    if (spendMarker) spendComments.push({ ...firstComment, ...spendMarker });
    const findingMarker = decodeMarker("finding", body);
    if (!findingMarker) continue;
    const { run, ...finding } = findingMarker;
    const replies = decodeReplyMarkers(thread.comments);
    findingThreads.push({ ...thread, finding, run, isEditable: author.id === self.id, replies });
  }

  const isEditable = ({ author }: Comment) => author.id === self.id;
  const editableSummaries = summaries.filter(isEditable);
  const trustedSummaries = editableSummaries.length > 0 ? editableSummaries : summaries.slice(-1);
  const [latestState, ...otherStates] = trustedSummaries
    .flatMap(({ state }) => state ?? [])
    .sort((a, b) => getLatestSequence(b) - getLatestSequence(a));
  const threadEvidence = findingThreads.map((thread) => ({
    finding: getDisplayedFinding(thread),
    runs: [thread, ...thread.replies].flatMap(({ run }) => run ?? []),
  }));
  const summaryState = otherStates.reduce(mergeSummaryStates, latestState ?? EMPTY_STATE);
  const replies = threads.flatMap((thread) =>
    thread.comments.flatMap((comment) => decodeReplyMarkers([comment]).map((marker) => ({ thread, comment, marker }))),
  );
  return {
    state: mergeSpendMarkers(mergeThreads(summaryState, threadEvidence), spendComments),
    isStateUnreadable: trustedSummaries.length > 0 && latestState === undefined,
    summaries: editableSummaries,
    spendComments: spendComments.filter(isEditable),
    findingThreads: Map.groupBy(findingThreads, (thread) => thread.finding.id),
    threads,
    answeredCommentIds: new Set(replies.flatMap(({ marker }) => marker.to ?? [])),
    commandReplies: replies.filter((reply): reply is CommandReplyComment => reply.marker.command !== undefined),
    botUsernames: [self.username, ...botUsers],
    isBotUser,
  };
}

/** Returns the status that Assize's latest status reply in the thread reports. */
export function getDisplayedStatus({ replies }: FindingThread): StoredFinding["status"] {
  const replyKind = replies.findLast((reply) => !["answer", "refusal", "still_blocking"].includes(reply.says))?.says;
  return replyKind === "fixed" || replyKind === "withdrawn" || replyKind === "dismissed" ? replyKind : "open";
}

/** A thread does not store the evidence that closed its finding, so `evidence` and `fixedBy` are cleared. */
export function getDisplayedFinding(thread: FindingThread): StoredFinding {
  const status = getDisplayedStatus(thread);
  return status === "open" ? thread.finding : { ...thread.finding, status, evidence: [], fixedBy: [] };
}

const collectResolvableThreadIds = memoizeByIdentity(
  (threads: Thread[]) => new Set(threads.flatMap((thread) => (thread.resolvable ? thread.id : []))),
);

export function isResolvable(threadId: string, record: MergeRequestRecord): boolean {
  return collectResolvableThreadIds(record.threads).has(threadId);
}
