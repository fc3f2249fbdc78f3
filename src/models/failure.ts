import { z } from "zod";
import { parseInputTokenLimit, parseResetDelayMs, parseRetryDelayMs } from "./rate-limit-info.ts";

export const TOTAL_TIMEOUT_SETTING = "timeouts.total_seconds";

/** Failures after which a retry or another model may succeed. */
const TRANSIENT_FAILURE_MESSAGES = {
  rate_limit: "the provider is limiting requests",
  overloaded: "the provider is overloaded",
  server_error: "the provider failed",
  connection: "the connection to the provider failed",
  hang: "the model stopped responding",
  cut_stream: "the response was interrupted",
};

export const PERMANENT_FAILURE_MESSAGES = {
  bad_key: "the provider refused the key",
  exhausted: "the account is out of credit or over its spending limit",
  overflow: "the prompt does not fit the model's context",
  no_tools: "the model cannot call tools",
  rejected: "the provider refused the request",
  refusal: "the model declined the request",
  unknown_model: "the model is retired, unavailable or does not exist",
  thinking_only: "the model spent its response on thinking",
  timeout: `timed out at the run's deadline (${TOTAL_TIMEOUT_SETTING})`,
  budget: "the budget ran out",
  no_model: "no enabled provider has a model for this agent",
  no_answer: "the model returned no usable response",
};

export type ModelFailureKind = keyof typeof TRANSIENT_FAILURE_MESSAGES | keyof typeof PERMANENT_FAILURE_MESSAGES;

export class ModelFailure extends Error {
  override name = "ModelFailure";
  readonly isTransient: boolean;
  retryAfterMs?: number;
  /** The input tokens per minute that the account may send, if a rate limit response states them. */
  inputTokenLimit?: number;
  /** The valid events received before the failure. */
  partialResponse?: Response;

  constructor(
    readonly kind: ModelFailureKind,
    detail?: string,
  ) {
    super({ ...TRANSIENT_FAILURE_MESSAGES, ...PERMANENT_FAILURE_MESSAGES }[kind] + (detail ? ` (${detail})` : ""));
    this.isTransient = kind in TRANSIENT_FAILURE_MESSAGES;
  }
}

export interface Timeout {
  durationMs: number;
  /** The config key, or the command, that determines `durationMs`. */
  setting: string;
}

/** Returns a failure whose message names `timeout`, or the run's deadline if `timeout` is undefined. */
export function createTimeoutFailure(timeout: Timeout | undefined): ModelFailure {
  const failure = new ModelFailure("timeout");
  if (timeout) failure.message = `timed out after ${Math.round(timeout.durationMs) / 1000} s (${timeout.setting})`;
  return failure;
}

const MAX_DETAIL_LENGTH = 200;

const QUOTA_EXHAUSTED_PATTERN = /insufficient_quota|credit.balance|billing_error|spend(ing)?.limit|usage.limit/i;
/** Unlike the wording of a message, these codes mean exhaustion even if the response also names a delay. */
const QUOTA_ERROR_CODE_PATTERN = /insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(reached|exceeded)/;
const REFUSAL_PATTERN = /requires moderation|content.?filter|"(code|type)"\s*:\s*"(\w+_policy\w*|invalid_prompt)"/;
/** The code of an OpenAI policy error, or each category that Azure's filter or Google's rating blocked. */
const REFUSAL_CATEGORY_PATTERN =
  /"code"\s*:\s*"(\w+_policy\w*)"|"(\w+)"\s*:\s*\{[^{}]*"filtered"\s*:\s*true|"category"\s*:\s*"(\w+)"[^{}]*"blocked"\s*:\s*true/g;
/** A single request exceeds the per-minute token limit. It is reported as a rate limit, but a retry cannot succeed. */
const REQUEST_EXCEEDS_RATE_LIMIT_PATTERN = /request too large for/i;

/**
 * Checked in order, before the status: some servers return 500 for an overflow, Google returns 400 for a bad key, and
 * OpenRouter returns 403 for a refusal.
 */
const FAILURE_KIND_PATTERNS: [ModelFailureKind, RegExp][] = [
  ["refusal", REFUSAL_PATTERN],
  ["bad_key", /API_KEY_INVALID|authentication_error/],
  ["exhausted", QUOTA_EXHAUSTED_PATTERN],
  ["rate_limit", /rate.limit|slow_down|throttl|too.many.requests/i],
  ["overflow", /context.(length|window|size|limit)|(prompt|input) is too long|request_too_large|model token limit/i],
  ["overflow", /exceeds the maximum number of tokens|maximum (prompt|allowed input) length|reduce the length of the/i],
  ["no_tools", /(not|n't|found that) support tool(s| use)|tools? (use |calling )?(is |are )?not supported/i],
  ["no_tools", /(tools param|tool choice) requires/i],
  ["unknown_model", /model_(not_found|decommissioned|deprecated)|DeploymentNotFound|no such model|not a valid model/i],
  // Some models are unavailable to an organization that retains no data.
  ["unknown_model", /data.retention/i],
  ["overloaded", /overloaded|serviceUnavailable/i],
];

export function classifyHttpError(status: number, body: string, headers?: Headers): ModelFailure {
  return createModelFailure(status, body, `HTTP ${status}`, headers);
}

/** Classifies an error event in a 200 response. Some events contain an HTTP status code; others only an error name. */
export function classifyStreamError(error: unknown): ModelFailure {
  const body = JSON.stringify({ error });
  const code = z.object({ code: z.coerce.number().min(400).max(599) }).safeParse(error).data?.code;
  return createModelFailure(
    code ?? (/invalid_(request|prompt)|validationException|_policy/.test(body) ? 400 : 500),
    body,
  );
}

/** Returns the refusal categories in the JSON text `body`, formatted for a failure message. */
export function describeRefusalCategories(body: string, knownCategory?: unknown): string | undefined {
  const matches = [...body.matchAll(REFUSAL_CATEGORY_PATTERN)].map((match) => match.slice(1).find(Boolean));
  const categories = typeof knownCategory === "string" ? [knownCategory] : [...new Set(matches)];
  return categories.length > 0 ? `category ${categories.join(", ").slice(0, 60)}` : undefined;
}

function createModelFailure(status: number, body: string, label?: string, headers?: Headers): ModelFailure {
  const retryAfterMs = parseRetryDelayMs(body, headers);
  const kind = inferFailureKind(status, body, retryAfterMs !== undefined);
  const detail = [label, kind === "refusal" && describeRefusalCategories(body), extractErrorMessage(body)];
  const failure = new ModelFailure(kind, detail.filter(Boolean).join(": "));
  failure.retryAfterMs = retryAfterMs;
  // Every response has these headers, so they name a delay only in a rate limit response.
  if (kind === "rate_limit") {
    failure.retryAfterMs ??= headers && parseResetDelayMs(headers);
    failure.inputTokenLimit = parseInputTokenLimit(body, headers);
  }
  return failure;
}

function inferFailureKind(status: number, body: string, hasRetryDelay: boolean): ModelFailureKind {
  if (status === 401) return "bad_key";
  if (status === 410) return "unknown_model";
  if (REQUEST_EXCEEDS_RATE_LIMIT_PATTERN.test(body)) return "overflow";
  if (QUOTA_ERROR_CODE_PATTERN.test(body)) return "exhausted";
  // Both statuses can mean exhausted credit or a temporary rate limit, and either message may mention tokens or credit.
  if (status === 402 || status === 429)
    return !hasRetryDelay && (status === 402 || QUOTA_EXHAUSTED_PATTERN.test(body)) ? "exhausted" : "rate_limit";
  return FAILURE_KIND_PATTERNS.find(([, pattern]) => pattern.test(body))?.[0] ?? mapStatusToFailureKind(status, body);
}

function mapStatusToFailureKind(status: number, body: string): ModelFailureKind {
  if (status === 403) return "bad_key";
  // Any other 404 indicates a wrong base URL.
  if (status === 404 && /model|no endpoints found/i.test(body)) return "unknown_model";
  if (status === 413) return "overflow";
  if (status === 503 || status === 529) return "overloaded";
  // Bedrock returns 424 for a model error.
  return status >= 500 || status === 408 || status === 424 ? "server_error" : "rejected";
}

function extractErrorMessage(body: string): string {
  const jsonMessage = /"(?:message|error)"\s*:\s*"((?:[^"\\]|\\.)*)"/i.exec(body)?.[1];
  const text = jsonMessage?.replace(/\\n/g, " ").replace(/\\(.)/g, "$1") ?? (/^\s*[<{]/.test(body) ? "" : body);
  return text.replace(/\s+/g, " ").trim().slice(0, MAX_DETAIL_LENGTH);
}
