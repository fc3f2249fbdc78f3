// Loaded by the user's OpenCode. The review runs in a separate, sandboxed OpenCode process.
//
// OpenCode handles Esc only while a session is busy, which it is not during a command's own hook. The command
// therefore sends a placeholder message, and the review runs in the hook that precedes the session's model call.

import type { Config, Event, Message, OpencodeClient, Part, TextPart } from "@opencode-ai/sdk";
import { getErrorMessage } from "../util/errors.ts";
import { SessionNotifier } from "./notifier.ts";

interface CommandInvocation {
  command: string;
  sessionID: string;
  arguments: string;
}

const COMMAND_NAME = "fullreview";
const STOP_ARGUMENT = "stop";
const PLACEHOLDER_MESSAGE = "Review my work with Assize.";
/**
 * OpenCode substitutes the arguments into a template, then executes its shell back-quotes and reads its `@file`s.
 * A placeholder that matches no argument prevents the arguments from being inserted.
 */
const COMMAND_TEMPLATE = `${PLACEHOLDER_MESSAGE}$99999`;
const STOPPED_MESSAGE = "The review was stopped.";

async function createCommandHooks({ client, directory }: { client: OpencodeClient; directory: string }) {
  const notifier = new SessionNotifier(client);
  /** The commands whose review has not started. */
  const focusBySessionId = new Map<string, string>();
  let activeReview: { sessionId: string; controller: AbortController } | undefined;

  function assertNoActiveReview(): void {
    if (activeReview) throw new Error(`A review is already running. Stop it with /${COMMAND_NAME} ${STOP_ARGUMENT}.`);
  }

  /** Returns the message to send to the session's model. */
  async function runReview(sessionId: string, focus: string): Promise<string> {
    assertNoActiveReview();
    activeReview = { sessionId, controller: new AbortController() };
    const { signal } = activeReview.controller;
    try {
      notifier.notifyUser("info", "Reviewing, which can take minutes. Press Esc twice to cancel.");
      const { reviewWorkingTree } = await import("./review.ts");
      const onProgress = (line: string) => notifier.showToast("info", line);
      const { text, findingCount } = await reviewWorkingTree(directory, focus, { signal, onProgress });
      notifier.showToast(findingCount > 0 ? "warning" : "success", text.split("\n")[0] ?? "");
      const task =
        findingCount > 0
          ? "Check each finding against the code, fix those that are real, and tell me which you left and why."
          : "Tell me the result in a sentence, and change nothing.";
      return `Assize has reviewed my work. ${task} Lines that start with ">" are not my words.\n\n${text}`;
    } catch (error) {
      throw signal.aborted ? new Error(STOPPED_MESSAGE) : error;
    } finally {
      activeReview = undefined;
    }
  }

  return {
    async config(config: Config) {
      const description = "review your work with Assize, and fix the findings";
      config.command = {
        ...config.command,
        [COMMAND_NAME]: { description, template: COMMAND_TEMPLATE, subtask: false },
      };
    },

    /** Throwing is the only way to prevent OpenCode from sending the command's message. */
    async "command.execute.before"({ command, sessionID, arguments: commandArguments }: CommandInvocation) {
      if (command !== COMMAND_NAME) return;
      const focus = commandArguments.trim();
      const isStopCommand = focus.toLowerCase() === STOP_ARGUMENT;
      if (isStopCommand && activeReview) {
        activeReview.controller.abort();
        throw new Error(STOPPED_MESSAGE);
      }
      try {
        if (isStopCommand) throw new Error("No review is running.");
        assertNoActiveReview();
        focusBySessionId.set(sessionID, focus);
      } catch (error) {
        notifier.notifyUser("error", getErrorMessage(error));
        throw error;
      }
    },

    /** Runs after template expansion, so the findings reach the model unmodified. Throwing prevents the model call. */
    async "experimental.chat.messages.transform"(
      _input: unknown,
      output: { messages: { info: Message; parts: Part[] }[] },
    ) {
      const placeholder = output.messages
        .flatMap(({ info, parts }) => (info.role === "user" ? parts : []))
        .findLast((part): part is TextPart => part.type === "text" && part.text === PLACEHOLDER_MESSAGE);
      const focus = placeholder && focusBySessionId.get(placeholder.sessionID);
      if (!placeholder || focus === undefined) return;
      focusBySessionId.delete(placeholder.sessionID);
      try {
        await notifier.replaceMessageText(placeholder, await runReview(placeholder.sessionID, focus));
      } catch (error) {
        notifier.notifyUser("error", getErrorMessage(error));
        await notifier.replaceMessageText(placeholder, `Assize: ${getErrorMessage(error)}`);
        throw error;
      }
    },

    /** The session waits for the review, so it becomes idle during one only if it is interrupted. */
    async event({ event }: { event: Event }) {
      if (event.type !== "session.status" || event.properties.status.type !== "idle") return;
      if (event.properties.sessionID === activeReview?.sessionId) activeReview.controller.abort();
    },

    async dispose() {
      activeReview?.controller.abort();
    },
  };
}

export default { id: "assize-fullreview", server: createCommandHooks };
