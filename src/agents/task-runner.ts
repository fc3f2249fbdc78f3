import { AgentTimer } from "../models/agent-timer.ts";
import { Conversation } from "../models/conversation.ts";
import { ModelDispatcher } from "../models/dispatcher.ts";
import { createTimeoutFailure, ModelFailure } from "../models/failure.ts";
import type { ConversationMessage, TaskRef } from "../models/model-event.ts";
import type { ModelCallLimits, ModelSpec } from "../models/route.ts";
import type { AgentSession, SessionFactory, SessionSpec } from "../models/session.ts";
import { escapePromptText, renderSection } from "../prompts/sections.ts";
import { type AgentSpec, COORDINATOR_AGENT, type HELPER_AGENTS } from "../protocol/job.ts";
import type { JournalWriter } from "../protocol/journal-file.ts";
import type { Masker } from "../secrets/masker.ts";
import { getErrorMessage } from "../util/errors.ts";
import { computeShortHash } from "../util/hash.ts";
import { joinParagraphs } from "../util/text.ts";
import { getReportedAgentName } from "./agent-name.ts";
import type { Lookup } from "./lookups.ts";
import { ALL_TOOLS, runTool, type ToolHandlers } from "./tools.ts";

/** The maximum number of calls to each helper. */
const HELPER_CALL_LIMITS = { explorer: { perTask: 2, perRun: 20 }, advisor: { perTask: 1, perRun: 6 } };

export interface TaskRequest {
  agent: string;
  subject: string;
  prefix?: string;
  /** For a reviewer, the hunk ids of its unit. */
  hunks?: string[];
  /** Overrides the agent's model chain. */
  models?: string[];
  /** The tools through which the agent submits its result. */
  tools?: ToolHandlers;
  /** For a helper, the task that is waiting for it. */
  parent?: { task: number; timer: AgentTimer };
  /** An existing session to use. It is not closed when the task ends. */
  session?: AgentSession;
  onText?(text: string): void;
  /** Called with each result of a repository tool or an MCP tool. A helper's response is an opinion, and is excluded. */
  onLookup?(lookup: Lookup): void;
  /** Whether the caller recovers from `failure`. If so, it is not recorded in the journal. */
  canRecover?(failure: ModelFailure): boolean;
}

export interface TaskContext {
  conversation: Conversation;
  ref: TaskRef;
  /** Returns the task prompt: the agent's role prompt, followed by `additions`. */
  buildInstructions(...additions: (string | false | undefined)[]): string;
}

/** The fields that every kind of job has. */
interface TaskRunnerConfig {
  agents: Record<string, AgentSpec>;
  models: Record<string, ModelSpec>;
  limits: ModelCallLimits;
  captureContent: boolean;
  captureMessages?: boolean;
}

interface TaskRunnerDependencies {
  record: JournalWriter;
  sessions: SessionFactory;
  masker: Masker;
  /** Available to every task, in addition to its own tools. */
  repoTools: ToolHandlers;
}

/** Runs each agent task in a session with its tools, and records the task's start and end in the journal. */
export class TaskRunner {
  readonly #dispatcher: ModelDispatcher;
  readonly #repositoryTools: ToolHandlers;
  readonly #recordEvent: JournalWriter;
  readonly #sessions: SessionFactory;
  readonly #masker: Masker;
  readonly #helperCallCounts = { explorer: 0, advisor: 0 };
  readonly #recordedPrefixDigests = new Set<string>();
  #taskCount = 0;

  constructor(
    private readonly config: TaskRunnerConfig,
    { record, sessions, masker, repoTools }: TaskRunnerDependencies,
  ) {
    this.#dispatcher = new ModelDispatcher(config.limits, config.models);
    this.#repositoryTools = repoTools;
    this.#recordEvent = record;
    this.#sessions = sessions;
    this.#masker = masker;
  }

  hasAgent(agent: string): boolean {
    return agent in this.config.agents;
  }

  /** Returns the failure, or undefined on success. An error thrown by `callback` is returned as a failure. */
  async runTask(
    request: TaskRequest,
    callback: (task: TaskContext) => Promise<void>,
  ): Promise<ModelFailure | undefined> {
    const spec = this.#getAgentSpec(request.agent);
    const route = { ...spec, models: request.models ?? spec.models };
    const ref = { task: ++this.#taskCount, agent: getReportedAgentName(request.agent) };
    this.#recordEvent({
      type: "task_started",
      ...ref,
      subject: request.subject,
      model: route.models[0] ?? "",
      parent: request.parent?.task,
      hunks: request.hunks,
    });
    const queueTicket = this.#dispatcher.joinQueue();
    let session = request.session;
    let failure: ModelFailure | undefined;
    try {
      if (Date.now() >= this.config.limits.deadline) throw createTimeoutFailure(route.totalTimeout);
      const timer = new AgentTimer(route, ref.agent, this.config.limits.deadline, request.parent?.timer);
      const helperTools = request.parent === undefined && this.#createHelperTools(ref, timer, request);
      const tools = { ...this.#repositoryTools, ...helperTools, ...request.tools };
      const cacheKey = request.prefix && computeShortHash(16, request.prefix);
      if (cacheKey) this.#recordPrefix(ref, cacheKey, request.prefix ?? "");
      session ??= await this.#sessions.openSession({
        ...this.#createSessionSpec(request.agent, tools, () => ref, request.onLookup),
        promptPrefix: request.prefix,
        cacheKey,
      });
      const conversation = new Conversation({
        session,
        route,
        timer,
        dispatcher: this.#dispatcher,
        queueTicket,
        task: ref,
        recordEvent: this.#recordEvent,
        cacheKey,
        submissionTools: Object.keys(request.tools ?? {}),
        onText: request.onText,
        onMessage: (message) => this.#recordMessage(ref, message),
        maskContent: this.config.captureContent ? (text) => this.#masker.maskKnownSecrets(text) : undefined,
      });
      await callback({
        conversation,
        ref,
        buildInstructions: (...additions) => renderSection("your_task", joinParagraphs(spec.prompt, ...additions)),
      });
    } catch (error) {
      failure = error instanceof ModelFailure ? error : new ModelFailure("no_answer", getErrorMessage(error));
    } finally {
      queueTicket.leaveQueue();
      if (!request.session) session?.close();
    }
    this.#recordEvent({
      type: "task_ended",
      ...ref,
      failure: failure && !request.canRecover?.(failure) ? failure.message : undefined,
    });
    return failure;
  }

  /** Opens the root session. Its tool calls are recorded under the task that `getCurrentTask` returns. */
  openCoordinatorSession(
    tools: ToolHandlers,
    getCurrentTask: () => TaskRef,
  ): ReturnType<SessionFactory["createCoordinatorSession"]> {
    return this.#sessions.createCoordinatorSession(this.#createSessionSpec(COORDINATOR_AGENT, tools, getCurrentTask));
  }

  #createSessionSpec(
    agent: string,
    tools: ToolHandlers,
    getCurrentTask: () => TaskRef,
    onLookup?: TaskRequest["onLookup"],
  ): SessionSpec {
    const { effort, maxOutputTokens } = this.#getAgentSpec(agent);
    return {
      agent,
      effort,
      maxOutputTokens,
      runTool: (name, args) =>
        runTool(tools, name, args).catch((error) => {
          const call = { tool: name, input: JSON.stringify(args), startedAt: Date.now() };
          this.#recordMessage(getCurrentTask(), { kind: "tool_error", ...call, text: getErrorMessage(error) });
          throw error;
        }),
      processToolResult: async ({ name, args, output, startedAt }) => {
        const maskedOutput = escapePromptText(
          name in tools ? this.#masker.maskKnownSecrets(output) : await this.#masker.maskAllSecrets(output),
        );
        const content = this.config.captureContent && { input: JSON.stringify(args), output: maskedOutput };
        this.#recordEvent({ type: "tool_call", ...getCurrentTask(), tool: name, startedAt, ...content });
        const isMcpTool = !(name in ALL_TOOLS || name === "invalid");
        this.#recordMessage(getCurrentTask(), {
          tool: name,
          startedAt,
          ...(isMcpTool
            ? { kind: "external_tool", text: "" }
            : { kind: "tool", input: JSON.stringify(args), text: maskedOutput }),
        });
        if (name in this.#repositoryTools || isMcpTool) onLookup?.({ tool: name, args, output: maskedOutput });
        return maskedOutput;
      },
    };
  }

  #recordMessage({ task }: TaskRef, message: ConversationMessage & { digest?: string }): void {
    if (this.config.captureMessages) this.#recordEvent({ type: "message", taskId: task, ...message });
  }

  #recordPrefix(ref: TaskRef, digest: string, prefix: string): void {
    const text = this.#recordedPrefixDigests.has(digest) ? "" : prefix;
    this.#recordedPrefixDigests.add(digest);
    this.#recordMessage(ref, { kind: "prefix", startedAt: Date.now(), digest, text });
  }

  #getAgentSpec(agent: string): AgentSpec {
    const spec = this.config.agents[agent];
    if (!spec) throw new Error(`The job has no agent ${agent}.`);
    return spec;
  }

  #createHelperTools(parentTask: TaskRef, timer: AgentTimer, { prefix, onLookup }: TaskRequest): ToolHandlers {
    const taskCallCounts = { explorer: 0, advisor: 0 };
    const askHelper = async (agent: (typeof HELPER_AGENTS)[number], question: string) => {
      const limits = HELPER_CALL_LIMITS[agent];
      if (
        !this.hasAgent(agent) ||
        ++taskCallCounts[agent] > limits.perTask ||
        ++this.#helperCallCounts[agent] > limits.perRun
      ) {
        return `The ${agent} accepts no more questions. Resolve this yourself, or list it as an open question.`;
      }
      let response = "";
      // The explorer reads the repository with tools; the advisor requires the diff in `prefix`.
      const request = {
        agent,
        subject: `a question from ${parentTask.agent}`,
        parent: { task: parentTask.task, timer },
        prefix: agent === "advisor" ? prefix : undefined,
        onLookup: (lookup: Lookup) => onLookup?.({ ...lookup, isFromHelper: true }),
      };
      const failure = await this.runTask(request, async ({ conversation, buildInstructions }) => {
        response = (await conversation.sendPrompt(buildInstructions(`The question:\n${question}`))).text;
      });
      return failure
        ? `The ${agent} failed: ${failure.message}.`
        : response || `The ${agent} returned an empty response.`;
    };
    return {
      ask_explorer: ({ question }) => askHelper("explorer", question),
      ask_advisor: ({ question }) => askHelper("advisor", question),
    };
  }
}
