import { isKeyLocked } from "../config/layers.ts";
import type { HostedProject } from "../host/project.ts";
import { type Usage, ZERO_USAGE } from "../models/usage.ts";
import { loadReviewInputs } from "../run/review-inputs.ts";
import type { RunContext } from "../run/run-context.ts";
import { createSyntheticSubject } from "../run/synthetic-change.ts";
import { UsageError } from "../util/errors.ts";
import { formatCount } from "../util/text.ts";
import { checkRuleCandidates } from "./check-rules.ts";
import { createConfigDiff, readConfigFile } from "./config-file.ts";
import { type Feedback, FeedbackReader } from "./feedback.ts";
import { insertRules } from "./insert-rules.ts";
import { PROPOSAL_BRANCH, type Proposal } from "./publish-proposal.ts";
import { requestRules, spansSeveralMergeRequests } from "./request-rules.ts";

const MAX_MERGE_REQUESTS = 200;
const MS_PER_DAY = 86_400_000;

interface LearnResult {
  /** Absent if there is no rule to propose. */
  proposal?: Proposal & { diff: string };
  usage: Usage;
}

/** Proposes rules for the default branch of `project`, and writes nothing. `logProgress` receives untrusted text. */
export async function proposeRules(
  run: RunContext,
  project: HostedProject,
  dayCount: number,
  logProgress: (line: string) => void,
): Promise<LearnResult> {
  const { workspace, masker } = run;
  const { repository } = workspace;
  const parent = await project.fetchBranch(project.defaultBranch);
  if (!parent) throw new UsageError(`The default branch ${project.defaultBranch} does not exist. Push it first.`);
  const emptyTree = await workspace.emptyTree();
  const revisions = async () => ({ base: emptyTree, head: emptyTree, policy: parent });
  const inputs = await loadReviewInputs(
    run,
    createSyntheticSubject({ title: "", description: "", revisions }, workspace),
  );
  const { config } = inputs;
  for (const notice of inputs.notices) logProgress(notice);
  if (isKeyLocked("rules", config.locked))
    throw new UsageError("The operator has locked `rules`, so no proposed rule would apply. Remove it from `locked`.");
  const file = await readConfigFile(repository, parent);

  // The links in the file are the only record of what was learned before.
  const linkedUrls = new Set(file.text?.split(/\s+/));
  const allFeedback = await readRecentFeedback(run, project, dayCount, logProgress);
  const feedback = allFeedback.filter(({ url }) => !linkedUrls.has(url));
  if (feedback.length < allFeedback.length)
    logProgress(`Skipped ${formatCount(allFeedback.length - feedback.length, "thread")} that ${file.path} links to.`);
  if (!spansSeveralMergeRequests(feedback)) return { usage: ZERO_USAGE };

  const { candidates, sentFeedback, usage } = await requestRules({ run, inputs }, feedback);
  if (sentFeedback.length < feedback.length)
    logProgress(`Only the newest ${sentFeedback.length} of ${feedback.length} threads fit in the model's prompt.`);
  const { rules, rejections } = await checkRuleCandidates(candidates, {
    feedback: sentFeedback,
    existingRules: config.rules,
    paths: await inputs.policy.paths(),
    masker,
  });
  for (const { check, reason } of rejections) logProgress(`Not proposed, because ${reason}: ${check}`);
  if (rules.length === 0) return { usage };
  const editedText = await insertRules(file.path, file.text ?? "", rules);
  return { proposal: { parent, file, editedText, rules, diff: createConfigDiff(file, editedText) }, usage };
}

/** The most recently merged come first. */
async function readRecentFeedback(
  { operatorConfig, masker }: RunContext,
  project: HostedProject,
  dayCount: number,
  logProgress: (line: string) => void,
): Promise<Feedback[]> {
  const since = Math.max(0, Date.now() - dayCount * MS_PER_DAY);
  const mergeRequests = (await project.listMergedMergeRequests(since))
    .filter(({ mergedAt, sourceBranch }) => mergedAt >= since && sourceBranch !== PROPOSAL_BRANCH)
    .sort((a, b) => b.mergedAt - a.mergedAt || b.number - a.number);
  const reader = new FeedbackReader(project, operatorConfig.bot_users, masker);
  const feedback = await reader.readFeedback(mergeRequests.slice(0, MAX_MERGE_REQUESTS));
  const dismissalCount = feedback.filter(({ isDismissal }) => isDismissal).length;
  const limitText = mergeRequests.length > MAX_MERGE_REQUESTS ? `the newest ${MAX_MERGE_REQUESTS} of ` : "";
  logProgress(
    `Read ${limitText}${formatCount(mergeRequests.length, "merge request")} merged in the last ${formatCount(dayCount, "day")}: ${formatCount(dismissalCount, "dismissal")} and ${formatCount(feedback.length - dismissalCount, "review thread")} by members.`,
  );
  return feedback;
}
