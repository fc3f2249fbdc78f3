import { Command, InvalidArgumentError, Option } from "commander";
import {
  REPORT_FILE_FORMATS,
  REPORT_FORMATS,
  type ReportFileFormat,
  type ReportFormat,
  renderReport,
} from "../report/formats.ts";
import type { Environment } from "../util/environment.ts";
import { addChangeFlags, type ChangeFlags, createRunOptions, getLocalStateDirectory } from "./change-flags.ts";
import { assertFileWritable, writeOutputFile, writeStdout } from "./output.ts";
import { createProgressReporter } from "./progress.ts";
import { recordTranscript } from "./transcript.ts";

interface ReportOutput {
  format: ReportFileFormat;
  file: string;
}

export interface ReviewCommandFlags extends ChangeFlags {
  format: ReportFormat;
  output?: string;
  report?: ReportOutput[];
}

const HELP_TEXT = `
Examples:
  assize review                       this pipeline's merge request or branch, or else all local work
  assize review --base main --format json
  assize review --commit HEAD src/api
  assize review --mr https://gitlab.example.com/group/app/-/merge_requests/7 --dry-run

Exit codes: 0 passed, 1 a critical finding, 2 a usage or configuration error, 3 incomplete or failed.`;

export function createFormatOption(): Option {
  return new Option("--format <format>", "the output format").choices(REPORT_FORMATS).default("text");
}

export function createCommand(): Command {
  return addChangeFlags(
    new Command("review").description("review a merge request, or the repository in the current directory"),
  )
    .option("--status", "set a commit status on the merge request")
    .addOption(createFormatOption())
    .option("--output <file>", "write the result to this file instead of standard output")
    .option(
      "--report <format=file>",
      "write an additional report, such as sarif=assize.sarif or transcript=transcript.json (repeatable)",
      collectReportOption,
    )
    .addHelpText("after", HELP_TEXT)
    .action(async (paths: string[], flags: ReviewCommandFlags) => {
      const { env } = process;
      process.exitCode = await runReviewCommand({ ...flags, paths }, process.cwd(), env, getLocalStateDirectory(env));
    });
}

function collectReportOption(value: string, reports: ReportOutput[] = []): ReportOutput[] {
  const [, name, file] = /^(\w+)=(.+)$/.exec(value) ?? [];
  const format = REPORT_FILE_FORMATS.find((candidate) => candidate === name);
  if (!format || !file)
    throw new InvalidArgumentError(`Expected format=file, where format is one of ${REPORT_FILE_FORMATS.join(", ")}.`);
  return [...reports, { format, file }];
}

/** Returns the exit code. */
export async function runReviewCommand(
  flags: ReviewCommandFlags,
  cwd: string,
  env: Environment,
  localStateDirectory?: string,
): Promise<number> {
  const outputs = [
    ...(flags.output ? [{ flag: "--output", format: flags.format, file: flags.output }] : []),
    ...(flags.report ?? []).map((report) => ({ ...report, flag: "--report" })),
  ];
  // Validates the output paths before any billable model call.
  for (const { flag, file } of outputs) assertFileWritable(flag, file);

  const progress = createProgressReporter(process.stderr);
  const [options, { runReview }] = await Promise.all([
    createRunOptions("review", flags, { cwd, env, listeners: [progress], writeLog: progress.writeLogLine }),
    import("../run/run.ts"),
  ]);
  const transcriptFiles = outputs.flatMap(({ format, file }) => (format === "transcript" ? file : []));
  const result = await recordTranscript(transcriptFiles, { ...options, localStateDirectory }, runReview);

  for (const { format, file } of outputs)
    if (format !== "transcript")
      writeOutputFile(file, await renderReport(format, result, { color: false, excerpts: false, width: 120 }));
  if (!flags.output) {
    const { isTTY = false, columns } = process.stdout;
    await writeStdout(
      await renderReport(flags.format, result, {
        color: isTTY && !env.NO_COLOR,
        excerpts: isTTY,
        width: columns || 120,
      }),
    );
  }
  return result.exitCode;
}
