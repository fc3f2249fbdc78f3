import type { Subject } from "../host/host.ts";
import { OpenCodeProcess } from "../opencode/subprocess.ts";
import type { PendingWork } from "../planning/pending-work.ts";
import type { JournalEntry } from "../protocol/journal.ts";
import type { ExecutionResult } from "../result/run-result.ts";
import { maskFreeText } from "../secrets/free-text.ts";
import { configureOpenCode, createReviewPlan } from "./plan-review.ts";
import type { ReviewInputs } from "./review-inputs.ts";
import type { RunContext } from "./run-context.ts";

/** Plans `work`, runs the agents in the OpenCode subprocess, and returns their masked journal. */
export async function executeAgents(
  run: RunContext,
  subject: Subject,
  inputs: ReviewInputs,
  work: PendingWork,
): Promise<ExecutionResult> {
  const configInput = await configureOpenCode(run, inputs, { spentUsd: work.previousState.spentUsd });
  // OpenCode boots concurrently with planning.
  using opencode = new OpenCodeProcess(configInput, { ...run, addedEnv: inputs.registry.environment });
  const { job, prompt, duplicateHunks, notices } = await createReviewPlan(
    run,
    subject,
    inputs,
    configInput.routes,
    work,
  );
  run.lifecycle.emitEvent({
    type: "planned",
    tier: inputs.change.tier,
    files: work.unreviewedParts.length,
    units: job.units.length,
    recheckCount: work.rechecks.length,
    replyCount: work.disputes.length + job.commands.length,
    seats: [...new Set(job.assignments.map(({ reviewer }) => reviewer))],
  });

  const journal: JournalEntry[] = [];
  run.transcript?.recordPlan({ job, prompt, duplicateHunks });
  const completion = opencode.runJob({ ...job, captureMessages: Boolean(run.transcript) }, prompt, (rawEntry) => {
    const entry = maskFreeText(rawEntry, run.masker);
    run.transcript?.recordEntry(entry);
    if (entry.type === "message") return;
    journal.push(entry);
    run.lifecycle.emitEvent({ type: "journal", entry });
  });
  // Computed while the runner would otherwise only wait for the models.
  const [abortReason] = await Promise.all([completion, work.loadDependencies()]);
  return { journal, abortReason, duplicateHunks, notices };
}
