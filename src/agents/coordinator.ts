import { serializeFindings } from "../findings/xml.ts";
import { ModelFailure } from "../models/failure.ts";
import { renderOpenQuestions } from "../prompts/brief.ts";
import { COORDINATOR_AGENT, type ReviewJob } from "../protocol/job.ts";
import type { JournalWriter } from "../protocol/journal-file.ts";
import { joinParagraphs } from "../util/text.ts";
import { estimateTokens } from "../util/tokens.ts";
import { runCommandTasks } from "./commands.ts";
import { hasPossibleDuplicates } from "./duplicates.ts";
import { ReviewScheduler, type SchedulerDependencies } from "./review-scheduler.ts";
import type { ToolHandlers } from "./tools.ts";

const JUDGE_PROMPT = "Judge these findings, and call submit_review once.";
const JUDGE_AGAIN_PROMPT =
  "The second pass has finished. Any earlier decisions still apply. Call submit_review once for these findings.";

/**
 * Runs the coordinator until all agents have finished. Its model is called only if there is something to decide:
 * whether findings repeat each other, or whether the first pass left work for a second one. Verifiers run meanwhile.
 * The reviewers' results are kept even if the coordinator fails.
 */
export async function runCoordinator(dependencies: SchedulerDependencies, prompt: string): Promise<void> {
  const { job, taskRunner, record } = dependencies;
  const scheduler = new ReviewScheduler(dependencies);
  let secondPass: Promise<string[]> | undefined;
  let report = "";
  let isSubmitted = false;

  const tools: ToolHandlers = {
    async spawn_reviewers({ focus }) {
      await scheduler.firstPassDone;
      if (focus.length > 0) secondPass ??= scheduler.runSecondPass(focus);
      report = joinParagraphs(
        ...((await secondPass) ?? []),
        serializeFindings(scheduler.listFindings()),
        job.earlierFindings.length > 0 && `Still open from earlier runs:\n${serializeFindings(job.earlierFindings)}`,
        !secondPass && job.secondPass !== "never" && renderOpenQuestions(scheduler.listQuestions()),
      );
      return report;
    },
    submit_review({ summary, decisions }) {
      record({ type: "judgement", summary, decisions });
      isSubmitted = true;
      return "Recorded.";
    },
  };
  let currentTask = { task: 0, agent: COORDINATOR_AGENT };
  const session = taskRunner.openCoordinatorSession(tools, () => currentTask);

  /** Returns whether the step succeeded. With `canOrderSecondPass`, ordering one also completes the step. */
  async function requestDecision(subject: string, text: string, canOrderSecondPass = false): Promise<boolean> {
    if (currentTask.task === 0) warnIfPromptTooLarge(job, record, prompt + report);
    isSubmitted = false;
    const isComplete = () => isSubmitted || (canOrderSecondPass && secondPass !== undefined);
    const failure = await taskRunner.runTask({ agent: COORDINATOR_AGENT, subject, session, tools }, async (task) => {
      currentTask = task.ref;
      await task.conversation.sendPrompt(text, isComplete);
      if (!isComplete()) await task.conversation.sendPrompt("Call submit_review now. Keep it short.", isComplete);
      if (!isComplete()) throw new ModelFailure("no_answer", "it did not call submit_review");
    });
    return failure === undefined;
  }

  function isJudgementRequired(): boolean {
    if (job.shouldJudgeEarlierFindings) return true;
    const findingGroups = scheduler.listFindingGroups();
    return findingGroups.flat().length > 0 && hasPossibleDuplicates([...findingGroups, job.earlierFindings]);
  }

  await session.callTool("spawn_reviewers");
  const firstPassFindings = new Set(scheduler.listFindings());
  const shouldPlan =
    job.secondPass === "always" || (job.secondPass === "for_open_questions" && scheduler.listQuestions().length > 0);
  const isPlanned = !shouldPlan || (await requestDecision("the second pass", formatPlanPrompt(job), true));
  if (isPlanned) record({ type: "finished", step: "plan" });
  const hasNewFindings = scheduler.listFindings().some((finding) => !firstPassFindings.has(finding));
  const isJudged =
    (isSubmitted && !hasNewFindings) ||
    !isJudgementRequired() ||
    (await requestDecision("the findings", secondPass ? JUDGE_AGAIN_PROMPT : JUDGE_PROMPT));
  if (isJudged) record({ type: "finished", step: "judge" });
  await secondPass;
  await scheduler.waitForBackgroundTasks();
  await runCommandTasks(dependencies, job.commands);
  record({ type: "done" });
}

function formatPlanPrompt({ focusReviewers }: ReviewJob): string {
  return `If the first pass left something open that the repository can answer, call spawn_reviewers with focus units (reviewers: ${focusReviewers.join(", ")}). Otherwise: ${JUDGE_PROMPT}`;
}

function warnIfPromptTooLarge(job: Pick<ReviewJob, "agents" | "models">, record: JournalWriter, prompt: string): void {
  const model = job.agents[COORDINATOR_AGENT]?.models[0] ?? "";
  const tokenCount = estimateTokens(prompt);
  if (tokenCount <= (job.models[model]?.contextTokens ?? Number.POSITIVE_INFINITY) / 2) return;
  record({
    type: "notice",
    text: `The coordinator's prompt (about ${tokenCount} tokens) exceeds half the context window of ${model}, which may reduce the quality of its decisions. Split the change, or use a model with a larger context window.`,
  });
}
