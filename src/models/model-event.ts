import type { Usage } from "./usage.ts";

/** Identifies one agent's conversation. `task` is unique within a run. */
export interface TaskRef {
  task: number;
  agent: string;
}

/** One message of a conversation, without the earlier messages that its request repeats. */
export interface ConversationMessage {
  /** `prefix` is the prompt that all agents of a unit share. An `external_tool` is an MCP tool, and has no `text`. */
  kind: "prefix" | "prompt" | "thinking" | "response" | "tool" | "tool_error" | "external_tool";
  startedAt: number;
  text: string;
  tool?: string;
  /** The tool's arguments, as JSON. */
  input?: string;
}

/** The journal events that a conversation records. */
export type ModelEvent =
  /** `request` and `response` are set only if content capture is enabled. */
  | ({
      type: "model_call";
      model: string;
      startedAt: number;
      endedAt: number;
      usage: Usage;
      request?: string;
      response?: string;
    } & TaskRef)
  | ({ type: "model_failure"; model: string; kind: string; message: string; startedAt: number } & TaskRef)
  /** `reason` is set unless the failure was transient. */
  | ({ type: "failback"; from: string; to: string; reason?: string } & TaskRef)
  /** Calls to `model` are waiting for its rate limit. Recorded at most every 30 s per model. */
  | { type: "rate_limit_wait"; model: string; delayMs: number };
