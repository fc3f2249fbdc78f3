/** The sections of the summary comment that list open and pre-existing findings. */

import type { Finding, Severity } from "../findings/finding.ts";
import { formatCount, joinParagraphs } from "../util/text.ts";
import type { CommentSection, SectionPart } from "./comment-layout.ts";
import {
  joinWithLineBreaks,
  type LinkContext,
  renderFindingBody,
  renderLocationLink,
  renderVerificationLegend,
} from "./finding-markdown.ts";
import { selectDisplayedFindings } from "./finding-selection.ts";
import type { Review } from "./review.ts";
import { renderInlineCode, sanitizeInlineMarkdown } from "./safe-markdown.ts";
import * as wording from "./wording.ts";

export function buildFindingSections(review: Review, links: LinkContext) {
  const { detailed, brief, omittedCount } = selectDisplayedFindings(review);
  const legend = renderVerificationLegend(detailed);

  function buildSeveritySection(severity: Severity): CommentSection {
    const parts = detailed.flatMap((finding, index) =>
      finding.severity === severity
        ? buildFindingPart(finding, `${index + 1}.`, links, renderIdLabels(finding, links))
        : [],
    );
    return { title: wording.SEVERITY_NAMES[severity].heading, parts };
  }

  return {
    critical: buildSeveritySection("critical"),
    warning: buildSeveritySection("warning"),
    suggestion: buildSeveritySection("suggestion"),
    legend: { parts: legend ? [{ text: legend }] : [] },
    briefSuggestions: {
      title: formatCount(brief.length + omittedCount, "suggestion"),
      isCollapsed: true,
      isList: true,
      parts: brief.map((finding) => ({ text: renderSuggestionLine(finding, links) })),
      omittedCount,
    },
    preExisting: {
      title: wording.formatPreExistingTitle(review.preExisting.length),
      isCollapsed: true,
      parts: review.preExisting.map((finding) => buildFindingPart(finding, "", links, [])),
    },
  } satisfies Record<string, CommentSection>;
}

function buildFindingPart(finding: Finding, prefix: string, links: LinkContext, idLabels: string[]): SectionPart {
  const shortText = joinWithLineBreaks(
    `**${`${prefix} ${sanitizeInlineMarkdown(finding.headline)}`.trim()}**`,
    [
      renderLocationLink(finding, links),
      ...wording.listFindingLabels(finding).map(sanitizeInlineMarkdown),
      ...idLabels,
    ].join(" · "),
  );
  return { shortText, text: joinParagraphs(shortText, renderFindingBody(finding, links)) };
}

function renderSuggestionLine(finding: Finding, links: LinkContext): string {
  const description = sanitizeInlineMarkdown(wording.formatBriefHeadline(finding));
  const labels = [
    sanitizeInlineMarkdown(wording.formatReviewerLabel(finding.reviewer)),
    ...renderIdLabels(finding, links),
  ];
  return [`${renderLocationLink(finding, links)} ${description}`, ...labels].join(" · ");
}

/** On a host, users dismiss a finding without a thread by its id. The label distinguishes it from a commit hash. */
function renderIdLabels({ id }: Finding, { dialect }: LinkContext): string[] {
  return dialect ? [`id ${renderInlineCode(id)}`] : [];
}
