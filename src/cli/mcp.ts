import { Console } from "node:console";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { Command } from "commander";
import { UsageError } from "../util/errors.ts";
import { createPrivateDirectory } from "../util/private-directory.ts";
import { createConfigOption, createRunOptions, logToStderr } from "./change-flags.ts";
import { masker } from "./masker.ts";

interface McpFlags {
  allowWrites?: boolean;
  directory?: string;
  config?: string;
}

const HELP_TEXT = `
Examples:
  assize mcp                          review local work, and list a merge request's open findings
  assize mcp --directory ~/app --allow-writes

An editor or agent starts this command, and uses the Model Context Protocol over its standard input and output.`;

export function createCommand(): Command {
  return new Command("mcp")
    .description("serve reviews to an editor or a coding agent")
    .option("--allow-writes", "add the tools that post a review and reply on a thread")
    .option("--directory <directory>", "the repository to review (default: the current directory)")
    .addOption(createConfigOption())
    .addHelpText("after", HELP_TEXT)
    .action(runMcpCommand);
}

async function runMcpCommand({ allowWrites = false, directory = ".", config: configOption }: McpFlags): Promise<void> {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory())
    throw new UsageError(`--directory "${directory}" is not a directory. Pass the path of the repository to review.`);
  // An unusable TMPDIR would otherwise fail each tool call instead of the start.
  createPrivateDirectory()[Symbol.dispose]();
  // Redirects console output to stderr, because a plugin that wrote to stdout would corrupt the protocol.
  Object.assign(console, new Console(process.stderr));
  const configPath = configOption ? resolve(configOption) : undefined;
  const processContext = { cwd: resolve(directory), env: process.env, writeLog: logToStderr };
  const { runMcpServer } = await import("../mcp/server.ts");
  await runMcpServer({
    ...processContext,
    configPath,
    allowWrites,
    masker,
    createRunOptions: (mr) => createRunOptions("review", { mr, local: !mr, config: configPath }, processContext),
  });
}
