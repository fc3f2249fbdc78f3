import { Command, InvalidArgumentError, Option } from "commander";
import { GATES } from "../findings/verdict.ts";
import { sanitizeText } from "../report/plain-text.ts";
import type { InitOptions, InitResult } from "../setup/init.ts";
import { createRunOptions } from "./change-flags.ts";
import { writeStdout } from "./output.ts";
import { addSetupFlags } from "./setup-flags.ts";

interface InitFlags extends InitOptions {
  config?: string;
  schema?: "policy" | "operator";
}

const HELP_TEXT = `
Examples:
  assize init
  assize init --gate advisory --dry-run
  assize init --host github --source acme/assize@v1 --agents-md
  assize init --schema operator > operator.schema.json

It does not overwrite your changes, and is safe to run again.`;

export function createCommand(): Command {
  return addSetupFlags(new Command("init").description("set up this repository for reviews in CI"))
    .option("--source <project[@ref]>", "the project on that host that contains your copy of Assize", parseSourceOption)
    .addOption(new Option("--gate <gate>", "which verdicts fail the job; advisory suits a trial").choices(GATES))
    .option("--dry-run", "print the changes as a diff, and write nothing")
    .option("--agents-md [url]", "write AGENTS.md, from a skeleton or from the template at this URL")
    .option("--no-agents-md", "do not offer AGENTS.md")
    .addOption(
      new Option("--schema <file>", "only print the JSON Schema of .assize.yml or of --config").choices([
        "policy",
        "operator",
      ]),
    )
    .addHelpText("after", HELP_TEXT)
    .action(async (flags: InitFlags) => {
      if (flags.schema) return writeStdout((await import("../setup/json-schema.ts")).generateJsonSchema(flags.schema));
      const { initializeRepository } = await import("../setup/init.ts");
      const isInteractive = process.stdin.isTTY && process.stderr.isTTY && !process.env.CI && !flags.dryRun;
      const result = await initializeRepository(await createRunOptions("init", { config: flags.config }), {
        ...flags,
        askConfirmation: isInteractive ? askConfirmation : undefined,
      });
      await writeStdout(sanitizeText(renderInitResult(result)));
    });
}

function parseSourceOption(value: string): InitOptions["source"] {
  const [, project, ref] = /^(\w[\w.-]*(?:\/[\w.-]+)+?)(?:\.git)?(?:@(\w[\w./+-]*))?$/.exec(value.trim()) ?? [];
  if (project) return { project, ref };
  throw new InvalidArgumentError(
    "Expected a project path without the server, such as my-group/assize or my-group/assize@v1.",
  );
}

async function askConfirmation(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  for await (const line of console) return /^y(es)?$/i.test(line.trim());
  process.stderr.write("\n");
  return false;
}

function renderInitResult({ host, files, steps, diff }: InitResult): string {
  const formatSkipReason = (outcome: string) => (outcome === "skipped" ? ", which cannot be edited safely" : "");
  return [
    ...(diff === undefined ? [] : [`${diff}\nDry run: nothing was written.`.trimStart()]),
    `Host: ${host}`,
    ...files.map(({ path, outcome }) => `  ${outcome.padEnd(8)}${path}${formatSkipReason(outcome)}`),
    "\nRemaining steps (skip any that are done):",
    // A step's later lines are not indented, so that they can be pasted into YAML.
    ...steps.map(
      (step, index) => `${index + 1}. ${step.includes("\n") ? `${step.trimEnd().replace("\n", "\n\n")}\n` : step}`,
    ),
    "",
  ].join("\n");
}
