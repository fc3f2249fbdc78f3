import type { MergeRequestRecord, ReviewHistory } from "../history/record.ts";
import { findPendingCommands, type PendingCommand } from "../history/user-commands.ts";
import type { MergeRequest } from "../host/host.ts";
import { filterEntries } from "../protocol/journal.ts";
import { publishCommandReplies } from "../publish/command-publisher.ts";
import { renderCommandQuote, renderHelp, renderReviewReply } from "../report/command-replies.ts";
import { renderDescription } from "../report/description.ts";
import type { Review } from "../report/review.ts";
import { sanitizeInlineMarkdown } from "../report/safe-markdown.ts";
import { renderReply } from "../report/thread.ts";
import { maskAndTruncate } from "../secrets/mask-comment.ts";
import { getErrorMessage } from "../util/errors.ts";
import type { ReviewAttempt } from "./attempt.ts";
import { addNotices } from "./commit-status.ts";
import type { RunContext } from "./run-context.ts";

const MAX_QUOTE_CHARACTERS = 200;
/** For the quote, after escaping, and the marker. */
const RESERVED_CHARACTERS = 2000;

/** Replies to the commands that `attempt` executed. A failure adds a notice to `review`, and changes nothing else. */
export async function answerCommands(
  run: RunContext,
  attempt: ReviewAttempt,
  review: Review,
  history: ReviewHistory,
  readRecord: () => Promise<MergeRequestRecord>,
): Promise<Review> {
  const replies = (await listCommands(attempt, history)).map(async (command) => ({
    command,
    text: renderCommandReply(command, attempt, review, history.mergeRequest),
    quote: renderCommandQuote(
      command.comment.author.username,
      await maskAndTruncate(run.masker, command.comment.body, MAX_QUOTE_CHARACTERS),
    ),
  }));
  const errors = await Promise.all(replies)
    .then((renderedReplies) => publishCommandReplies(history, renderedReplies, readRecord))
    .catch((error) => [error]);
  for (const error of errors) run.log.warn({ error: getErrorMessage(error) }, "A command could not be answered");
  return addNotices(
    review,
    errors.map((error) => `A command could not be answered, so the next run repeats it. ${getErrorMessage(error)}`),
  );
}

async function listCommands(attempt: ReviewAttempt, history: ReviewHistory): Promise<PendingCommand[]> {
  if (attempt.outcome === "reviewed") return attempt.work.commands;
  if (attempt.outcome === "failed") return [];
  const reason =
    attempt.outcome === "excluded" ? attempt.reason : "Break glass has overridden the review of the current diff.";
  return findPendingCommands(history, (name) => (name === "help" ? undefined : `This command was not run. ${reason}`));
}

function renderCommandReply(
  { name, comment, refusal }: PendingCommand,
  attempt: ReviewAttempt,
  review: Review,
  mergeRequest: MergeRequest,
): string {
  if (refusal !== undefined) return sanitizeInlineMarkdown(refusal);
  if (name === "help" || attempt.outcome !== "reviewed") return renderHelp(mergeRequest);
  const { work, execution, inputs } = attempt;
  if (name === "review" || name === "review full")
    return renderReviewReply(review, { isFull: name === "review full", hasNewCode: work.unreviewedParts.length > 0 });

  const result = filterEntries(execution.journal, "command_result").find((entry) => entry.comment === comment.id);
  if (result?.answer) return renderReply(result.answer);
  const { dialect } = mergeRequest;
  const context = {
    review,
    dialect,
    files: inputs.change.files,
    maxCharacters: dialect.bodyLimit - RESERVED_CHARACTERS,
  };
  if (result?.description) return renderDescription(result.description, context);
  const cause = result?.failure ?? execution.commandAbortReason ?? execution.abortReason ?? "the model did not respond";
  return `Assize could not answer: ${sanitizeInlineMarkdown(cause)}. The review is not affected. To try again, post the command in a new comment.`;
}
