// Decides what happens to a merge request when the trusted branch's policy is invalid.

import type { MergedConfig } from "../config/layers.ts";
import { formatPolicyProblem, InvalidPolicyError, isPolicyPath, listPolicySources } from "../config/policy-files.ts";
import type { Snapshot } from "../git/snapshot.ts";
import type { UsageError } from "../util/errors.ts";
import { formatCount, truncateText } from "../util/text.ts";
import {
  findPolicyProblems,
  findProposedPolicyProblems,
  findRoutingError,
  type PolicyValidationInputs,
} from "./proposed-policy.ts";
import { getStrictestGate, type RunContext } from "./run-context.ts";

/** A notice is truncated at 1,000 characters, and the remedy follows two of these lists. */
const MAX_PROBLEM_LIST_LENGTH = 330;

/**
 * `inputs` were loaded without the repository's policy, for which `loadError` was thrown. Throws `InvalidPolicyError`
 * unless the change repairs that policy, because a review without it could pass what the team's rules would block.
 */
export async function adjustInputsForRepair<
  Inputs extends PolicyValidationInputs & MergedConfig & { notices: string[] },
>(run: RunContext, inputs: Inputs, trustedPolicy: Snapshot, loadError: UsageError): Promise<Inputs> {
  const { change, config, origins, providers } = inputs;
  const formatProblems = (problems: string[]) => run.masker.maskAllSecrets(formatProblemList(problems));
  const trustedProblems = (await findPolicyProblems(run, trustedPolicy, inputs)).map(formatPolicyProblem);
  const cause = `The policy on the target branch is invalid: ${await formatProblems(trustedProblems.length > 0 ? trustedProblems : [loadError.message])}`;

  const remainingProblems = (await findProposedPolicyProblems(run, inputs))?.map(formatPolicyProblem);
  if (!remainingProblems)
    throw new InvalidPolicyError(
      `${cause} Merge a change that repairs it, which is reviewed under the operator's policy, then run this review again. To merge before that, a Maintainer or another Developer can comment \`break glass\`.`,
    );
  if (remainingProblems.length > 0) {
    const list = await formatProblems(remainingProblems);
    throw new InvalidPolicyError(
      `${cause} It is still invalid with this change${cause.endsWith(list) ? "." : `: ${list}`} Fix every error here, and this change is reviewed under the operator's policy.`,
    );
  }
  if (await findRoutingError(config, providers))
    throw new InvalidPolicyError(
      `${cause} This change repairs it, but the operator's policy names no model to review it with. Set ASSIZE_MODEL, or have a Maintainer or another Developer comment \`break glass\`.`,
    );

  const trustedSources = await listPolicySources(trustedPolicy);
  const hasOtherFiles = change.files
    .flatMap(({ path, oldPath }) => [path, oldPath])
    .some((path) => !isPolicyPath(path) && !trustedSources.includes(path));
  // The remote config outranks any gate that the repository could have set.
  const isOperatorGate = (await run.operatorLayers).operator.some(
    ({ source }) => source === origins.get("gate")?.source,
  );
  const gate = hasOtherFiles && isOperatorGate ? getStrictestGate(run) : config.gate;
  const gateNote = gate === config.gate ? "" : ` It also changes other files, so the gate is ${gate}.`;
  const notice = `${cause} This change repairs it, and was reviewed under the operator's policy, without the repository's rules and reviewers.${gateNote}`;
  // The repository's policy may forbid approvals.
  return { ...inputs, config: { ...config, gate, approve: false }, notices: [notice, ...inputs.notices] };
}

function formatProblemList(problems: string[]): string {
  const sentences = problems.map((problem) => problem.replace(/(?<![.?])$/, "."));
  const firstOmittedIndex = sentences.findIndex(
    (_sentence, index) => index > 0 && sentences.slice(0, index + 1).join(" ").length > MAX_PROBLEM_LIST_LENGTH,
  );
  if (firstOmittedIndex < 0) return truncateText(sentences.join(" "), MAX_PROBLEM_LIST_LENGTH);
  const omittedText = formatCount(sentences.length - firstOmittedIndex, "more error");
  return `${truncateText(sentences.slice(0, firstOmittedIndex).join(" "), MAX_PROBLEM_LIST_LENGTH)} (And ${omittedText}.)`;
}
