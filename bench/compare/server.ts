import { z } from "zod";
import { getErrorMessage } from "../../src/util/errors.ts";
import type { PromptBoundary, Provider, RequestMetrics } from "./provider.ts";

const contentSchema = z.union([
  z.string().transform((text) => [{ text, prompt_cache_breakpoint: undefined }]),
  z.array(
    z.object({ text: z.string(), prompt_cache_breakpoint: z.object({ mode: z.literal("explicit") }).optional() }),
  ),
]);
const requestSchema = z.object({
  model: z.string(),
  stream: z.boolean().optional(),
  tools: z.array(z.object({ function: z.looseObject({ name: z.string() }) })).default([]),
  messages: z.array(
    z.object({
      role: z.string(),
      content: contentSchema.nullish(),
      tool_calls: z.array(z.object({ function: z.object({ name: z.string(), arguments: z.string() }) })).nullish(),
    }),
  ),
});
/** Timestamps in prompts are replaced by a constant, so cache hits do not depend on when the minute changes. */
const TIMESTAMP_PATTERN = /\d{4}-\d\d-\d\d \d\d:\d\d/g;

export interface ModelRequest {
  /** The `x-assize-agent` header; empty for other clients. */
  agent: string;
  tools: string[];
  /** The tool definitions followed by every message. This text is counted and cached. */
  prompt: string;
  boundaries: PromptBoundary[];
  /** The number of earlier responses in this conversation. */
  turnIndex: number;
}

export interface ToolCall {
  name: string;
  args: object;
}

export interface ModelResponse {
  /** The agent and the purpose of the request, as shown in the trace. */
  label: string;
  text?: string;
  calls?: ToolCall[];
}

export type Responder = (modelRequest: ModelRequest) => ModelResponse;

export interface Exchange extends RequestMetrics {
  model: string;
  label: string;
  prompt: string;
}

/** Serves `provider` through the chat completions API on loopback. Times are relative to this call. */
export function serveModel(provider: Provider, responder: Responder, onRequest?: () => void) {
  const startedAt = performance.now();
  const getElapsedSeconds = () => (performance.now() - startedAt) / 1000;
  const sleepUntil = (seconds: number) => Bun.sleep(Math.max(0, seconds - getElapsedSeconds()) * 1000);
  const exchanges: Exchange[] = [];
  /** Errors from handling requests. Any error invalidates the measurement. */
  const errors: string[] = [];

  async function handleRequest(request: Request): Promise<Response> {
    if (request.method !== "POST") return new Response(null, { status: 404 });
    const start = getElapsedSeconds();
    onRequest?.();
    const body = requestSchema.parse(await request.json());
    const modelRequest = parseModelRequest(body, request.headers.get("x-assize-agent") ?? "");
    const { label, text = "", calls = [] } = responder(modelRequest);
    const tool_calls = calls.map(({ name, args }, index) => ({
      index,
      id: `call_${exchanges.length}_${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    const metrics = provider.serve(
      body.model,
      modelRequest.prompt,
      serializeMessage(text, tool_calls),
      start,
      modelRequest.boundaries,
    );
    exchanges.push({ ...metrics, model: body.model, label, prompt: modelRequest.prompt });

    const message = { role: "assistant", content: text, ...(calls.length > 0 && { tool_calls }) };
    const choice = { index: 0, finish_reason: calls.length > 0 ? "tool_calls" : "stop" };
    const envelope = { id: "simulated", model: body.model, usage: serializeUsage(metrics) };
    if (!body.stream) {
      await sleepUntil(metrics.end);
      return Response.json({ ...envelope, object: "chat.completion", choices: [{ ...choice, message }] });
    }
    await sleepUntil(metrics.processed);
    async function* streamEvents() {
      yield `data: ${JSON.stringify({ choices: [{ index: 0, delta: { role: "assistant" } }] })}\n\n`;
      await sleepUntil(metrics.end);
      yield `data: ${JSON.stringify({ ...envelope, choices: [{ ...choice, delta: message }] })}\n\ndata: [DONE]\n\n`;
    }
    return new Response(streamEvents(), { headers: { "content-type": "text/event-stream" } });
  }

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    fetch: (request) =>
      handleRequest(request).catch((error: unknown) => {
        errors.push(getErrorMessage(error));
        return Response.json(
          { error: { message: "The simulation has no response for this request." } },
          { status: 400 },
        );
      }),
  });
  return { url: `${server.url.origin}/v1`, exchanges, errors, [Symbol.dispose]: () => void server.stop(true) };
}

function parseModelRequest({ tools, messages }: z.infer<typeof requestSchema>, agent: string): ModelRequest {
  let prompt = tools.map((tool) => JSON.stringify(tool.function)).join("\n");
  const boundaries: PromptBoundary[] = [];
  for (const { role, content, tool_calls } of messages) {
    prompt += `${prompt && "\n"}[${role}]\n`;
    for (const { text, prompt_cache_breakpoint } of content ?? []) {
      prompt += text;
      if (prompt_cache_breakpoint) boundaries.push({ offset: prompt.length, isExplicitBreakpoint: true });
    }
    prompt += serializeMessage("", tool_calls ?? []);
    boundaries.push({ offset: prompt.length, isExplicitBreakpoint: false });
  }
  return {
    agent,
    tools: tools.map((tool) => tool.function.name),
    // The replacement has the same length, so the offsets remain valid.
    prompt: prompt.replace(/^.*\bCurrent time\b.*$/m, (line) => line.replace(TIMESTAMP_PATTERN, "2000-01-01 00:00")),
    boundaries,
    turnIndex: messages.filter(({ role }) => role === "assistant").length,
  };
}

function serializeMessage(text: string, calls: { function: { name: string; arguments: string } }[]): string {
  return text + calls.map((call) => call.function.name + call.function.arguments).join("");
}

function serializeUsage({ input, cached, written, output }: RequestMetrics) {
  return {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cached, cache_write_tokens: written },
  };
}
