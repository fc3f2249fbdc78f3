import type { ChangedFile } from "../change/change.ts";
import type { ChangeDescription } from "../change/description.ts";
import type { Dialect } from "../host/host.ts";
import { formatCount, joinParagraphs, truncateText } from "../util/text.ts";
import { renderLocationLink } from "./finding-markdown.ts";
import type { Review } from "./review.ts";
import { renderInlineCode, sanitizeBlockMarkdown, sanitizeInlineMarkdown } from "./safe-markdown.ts";
import { formatShortCommit } from "./wording.ts";

const DESCRIPTION_LIMITS = { overviewCharacters: 1500, rowCount: 100, charactersPerRow: 300, checkCount: 5 };

interface DescriptionContext {
  review: Review;
  files: Pick<ChangedFile, "path" | "status">[];
  dialect: Dialect;
  maxCharacters: number;
}

/** Renders the reply to `describe`. A path that is not in `files` is dropped, and rows are omitted until it fits. */
export function renderDescription({ overview, rows, checks }: ChangeDescription, context: DescriptionContext): string {
  const { review, files, dialect, maxCharacters } = context;
  const unlistedFiles = new Map(files.map((file) => [file.path, file]));
  const tableRows = rows.flatMap(({ path, text }) => {
    const file = unlistedFiles.get(path);
    if (!file || files.length - unlistedFiles.size === DESCRIPTION_LIMITS.rowCount) return [];
    unlistedFiles.delete(path);
    const side = file.status === "deleted" ? "old" : "new";
    const link = renderLocationLink({ file: path, side, startLine: null, endLine: null }, { ...review, dialect });
    const summary = sanitizeInlineMarkdown(replacePipes(truncateText(text, DESCRIPTION_LIMITS.charactersPerRow)));
    return `| ${replacePipes(link)}${file.status === "modified" ? "" : ` (${file.status})`} | ${summary} |`;
  });
  const checkItems = checks
    .map(sanitizeInlineMarkdown)
    .filter(Boolean)
    .slice(0, DESCRIPTION_LIMITS.checkCount)
    .map((check) => `- ${check}`);
  const overviewText = sanitizeBlockMarkdown(truncateText(overview, DESCRIPTION_LIMITS.overviewCharacters));

  for (let rowCount = tableRows.length; ; rowCount--) {
    const text = joinParagraphs(
      `### Description · ${renderInlineCode(formatShortCommit(review))}`,
      overviewText,
      rowCount > 0 && ["| File, in reading order | Change |", "|:--|:--|", ...tableRows.slice(0, rowCount)].join("\n"),
      files.length > rowCount && `_Not listed: ${formatCount(files.length - rowCount, "changed file")}._`,
      checkItems.length > 0 && `#### What to check\n\n${checkItems.join("\n")}`,
    );
    if (text.length <= maxCharacters || rowCount === 0) return text;
  }
}

/** A pipe character ends a table cell even inside inline code, and hosts differ in how it is escaped there. */
function replacePipes(text: string): string {
  return text.replaceAll("|", "¦");
}
