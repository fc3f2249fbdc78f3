import { COORDINATOR_AGENT } from "../protocol/job.ts";
import type { JournalEntry } from "../protocol/journal.ts";
import type { TranscriptMessage, TranscriptTask } from "./transcript.ts";

/** Matches after a prompt section. Prompts that share a section then share its entry in `texts`. */
const SECTION_BOUNDARY_PATTERN = /(?<=\n<\/\w+>\n\n)/;
const LOOKUPS_SECTION_PATTERN = /^<earlier_lookups\b.*?^<\/earlier_lookups>/gms;
const OMISSION_NOTE = "[Omitted: it may contain the result of an MCP tool.]";
/** The coordinator calls `spawn_reviewers` under this id, before its first task starts. */
const INITIAL_COORDINATOR_TASK_ID = 0;

type MessageEntry = JournalEntry & { type: "message" };

/**
 * Collects the conversations from journal entries, and stores each distinct text once. An MCP server may return what a
 * project's members must not read, so its results are omitted, and so is every unpublished text derived from them.
 */
export class TaskLog {
  readonly #tasks = new Map<number, TranscriptTask>();
  readonly #indexByText = new Map<string, number>();
  readonly #textIndexesByPrefixDigest = new Map<string, number[]>();
  readonly #initialCoordinatorMessages: TranscriptMessage[] = [];
  readonly #mcpToolNames = new Set<string>();
  readonly #taskIdsWithMcpResults = new Set<number>();
  #sharedSystemMessages: TranscriptMessage[] = [];

  constructor(private readonly runStartedAt: number) {}

  /** Adds the prompts that the runner passes to OpenCode, which are not in the journal. */
  addInitialPrompts(prompts: { sharedSystem: string; coordinatorSystem: string; coordinator: string }): void {
    const createMessage = (kind: "system" | "prompt", text: string) => ({
      kind,
      at: 0,
      textIndexes: this.#storeText(text),
    });
    this.#sharedSystemMessages = [createMessage("system", prompts.sharedSystem)];
    this.#initialCoordinatorMessages.push(
      createMessage("system", prompts.coordinatorSystem),
      createMessage("prompt", prompts.coordinator),
    );
  }

  addEntry(entry: JournalEntry): void {
    const at = entry.at - this.runStartedAt;
    if (entry.type === "message") this.#addMessage(entry);
    if (entry.type === "task_started") {
      const { task: id, agent, subject, hunks = [], parent } = entry;
      this.#tasks.set(id, { id, agent, subject, hunks, parent, startedAt: at, models: [], calls: [], messages: [] });
      if (parent !== undefined && this.#taskIdsWithMcpResults.has(parent)) this.#taskIdsWithMcpResults.add(id);
    }
    const task = "task" in entry && this.#tasks.get(entry.task);
    if (!task) return;
    if (entry.type === "task_ended") Object.assign(task, { endedAt: at, failure: entry.failure });
    if (entry.type !== "model_call" && entry.type !== "model_failure") return;
    const isFailed = entry.type === "model_failure";
    const endedAt = isFailed ? at : entry.endedAt - this.runStartedAt;
    task.calls.push({ startedAt: entry.startedAt - this.runStartedAt, endedAt, isFailed });
    if (!task.models.includes(entry.model)) task.models.push(entry.model);
    if (isFailed)
      task.messages.push({ kind: "failure", at, textIndexes: this.#storeText(`${entry.model}: ${entry.message}`) });
  }

  toTranscriptFields(): { tasks: TranscriptTask[]; texts: string[] } {
    // A response is recorded after its tool calls have run.
    const tasks = [...this.#tasks.values()].map((task) => ({
      ...task,
      messages: task.messages.toSorted((a, b) => a.at - b.at),
    }));
    // A reply has the same agent name, but a separate session, which starts with a prefix.
    const coordinatorTasks = tasks.filter(
      ({ agent, messages }) => agent === COORDINATOR_AGENT && messages[0]?.kind !== "prefix",
    );
    for (const task of tasks)
      if (!coordinatorTasks.includes(task)) task.messages.unshift(...this.#sharedSystemMessages);
    coordinatorTasks[0]?.messages.unshift(...this.#initialCoordinatorMessages);
    return { tasks, texts: [...this.#indexByText.keys()] };
  }

  #addMessage(entry: MessageEntry): void {
    const { taskId, kind, tool, digest, startedAt } = entry;
    const task = this.#tasks.get(taskId);
    const { text, input } = this.#omitMcpContent(entry, task);
    const textIndexes = digest
      ? this.#textIndexesByPrefixDigest.getOrInsertComputed(digest, () => this.#storeText(text))
      : this.#storeText(text);
    const messages = taskId === INITIAL_COORDINATOR_TASK_ID ? this.#initialCoordinatorMessages : task?.messages;
    messages?.push({ kind, at: startedAt - this.runStartedAt, textIndexes, tool, input });
  }

  /** Keeps a reviewer's response and a verifier's verdict, because the comment publishes them. */
  #omitMcpContent(entry: MessageEntry, task: TranscriptTask | undefined): { text: string; input?: string } {
    const { taskId, kind, tool = "", text } = entry;
    if (kind === "external_tool") {
      this.#mcpToolNames.add(tool);
      this.#taskIdsWithMcpResults.add(taskId).add(task?.parent ?? taskId);
      return { text: OMISSION_NOTE };
    }
    if (kind === "prefix" || this.#mcpToolNames.size === 0) return entry;
    if (this.#taskIdsWithMcpResults.has(taskId)) {
      const isHelperMessage = task?.parent !== undefined || tool.startsWith("ask_");
      if (kind === "thinking" || isHelperMessage) return { text: OMISSION_NOTE };
    }
    if (kind !== "prompt") return entry;
    return {
      text: text.replace(LOOKUPS_SECTION_PATTERN, (section) => {
        if (!this.#mcpToolNames.values().some((name) => section.includes(`\n> ${name} `))) return section;
        this.#taskIdsWithMcpResults.add(taskId);
        return OMISSION_NOTE;
      }),
    };
  }

  #storeText(text: string): number[] {
    return text
      .split(SECTION_BOUNDARY_PATTERN)
      .map((section) => this.#indexByText.getOrInsert(section, this.#indexByText.size));
  }
}
