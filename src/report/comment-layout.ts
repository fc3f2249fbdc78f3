/** Lays out a Markdown comment within a size limit. It replaces or omits whole parts, so no block is left unclosed. */
import { joinParagraphs } from "../util/text.ts";

export interface SectionPart {
  text: string;
  /** Replaces `text` in a `shorten` step. */
  shortText?: string;
}

export interface CommentSection {
  title?: string;
  isCollapsed?: boolean;
  /** Renders the parts as list items. Each part must be a single line. */
  isList?: boolean;
  parts: SectionPart[];
  /** The number of items that `parts` omits, and that only the JSON report contains. */
  omittedCount?: number;
}

/** Shortens or omits the parts of one section, last part first, until the comment fits. */
export type TruncationStep<TSectionName> = [action: "shorten" | "omit", section: TSectionName];

const TRUNCATION_NOTICE = "_Shortened to fit in one comment. See the JSON report for the full result._";

export function renderSectionsWithinLimit<TSectionName extends string>(
  header: string,
  sections: Record<TSectionName, CommentSection>,
  truncationSteps: TruncationStep<TSectionName>[],
  maxCharacters: number,
): string {
  const textsBySection = new Map(
    Object.values<CommentSection>(sections).map((section) => [section, section.parts.map(({ text }) => text)]),
  );
  function renderBody(footer: string): string {
    return joinParagraphs(
      header,
      ...[...textsBySection].map(([section, texts]) => renderCommentSection(section, texts)),
      footer,
    );
  }

  let body = renderBody("");
  for (const [action, name] of truncationSteps) {
    const { parts } = sections[name];
    const texts = textsBySection.get(sections[name]) ?? [];
    // The truncation notices add characters, so the body is measured again after each iteration.
    for (
      let index = texts.length - 1;
      index >= 0 && body.length > maxCharacters;
      body = renderBody(TRUNCATION_NOTICE)
    ) {
      for (let excessCharacters = body.length - maxCharacters; index >= 0 && excessCharacters > 0; index--) {
        const currentText = texts[index] ?? "";
        const truncatedText = action === "omit" ? "" : (parts[index]?.shortText ?? currentText);
        if (truncatedText.length >= currentText.length) continue;
        texts[index] = truncatedText;
        excessCharacters -= currentText.length - truncatedText.length;
      }
    }
  }
  return body.length <= maxCharacters ? body : (header.split("\n")[0] ?? "").slice(0, Math.max(maxCharacters, 0));
}

function renderCommentSection(section: CommentSection, texts: string[]): string {
  const { title, isCollapsed, isList, omittedCount = 0 } = section;
  const visibleTexts = texts.filter(Boolean);
  if (visibleTexts.length === 0) return "";
  const hiddenCount = texts.length - visibleTexts.length + omittedCount;
  const content = joinParagraphs(
    isList ? visibleTexts.map((text) => `- ${text}`).join("\n") : visibleTexts.join("\n\n"),
    hiddenCount > 0 ? `_${hiddenCount} more ${omittedCount > 0 ? "in the JSON report" : "not shown"}._` : "",
  );
  if (isCollapsed) return `<details>\n<summary>${title}</summary>\n\n${content}\n\n</details>`;
  return joinParagraphs(title ? `### ${title}` : "", content);
}
