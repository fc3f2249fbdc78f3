import type { AgentTimer } from "./agent-timer.ts";
import {
  type CallAttempt,
  type ModelDispatcher,
  type ModelResponse,
  ModelUnavailableError,
  type QueueTicket,
} from "./dispatcher.ts";
import { ModelFailure, type ModelFailureKind } from "./failure.ts";
import { ModelChain } from "./model-chain.ts";
import type { ConversationMessage, ModelEvent, TaskRef } from "./model-event.ts";
import type { AgentRoute } from "./route.ts";
import type { AgentSession, StepRequest, StepResult } from "./session.ts";
import { isSpentOnThinking, OutputAllowance } from "./thinking.ts";

/** The delay before each retry when no failback model remains. A provider's Retry-After can extend it. */
const BACKOFF_DELAYS_MS = [500, 2000, 6000];
/** A retry cannot succeed after these, but another model may. */
const MODEL_SPECIFIC_FAILURE_KINDS: ModelFailureKind[] = ["refusal", "unknown_model", "thinking_only"];
/** These end the task on an agent's own model, but only remove a failback model from the chain. */
const UNUSABLE_FAILBACK_FAILURE_KINDS: ModelFailureKind[] = ["rejected", "bad_key", "exhausted"];
/** A raised output limit can cause these. */
const OUTPUT_LIMIT_FAILURE_KINDS: ModelFailureKind[] = ["rejected", "overflow", "budget", "exhausted"];
const MAX_TIMEOUT_MULTIPLIER = 4;
const LAST_TURN_PROMPT =
  "This is your last turn, and you can read nothing more. Send your final response now, based on what you have read.";

export interface ConversationOptions {
  session: AgentSession;
  route: AgentRoute;
  timer: AgentTimer;
  dispatcher: ModelDispatcher;
  queueTicket: QueueTicket;
  task: TaskRef;
  recordEvent(event: ModelEvent): void;
  cacheKey?: string;
  /** The tools through which the agent submits its result. They remain callable on the last turn. */
  submissionTools?: string[];
  /** Called with the text of every model response, including an interrupted one. */
  onText?(text: string): void;
  /** Masks requests and responses for the journal. If absent, they are not recorded. */
  maskContent?(text: string): string;
  /** Called with each prompt before it is sent, and with each response and its thinking. */
  onMessage?(message: ConversationMessage): void;
}

/** One agent's conversation. Implements its turn limit, retries and failback. */
export class Conversation {
  readonly #chain: ModelChain;
  readonly #allowances = new Map<string, OutputAllowance>();
  /** The models called so far. Only the first switch to each is recorded. */
  readonly #selectedModels: Set<string>;
  #currentModel: string;
  #remainingTurnCount: number;
  #toolSettings: Pick<StepRequest, "callableTools" | "areToolsOmitted"> = {};
  #pendingMessage: string | undefined;

  constructor(private readonly options: ConversationOptions) {
    const { route, dispatcher } = options;
    this.#chain = new ModelChain(route.models, dispatcher);
    this.#currentModel = route.models[0] ?? "";
    this.#selectedModels = new Set([this.#currentModel]);
    this.#remainingTurnCount = route.maxTurns;
    // With one turn and no submission tool, no tool could ever be called.
    if (route.maxTurns === 1 && !options.submissionTools?.length) this.#toolSettings.areToolsOmitted = true;
  }

  /** Sends `text`, then runs turns until a response has no tool call or `isComplete()`. Throws `ModelFailure`. */
  async sendPrompt(text: string | undefined, isComplete: () => boolean = () => false): Promise<StepResult> {
    const { route, submissionTools = [] } = this.options;
    this.#pendingMessage = text;
    for (;;) {
      const isLastTurn = --this.#remainingTurnCount <= 0;
      if (isLastTurn) {
        this.#toolSettings.callableTools = submissionTools;
        this.#pendingMessage ??= LAST_TURN_PROMPT;
      }
      const result = await this.#runStepWithFailback(isComplete);
      if (isComplete() || !result.hasToolCalls) return result;
      // The model still sees its tools on the last turn, so it gets one more call in which to read their refusal.
      if (this.#remainingTurnCount < 0)
        throw new ModelFailure("no_answer", `it was still calling tools after ${route.maxTurns} turns`);
    }
  }

  async #runStepWithFailback(isComplete: () => boolean): Promise<StepResult> {
    const { dispatcher, recordEvent, task } = this.options;
    const { transientFailures } = this.#chain;
    transientFailures.clear();
    let retryCount = 0;
    let rateLimitCount = 0;
    let lastFailure: ModelFailure | undefined;
    let partial: { model: string; response: Response } | undefined;
    for (let selection = this.#chain.selectModel(); selection; selection = this.#chain.selectModel()) {
      const { model, isLastResort } = selection;
      const previousFailure = transientFailures.get(model);
      if (previousFailure) {
        const backoffMs = this.#computeBackoffMs(previousFailure, model, retryCount++);
        if (backoffMs === undefined) {
          dispatcher.getBreaker(model).retriesExhausted = true;
          lastFailure = previousFailure;
          break;
        }
        await Bun.sleep(backoffMs * (0.75 + Math.random() / 4));
      }
      this.#switchModel(model, lastFailure);
      const startedAt = Date.now();
      try {
        return await this.#runStepUntilAnswered({ model, isLastResort, rateLimitCount }, isComplete);
      } catch (error) {
        if (error instanceof ModelUnavailableError) continue;
        if (!(error instanceof ModelFailure)) throw error;
        recordEvent({ type: "model_failure", ...task, model, kind: error.kind, message: error.message, startedAt });
        if (error.partialResponse) partial = { model, response: error.partialResponse };
        if (error.kind === "rate_limit") rateLimitCount++;
        lastFailure = error;
        if (!this.#prepareNextAttempt(error, model)) break;
      }
    }
    if (partial) await this.#recoverPartialResponse(partial.model, partial.response);
    throw lastFailure ?? new ModelFailure("no_model");
  }

  /** Updates the chain and the request settings after `model` failed. Returns false if the step must fail. */
  #prepareNextAttempt(failure: ModelFailure, model: string): boolean {
    const { dispatcher, route } = this.options;
    const { kind } = failure;
    if (kind === "no_tools" && !this.#toolSettings.areToolsOmitted) {
      this.#toolSettings.areToolsOmitted = true;
      return true;
    }
    this.#chain.transientFailures.delete(model);
    if (kind === "rate_limit" && dispatcher.getRateLimiter(model).canWait) return true;
    if (Date.now() >= dispatcher.limits.retryDeadline) return false;
    const allowance = this.#getAllowance(model);
    if (OUTPUT_LIMIT_FAILURE_KINDS.includes(kind) && allowance.reduceLimit()) return true;
    if (failure.isTransient && kind !== "rate_limit") {
      this.#chain.transientFailures.set(model, failure);
      return true;
    }
    this.#chain.removeModel(model);
    return (
      kind === "rate_limit" ||
      MODEL_SPECIFIC_FAILURE_KINDS.includes(kind) ||
      (kind === "rejected" && allowance.isEffortLowered) ||
      (model !== route.models[0] && UNUSABLE_FAILBACK_FAILURE_KINDS.includes(kind))
    );
  }

  /** Returns the delay before `model` is retried, or undefined if it must not be retried. */
  #computeBackoffMs(failure: ModelFailure, model: string, retryCount: number): number | undefined {
    const { dispatcher, timer } = this.options;
    const backoffMs = BACKOFF_DELAYS_MS[retryCount];
    if (backoffMs === undefined || dispatcher.getBreaker(model).retriesExhausted) return undefined;
    const retryAt = Date.now() + Math.max(backoffMs, failure.retryAfterMs ?? 0);
    return retryAt < Math.min(timer.deadline, dispatcher.limits.retryDeadline) ? backoffMs : undefined;
  }

  /** Discards each response that was spent on thinking, so that no prompt continues it, and sends a new request. */
  async #runStepUntilAnswered(attempt: CallAttempt, isComplete: () => boolean): Promise<StepResult> {
    const { session, dispatcher, route, timer, onText } = this.options;
    const allowance = this.#getAllowance(attempt.model);
    for (;;) {
      const { maxOutputTokens } = allowance.settings;
      const { result, requestBody } = await this.#runStep(attempt);
      onText?.(result.text);
      if (!isSpentOnThinking(result, route.maxOutputTokens) || (result.hasToolCalls && isComplete())) return result;
      session.discardLastResponse();
      const availableTokens = dispatcher.computeAvailableOutputTokens(attempt.model, requestBody);
      if (Date.now() >= dispatcher.limits.retryDeadline || !allowance.prepareRetry(result, availableTokens)) {
        const detail = result.isTruncated ? `it reached the limit of ${maxOutputTokens} output tokens` : undefined;
        throw new ModelFailure("thinking_only", detail);
      }
      const increaseFactor = Math.ceil(allowance.settings.maxOutputTokens / route.maxOutputTokens);
      timer.restartTimeout(Math.min(increaseFactor, MAX_TIMEOUT_MULTIPLIER));
    }
  }

  async #runStep(attempt: CallAttempt): Promise<{ result: StepResult; requestBody: string }> {
    const { session, dispatcher, queueTicket, recordEvent, task, timer, cacheKey, maskContent } = this.options;
    const { model } = attempt;
    const { settings } = this.#getAllowance(model);
    const userMessage = this.#pendingMessage;
    this.#pendingMessage = undefined;
    if (userMessage) this.options.onMessage?.({ kind: "prompt", startedAt: Date.now(), text: userMessage });
    let modelResponse: ModelResponse | undefined;
    let requestBody = "";
    const result = await session.runStep({
      model,
      userMessage,
      generation: settings,
      ...this.#toolSettings,
      sendRequest: async (request) => {
        requestBody = request.init.body;
        await queueTicket.ready;
        queueTicket.leaveQueue();
        modelResponse = await dispatcher.callModel({
          ...attempt,
          request,
          cacheKey,
          maxOutputTokens: settings.maxOutputTokens,
          timer,
          onRateLimitWait: (delayMs) => recordEvent({ type: "rate_limit_wait", model, delayMs }),
        });
        return modelResponse.response;
      },
    });
    if (modelResponse) {
      const { startedAt, endedAt } = modelResponse;
      const content = maskContent && { request: maskContent(requestBody), response: maskContent(result.text) };
      const usage = modelResponse.recordUsage(result.tokens);
      recordEvent({ type: "model_call", ...task, model, startedAt, endedAt, usage, ...content });
      this.#reportResponse(result, startedAt);
    }
    return { result, requestBody };
  }

  /** Passes the text of an interrupted response to `onText`. */
  async #recoverPartialResponse(model: string, partialResponse: Response): Promise<void> {
    const { session, onText } = this.options;
    if (!onText) return;
    const result = await session
      .runStep({ model, ...this.#toolSettings, sendRequest: async () => partialResponse })
      .catch(() => undefined);
    if (!result) return;
    this.#reportResponse(result, Date.now());
    onText(result.text);
  }

  #reportResponse({ thinking, text }: StepResult, startedAt: number): void {
    if (thinking) this.options.onMessage?.({ kind: "thinking", startedAt, text: thinking });
    if (text) this.options.onMessage?.({ kind: "response", startedAt, text });
  }

  #getAllowance(model: string): OutputAllowance {
    const allowance = this.#allowances.get(model) ?? new OutputAllowance(this.options.route);
    this.#allowances.set(model, allowance);
    return allowance;
  }

  #switchModel(model: string, cause: ModelFailure | undefined): void {
    const { recordEvent, task } = this.options;
    if (!this.#selectedModels.has(model)) {
      const reason = cause && !cause.isTransient ? cause.message : undefined;
      recordEvent({ type: "failback", ...task, from: this.#currentModel, to: model, reason });
    }
    this.#selectedModels.add(model);
    this.#currentModel = model;
  }
}
