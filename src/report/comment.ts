import { stringify } from "yaml";
import type { FileReason } from "../change/change.ts";
import type { Finding } from "../findings/finding.ts";
import type { Verdict } from "../findings/verdict.ts";
import type { Dialect } from "../host/host.ts";
import { formatCount, formatTruncatedList, joinParagraphs } from "../util/text.ts";
import { type RerunOptions, renderRerunSentence } from "./command-replies.ts";
import { buildFindingSections } from "./comment-findings.ts";
import {
  type CommentSection,
  renderSectionsWithinLimit,
  type SectionPart,
  type TruncationStep,
} from "./comment-layout.ts";
import { renderAccountRemedy, renderOverrideLines } from "./comment-notes.ts";
import {
  AUTHORIZED_ROLES_TEXT,
  DISMISSAL_COMMANDS_TEXT,
  joinWithLineBreaks,
  renderLocationLink,
} from "./finding-markdown.ts";
import { sanitizeLine } from "./plain-text.ts";
import type { AgentReport, Review, SettledFinding } from "./review.ts";
import { renderCodeBlock, renderInlineCode, sanitizeBlockMarkdown, sanitizeInlineMarkdown } from "./safe-markdown.ts";
import * as wording from "./wording.ts";

interface CommentOptions extends RerunOptions {
  /** If absent, locations are not linked. */
  dialect?: Dialect;
  /** Defaults to `dialect.bodyLimit`. */
  maxCharacters?: number;
}

const VERDICT_ICONS: Record<Verdict, string> = {
  overridden: "🔓",
  significant_concerns: "🛑",
  incomplete: "⚠️",
  skipped: "⚪",
  minor_issues: "🟡",
  approved_with_comments: "✅",
  approved: "✅",
};

const TRUNCATION_STEPS: TruncationStep<keyof ReturnType<typeof buildSections>>[] = [
  ["omit", "commands"],
  ["shorten", "run"],
  ["shorten", "dropped"],
  ["omit", "dropped"],
  ["shorten", "settled"],
  ["shorten", "preExisting"],
  ["shorten", "suggestion"],
  ["shorten", "skipped"],
  ["omit", "settled"],
  ["omit", "run"],
  ["omit", "preExisting"],
  ["shorten", "missed"],
  ["omit", "questions"],
  ["shorten", "warning"],
  ["omit", "suggestion"],
  ["omit", "briefSuggestions"],
  ["omit", "summary"],
  ["omit", "skipped"],
  ["omit", "warning"],
  ["shorten", "critical"],
  ["omit", "notices"],
  ["omit", "overrides"],
  ["omit", "legend"],
  ["omit", "approvalProblems"],
  ["omit", "unblock"],
  ["omit", "accountRemedy"],
  ["omit", "missed"],
  ["omit", "critical"],
];

/** Renders the summary comment. The result contains no HTML comment and leaves no block unclosed. */
export function renderComment(review: Review, options: CommentOptions = {}): string {
  const maxCharacters = options.maxCharacters ?? options.dialect?.bodyLimit ?? Number.POSITIVE_INFINITY;
  return renderSectionsWithinLimit(
    renderVerdictBlock(review, options),
    buildSections(review, options),
    TRUNCATION_STEPS,
    maxCharacters,
  );
}

function renderVerdictBlock(review: Review, { rerunHint }: CommentOptions): string {
  const icon = wording.isApprovalWithheld(review) ? VERDICT_ICONS.minor_issues : VERDICT_ICONS[review.verdict];
  const commit = wording.formatShortCommit(review);
  const { text, isSevere } = wording.describeMergeImpact(review);
  const rerunSentence =
    rerunHint && wording.isPartialReview(review)
      ? ` To review what is missing, ${sanitizeInlineMarkdown(rerunHint)}.`
      : "";
  return joinParagraphs(
    `## ${icon} Assize: ${wording.getVerdictTitle(review)}${commit && ` · ${renderInlineCode(commit)}`}`,
    `${wording.describeOutcome(review, renderInlineCode)} ${isSevere ? `**${text}**` : text}${rerunSentence}`.trimEnd(),
  );
}

/** Returns the sections in display order. */
function buildSections(review: Review, options: CommentOptions) {
  const { dialect, rerunHint } = options;
  const { settled, dropped, coverage } = review;
  const links = { commits: review.commits, renamedFrom: review.renamedFrom, dialect };
  const { critical, warning, suggestion, legend, briefSuggestions, preExisting } = buildFindingSections(review, links);
  const isBlocked = review.verdict === "significant_concerns" && review.gate !== "advisory";
  const fixedCount = settled.filter(({ status }) => status === "fixed").length;

  return {
    accountRemedy: { parts: toSectionParts([rerunHint ? renderAccountRemedy(review, rerunHint) : ""]) },
    summary: { parts: toSectionParts([sanitizeBlockMarkdown(review.summary)]) },
    missed: { title: "Not reviewed", isList: true, parts: buildFileReasonParts(coverage.missed) },
    critical,
    unblock: { parts: toSectionParts([isBlocked && rerunHint ? renderUnblockInstructions(rerunHint) : ""]) },
    warning,
    suggestion,
    legend,
    approvalProblems: {
      title: review.withheld.length > 0 ? "Approval withheld" : "Failures",
      isList: true,
      parts: toSectionParts(wording.listApprovalProblems(review).map(sanitizeInlineMarkdown)),
    },
    questions: {
      title: "Open questions",
      isList: true,
      parts: toSectionParts(
        review.questions.map(
          ({ file, text }) => `${file ? `${renderInlineCode(file)}: ` : ""}${sanitizeInlineMarkdown(text)}`,
        ),
      ),
    },
    overrides: { title: "Break glass", isList: true, parts: toSectionParts(renderOverrideLines(review)) },
    notices: { title: "Notes", isList: true, parts: toSectionParts(review.notices.map(sanitizeInlineMarkdown)) },
    briefSuggestions,
    preExisting,
    settled: {
      title: [
        fixedCount && `${fixedCount} fixed`,
        settled.length - fixedCount && `${settled.length - fixedCount} dismissed`,
      ]
        .filter(Boolean)
        .join(", "),
      isCollapsed: true,
      parts: settled.map(buildClosedFindingPart),
    },
    skipped: {
      title: `${formatCount(coverage.skipped.length, "file")} skipped`,
      isCollapsed: review.verdict !== "skipped",
      isList: true,
      parts: buildFileReasonParts(coverage.skipped),
    },
    dropped: {
      title: `${formatCount(dropped.length, "finding")} dropped`,
      isCollapsed: true,
      isList: true,
      parts: dropped.map((finding) => {
        const shortText = `${renderLocationLink(finding, links)} ${sanitizeInlineMarkdown(finding.headline)}`;
        return { shortText, text: `${shortText} — ${sanitizeInlineMarkdown(finding.reason)}` };
      }),
    },
    run: {
      title: `This run: ${wording.formatRunTotals(review)}`,
      isCollapsed: true,
      parts: buildRunDetailParts(review),
    },
    commands: { parts: toSectionParts([rerunHint ? renderCommandHint(options) : ""]) },
  } satisfies Record<string, CommentSection>;
}

function toSectionParts(texts: string[]): SectionPart[] {
  return texts.filter(Boolean).map((text) => ({ text }));
}

function renderCommandHint(options: RerunOptions): string {
  return `Comment \`/assize ask QUESTION\`, \`/assize describe\` or \`/assize help\`. ${renderRerunSentence(options)}`.trimEnd();
}

function renderUnblockInstructions(rerunHint: string): string {
  return (
    `> To dismiss a critical finding, reply in its thread with ${DISMISSAL_COMMANDS_TEXT}, then a reason; if it has no thread, ` +
    "comment the same with its id. In an emergency, post " +
    `a comment that starts with \`break glass\`. Either must come from ${AUTHORIZED_ROLES_TEXT}. After that, ${sanitizeInlineMarkdown(rerunHint)}.`
  );
}

/** The location is not linked, because its line numbers refer to the commit at which the finding was reported. */
function buildClosedFindingPart(finding: SettledFinding): SectionPart {
  const shortText = `**${wording.formatClosedStatus(finding, renderInlineCode)}:** ${sanitizeInlineMarkdown(finding.headline)} · ${renderInlineCode(finding.file)}`;
  const rule = finding.lastingReason ? renderSuppressionRule(finding, finding.lastingReason) : "";
  return {
    shortText,
    text: joinParagraphs(joinWithLineBreaks(shortText, sanitizeInlineMarkdown(finding.reason)), rule),
  };
}

function renderSuppressionRule({ file, headline }: Finding, reason: string): string {
  const escapedPath = file.replace(/[[\](){}!?]/g, "\\$&").replaceAll("*", "[*]");
  // A pattern without a slash would match that file name in every directory.
  const files = file.includes("/") ? escapedPath : `/${escapedPath}`;
  const check = sanitizeLine(`Do not report "${headline}". Reason: ${reason}`);
  return joinParagraphs(
    "To suppress this finding in future reviews, add this to `.assize.yml`:",
    renderCodeBlock(stringify({ rules: [{ files, check }] }, { lineWidth: 0 }).trimEnd(), "yaml"),
  );
}

function buildFileReasonParts(fileReasons: FileReason[]): SectionPart[] {
  return wording
    .groupFilesByReason(fileReasons)
    .map(({ reason, files }) => buildFileListPart(files, (names) => `${names}: ${sanitizeInlineMarkdown(reason)}`));
}

function buildFileListPart(files: string[], formatSentence: (names: string) => string): SectionPart {
  const names = files.map(renderInlineCode);
  return { text: formatSentence(names.join(", ")), shortText: formatSentence(formatTruncatedList(names)) };
}

function buildRunDetailParts({ agents, failbacks }: Review): SectionPart[] {
  if (agents.length === 0) return [{ text: "No agent ran." }];
  const table = ["| Agent | Model | Time | Tokens | Cost |", "|:--|:--|--:|--:|--:|", ...agents.map(renderAgentRow)];
  const reviewers = agents.filter(({ files }) => files.length > 0);
  const reviewedFileParts = [...Map.groupBy(reviewers, ({ files }) => files.toSorted().join("\0")).values()].map(
    (group) =>
      buildFileListPart(
        group[0]?.files ?? [],
        (names) => `${group.map(({ agent }) => renderInlineCode(agent)).join(", ")} reviewed ${names}.`,
      ),
  );
  const failbackLines = failbacks.map(
    ({ agent, from, to }) =>
      `${renderInlineCode(agent)} failed back from ${renderInlineCode(from)} to ${renderInlineCode(to)}.`,
  );
  return [...toSectionParts([table.join("\n"), joinWithLineBreaks(...new Set(failbackLines))]), ...reviewedFileParts];
}

function renderAgentRow({ agent, models, failure, durationMs, usage }: AgentReport): string {
  const cells = [
    renderInlineCode(agent) + (failure ? " (failed)" : ""),
    models.map(renderInlineCode).join(", ") || (failure ? "no response" : "from an earlier run"),
    wording.formatDuration(durationMs),
    wording.formatTokenUsage(usage),
    wording.formatUsageCost(usage).replace("$", "\\$"),
  ];
  // A pipe character ends a table cell even inside inline code, and hosts differ in how it is escaped there.
  return `| ${cells.map((cell) => cell.replaceAll("|", "¦")).join(" | ")} |`;
}
