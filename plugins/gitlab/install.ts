import { type Installation, type InstallContext, UsageError } from "assize/plugin";
import { mergeLocalIncludes } from "./ci-config.ts";
import {
  addInclude,
  addTopLevelBlock,
  INCLUDE_COMMENT,
  listIncludes,
  type PipelineConfig,
  parsePipeline,
  renderIncludeBlock,
} from "./ci-file.ts";
import { type JobPlacement, selectJobPlacement } from "./job-placement.ts";
import { allowMergeRequestPipelines } from "./workflow-edit.ts";

const CI_FILE_PATH = ".gitlab-ci.yml";

const TRIAL_JOB_YAML = `# During the trial, a review that cannot run does not block a merge either.
assize:
  allow_failure: true
`;

const WORKFLOW_EDIT_STEP =
  "Your workflow allowed no pipeline for a merge request. It now allows one, from which your other jobs are excluded. Exclude any deployment job that you add later too.";
export const REQUIRE_PIPELINE_SUCCESS_STEP = "Turn on Settings > Merge requests > Pipelines must succeed.";
export const ALLOW_MERGE_REQUESTS_STEP = `Make sure that workflow:rules allows merge request pipelines, for example with this rule: - if: $CI_PIPELINE_SOURCE == "merge_request_event". Jobs without rules then run in them too, so first give rules to any that deploys.`;

export function describeAllowlistStep(sourceProject: string): string {
  return `If ${sourceProject} is private, add this project or its group under its Settings > CI/CD > Job token permissions. A group or personal GITLAB_TOKEN that can read ${sourceProject} also works; a project access token does not.`;
}

export function planInstallation(context: InstallContext): Installation {
  const originalText = context.checkout.read(CI_FILE_PATH) ?? "";
  const pipeline = parsePipeline(originalText)?.values ?? {};
  const steps = [
    "Create a project access token with the api scope and the Developer role.",
    "Under Settings > CI/CD > Variables, add it as GITLAB_TOKEN, and add a model API key such as ANTHROPIC_API_KEY. Mask both, and protect neither.",
    "Commit the files and open a merge request. Its pipeline runs the review.",
    context.gate === "advisory"
      ? `When the trial is over, remove the input gate and allow_failure. ${REQUIRE_PIPELINE_SUCCESS_STEP}`
      : `${REQUIRE_PIPELINE_SUCCESS_STEP} Until then, a failed review does not block a merge.`,
  ];
  if (hasReviewJob(originalText, pipeline, context.source.project)) {
    const gateSteps = context.gate
      ? [
          `${CI_FILE_PATH} already has the review job, so --gate changed nothing. Set its input gate to ${context.gate}.`,
        ]
      : [];
    return { path: CI_FILE_PATH, text: originalText, byHand: "", steps: [...gateSteps, ...steps] };
  }

  const project = context.source.project ?? inferSourceProject(context);
  const merged = mergeLocalIncludes(pipeline, context.checkout);
  const placement = selectJobPlacement(merged, context.checkout.remote?.path ?? "");
  const textWithWorkflowRule =
    placement.isExcludedByWorkflow && merged.isComplete
      ? allowMergeRequestPipelines(originalText, merged.config)
      : undefined;
  const entry = buildIncludeEntry(project, context, placement);
  const trialBlock = context.gate === "advisory" ? TRIAL_JOB_YAML : "";
  const textWithInclude = addInclude(textWithWorkflowRule ?? originalText, entry);
  const text = textWithInclude && trialBlock ? addTopLevelBlock(textWithInclude, trialBlock) : textWithInclude;
  return {
    path: CI_FILE_PATH,
    text,
    byHand: `Add this to ${CI_FILE_PATH}, or add its entry to the existing include:\n${renderIncludeBlock(entry)}${trialBlock}`,
    steps: [
      ...(placement.isExcludedByWorkflow
        ? [text && textWithWorkflowRule ? WORKFLOW_EDIT_STEP : ALLOW_MERGE_REQUESTS_STEP]
        : []),
      `Push a copy of Assize to your GitLab as ${project}, readable by every user who starts a pipeline. If you keep it elsewhere, ${text ? `undo the change to ${CI_FILE_PATH} and ` : ""}pass --source.`,
      describeAllowlistStep(project),
      ...steps,
    ],
  };
}

function hasReviewJob(text: string, pipeline: PipelineConfig, source = "assize"): boolean {
  const isAssizeInclude = (entry: string) =>
    /\/review@|templates\/review\.yml/.test(entry) &&
    (/assize/i.test(entry) || entry.includes(source) || text.includes(INCLUDE_COMMENT));
  return "assize" in pipeline || listIncludes(pipeline).some((entry) => isAssizeInclude(JSON.stringify(entry)));
}

/** Returns the component's default source. A third party could own any fixed path, and its code could read the token. */
function inferSourceProject({ checkout: { remote } }: InstallContext): string {
  if (!remote) throw new UsageError("Cannot infer --source: the repository has no remote. Pass --source GROUP/assize.");
  return `${remote.path.split("/")[0]}/assize`;
}

function buildIncludeEntry(project: string, context: InstallContext, placement: JobPlacement): object {
  const {
    source: { ref },
    gate,
  } = context;
  const isDefaultSource = context.checkout.remote && project === inferSourceProject(context);
  const inputs = {
    ...(!isDefaultSource && { source: `$CI_SERVER_URL/${project}.git` }),
    ...(ref && { ref }),
    ...placement.inputs,
    ...(gate && { gate }),
  };
  const component = `$CI_SERVER_FQDN/${project}/review@${ref ?? "main"}`;
  return Object.keys(inputs).length > 0 ? { component, inputs } : { component };
}
