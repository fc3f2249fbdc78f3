import { expect, test } from "bun:test";
import {
  isBreakGlassCommand,
  isReplyRequired,
  parseDismissal,
  parseUserCommand,
} from "../../src/history/command-parser.ts";
import { encodeMarker } from "../../src/history/markers.ts";
import { renderReply } from "../../src/report/thread.ts";

test.each([
  "won't fix",
  "Won’t fix: legacy",
  "wontfix",
  "@bot false positive",
  "**False-positive**, see above",
  "\nAcknowledged.",
  "intentional: it is a test",
])("%j is a dismissal", (body) => expect(parseDismissal(body)).toBeDefined());

test.each([
  "This is not a false positive",
  "False positive?",
  "> won't fix\n\nWhy not?",
  "Intentional or not, fix it",
  "won't fixate on this",
])("%j is not a dismissal and requires a reply", (body) =>
  expect([parseDismissal(body), isReplyRequired(body)]).toEqual([undefined, true]),
);

test("an acknowledgement requires no reply unless it includes an objection", () => {
  expect(
    ["Thanks!", "Fixed in the next commit.", "👍", "Thanks, but the id is checked above"].map(isReplyRequired),
  ).toEqual([false, false, false, true]);
});

test("a quotation requires a reply only with text of its own", () => {
  expect(["> false positive\r\n> Why?", "> false positive\n\nIs it?"].map(isReplyRequired)).toEqual([false, true]);
});

test("only a comment that starts with `break glass` is a break glass command", () => {
  expect(
    ["break glass", "  BREAK GLASS: outage", "Do not break glass", "> break glass", "break glass?"].map(
      isBreakGlassCommand,
    ),
  ).toEqual([true, true, false, false, false]);
});

test.each(["False positive", "**break glass**", "`won't fix`", "Why is this a defect?"])(
  "%j is not a command and requires no reply in a long comment that has a reply marker",
  (commandText) => {
    const text = renderReply(`${commandText}\n\n${"More. ".repeat(500)}`);
    const classifyComment = (body) => [
      parseDismissal(body) !== undefined,
      isBreakGlassCommand(body),
      isReplyRequired(body),
    ];
    expect(classifyComment(text)).toContain(true);
    expect(classifyComment(`${text}\n\n${encodeMarker("reply", { says: "answer" })}`)).toEqual([false, false, false]);
  },
);

test.each([
  ["/assize", { name: "help" }],
  ["\n  /Assize Review.", { name: "review" }],
  ["/assize review  full\r\nThe rules changed.", { name: "review full" }],
  ["/assize review everything", { name: "unknown" }],
  ["/assize asking", { name: "unknown" }],
  ["/assize ask: why?\n\nAnd how?", { name: "ask", question: "why?\n\nAnd how?" }],
  ["@Review-Bot, describe", { name: "describe" }],
  ["@review-bot[bot] /assize help", { name: "help" }],
  ["@review-bot help me read this", { name: "ask", question: "help me read this", isImplicit: true }],
  ["@review-bot deploy", { name: "unknown", isImplicit: true }],
])("parses %j as a command", (body, expected) => {
  expect(parseUserCommand(body, ["review-bot[bot]"])).toEqual({ question: "", ...expected });
});

test.each([
  "> /assize review",
  "`/assize review`",
  "```\n/assize review\n```",
  "    /assize review",
  "\t/assize review",
  '"/assize review"',
  "Try\n/assize review",
  "/assizes review",
  "@review-bot-2 review",
  "@review-bot",
  "@review-bot thanks",
  "@review-bot won't fix f18718ab",
  "@review-bot break glass: outage",
  `/assize review\n\n${encodeMarker("reply", { says: "answer" })}`,
])("%j is not a command", (body) => {
  expect(parseUserCommand(body, ["review-bot[bot]"])).toBeUndefined();
});
