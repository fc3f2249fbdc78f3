import type { ChangeDescription } from "../change/description.ts";
import { decodeElementText, findClosingTagIndex, findTags, parseAttributes } from "../findings/elements.ts";
import type { Conversation } from "../models/conversation.ts";
import { ModelFailure } from "../models/failure.ts";
import { type CommandTask, REPLY_AGENT } from "../protocol/job.ts";
import type { CommandOutput } from "../protocol/journal.ts";
import type { JournalWriter } from "../protocol/journal-file.ts";
import type { TaskRunner } from "./task-runner.ts";

const DESCRIPTION_TAG_NAMES = new Set(["overview", "changed_path", "human_check"]);
const FORMAT_PROMPT =
  "Your response could not be used. Respond again, shorter, in the format that your task describes.";

/**
 * Answers `ask` and `describe` commands. Call it after the review has finished, so that they cannot use up its budget
 * or time, or open a circuit breaker for it.
 */
export async function runCommandTasks(
  { taskRunner, record }: { taskRunner: Pick<TaskRunner, "runTask">; record: JournalWriter },
  tasks: CommandTask[],
): Promise<void> {
  if (tasks.length === 0) return;
  record({ type: "commands_started" });
  await Promise.all(
    tasks.map(async (task) => {
      const { name, commentId: comment, prefix } = task;
      // A failure in `task_ended` would withhold the approval.
      const request = { agent: REPLY_AGENT, subject: `/assize ${name}`, prefix, canRecover: () => true };
      const failure = await taskRunner.runTask(request, async ({ conversation }) =>
        record({ type: "command_result", comment, ...(await requestOutput(conversation, task)) }),
      );
      if (failure) record({ type: "command_result", comment, failure: failure.message });
    }),
  );
}

async function requestOutput(conversation: Conversation, { name, prompt }: CommandTask): Promise<CommandOutput> {
  for (const message of [prompt, FORMAT_PROMPT]) {
    const { text, isTruncated } = await conversation.sendPrompt(message);
    const description = name === "describe" && parseChangeDescription(text);
    if (description && !isTruncated) return { description };
    // The shared prompt describes a reviewer's XML, which some models send regardless of the task.
    if (name === "ask" && !isTruncated && !/^\s*(?:<findings|$)/.test(text)) return { answer: text.trim() };
  }
  throw new ModelFailure("no_answer", "it was truncated or not in the required format");
}

/** Returns undefined if `text` has no overview. The paths are not checked. */
function parseChangeDescription(text: string): ChangeDescription | undefined {
  const tags = findTags(text, DESCRIPTION_TAG_NAMES);
  const elements = tags.flatMap((tag, index) => {
    const closingTag = tag.kind === "open" && tags[findClosingTagIndex(text, tags, index) ?? -1];
    return closingTag ? { tag, content: decodeElementText(text.slice(tag.end, closingTag.start)).trim() } : [];
  });
  const listElements = (name: string) => elements.filter(({ tag }) => tag.name === name);
  const overview = listElements("overview")[0]?.content;
  if (!overview) return undefined;
  return {
    overview,
    rows: listElements("changed_path").map(({ tag, content }) => ({
      path: new Map(parseAttributes(tag)).get("path") ?? "",
      text: content,
    })),
    checks: listElements("human_check").map(({ content }) => content),
  };
}
