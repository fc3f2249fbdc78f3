import type { MergeRequest } from "../host/host.ts";
import { joinParagraphs } from "../util/text.ts";
import { AUTHORIZED_ROLES_TEXT, DISMISSAL_COMMANDS_TEXT } from "./finding-markdown.ts";
import type { Review } from "./review.ts";
import { renderInlineCode, sanitizeInlineMarkdown } from "./safe-markdown.ts";
import { describeMergeImpact, formatShortCommit, getVerdictTitle } from "./wording.ts";

export type RerunOptions = Partial<Pick<MergeRequest, "rerunHint" | "startsRunOnComment">>;

/** Returns "" if a comment starts a run by itself. */
export function renderRerunSentence({ rerunHint, startsRunOnComment }: RerunOptions): string {
  return rerunHint && !startsRunOnComment
    ? `Assize reads comments only when it runs: after you comment, ${sanitizeInlineMarkdown(rerunHint)}.`
    : "";
}

export function renderHelp(mergeRequest: RerunOptions & Pick<MergeRequest, "self">): string {
  const mention = renderInlineCode(`@${mergeRequest.self.username.replace(/\[bot\]$/, "")}`);
  return joinParagraphs(
    [
      "| Start a comment with | To |",
      "|:--|:--|",
      "| `/assize ask QUESTION` | Ask about the change or a finding |",
      "| `/assize describe` | Get a summary, the files in reading order, and what to check |",
      "| `/assize review` | Review what has not been reviewed yet |",
      "| `/assize review full` | Review the whole change again |",
      "| `/assize help` | Show this table |",
      `| ${DISMISSAL_COMMANDS_TEXT} | Dismiss a finding, in its thread or followed by its id |`,
      "| `break glass` and a reason | Override the review in an emergency |",
    ].join("\n"),
    `${mention} works in place of \`/assize\`. The author and members with the Developer role or above can use these commands; edited comments are ignored. Dismissing a critical finding and \`break glass\` require ${AUTHORIZED_ROLES_TEXT}.`,
    renderRerunSentence(mergeRequest),
  );
}

/** Renders the reply to `review` or `review full`. */
export function renderReviewReply(review: Review, { isFull, hasNewCode }: { isFull: boolean; hasNewCode: boolean }) {
  const commit = renderInlineCode(formatShortCommit(review));
  const isUnchanged = !isFull && !hasNewCode;
  const subject = isUnchanged
    ? `Nothing new to review at ${commit}`
    : `${isFull ? "Full review" : "Review"} of ${commit}`;
  return joinParagraphs(
    `${subject}: **${getVerdictTitle(review)}**. ${describeMergeImpact(review).text} See the summary comment.`,
    isUnchanged && "To review the whole change again, comment `/assize review full`.",
  );
}

/** Quotes a command, for a reply that is not in its thread. `text` must be masked. */
export function renderCommandQuote(username: string, text: string): string {
  return `> ${renderInlineCode(username)}: ${sanitizeInlineMarkdown(text)}`;
}
