import { join } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { TIERS } from "../config/schema.ts";
import { GATES } from "../findings/verdict.ts";
import type { Listener, ReviewRequest } from "../plugin/plugin.ts";
import type { ReviewFlags, RunOptions } from "../run/options.ts";
import { getCacheDirectory } from "../util/cache-directory.ts";
import type { Environment } from "../util/environment.ts";
import { masker } from "./masker.ts";

export type ChangeFlags = ReviewFlags & Omit<ReviewRequest, "command">;

const CI_VARIABLES = ["CI", "GITLAB_CI", "GITHUB_ACTIONS", "JENKINS_URL", "TF_BUILD", "TEAMCITY_VERSION"];

interface ProcessContext {
  cwd?: string;
  env?: Environment;
  listeners?: Listener[];
  writeLog?(line: string): void;
}

function parseNonEmptyText(value: string): string {
  // Without this check, an unset shell variable would silently select a different change.
  if (value.trim() === "") throw new InvalidArgumentError("It is empty.");
  return value.trim();
}

/** An empty value, such as an unset CI variable, is treated as absent. */
export function createConfigOption(): Option {
  return new Option("--config <file>", "the operator's configuration")
    .env("ASSIZE_OPERATOR_CONFIG")
    .argParser((file) => file || undefined);
}

export function createProfileOption(): Option {
  return new Option("--profile <profile>", "run a deeper review of one concern only").choices(["security"]);
}

export function logToStderr(line: string): void {
  process.stderr.write(line);
}

/** Adds the flags that `review` and `plan` share, which select the change and the review settings. */
export function addChangeFlags(command: Command): Command {
  return command
    .argument("[paths...]", "review only these files or directories", (path, paths: string[] = []) => {
      parseNonEmptyText(path);
      return [...paths, path];
    })
    .addOption(
      new Option("--mr <url>", "the merge request to review")
        .argParser(parseNonEmptyText)
        .conflicts(["local", "base", "head", "staged", "commit"]),
    )
    .option("--local", "review local work, even inside a pipeline")
    .option("--base <ref>", "review the commits since the merge base with this ref", parseNonEmptyText)
    .option("--head <ref>", "the last commit to review (default: HEAD)", parseNonEmptyText)
    .addOption(new Option("--staged", "review what is staged").conflicts(["base", "head"]))
    .addOption(
      new Option("--commit <ref>", "review one commit, against its first parent")
        .argParser(parseNonEmptyText)
        .conflicts(["base", "head", "staged"]),
    )
    .addOption(createConfigOption())
    .addOption(new Option("--gate <gate>", "which verdicts cause a non-zero exit code").choices(GATES))
    .addOption(new Option("--tier <tier>", "use this tier's reviewers regardless of change size").choices(TIERS))
    .addOption(createProfileOption())
    .option("--focus <text>", "add your own question to the review", parseNonEmptyText)
    .option(
      "--lint <file.sarif>",
      "add a linter's results on changed lines (repeatable)",
      (file, files: string[] = []) => [...files, file],
    )
    .option("--full", "review the whole change again, whatever earlier runs covered")
    .option("--dry-run", "write nothing to the host");
}

/** A CI job keeps no local state: other jobs and branches can write to a runner's cache. */
export function getLocalStateDirectory(env: Environment): string | undefined {
  return CI_VARIABLES.some((name) => env[name]) ? undefined : join(getCacheDirectory(env), "reviews");
}

export async function createRunOptions(
  command: ReviewRequest["command"],
  flags: ChangeFlags,
  { cwd = process.cwd(), env = process.env, listeners = [], writeLog = logToStderr }: ProcessContext = {},
): Promise<RunOptions> {
  const [{ createLogger }, { BUILT_IN_PLUGINS }] = await Promise.all([import("./log.ts"), import("./plugins.ts")]);
  const { mr, base, head, staged, commit, dryRun, status } = flags;
  const local = Boolean(flags.local || base || head || staged || commit);
  const request = { command, mr, local, base, head, staged, commit, dryRun, status };
  return { cwd, env, listeners, request, flags, plugins: BUILT_IN_PLUGINS, log: createLogger(env, writeLog), masker };
}
