import type { Change } from "../change/change.ts";
import type { Config } from "../config/schema.ts";
import type { Finding } from "../findings/finding.ts";
import type { Repository } from "../git/repository.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { selectDiscussionThreads } from "../history/discussion.ts";
import { isOpenModelFinding } from "../history/static-findings.ts";
import type { Revisions, Subject } from "../host/host.ts";
import {
  renderCoordinatorPrompt,
  renderDateNote,
  renderIntentSection,
  renderOutlineSection,
} from "../prompts/brief.ts";
import { createDiscussionRenderer } from "../prompts/discussion.ts";
import { createGuidanceRenderer } from "../prompts/guidance.ts";
import type { ModelRoutes, ReviewJob, ReviewUnit } from "../protocol/job.ts";
import type { Masker } from "../secrets/masker.ts";
import { joinParagraphs } from "../util/text.ts";
import type { AgentSelection } from "./agent-selection.ts";
import { planCommandTasks } from "./commands.ts";
import { type FirstPassPlan, planFirstPass } from "./first-pass.ts";
import type { PendingWork } from "./pending-work.ts";
import { planRechecks } from "./rechecks.ts";
import type { ReviewScope } from "./scope.ts";

const MAX_COMMIT_MESSAGES = 20;
/** The token limit of instruction files, as a fraction of `maxUnitTokens`. */
const INSTRUCTIONS_TOKEN_FRACTION = 0.25;
/** If `maxUnitTokens` is at least this value, the size limits of the description and the outline are not reduced. */
const MIN_UNTRUNCATED_UNIT_TOKENS = 16_000;

interface PlanInputs {
  subject: Subject;
  repository: Repository;
  revisions: Revisions;
  change: Change;
  policy: Snapshot;
  config: Pick<Config, "rules" | "thorough">;
  scope: ReviewScope;
  agentSelection: AgentSelection;
  staticFindings: Finding[];
  masker: Masker;
  /** Whether the journal is to include prompts, responses and tool results. */
  captureContent: boolean;
}

export interface ReviewPlan extends Pick<FirstPassPlan, "duplicateHunks" | "estimate"> {
  job: ReviewJob;
  /** The coordinator's first prompt. */
  prompt: string;
  notices: string[];
}

/** Builds the job for the subprocess, including all prompt text. */
export async function planReview(inputs: PlanInputs, routes: ModelRoutes, work: PendingWork): Promise<ReviewPlan> {
  const { change, agentSelection, revisions, masker } = inputs;
  const { maxUnitTokens } = routes.limits;
  const sizeFraction = Math.min(1, maxUnitTokens / MIN_UNTRUNCATED_UNIT_TOKENS);
  const earlierFindings = work.earlierFindings.filter(isOpenModelFinding);
  const truncatedPaths = new Set<string>();
  const [intent, discussionThreads, buildGuidance] = await Promise.all([
    readIntent(inputs, sizeFraction),
    work.history && work.unreviewedParts.length > 0 ? selectDiscussionThreads(work.history) : [],
    createGuidanceRenderer({
      policy: inputs.policy,
      rules: inputs.config.rules,
      // A finding whose lines were rewritten is omitted, so that reviewers assess the new lines independently.
      knownFindings: [
        ...inputs.staticFindings,
        ...earlierFindings.filter(({ startLine }) => startLine !== null && !work.scope.full),
      ],
      masker,
      maxTokens: maxUnitTokens * INSTRUCTIONS_TOKEN_FRACTION,
      onTruncate: (path) => truncatedPaths.add(path),
    }),
  ]);
  const outline = renderOutlineSection(change, findPushedPaths(change, work), sizeFraction);
  const { duplicateHunks, estimate, ...firstPass } = await planFirstPass(inputs, routes, work, {
    intent,
    outline,
    buildGuidance,
  });

  const files = change.reviewable;
  const renderDiscussion = createDiscussionRenderer(discussionThreads, masker, sizeFraction);
  async function addDiscussion(unit: ReviewUnit): Promise<ReviewUnit> {
    const paths = unit.parts.flatMap(({ file }) => files[file] ?? []).flatMap(({ path, oldPath }) => [path, oldPath]);
    return { ...unit, discussion: await renderDiscussion(paths) };
  }
  const promptPreamble = joinParagraphs(intent, outline);
  const isRepeatingSecondPass = work.previousState.unfinished.includes("plan");
  const isDeepReview = inputs.config.thorough || inputs.scope.profile !== undefined;
  const secondPassTrigger = isRepeatingSecondPass || isDeepReview ? "always" : "for_open_questions";
  const job: ReviewJob = {
    kind: "review",
    ...routes,
    agents: Object.fromEntries(
      Object.entries(routes.agents).map(([name, agent]) => [
        name,
        { ...agent, prompt: joinParagraphs(agent.prompt, renderDateNote()) },
      ]),
    ),
    ...firstPass,
    units: await Promise.all(firstPass.units.map(addDiscussion)),
    commands: await planCommandTasks(work, {
      change,
      masker,
      maxUnitTokens,
      promptPreamble,
      rules: inputs.config.rules,
    }),
    ...(await planRechecks(work, change, firstPass.units, maxUnitTokens, masker)),
    gitDirectory: inputs.repository.gitDir,
    base: revisions.base,
    head: revisions.head,
    secretDigests: masker.getDigests(),
    captureContent: inputs.captureContent,
    files,
    earlierFindings,
    secondPass: work.coordinatorSteps.includes("plan") ? secondPassTrigger : "never",
    earlierQuestions: isRepeatingSecondPass ? work.previousState.questions : [],
    focusReviewers: agentSelection.reviewers.map(({ name }) => name),
    shouldJudgeEarlierFindings: work.coordinatorSteps.includes("judge"),
  };
  const filesInUnits = job.units.flatMap(({ parts }) => parts.flatMap(({ file }) => files[file] ?? []));
  const pathsToReview = new Set((filesInUnits.length > 0 ? filesInUnits : files).map(({ path }) => path));
  const duplicateCount = [...duplicateHunks.values()].flat().length;
  const notices = [...truncatedPaths].map((path) => `${path} is too long, so reviewers received only its beginning.`);
  if (duplicateCount > 0) {
    notices.push(
      `The change is too large for the budget, so identical hunks were reviewed once (duplicates skipped: ${duplicateCount}).`,
    );
  }
  return {
    job,
    prompt: renderCoordinatorPrompt(intent, job, pathsToReview),
    duplicateHunks,
    estimate,
    notices,
  };
}

/** Masks each text before it is truncated, because the masker does not detect a partial secret. */
async function readIntent(
  { repository, masker, subject, revisions }: PlanInputs,
  sizeFraction: number,
): Promise<string> {
  const [messages, linkedIssues] = await Promise.all([
    repository.readCommitMessages(revisions.base, revisions.tip ?? revisions.head, MAX_COMMIT_MESSAGES),
    subject.linkedIssues(),
  ]);
  const maskTitleAndDescription = async ({ title, description }: { title: string; description: string }) => ({
    title: await masker.maskAllSecrets(title),
    description: await masker.maskAllSecrets(description),
  });
  const commits = await Promise.all(messages.map((message) => masker.maskAllSecrets(message)));
  return renderIntentSection(
    {
      ...(await maskTitleAndDescription(subject)),
      commits,
      issues: await Promise.all(linkedIssues.map(maskTitleAndDescription)),
    },
    sizeFraction,
  );
}

function findPushedPaths(change: Change, { previousState }: PendingWork): Set<string> {
  const previousHunkIds = new Set(previousState.baselines[previousState.patch]?.flatMap(({ hunks }) => hunks));
  return new Set(
    change.files
      .filter(({ hunks }) => previousHunkIds.size > 0 && hunks.some(({ id }) => !previousHunkIds.has(id)))
      .map(({ path }) => path),
  );
}
