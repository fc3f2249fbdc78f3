import { Command, InvalidArgumentError } from "commander";
import type { HostedProject } from "../host/project.ts";
import { proposeRules } from "../learn/learn.ts";
import { type PublishedProposal, publishProposal } from "../learn/publish-proposal.ts";
import { sanitizeLine } from "../report/plain-text.ts";
import { formatTokenUsage, formatUsageCost } from "../report/wording.ts";
import { type RunContext, startRun } from "../run/run-context.ts";
import { createDirectoryCheckout, readCheckout, selectHostingPlugin } from "../setup/checkout.ts";
import type { HostSelectionOptions } from "../setup/host-checks.ts";
import { UsageError } from "../util/errors.ts";
import { createPrivateDirectory } from "../util/private-directory.ts";
import { formatCount } from "../util/text.ts";
import { createRunOptions, logToStderr } from "./change-flags.ts";
import { masker } from "./masker.ts";
import { writeStdout } from "./output.ts";
import { addSetupFlags } from "./setup-flags.ts";

interface LearnFlags extends HostSelectionOptions {
  config?: string;
  days: number;
  openMr?: boolean;
}

const DEFAULT_DAY_COUNT = 30;

const PUBLICATION_MESSAGES: Record<PublishedProposal["outcome"], string> = {
  opened: "Opened a merge request, which takes effect when a person merges it:",
  updated: "Updated the open merge request:",
  unchanged: "The open merge request already has these rules:",
  edited: "Someone has edited the open merge request, so it was not updated. Merge or close it, then run this again:",
};

const HELP_TEXT = `
Examples:
  assize learn                        print the diff
  assize learn --days 90 | git apply
  assize learn --open-mr

Exit codes: 0 rules were proposed or there is nothing to learn, 2 a usage or configuration error, 3 failed.`;

export function createCommand(): Command {
  return addSetupFlags(
    new Command("learn").description("propose rules from the dismissals and review comments of merged merge requests"),
  )
    .option("--project <path>", "the project on that host, such as group/app (default: the job's or the remote's)")
    .option("--days <count>", "read what was merged in this many days", parseDayCount, DEFAULT_DAY_COUNT)
    .option("--open-mr", "open a merge request with the diff, or update the one that is open")
    .addHelpText("after", HELP_TEXT)
    .action(runLearnCommand);
}

function parseDayCount(value: string): number {
  if (/^\s*[1-9]\d*\s*$/.test(value)) return Number(value);
  throw new InvalidArgumentError("Expected a positive integer, such as 90.");
}

function logProgress(line: string): void {
  logToStderr(`${sanitizeLine(masker.maskKnownSecrets(line))}\n`);
}

async function runLearnCommand(flags: LearnFlags): Promise<void> {
  using privateDirectory = createPrivateDirectory();
  const run = await startRun(await createRunOptions("learn", { config: flags.config }), privateDirectory.path);
  const { project, path } = await openSelectedProject(run, flags);
  const projectRun = { ...run, lifecycle: run.lifecycle.cloneForProject(path) };
  const { proposal, usage } = await proposeRules(projectRun, project, flags.days, logProgress);
  if (usage.calls > 0) logProgress(`Used ${formatTokenUsage(usage)} tokens, cost ${formatUsageCost(usage)}.`);
  if (!proposal)
    return logProgress("Nothing to learn: no new point recurs in two merge requests. --days reads further back.");

  await writeStdout(proposal.diff);
  const summary = `Proposed ${formatCount(proposal.rules.length, "rule")} for ${proposal.file.path} on ${project.defaultBranch}.`;
  if (!flags.openMr) return logProgress(`${summary} Apply the diff with git apply, or pass --open-mr.`);
  logProgress(summary);
  const { outcome, url } = await publishProposal(project, run.workspace.repository, proposal);
  logProgress(`${PUBLICATION_MESSAGES[outcome]} ${url}`);
}

async function openSelectedProject(
  { workspace, lifecycle, cwd, operatorLayers }: RunContext,
  flags: HostSelectionOptions,
): Promise<{ project: HostedProject; path: string }> {
  await operatorLayers;
  const checkout = (await readCheckout(workspace)) ?? createDirectoryCheckout(cwd);
  const { name, hosting, context } = selectHostingPlugin(lifecycle.hostingPlugins, checkout, flags.host);
  if (!hosting.openProject) throw new UsageError(`The ${name} plugin does not support learn. Pass another --host.`);
  const path = flags.project?.trim() || hosting.projectOf(checkout, context.env);
  if (!path)
    throw new UsageError(
      `The remote is not a project on the ${name} server that the token is for. Set that server's URL (GITLAB_URL or GITHUB_SERVER_URL), or pass --project group/app.`,
    );
  return { project: await hosting.openProject({ ...context, git: workspace, project: path }), path };
}
