import { addUsage, ZERO_USAGE } from "../models/usage.ts";
import type { JournalEntry } from "../protocol/journal.ts";
import { filterEntries } from "../protocol/journal.ts";
import type { AgentReport } from "../report/review.ts";

/** Returns one report per agent. `abortReason` is reported as the failure of a task that started and did not end. */
export function buildAgentReports(
  journal: JournalEntry[],
  coveredFilesByReviewer: Map<string, string[]>,
  abortReason: string | undefined,
): AgentReport[] {
  const entriesByAgent = Map.groupBy(journal, (entry) => ("agent" in entry ? entry.agent : ""));
  // The coordinator's `spawn_reviewers` call is in the journal even if the coordinator had no task.
  const hasTask = (agent: string) => entriesByAgent.get(agent)?.some(({ type }) => type !== "tool_call");
  const activeAgents = [...entriesByAgent.keys()].filter((agent) => agent && hasTask(agent));
  const names = [...new Set([...coveredFilesByReviewer.keys(), ...activeAgents])];
  return names.map((agent) => {
    const entries = entriesByAgent.get(agent) ?? [];
    const calls = filterEntries(entries, "model_call");
    const endEntries = filterEntries(entries, "task_ended");
    const hasUnfinishedTask = filterEntries(entries, "task_started").length > endEntries.length;
    return {
      agent,
      models: [...new Set(calls.map(({ model }) => model))],
      files: coveredFilesByReviewer.get(agent) ?? [],
      failure: endEntries.find(({ failure }) => failure)?.failure ?? (hasUnfinishedTask ? abortReason : undefined),
      usage: calls.map(({ usage }) => usage).reduce(addUsage, ZERO_USAGE),
      durationMs: (entries.at(-1)?.at ?? 0) - (entries[0]?.at ?? 0),
    };
  });
}
