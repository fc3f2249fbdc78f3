import { type Checkout, type Installation, type InstallContext, UsageError } from "assize/plugin";
import { ASSIZE_WORKFLOW_PATH, findReviewJob, TRIGGER_WORKFLOW_PATH, WORKFLOWS_DIRECTORY } from "./workflows.ts";

export const REQUIRE_STATUS_STEP =
  "Under Settings > Rules, or in the branch's protection rule, require the status check assize.";
export const ALLOW_PULL_REQUEST_TARGET_STEP =
  "Allow pull_request_target for the review workflow under Settings > Actions > Policies, or delete that workflow and run assize init, whose workflows need no policy.";

export async function planInstallation(context: InstallContext): Promise<Installation> {
  const { checkout, source, gate } = context;
  const steps = [
    "Under Settings > Secrets and variables > Actions, add ANTHROPIC_API_KEY. For another provider, change that name in the workflow too.",
    "Commit the files to the default branch. Pull requests are reviewed from then on.",
    gate === "advisory"
      ? `When the trial is over, remove --gate=advisory. ${REQUIRE_STATUS_STEP}`
      : `${REQUIRE_STATUS_STEP} Until then, a failed review does not block a merge.`,
  ];
  const triggerFile = planNewWorkflow(checkout, TRIGGER_WORKFLOW_PATH, await readTemplate("trigger-workflow.yml"));
  const existingJob = findReviewJob(checkout, source.project);
  if (existingJob) {
    const { path, events, isTriggerMissing } = existingJob;
    const policyStep = `If the repository is public, GitHub blocks ${path} by default. ${ALLOW_PULL_REQUEST_TARGET_STEP}`;
    const gateStep = `${path} already runs the review, so --gate changed nothing. Add --gate=${gate} to its input args.`;
    return {
      path,
      text: checkout.read(path),
      byHand: "",
      additionalFiles: isTriggerMissing ? [triggerFile] : [],
      steps: [...(events.includes("pull_request_target") ? [policyStep] : []), ...(gate ? [gateStep] : []), ...steps],
    };
  }

  const project = source.project ?? inferSourceProject(context);
  const template = await readTemplate("workflow.yml");
  const workflow = template
    .replace("YOUR_ORG/assize@main", `${project}@${source.ref ?? "main"}`)
    .replace(/^( +)status: true$/m, gate ? `$&\n$1args: --gate=${gate}` : "$&");
  const pinHint = source.ref
    ? ""
    : " In the workflow, pin it to a commit, or change the repository if you keep it elsewhere.";
  return {
    ...planNewWorkflow(checkout, ASSIZE_WORKFLOW_PATH, workflow),
    additionalFiles: [triggerFile],
    steps: [
      `Push a copy of Assize to ${project}. A public repository can use only a public copy; otherwise, share a private copy under its Settings > Actions > Access.${pinHint}`,
      ...steps,
    ],
  };
}

function readTemplate(name: string): Promise<string> {
  return Bun.file(new URL(name, import.meta.url)).text();
}

/** Never overwrites a file that has other content. */
function planNewWorkflow(checkout: Checkout, path: string, text: string) {
  const existingText = checkout.read(path)?.replaceAll("\r\n", "\n");
  return {
    path,
    text: existingText?.trim() && existingText !== text ? undefined : text,
    byHand: `Save this as a new file in ${WORKFLOWS_DIRECTORY}:\n${text}`,
  };
}

/** The action can read the secrets, so the default is never a name that a third party could own. */
function inferSourceProject({ checkout: { remote } }: InstallContext): string {
  if (remote) return `${remote.path.split("/")[0]}/assize`;
  throw new UsageError("Cannot infer --source: the repository has no remote. Pass --source OWNER/assize.");
}
