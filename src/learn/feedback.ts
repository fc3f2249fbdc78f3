// Reads what the project's members said in the threads of merged merge requests.

import pLimit from "p-limit";
import { isReplyRequired, parseDismissal, parseFindingIds } from "../history/command-parser.ts";
import { getUnauthorizedReason } from "../history/comment-commands.ts";
import { hasAnyMarker } from "../history/markers.ts";
import { type MergeRequestRecord, parseMergeRequestRecord } from "../history/record.ts";
import type { StoredFinding } from "../history/state.ts";
import type { Comment, Person, Role, Thread } from "../host/host.ts";
import type { HostedProject, MergedMergeRequest } from "../host/project.ts";
import type { Masker } from "../secrets/masker.ts";
import { truncateText } from "../util/text.ts";

const MAX_CONCURRENT_MERGE_REQUESTS = 4;
const THREAD_LIMITS = { commentCount: 6, findingCount: 3, charactersPerText: 1000 };
const QUOTED_LINE_PATTERN = /^>>>$.*?^>>>$|^ {0,3}>[^\n]*/gms;
const BOT_COMMAND_PATTERN = /^\s*(?:@[\w.-]+\s+)?\/assize\b/i;

/** One thread. All of its text is masked, and untrusted. */
export interface Feedback {
  mergeRequestNumber: number;
  url: string;
  path?: string;
  isDismissal: boolean;
  /** The findings of Assize that the comments respond to. */
  findings: { file: string; text: string }[];
  comments: { isByAuthor: boolean; text: string }[];
}

/** Reads threads, and looks up each user's role once for all merge requests. */
export class FeedbackReader {
  readonly #roles = new Map<string, Promise<Role>>();
  readonly #botLookups = new Map<string, Promise<boolean>>();

  constructor(
    private readonly project: HostedProject,
    private readonly botUsers: string[],
    private readonly masker: Masker,
  ) {}

  /** The result has the order of `mergeRequests`. */
  async readFeedback(mergeRequests: MergedMergeRequest[]): Promise<Feedback[]> {
    const feedback = await pLimit(MAX_CONCURRENT_MERGE_REQUESTS).map(mergeRequests, async (mergeRequest) => {
      const record = await this.#parseRecord(await mergeRequest.readThreads());
      return Promise.all(record.threads.map((thread) => this.#readThread(thread, mergeRequest, record)));
    });
    return feedback.flat().filter((item) => item !== undefined);
  }

  #getRole(user: Person): Promise<Role> {
    if (this.botUsers.includes(user.id) || this.botUsers.includes(user.username)) return Promise.resolve("other");
    return this.#roles.getOrInsertComputed(user.id, () => this.project.readRole(user));
  }

  /** The token may be a developer's own, so the markers of the project's bots and members are trusted too. */
  async #parseRecord(threads: Thread[]): Promise<MergeRequestRecord> {
    const trustedUsers = [...this.botUsers];
    for (const { author, body } of threads.flatMap(({ comments }) => comments)) {
      if (!hasAnyMarker(body)) continue;
      const isBot = await this.#botLookups.getOrInsertComputed(author.id, () => this.project.isProjectBot(author));
      if (isBot || (await this.#getRole(author)) !== "other") trustedUsers.push(author.id);
    }
    return parseMergeRequestRecord(threads, this.project.self, trustedUsers);
  }

  async #readThread(
    thread: Thread,
    mergeRequest: MergedMergeRequest,
    record: MergeRequestRecord,
  ): Promise<Feedback | undefined> {
    const members = { author: mergeRequest.author, roleOf: (user: Person) => this.#getRole(user) };
    const isByAuthor = ({ author }: Comment) => author.id === mergeRequest.author.id;
    const threadFinding = findThreadFinding(thread, record);
    const dismissedFindings = new Set<StoredFinding>();
    const comments: Comment[] = [];
    for (const comment of thread.comments) {
      const { author, body, isInternal } = comment;
      // A rule is visible to everyone who can read the repository, so it must not derive from an internal note.
      if (isInternal || hasAnyMarker(body) || BOT_COMMAND_PATTERN.test(body)) continue;
      const isDismissal = parseDismissal(body) !== undefined;
      const unquotedBody = body.replace(QUOTED_LINE_PATTERN, "").trim();
      if (!(isDismissal || isReplyRequired(unquotedBody)) || (await this.#getRole(author)) === "other") continue;
      const findings = isDismissal ? (threadFinding ? [threadFinding] : findListedFindings(body, record)) : [];
      const hasCriticalFinding = findings.some(({ severity }) => severity === "critical");
      if (hasCriticalFinding && (await getUnauthorizedReason(author, members))) continue;
      for (const finding of findings) dismissedFindings.add(finding);
      comments.push({ ...comment, body: unquotedBody });
    }

    const isDismissal = dismissedFindings.size > 0 || (await this.#isDismissedByResolving(thread, threadFinding));
    // The author's own comments are not review comments, and count only as context.
    const linkedComment = isDismissal
      ? (comments[0] ?? thread.comments[0])
      : comments.find((comment) => !isByAuthor(comment));
    if (!linkedComment) return undefined;
    const findings = threadFinding ? [threadFinding] : [...dismissedFindings].slice(0, THREAD_LIMITS.findingCount);
    const shownComments = comments.slice(comments.indexOf(linkedComment)).slice(0, THREAD_LIMITS.commentCount);
    return {
      mergeRequestNumber: mergeRequest.number,
      url: mergeRequest.getCommentUrl(linkedComment.id),
      path: thread.path,
      isDismissal,
      findings: await Promise.all(
        findings.map(async ({ file, severity, headline, explanation }) => ({
          file,
          text: await this.#maskText(`(${severity}) ${headline}\n${explanation}`),
        })),
      ),
      comments: await Promise.all(
        shownComments.map(async (comment) => ({
          isByAuthor: isByAuthor(comment),
          text: await this.#maskText(comment.body),
        })),
      ),
    };
  }

  /** A thread that is resolved after a fix is not a dismissal, and a critical finding needs a comment. */
  async #isDismissedByResolving({ resolvedBy }: Thread, finding: StoredFinding | undefined): Promise<boolean> {
    if (!resolvedBy || !finding || finding.severity === "critical") return false;
    return ["open", "dismissed"].includes(finding.status) && (await this.#getRole(resolvedBy)) !== "other";
  }

  /** Masks before it truncates, because part of a secret is not detected. */
  async #maskText(text: string): Promise<string> {
    return truncateText(await this.masker.maskAllSecrets(text), THREAD_LIMITS.charactersPerText);
  }
}

function findThreadFinding(thread: Thread, record: MergeRequestRecord): StoredFinding | undefined {
  const finding = [...record.findingThreads.values()].flat().find(({ id }) => id === thread.id)?.finding;
  return record.state.findings.find(({ id }) => id === finding?.id) ?? finding;
}

function findListedFindings(body: string, { state: { findings } }: MergeRequestRecord): StoredFinding[] {
  const ids = parseFindingIds(body, new Set(findings.map(({ id }) => id)));
  return findings.filter(({ id }) => ids.includes(id));
}
