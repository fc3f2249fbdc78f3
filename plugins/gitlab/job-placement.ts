// Chooses the pipelines and the stage of the review job, so that the other jobs run and gate as they did before.
//
// A merge request pipeline, if there is one, decides the merge instead of the branch pipeline. The job must therefore
// be in whichever pipeline decides, and must not create a merge request pipeline that lacks the project's tests.

import { listJobDefinitions, type MergedConfig } from "./ci-config.ts";
import type { PipelineConfig } from "./ci-file.ts";
import { isEdgeStage, simulatePipelines } from "./ci-simulation.ts";

const DEFAULT_STAGES = ["build", "test", "deploy"];

export interface JobPlacement {
  /** The component's inputs. Undefined stands for the default. */
  inputs: { pipelines?: "all"; stage?: string };
  /** True if `workflow` allows neither a merge request pipeline nor a branch pipeline for a feature branch. */
  isExcludedByWorkflow: boolean;
}

/** GitLab creates no pipeline for a job in `.post` alone, so this job joins exactly the pipelines that already exist. */
const JOIN_EXISTING_PIPELINES = { pipelines: "all", stage: ".post" } as const;

export function selectJobPlacement({ config, isComplete }: MergedConfig, path: string): JobPlacement {
  // The name matters only if a rule compares with it.
  const defaultBranch = /\bmaster\b/.test(JSON.stringify(config)) ? "master" : "main";
  const { mergeRequest, branch, branchOnlyJobNames } = simulatePipelines(config, { path, defaultBranch });
  const isExcludedByWorkflow = !mergeRequest.isAllowedByWorkflow && !branch.isAllowedByWorkflow;
  if (!isComplete) return { inputs: JOIN_EXISTING_PIPELINES, isExcludedByWorkflow };
  const areTestsInMergeRequestPipeline = mergeRequest.isCreated && branchOnlyJobNames.length === 0;
  if (branch.isCreated && !areTestsInMergeRequestPipeline)
    return { inputs: JOIN_EXISTING_PIPELINES, isExcludedByWorkflow };

  const stage = selectLastStage(config);
  const needsBranchPipeline = !mergeRequest.isAllowedByWorkflow && branch.isAllowedByWorkflow;
  return {
    inputs: { ...(needsBranchPipeline && { pipelines: "all" }), ...(stage !== "test" && { stage }) },
    isExcludedByWorkflow,
  };
}

/** The job starts immediately in any stage. In the last one that has jobs, it delays none of them. */
function selectLastStage(config: PipelineConfig): string {
  const declaredStages = Array.isArray(config.stages) ? config.stages.flat(2).map(String) : DEFAULT_STAGES;
  const stages = declaredStages.filter((stage) => !isEdgeStage(stage));
  const usedStages = new Set(["test", ...listJobDefinitions(config).map(([, job]) => job.stage)]);
  return stages.findLast((stage) => usedStages.has(stage)) ?? stages.at(-1) ?? "test";
}
