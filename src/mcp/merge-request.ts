// Implements the MCP tools that access a merge request. Nothing here calls a model or needs a provider.

import { mergeLayers } from "../config/layers.ts";
import { compareFindings } from "../findings/finding.ts";
import { applyCommentCommands } from "../history/comment-commands.ts";
import { hasMarker } from "../history/markers.ts";
import type { ReviewHistory } from "../history/record.ts";
import type { Person, Subject } from "../host/host.ts";
import { toFindingJson } from "../report/json.ts";
import { sanitizeBlockMarkdown } from "../report/safe-markdown.ts";
import type { RunOptions } from "../run/options.ts";
import { type RunContext, readPolicy, startRun } from "../run/run-context.ts";
import { maskFreeText } from "../secrets/free-text.ts";
import { UsageError } from "../util/errors.ts";
import { createPrivateDirectory } from "../util/private-directory.ts";
import { readPipelineHistory } from "./pipeline-history.ts";
import { type OpenFindingsResult, openFindingsSchema } from "./results.ts";

/**
 * The token may belong to an authorized user, whose comment commands the pipeline executes. A command is recognised
 * only at the start of a comment, so this prefix prevents a reply from being parsed as one.
 */
const REPLY_PREFIX = "Written by a coding agent, through Assize:";

interface McpMergeRequestContext extends ReviewHistory {
  run: RunContext;
  subject: Subject;
}

export async function withMergeRequest<Result>(
  options: RunOptions,
  callback: (context: McpMergeRequestContext) => Promise<Result>,
): Promise<Result> {
  using privateDirectory = createPrivateDirectory();
  const run = await startRun(options, privateDirectory.path);
  try {
    await run.operatorLayers;
    const subject = await run.host.open(run.workspace);
    const history =
      subject.mergeRequest && (await readPipelineHistory(subject.mergeRequest, run.operatorConfig.bot_users));
    if (!history)
      throw new UsageError(`The host ${run.host.name} does not store comments, so it has no stored findings.`);
    return await callback({ ...history, run, subject });
  } finally {
    await run.lifecycle.closeListeners();
  }
}

/** Throws if the review is missing or unreadable, because an empty list would look like a clean review. */
export async function listOpenFindings({
  run,
  mergeRequest,
  record,
}: McpMergeRequestContext): Promise<OpenFindingsResult> {
  const { state } = record;
  const untrustedAuthors = formatReviewAuthors(record, (author) => !record.isBotUser(author));
  const untrustedReviewNotice =
    untrustedAuthors &&
    `A review by ${untrustedAuthors} was not read, since anyone can write such a comment. If that is the pipeline's user, list it under bot_users in the file that the server's --config names.`;
  const unreadableStateNotice =
    record.isStateUnreadable && "The summary's stored state could not be read, so findings may be missing.";
  if (!state.head && state.findings.length === 0)
    throw new UsageError(
      untrustedReviewNotice ||
        unreadableStateNotice ||
        "No review of this merge request has been stored yet. Run its pipeline.",
    );

  const { findings } = await applyCommentCommands(state.findings, record, mergeRequest);
  const openFindings = maskFreeText(
    findings.filter(({ status }) => status === "open").sort(compareFindings),
    run.masker,
  );
  const staleReviewNotice =
    state.head !== mergeRequest.head && "The newest commit has no stored review; lines may have moved.";
  return openFindingsSchema.parse({
    mr: mergeRequest.url,
    head: mergeRequest.head,
    reviewed_commit: state.head || null,
    findings: openFindings.map((finding) => ({
      ...toFindingJson(finding),
      has_thread: record.findingThreads.has(finding.id),
    })),
    notices: [untrustedReviewNotice, unreadableStateNotice, staleReviewNotice].filter(Boolean),
  });
}

/** Returns the posted comment's body. */
export async function postFindingReply(
  context: McpMergeRequestContext,
  findingId: string,
  text: string,
  signal: AbortSignal,
): Promise<string> {
  const { findings } = await listOpenFindings(context);
  const [thread] = context.record.findingThreads.get(findingId) ?? [];
  if (!thread) {
    const repliableIds = findings.filter((finding) => finding.has_thread).map((finding) => finding.id);
    throw new UsageError(
      `No finding with that id has a thread. Open findings with one: ${repliableIds.join(", ") || "none"}.`,
    );
  }
  const sanitizedText = sanitizeBlockMarkdown(await context.run.masker.maskAllSecrets(text));
  if (!sanitizedText) throw new UsageError("The reply has no printable text. Describe the fix, or why none was made.");
  const body = `${REPLY_PREFIX}\n\n${sanitizedText}`;
  signal.throwIfAborted();
  await context.mergeRequest.reply(thread.id, body);
  return body;
}

/** Throws if a review posted with a user's token would be treated as that user's decision. */
export async function assertCanPostReview({
  run,
  subject,
  mergeRequest,
  record,
}: McpMergeRequestContext): Promise<void> {
  // Another user's pipeline would treat this token's replies and resolved threads as a user's dismissals.
  const otherAuthors = formatReviewAuthors(record, ({ id }) => id !== mergeRequest.self.id);
  if (otherAuthors) {
    throw new UsageError(
      `This merge request is reviewed by ${otherAuthors}, and the token belongs to ${mergeRequest.self.username}. Nothing was posted. To have it reviewed again, run its pipeline.`,
    );
  }
  const { layers } = await readPolicy(run, subject);
  if (mergeLayers(layers).config.approve) {
    throw new UsageError(
      "With approve: true, the review could approve in the token owner's name, which an agent may not do. Nothing was posted. Run the pipeline, or set approve: false and locked: [approve] in the file that the server's --config names.",
    );
  }
}

/** Returns the comma-separated usernames that satisfy `matchesAuthor` and posted a comment with a review marker. */
function formatReviewAuthors({ threads }: ReviewHistory["record"], matchesAuthor: (author: Person) => boolean): string {
  const usernames = threads.flatMap(({ comments: [firstComment] }) =>
    firstComment &&
    matchesAuthor(firstComment.author) &&
    (hasMarker("state", firstComment.body) || hasMarker("finding", firstComment.body))
      ? firstComment.author.username
      : [],
  );
  return [...new Set(usernames)].join(", ");
}
