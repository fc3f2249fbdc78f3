import { expect, test } from "bun:test";
import { Parser } from "htmlparser2";
import { explainTarget } from "../../src/explain/explain.ts";
import { buildFindingRecords } from "../../src/explain/finding-records.ts";
import { renderExplanationPage } from "../../src/explain/page.ts";
import { parseTranscript } from "../../src/explain/transcript.ts";
import { createFinding } from "../report/fixtures.ts";
import { createFileRecord, createFindingRecord, createTranscript, renderText } from "./fixtures.ts";

const transcript = createTranscript({
  selection: [
    { agent: "general", isSelected: true, reason: "required on the lite tier" },
    { agent: "performance", isSelected: true, reason: "src/db/index.ts has a nested loop" },
    { agent: "release", isSelected: false, reason: "no release file changed" },
  ],
  guidance: [
    { kind: "rule", name: "Amounts are in cents.", globs: ["src/**"] },
    { kind: "rule", name: "Migrations are reversible.", globs: ["db/**"] },
  ],
  earlierRuns: [{ head: "a".repeat(40), jobUrl: "https://ci.example/jobs/7" }],
  files: [
    createFileRecord("src/orders.ts", undefined, { guidanceIndexes: [0] }),
    createFileRecord("src/db/index.ts", [{ agent: "general", status: "earlier" }]),
    createFileRecord("src/ui/index.ts", [{ agent: "general", status: "missed", reason: "it timed out" }], {
      status: "missed",
      reason: "general: it timed out",
    }),
    createFileRecord("dist/app.js", [], { status: "skipped", reason: "generated", hunks: [] }),
  ],
  excerpts: [{ path: "src/prices.ts", startLine: 1, endLine: 30, agent: "general" }],
  findings: [
    createFindingRecord({ id: "abcd1111" }),
    createFindingRecord({ id: "abcd2222", status: "dismissed", by: "maria", reason: "The id is a number." }),
  ],
});

test.each([
  [
    "src/orders.ts:15",
    [
      "reported nothing on it",
      "performance was selected only for other files",
      "release was not selected: no release file changed",
      "- Rule for src/**",
      "Does not match this file · Rule for db/**",
    ],
  ],
  ["./orders.ts#L12", ["Of 2 findings reported here, 1 is open."]],
  ["src\\orders.ts:40:7", ["outside the diff, which shows lines 10-20", "neither included as related code"]],
  ["db/index.ts:10", ["Reviewed in an earlier run by general", "commit aaaaaaaa: https://ci.example/jobs/7"]],
  ["src/ui/index.ts", ["not fully reviewed: general: it timed out", "general did not review it (it timed out)"]],
  ["dist/app.js:3", ["skipped, so no reviewer received it: generated"]],
  ["src/prices.ts:5", ["does not modify this file", "Read with a tool by general"]],
  ["id `ABCD2222`", ["Dismissed by maria: The id is a number."]],
  ["abcd1", ["Kept: the verifier confirmed it"]],
  [undefined, ["Not reviewed\n  - src/ui/index.ts: general: it timed out", "Skipped\n  - dist/app.js: generated"]],
])("explains %p", (target, expectedTexts) => {
  const text = renderText(transcript, target);
  for (const expected of expectedTexts) expect(text).toContain(expected);
  expect(text.includes("reported nothing on it")).toBe(target === "src/orders.ts:15");
});

test.each([
  ["abcd", "abcd is ambiguous. Pass one of these: abcd1111, abcd2222."],
  ["index.ts:3", "src/db/index.ts, src/ui/index.ts"],
  ["src/order.ts:3", "Did you mean src/orders.ts?"],
  ["99999999", "No finding has the id 99999999 in the review of 4f2a9c1e"],
  ["src/orders.ts:0", "invalid line number"],
])("rejects the target %p", (target, message) => {
  expect(() => explainTarget(transcript, target)).toThrow(message);
});

test.each([
  ['{"version":1,"verdict":"approved"}', "is not an Assize transcript"],
  [JSON.stringify(transcript).slice(0, 100), "is truncated"],
  ["PK\u0003\u0004", "is a ZIP archive"],
  [JSON.stringify({ ...transcript, version: 2 }), "Upgrade Assize"],
  [JSON.stringify({ ...transcript, files: [{}] }), "is invalid at files.0.path"],
])("rejects invalid transcript %#", (text, message) => {
  expect(() => parseTranscript(text, "t.json")).toThrow(message);
});

const refutation = { id: "f1", verdict: "refuted", reason: "It is escaped.", evidence: [], mitigation: [] };
const refutationEntry = { type: "rulings", rulings: [refutation] };
test.each([
  [refutationEntry, { severity: "critical" }, "Not applied: that takes two verifiers"],
  [refutationEntry, { severity: "warning", verification: "unverified" }, "Not applied: its citations did not pass"],
  [refutationEntry, { severity: "warning", verification: "disputed" }, "stays open as disputed"],
  [{ type: "judgement", decisions: [{ id: "f1", action: "drop", reason: "" }] }, {}, "cannot drop or lower a critical"],
])("says why decision %# left a finding open", (entry, fields, expected) => {
  const review = { outcome: "reviewed", findings: [createFinding(fields)] };
  const sources = {
    review,
    journal: [{ ...entry, at: 0 }],
    earlierFindings: [],
    runStartedAt: 0,
    tasks: [],
    texts: [],
  };
  expect(buildFindingRecords(sources)[0].steps).toMatchObject([{ text: expect.stringContaining(expected) }]);
});

test("markup and terminal commands in any text stay text", () => {
  const text = '"></pre></title><script>alert(1)</script><img src=x>\u001b[2J\n::error::forged';
  const message = { kind: "tool", at: 0, textIndexes: [0, 1, 1], tool: text, input: text };
  const markupTranscript = createTranscript({
    title: text,
    startTime: text,
    description: [text],
    findings: [createFindingRecord({ id: text, headline: text, rule: text, taskIds: [1], steps: [{ at: 0, text }] })],
    tasks: [
      {
        id: 1,
        agent: text,
        subject: text,
        models: [text],
        hunks: [],
        startedAt: 0,
        failure: text,
        calls: [],
        messages: [message],
      },
    ],
    texts: [text, text.repeat(20)],
  });
  const [tags, attributes] = [new Set(), new Set()];
  new Parser({
    onopentagname: (name) => tags.add(name),
    onattribute: (name, value) => attributes.add(name === "href" ? `href=${value[0]}` : name),
  }).end(renderExplanationPage(markupTranscript, explainTarget(markupTranscript, undefined)));
  expect([...tags].sort().join(" ")).toBe(
    "a details div h1 h2 h3 html i li meta p pre small span style summary title ul",
  );
  expect([...attributes].sort().join(" ")).toBe("charset class content href=# http-equiv id lang name style title");
  expect(renderText(markupTranscript)).not.toContain("\u001b");
  expect(renderText(markupTranscript)).not.toMatch(/^\s*::/m);
});
