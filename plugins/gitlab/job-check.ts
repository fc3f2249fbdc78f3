// Checks that the review job and the project's other jobs are in the pipeline that decides a merge.

import type { CheckResult } from "assize/plugin";
import { z } from "zod";
import type { PipelineConfig } from "./ci-file.ts";
import { type Simulation, simulatePipelines } from "./ci-simulation.ts";
import { ALLOW_MERGE_REQUESTS_STEP } from "./install.ts";

const JOIN_PIPELINES_REMEDY = "give Assize's include the inputs pipelines: all and stage: .post";

export const ciLintSchema = z.object({
  errors: z.array(z.string()).nullish(),
  merged_yaml: z.string().nullish(),
  jobs: z
    .array(z.object({ name: z.string(), script: z.unknown().optional(), allow_failure: z.unknown().optional() }))
    .nullish(),
});

/** Checks the default branch's pipeline, with all includes resolved by GitLab. */
export function checkReviewJob(
  lint: z.infer<typeof ciLintSchema> | undefined,
  pipeline: PipelineConfig,
  project: Parameters<typeof simulatePipelines>[1],
): CheckResult {
  if (!lint) return { status: "skip", detail: "the token cannot read the pipeline, or the repository is empty" };
  const jobs = (lint.jobs ?? []).map((job) => ({ ...job, script: JSON.stringify(job.script ?? "") }));
  const reviewJobs = jobs.filter(({ script }) => /assize\S* review/.test(script));
  const [job] = reviewJobs;
  if (!job) {
    const lintErrorSuffix = lint.errors?.[0] ? ` (${lint.errors[0]})` : "";
    const remedy = "Run assize init and merge its changes. A project reviewed from a central project needs no job.";
    return {
      status: "warn",
      detail: `no review job was found in the default branch's pipeline${lintErrorSuffix}`,
      remedy,
    };
  }
  const reviewJobNames = reviewJobs.map(({ name }) => name);
  const placementProblem =
    job.name in pipeline ? findPlacementProblem(simulatePipelines(pipeline, project), reviewJobNames) : undefined;
  if (placementProblem?.status === "fail") return placementProblem;
  if (/gate='advisory'|--gate[= ]advisory/.test(job.script)) {
    const remedy = "To enforce verdicts, remove the advisory gate and any allow_failure from the job.";
    return (
      placementProblem ?? {
        status: "warn",
        detail: `Job \`${job.name}\` uses the advisory gate, so no verdict fails it`,
        remedy,
      }
    );
  }
  if (job.allow_failure === true) {
    const remedy = `Remove allow_failure and when: manual from job \`${job.name}\`.`;
    return { status: "fail", detail: `Job \`${job.name}\` is allowed to fail, so it cannot block a merge`, remedy };
  }
  return placementProblem ?? { status: "ok", detail: `Job \`${job.name}\` can fail the pipeline` };
}

function findPlacementProblem(
  { mergeRequest, branch, branchOnlyJobNames }: Simulation,
  reviewJobNames: string[],
): CheckResult | undefined {
  const reviewJob = `job \`${reviewJobNames[0]}\``;
  const [decidingPipeline, kind] = mergeRequest.isCreated ? [mergeRequest, "merge request"] : [branch, "branch"];
  if (!decidingPipeline.isCreated)
    return mergeRequest.isAllowedByWorkflow
      ? {
          status: "warn",
          detail: `a merge request may get no pipeline, so that ${reviewJob} does not run`,
          remedy:
            "If no other job runs for feature branches, remove the inputs pipelines and stage from Assize's include.",
        }
      : {
          status: "warn",
          detail: `workflow:rules may prevent ${reviewJob} from running`,
          remedy: ALLOW_MERGE_REQUESTS_STEP,
        };
  if (!decidingPipeline.jobs.some(({ name }) => reviewJobNames.includes(name)))
    return {
      status: "fail",
      detail: `the ${kind} pipeline decides the merge, but ${reviewJob} does not run in it`,
      remedy: `Change the job's rules, or ${JOIN_PIPELINES_REMEDY}.`,
    };
  const lostJobNames = branchOnlyJobNames.filter((name) => !reviewJobNames.includes(name));
  if (!mergeRequest.isCreated || lostJobNames.length === 0) return undefined;
  const names = lostJobNames.map((name) => `\`${name}\``).join(", ");
  const isCausedByReview = mergeRequest.jobs.every(({ name }) => reviewJobNames.includes(name));
  const workflowRemedy = branch.isAllowedByWorkflow ? "" : ", and remove the workflow rule that skips branch pipelines";
  return {
    status: "fail",
    detail:
      lostJobNames.length === 1
        ? `Job ${names} does not run in merge request pipelines, so a merge request can merge without passing it`
        : `Jobs ${names} do not run in merge request pipelines, so a merge request can merge without passing them`,
    remedy: isCausedByReview
      ? `To review in the branch pipeline instead, ${JOIN_PIPELINES_REMEDY}${workflowRemedy}.`
      : `Add merge_requests to only, or a rule for $CI_PIPELINE_SOURCE == "merge_request_event". If a job need not pass, set allow_failure: true.`,
  };
}
