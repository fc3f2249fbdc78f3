// Predicts the pipelines of a typical merge request from an unprotected branch to the default branch. Variables from
// the project's settings count as unset, and `changes` and `exists` as satisfied.

import { z } from "zod";
import { isMapping, listJobDefinitions, resolveRules } from "./ci-config.ts";
import { evaluateExpression, matchesPattern, type Variables } from "./ci-expression.ts";
import type { PipelineConfig } from "./ci-file.ts";

const BRANCH_NAME = "feature/example";

const ruleSchema = z
  .object({
    if: z.string().optional(),
    when: z.string().optional(),
    allow_failure: z.unknown().optional(),
    variables: z.unknown().optional(),
  })
  .catch({});
const stringListSchema = z.array(z.unknown()).transform((items) => items.flat(2).map(String));
/** The value of `only` or `except`. */
const policySchema = z.union([
  stringListSchema.transform((refs) => ({ refs, variables: undefined })),
  z.object({ refs: stringListSchema.optional(), variables: stringListSchema.optional() }),
]);

interface SimulatedJob {
  name: string;
  stage: string;
  /** False for a deployment, and for a job that is manual or allowed to fail. */
  isGating: boolean;
  /** Equal for two jobs that run the same commands. */
  commands: string;
}

interface SimulatedPipeline {
  isAllowedByWorkflow: boolean;
  /** The jobs that their own rules select, regardless of `workflow`. */
  jobs: SimulatedJob[];
  /** GitLab creates no pipeline whose jobs are all in `.pre` and `.post`. */
  isCreated: boolean;
}

export interface Simulation {
  mergeRequest: SimulatedPipeline;
  /** For a push while the merge request is open. */
  branch: SimulatedPipeline;
  /** The jobs that gate a branch pipeline and have no counterpart in the merge request pipeline. */
  branchOnlyJobNames: string[];
}

export function simulatePipelines(
  config: PipelineConfig,
  project: { path: string; defaultBranch: string },
): Simulation {
  const namespaces = project.path.split("/").slice(0, -1);
  const common = {
    CI: "true",
    GITLAB_CI: "true",
    CI_PROJECT_PATH: project.path,
    CI_PROJECT_NAME: project.path.split("/").at(-1),
    CI_PROJECT_NAMESPACE: namespaces.join("/"),
    CI_PROJECT_ROOT_NAMESPACE: namespaces[0],
    CI_PROJECT_ID: "1",
    CI_DEFAULT_BRANCH: project.defaultBranch,
    CI_COMMIT_REF_NAME: BRANCH_NAME,
    CI_COMMIT_REF_SLUG: BRANCH_NAME.replace("/", "-"),
    CI_COMMIT_REF_PROTECTED: "false",
    CI_COMMIT_TITLE: "Example",
    CI_COMMIT_MESSAGE: "Example",
  };
  const openMergeRequests = { CI_OPEN_MERGE_REQUESTS: `${project.path}!1` };
  const push = { ...common, CI_PIPELINE_SOURCE: "push", CI_COMMIT_BRANCH: BRANCH_NAME };
  const branch = simulatePipeline(config, { ...push, ...openMergeRequests });
  const mergeRequest = simulatePipeline(config, {
    ...common,
    ...openMergeRequests,
    CI_PIPELINE_SOURCE: "merge_request_event",
    CI_MERGE_REQUEST_ID: "1",
    CI_MERGE_REQUEST_IID: "1",
    CI_MERGE_REQUEST_TITLE: "Example",
    CI_MERGE_REQUEST_EVENT_TYPE: "detached",
    CI_MERGE_REQUEST_PROJECT_ID: "1",
    CI_MERGE_REQUEST_PROJECT_PATH: project.path,
    CI_MERGE_REQUEST_SOURCE_PROJECT_ID: "1",
    CI_MERGE_REQUEST_SOURCE_PROJECT_PATH: project.path,
    CI_MERGE_REQUEST_SOURCE_BRANCH_NAME: BRANCH_NAME,
    CI_MERGE_REQUEST_TARGET_BRANCH_NAME: project.defaultBranch,
  });
  const branchOnlyJobNames = [...simulatePipeline(config, push).jobs, ...branch.jobs]
    .filter(({ isGating, commands }) => isGating && !mergeRequest.jobs.some((job) => job.commands === commands))
    .map(({ name }) => name);
  return { mergeRequest, branch, branchOnlyJobNames: [...new Set(branchOnlyJobNames)] };
}

export function isEdgeStage(stage: string): boolean {
  return stage === ".pre" || stage === ".post";
}

function simulatePipeline(config: PipelineConfig, predefinedVariables: Variables): SimulatedPipeline {
  const workflowRules = isMapping(config.workflow) ? config.workflow.rules : undefined;
  const globalVariables = { ...predefinedVariables, ...parseVariables(config.variables) };
  const workflowRule = workflowRules ? findMatchingRule(config, workflowRules, globalVariables) : {};
  const isAllowedByWorkflow = workflowRule !== undefined && workflowRule.when !== "never";
  const jobs = listJobDefinitions(config).flatMap(([name, job]) => {
    const variables = {
      ...globalVariables,
      ...parseVariables(workflowRule?.variables),
      ...parseVariables(job.variables),
    };
    // Without workflow rules, a job that has no rules runs only for branches and tags.
    const only = job.only ?? (workflowRules ? undefined : ["branches", "tags"]);
    const isSelected =
      !matchesPolicy(only, variables).includes(false) && !matchesPolicy(job.except, variables).includes(true);
    const rule = job.rules ? findMatchingRule(config, job.rules, variables) : isSelected ? {} : undefined;
    const when = rule?.when ?? job.when;
    if (!rule || when === "never") return [];
    const canFail = (rule.allow_failure ?? job.allow_failure) === true;
    const isGating = !canFail && !job.environment && when !== "manual" && when !== "on_failure";
    const commands = JSON.stringify(job.script ?? job.trigger ?? job.run ?? name);
    return { name, stage: String(job.stage ?? "test"), isGating, commands };
  });
  return { isAllowedByWorkflow, jobs, isCreated: isAllowedByWorkflow && jobs.some(({ stage }) => !isEdgeStage(stage)) };
}

function findMatchingRule(
  config: PipelineConfig,
  rules: unknown,
  variables: Variables,
): z.infer<typeof ruleSchema> | undefined {
  return resolveRules(config, rules)
    .map((rule) => ruleSchema.parse(rule))
    .find((rule) => rule.if === undefined || evaluateExpression(rule.if, variables));
}

/** Returns whether each condition of `policy` matches. `only` needs all of them to, and `except` any. */
function matchesPolicy(policy: unknown, variables: Variables): (boolean | undefined)[] {
  const { refs, variables: expressions } = policySchema.safeParse(policy).data ?? {};
  const keywords = variables.CI_MERGE_REQUEST_IID ? ["merge_requests"] : ["branches", "pushes"];
  function matchesRef(entry: string): boolean {
    const [, ref = entry, path = variables.CI_PROJECT_PATH] = /^(.+)@([\w./-]*[\w-])$/.exec(entry) ?? [];
    if (path !== variables.CI_PROJECT_PATH) return false;
    // A name or a pattern matches only in a branch or tag pipeline.
    return keywords.includes(ref) || (variables.CI_COMMIT_BRANCH !== undefined && matchesPattern(BRANCH_NAME, ref));
  }
  return [refs?.some(matchesRef), expressions?.some((expression) => evaluateExpression(expression, variables))];
}

function parseVariables(definitions: unknown): Variables {
  const entries = Object.entries(isMapping(definitions) ? definitions : {});
  return Object.fromEntries(
    entries.map(([name, value]) => [name, String((isMapping(value) ? value.value : value) ?? "")]),
  );
}
