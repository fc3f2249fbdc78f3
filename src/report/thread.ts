import type { Finding } from "../findings/finding.ts";
import type { Dialect } from "../host/host.ts";
import { joinParagraphs } from "../util/text.ts";
import { type RerunOptions, renderRerunSentence } from "./command-replies.ts";
import {
  AUTHORIZED_ROLES_TEXT,
  DISMISSAL_COMMANDS_TEXT,
  joinWithLineBreaks,
  renderFindingBody,
  renderLocationLink,
  renderVerificationLegend,
} from "./finding-markdown.ts";
import type { Review } from "./review.ts";
import { sanitizeBlockMarkdown, sanitizeInlineMarkdown } from "./safe-markdown.ts";
import { listFindingLabels, SEVERITY_NAMES } from "./wording.ts";

interface ThreadRenderOptions extends RerunOptions {
  commits: Review["commits"];
  renamedFrom: Review["renamedFrom"];
  dialect: Dialect;
  rerunHint: string;
  isBlocking: boolean;
  /** The thread's position is exactly the finding's lines, so the host can apply the suggested code. */
  canApplySuggestion: boolean;
}

export function renderThread(finding: Finding, options: ThreadRenderOptions): string {
  const { side, startLine, endLine } = finding;
  const canReplaceLines = options.canApplySuggestion && side === "new" && startLine !== null && endLine !== null;
  const fence = canReplaceLines ? options.dialect.suggestionFence(endLine - startLine + 1) : undefined;
  const locationLinks = options.canApplySuggestion ? [] : [renderLocationLink(finding, options)];
  return joinParagraphs(
    joinWithLineBreaks(
      `**${[SEVERITY_NAMES[finding.severity].label, sanitizeInlineMarkdown(finding.headline)].filter(Boolean).join(": ")}**`,
      [...locationLinks, ...listFindingLabels(finding).map(sanitizeInlineMarkdown)].join(" · "),
    ),
    renderFindingBody(finding, options, fence),
    renderVerificationLegend([finding]),
    options.isBlocking ? renderUnblockInstructions(options.rerunHint) : renderRerunNote(options),
  );
}

export function renderReply(text: string): string {
  return sanitizeBlockMarkdown(text) || "(No response.)";
}

function renderRerunNote(options: RerunOptions): string {
  const sentence = renderRerunSentence(options);
  return sentence && `_${sentence}_`;
}

function renderUnblockInstructions(rerunHint: string): string {
  return joinParagraphs(
    "---",
    `**This finding blocks the merge.** Push a fix, or have it dismissed: ${AUTHORIZED_ROLES_TEXT}, replies here with ` +
      `${DISMISSAL_COMMANDS_TEXT}, then a reason. After that, ${sanitizeInlineMarkdown(rerunHint)}. Resolving the thread alone does not dismiss it.`,
  );
}
