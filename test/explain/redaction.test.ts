import { expect, test } from "bun:test";
import { renderLookups } from "../../src/agents/lookups.ts";
import { maskTranscript } from "../../src/explain/mask-transcript.ts";
import { TaskLog } from "../../src/explain/task-log.ts";
import { parseTranscript } from "../../src/explain/transcript.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { generateGitHubToken, generatePrivateKey, generatePseudoRandomString } from "../secrets/fake-secrets.ts";
import { createFileRecord, createFindingRecord, createTranscript } from "./fixtures.ts";

const KEY_SUFFIX = generatePseudoRandomString(20, "key");
const KEY = `k/e+y&<${KEY_SUFFIX}`;

async function maskTexts(...texts: string[]) {
  const masker = new Masker();
  masker.addSecret(KEY);
  return (await maskTranscript(createTranscript({ texts }), masker)).texts;
}

test.each([
  ["verbatim", KEY],
  ["JSON with escaped slashes", KEY.replace("/", "\\/")],
  ["JSON with Unicode escapes", KEY.replace("&<", "\\u0026\\u003c")],
  ["nested JSON", KEY.replace("&<", "\\\\u0026\\\\u003c")],
  ["XML", Bun.escapeHTML(KEY)],
  ["a URL with lowercase escapes", encodeURIComponent(KEY).replace(/%../g, (sequence) => sequence.toLowerCase())],
  ["base64", btoa(KEY)],
])("masks a known key: %s", async (_name, text) => {
  expect(await maskTexts(`Invalid key ${text} in the request`)).toEqual(["Invalid key [MASKED] in the request"]);
});

test("masks a detected secret wherever it occurs, also without its context", async () => {
  const [token, privateKey] = [generateGitHubToken("transcript"), generatePrivateKey()];
  const texts = await maskTexts(
    'password = "Zq7hunter2x"',
    "It hard-codes Zq7hunter2x.",
    'pwd = "Zq7h2x"',
    token.replace("_", "%5F"),
    JSON.stringify({ pattern: privateKey }),
  );
  expect(texts.slice(0, 4)).toEqual([
    'password = "[MASKED]"',
    "It hard-codes [MASKED].",
    'pwd = "[MASKED]"',
    "[MASKED]",
  ]);
  expect(texts[4]).not.toContain(privateKey.split("\n")[2]);
});

test("leaves escapes without a secret unchanged", async () => {
  const texts = ['a%20b &amp; "\\u0041\\/" aGVsbG8gd29ybGQgYWdhaW4='];
  expect(await maskTexts(...texts)).toEqual(texts);
});

test("a secret that equals an enumeration's value does not invalidate the transcript", async () => {
  const masker = new Masker();
  for (const value of ["reviewed", "critical", "assize-transcript"]) masker.addSecret(value);
  const transcript = createTranscript({ files: [createFileRecord("a.ts")], findings: [createFindingRecord()] });
  expect(parseTranscript(JSON.stringify(await maskTranscript(transcript, masker)), "t.json")).toEqual(transcript);
});

test("omits MCP results, and the lookups, thinking and helper messages that may repeat them", () => {
  const log = new TaskLog(0);
  const startTask = (task, agent, parent?) => log.addEntry({ type: "task_started", task, agent, parent, at: 0 });
  const addMessage = (taskId, kind, text, fields = {}) =>
    log.addEntry({ type: "message", taskId, kind, text, startedAt: 0, at: 0, ...fields });
  startTask(1, "security");
  startTask(2, "explorer", 1);
  addMessage(2, "external_tool", "", { tool: "wiki_read" });
  addMessage(2, "response", "The wiki says RESTRICTED.");
  addMessage(1, "tool", "The wiki says RESTRICTED.", { tool: "ask_explorer" });
  addMessage(1, "thinking", "So RESTRICTED applies.");
  addMessage(1, "response", "<findings/>");
  startTask(3, "verifier");
  addMessage(
    3,
    "prompt",
    `${renderLookups([{ tool: "wiki_read", args: {}, output: "RESTRICTED" }], "", 1000)}\n\nVerify.`,
  );
  addMessage(3, "thinking", "RESTRICTED again.");
  startTask(4, "general");
  addMessage(4, "thinking", "Unrelated thinking.");

  const text = log.toTranscriptFields().texts.join();
  expect(text).not.toContain("RESTRICTED");
  for (const expected of ["<findings/>", "Verify.", "Unrelated thinking."]) expect(text).toContain(expected);
});
