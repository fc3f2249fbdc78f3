import { createServer } from "node:http";
import { parseFindings } from "../../../src/findings/parse-findings.ts";
import { findParameterViolation } from "./parameters.ts";
import { DEFAULT_THINKING, findThinkingViolation } from "./thinking.ts";
import { DEFAULT_TOKEN_USAGE, WIRE_FORMATS } from "./wire-formats.ts";

export { DEFAULT_TOKEN_USAGE };
export const MODEL_API_KEY = "model-key-for-tests";

/** One request, normalized across wire formats. */
export interface RecordedModelCall {
  agent: string;
  model: string;
  wire: string;
  path: string;
  headers: Record<string, string>;
  raw: string;
  maxOutputTokens: number;
  tools: string[];
  messages: { role: string; text: string }[];
  /** The text of all messages, joined by newlines. */
  text: string;
  lastMessageText: string;
  toolResults: string[];
  /** The number of assistant turns already in the conversation. */
  turn: number;
  /** The `<finding id="...">` elements in `text`. */
  shownFindings: { id: string; headline: string; file: string; quote: string }[];
}

/** A string is a text reply. Undefined selects `createDefaultReply`. */
export type ScriptedReply =
  | string
  | undefined
  | {
      text?: string;
      tools?: { name: string; args: unknown }[];
      /** Defaults to `DEFAULT_THINKING`, except in an empty, complete reply. "" sends no thinking. */
      thinking?: string;
      isTruncated?: boolean;
      /** Ends the response as the provider's classifier does. Only some wire formats include this category. */
      refusalCategory?: string;
      headers?: Record<string, string>;
      usage?: typeof DEFAULT_TOKEN_USAGE;
      /** Delays the events that end the stream until this promise resolves. */
      pauseUntil?: Promise<unknown>;
      fault?: "hang" | "stall" | "reset" | "unfinished";
    }
  | { status: number; body?: unknown; headers?: Record<string, string> };

export function createToolCallReply(name: string, args: unknown = {}) {
  return { tools: [{ name, args }] };
}

export function renderFindingsXml(...findings: Record<string, string>[]) {
  const elements = findings.map(
    ({
      severity = "warning",
      category = "bug",
      file,
      quote,
      headline = "A defect",
      explanation = "It goes wrong.",
      ...otherFields
    }) => {
      const fields = { file_path: file, quoted_code: quote, headline, explanation, ...otherFields };
      const children = Object.entries(fields).map(([name, text]) => `<${name}><![CDATA[${text}]]></${name}>`);
      return `<finding severity="${severity}" category="${category}">${children.join("")}</finding>`;
    },
  );
  return `<findings>${elements.join("\n")}</findings>`;
}

/** Renders `finding` and a suggestion on the same lines. They may be duplicates, so the coordinator's model is called. */
export function renderOverlappingFindingsXml(finding: Record<string, string>) {
  return renderFindingsXml(finding, { ...finding, severity: "suggestion", headline: "The name is unclear" });
}

/** Returns a verifier reply with the result of `getResult` for each of `call.shownFindings`. */
export function createVerifierReply(
  call: RecordedModelCall,
  getResult: (finding: RecordedModelCall["shownFindings"][number]) => object,
) {
  return createToolCallReply("submit_verdicts", {
    verdicts: call.shownFindings.map((finding) => ({ id: finding.id, reason: "Checked.", ...getResult(finding) })),
  });
}

/** Reviewers report nothing, the verifier confirms each finding by citing its quote, and the coordinator keeps all. */
export function createDefaultReply(call: RecordedModelCall) {
  if (call.tools.includes("spawn_reviewers")) {
    return call.toolResults.length > 0
      ? createToolCallReply("submit_review", { summary: "Summary by the coordinator." })
      : createToolCallReply("spawn_reviewers");
  }
  if (call.agent === "verifier" || call.agent === "review_coordinator") {
    return createVerifierReply(call, ({ file, quote }) => ({
      verdict: "confirmed",
      evidence: [{ file_path: file, quoted_code: quote }],
    }));
  }
  return { text: "<findings/>" };
}

/** Starts a loopback model server that supports every provider's wire format and rejects what the provider would. */
export async function startFakeModel(
  script: (call: RecordedModelCall) => ScriptedReply | Promise<ScriptedReply> = () => undefined,
  key: string | null = MODEL_API_KEY,
) {
  const server = createServer(async (request, response) => {
    const raw = Buffer.concat(await Array.fromAsync(request)).toString();
    const { pathname: path } = new URL(request.url, "http://model");
    const [name, wireFormat] = Object.entries(WIRE_FORMATS).find(([, format]) => format.matchesPath(path)) ?? [];
    const sendJson = (status, body, headers = {}) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
    if (!wireFormat) return sendJson(404, { error: { message: "no such route" } });
    if (key !== null && wireFormat.getApiKey(request.headers) !== key)
      return sendJson(401, { error: { message: `Invalid key ${wireFormat.getApiKey(request.headers)}` } });

    const body = JSON.parse(raw);
    const call = parseModelCall({
      ...wireFormat.parseRequest(body),
      wire: name,
      path,
      raw,
      headers: request.headers,
      model: wireFormat.getModel?.(path) ?? body.model,
    });
    const violation =
      wireFormat.findViolation?.(body, request.headers) ??
      findThinkingViolation(name, body) ??
      findProtocolViolation(call);
    if (violation) {
      model.violations.push(violation);
      return sendJson(400, { error: { message: violation } });
    }
    model.calls.push(call);
    const scripted = (await model.script(call)) ?? createDefaultReply(call);
    const reply = typeof scripted === "string" ? { text: scripted } : scripted;
    if (reply.status)
      return sendJson(reply.status, reply.body ?? { error: { message: "Scripted failure" } }, reply.headers);
    if (reply.fault === "hang") return;

    const [contentEvents, finishEvents] = wireFormat.encodeResponse({
      text: "",
      tools: [],
      thinking: reply.text || reply.tools?.length || reply.isTruncated ? DEFAULT_THINKING : "",
      usage: DEFAULT_TOKEN_USAGE,
      ...reply,
    });
    response.writeHead(200, { "content-type": wireFormat.contentType ?? "text/event-stream", ...reply.headers });
    await new Promise((resolve) => response.write(contentEvents, resolve));
    await reply.pauseUntil;
    if (reply.fault === "reset") request.socket.destroy();
    else if (reply.fault !== "stall") response.end(reply.fault === "unfinished" ? "" : finishEvents);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const url = `http://127.0.0.1:${server.address().port}`;
  const model = {
    url,
    script,
    calls: [] as RecordedModelCall[],
    violations: [] as string[],
    env: { ASSIZE_BASE_URL: `${url}/v1`, ASSIZE_API_KEY: MODEL_API_KEY, ASSIZE_MODEL: "custom/main" },
    getAgentCalls: (agent: string) => model.calls.filter((call) => call.agent === agent),
    listCalledAgents: () => [...new Set(model.calls.map((call) => call.agent))].sort(),
    [Symbol.dispose]() {
      server.closeAllConnections();
      server.close();
      if (model.violations.length > 0)
        throw new Error(`The provider would reject these requests: ${model.violations.join("; ")}`);
    },
  };
  return model;
}

function parseModelCall(request): RecordedModelCall {
  const { messages, headers } = request;
  const text = messages.map((message) => message.text).join("\n");
  const shownFindings = [...text.matchAll(/<finding id="([^"]+)".*?<\/finding>/gs)].map(([xml, id]) => ({
    id,
    ...parseFindings(`<findings>${xml}</findings>`).findings[0],
  }));
  return {
    ...request,
    agent: headers["x-assize-agent"],
    maxOutputTokens: Number(/"max_?(?:output_?|completion_)?tokens":(\d+)/i.exec(request.raw)?.[1]),
    text,
    shownFindings,
    lastMessageText: messages.at(-1).text,
    toolResults: messages.filter(({ role }) => role === "tool").map((message) => message.text),
    turn: messages.filter(({ role }, index) => role === "assistant" && messages[index - 1].role !== "assistant").length,
  };
}

function findProtocolViolation({ agent, messages, ...call }) {
  if (!agent) return "no x-assize-agent header";
  if (messages.at(-1).role === "assistant") return "the last message has the role assistant";
  if (messages.some(({ role, text, calls }) => role !== "tool" && !text && !calls?.length)) return "an empty message";
  const callIds = messages.flatMap((message) => message.calls ?? []);
  const resultIds = messages.flatMap((message) => message.result ?? []);
  return callIds.join() === resultIds.join()
    ? findParameterViolation(call)
    : "tool call ids do not match tool result ids";
}
