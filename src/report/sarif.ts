import type { Location, Log, Message, Notification, Result } from "sarif";
import { version } from "../../package.json";
import type { CodeLocation, Finding, Severity } from "../findings/finding.ts";
import { joinParagraphs } from "../util/text.ts";
import { sanitizeLine, stripControlCharacters } from "./plain-text.ts";
import type { Review } from "./review.ts";
import {
  describeOutcome,
  formatLocation,
  formatMarkedHeadline,
  getEvidenceLabel,
  isPartialReview,
  listApprovalProblems,
  listFindingDetails,
} from "./wording.ts";

const SARIF_LEVELS: Record<Severity, Result.level> = { critical: "error", warning: "warning", suggestion: "note" };

export function toSarif(review: Review): Log {
  // SARIF consumers close an alert when a successful run no longer reports it.
  const isSuccessful = !isPartialReview(review) && review.verdict !== "overridden";
  const notifications = [
    ...(isSuccessful ? [] : [createNotification("error", describeOutcome(review, sanitizeLine))]),
    ...review.coverage.missed.map(({ file, reason }) =>
      createNotification("error", `${file} was not reviewed: ${reason}`),
    ),
    ...listApprovalProblems(review).map((text) => createNotification("warning", text)),
    ...review.notices.map((text) => createNotification("note", text)),
  ];
  const findings = [...review.findings, ...review.preExisting];
  const rules = [...new Set(findings.map(getRuleId))].map((id) => ({ id }));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "Assize", version, rules } },
        invocations: [
          { executionSuccessful: isSuccessful, exitCode: review.exitCode, toolExecutionNotifications: notifications },
        ],
        results: findings.map(toSarifResult),
        properties: { verdict: review.verdict, commit: review.commits.head },
      },
    ],
  };
}

export function getRuleId({ category }: Finding): string {
  return `assize/${category || "general"}`;
}

function toSarifResult(finding: Finding): Result {
  const { id, severity, reviewer, verification, cwe, owasp } = finding;
  const text = joinParagraphs(
    formatMarkedHeadline(finding),
    finding.side === "old" ? `At ${formatLocation(finding)}.` : "",
    finding.explanation,
    ...listFindingDetails(finding).map(([name, value]) => `${name}: ${value}`),
  );
  return {
    ruleId: getRuleId(finding),
    // Code scanning fails a check by level.
    level: finding.isPreExisting ? "note" : SARIF_LEVELS[severity],
    message: createMessage(text),
    locations: finding.file ? [toSarifLocation(finding)] : [],
    relatedLocations: finding.evidence.map((location, index) => ({
      id: index + 1,
      ...toSarifLocation(location),
      message: createMessage(getEvidenceLabel(finding)),
    })),
    partialFingerprints: { "assizeFindingId/v1": id },
    properties: { severity, reviewer, verification, cwe, owasp, preExisting: finding.isPreExisting },
  };
}

/** Deleted lines do not exist in the reviewed commit, so their location has no region. */
function toSarifLocation({ file, side, startLine, endLine }: CodeLocation): Location {
  const uri = file.toWellFormed().split("/").map(encodeURIComponent).join("/");
  const region = side === "new" && startLine !== null ? { startLine, endLine: endLine ?? startLine } : undefined;
  return { physicalLocation: { artifactLocation: { uri }, region } };
}

function createNotification(level: Notification.level, text: string): Notification {
  return { level, message: createMessage(text) };
}

/** Breaks up `[text](target)`, which is a link even in a SARIF plain text message. */
function createMessage(text: string): Message {
  return { text: stripControlCharacters(text).replaceAll("](", "] (") };
}
