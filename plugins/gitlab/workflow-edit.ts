// Allows merge request pipelines in a project whose `workflow` excludes them. Its jobs rely on that exclusion and may
// deploy, so each one that could run in the new pipelines is excluded from them.

import { z } from "zod";
import { listJobDefinitions, resolveRules } from "./ci-config.ts";
import { type PipelineConfig, prependEntry } from "./ci-file.ts";

const MERGE_REQUEST_RULE = { if: '$CI_PIPELINE_SOURCE == "merge_request_event"' };

/** Neither variable is set in a merge request pipeline. */
const BRANCH_OR_TAG_CONDITION_PATTERN = /^\$CI_COMMIT_(BRANCH|TAG)( *(== *(["'].+|\$CI_DEFAULT_BRANCH)|&&.*))?$/;

const ruleSchema = z.object({ if: z.string().default(""), when: z.unknown().optional() });

/** `config` is `text` with its includes merged. Returns undefined if a rule or job cannot be edited in `text`. */
export function allowMergeRequestPipelines(text: string, config: PipelineConfig): string | undefined {
  let editedText = prependEntry(text, ["workflow", "rules"], [MERGE_REQUEST_RULE]);
  for (const [name, job] of listJobDefinitions(config)) {
    if (!editedText || isExcludedFromMergeRequests(config, job)) continue;
    if (job.rules) editedText = prependEntry(editedText, [name, "rules"], [{ ...MERGE_REQUEST_RULE, when: "never" }]);
    else if (job.except) editedText = prependEntry(editedText, [name, "except"], ["merge_requests"]);
    else editedText = prependEntry(editedText, [name], { except: ["merge_requests"] });
  }
  return editedText;
}

/** True only if that holds for any value of the project's variables. */
function isExcludedFromMergeRequests(config: PipelineConfig, job: PipelineConfig): boolean {
  if (!job.rules) return Array.isArray(job.only) && !JSON.stringify(job.only).includes("merge_request");
  return resolveRules(config, job.rules).every((value) => {
    const { if: condition = "", when } = ruleSchema.safeParse(value).data ?? {};
    return when === "never" || condition.split("||").every((term) => BRANCH_OR_TAG_CONDITION_PATTERN.test(term.trim()));
  });
}
