import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { EXIT_CODES } from "../findings/verdict.ts";
import { sanitizeText } from "../report/plain-text.ts";
import { writeErrorFile } from "../util/error-file.ts";
import { getErrorMessage, ReviewError, UsageError } from "../util/errors.ts";
import { runShutdownTasks } from "../util/shutdown.ts";
import { masker } from "./masker.ts";

const COMMAND_LOADERS: Record<string, () => Promise<{ createCommand(): Command }>> = {
  review: () => import("./review.ts"),
  plan: () => import("./plan.ts"),
  explain: () => import("./explain.ts"),
  demo: () => import("./demo.ts"),
  init: () => import("./init.ts"),
  doctor: () => import("./doctor.ts"),
  learn: () => import("./learn.ts"),
  eval: () => import("./eval.ts"),
  mcp: () => import("./mcp.ts"),
};
const SIGNAL_NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 };

function exitWithError(error: unknown): never {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? EXIT_CODES.pass : EXIT_CODES.usage);
  const isExpected = error instanceof UsageError || error instanceof ReviewError;
  const text = isExpected || !(error instanceof Error) ? getErrorMessage(error) : `unexpected failure: ${error.stack}`;
  const message = sanitizeText(masker.maskKnownSecrets(text));
  if (!writeErrorFile(message)) process.stderr.write(`assize: ${message}\n`);
  process.exit(error instanceof UsageError ? EXIT_CODES.usage : EXIT_CODES.failed);
}

// `process.exit` runs the exit handlers, which kill child processes and delete private directories.
for (const [signal, signalNumber] of Object.entries(SIGNAL_NUMBERS))
  process.on(signal, () => runShutdownTasks().then(() => process.exit(128 + signalNumber)));
// Bun would exit with 1, the code for a critical finding.
process.on("uncaughtException", exitWithError).on("unhandledRejection", exitWithError);
// A launcher that receives SIGKILL cannot forward it, so poll for a change of parent process.
const launcherPid = process.ppid;
setInterval(() => process.ppid === launcherPid || process.exit(128 + SIGNAL_NUMBERS.SIGHUP), 50).unref();

const program = new Command("assize")
  .description("AI code review for merge requests. The model judges; the program guarantees.")
  .version(manifest.version)
  .exitOverride()
  .showHelpAfterError("Run it with --help for usage.");
// Loads only the requested command; the top-level help needs all of them.
const requestedCommands = Object.entries(COMMAND_LOADERS).filter(([name]) => name === process.argv[2]);
for (const [, loadCommand] of requestedCommands.length > 0 ? requestedCommands : Object.entries(COMMAND_LOADERS)) {
  program.addCommand((await loadCommand()).createCommand().copyInheritedSettings(program));
}
await program.parseAsync().catch(exitWithError);
// Exits explicitly, so that a listener whose close timed out cannot keep the process alive.
process.exit();
