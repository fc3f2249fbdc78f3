import { Command, InvalidArgumentError } from "commander";
import { explainJob } from "../explain/explain-job.ts";
import { renderExplanationPage } from "../explain/page.ts";
import { renderExplanationText } from "../explain/text.ts";
import { parseTranscript } from "../explain/transcript.ts";
import { sanitizeLine } from "../report/plain-text.ts";
import { getErrorMessage, UsageError } from "../util/errors.ts";
import { assertFileWritable, writeOutputFile, writeStdout } from "./output.ts";

const HELP_TEXT = `
A CI job saves its transcript as an artifact. For a local review, pass --report transcript=FILE to assize review.

Examples:
  assize explain --transcript transcript.json                    an overview of the run
  assize explain f18718ab --transcript transcript.json           why this finding was kept, merged or dropped
  assize explain src/orders.ts:42 --transcript transcript.json   why this line has a finding, or none
  assize explain --transcript transcript.json --html review.html`;

export function createCommand(): Command {
  return new Command("explain")
    .description("show why a review reported, dropped or missed something")
    .argument("[target]", "a finding's id, FILE or FILE:LINE")
    .option("--transcript <file>", "the review's transcript", "assize-reports/transcript.json")
    .option("--review <number>", "which review to explain, if the job had several", parseReviewNumber)
    .option(
      "--html [file]",
      "write a page with a timeline and the conversations, to this file or standard output",
      parseHtmlPath,
    )
    .addHelpText("after", HELP_TEXT)
    .action(runExplainCommand);
}

function parseReviewNumber(value: string): number {
  if (/^[1-9]\d*$/.test(value)) return Number(value);
  throw new InvalidArgumentError("Expected a positive integer, such as 2.");
}

/** Without this check, `--html src/orders.ts` would overwrite the file that it was meant to explain. */
function parseHtmlPath(file: string): string {
  if (/\.html?$/i.test(file)) return file;
  throw new InvalidArgumentError(
    "Expected a file name that ends in .html. Put the id or path to explain before --html.",
  );
}

async function runExplainCommand(
  target: string | undefined,
  { transcript: transcriptFile, review, html }: { transcript: string; review?: number; html?: string | true },
): Promise<void> {
  const job = parseTranscript(await readTranscriptFile(transcriptFile), transcriptFile);
  const { transcript, explanation } = explainJob(job, target, review);
  if (html === undefined) {
    const { isTTY = false, columns } = process.stdout;
    const options = { color: isTTY && !process.env.NO_COLOR, excerpts: isTTY, width: columns || 120 };
    return writeStdout(renderExplanationText(explanation, options));
  }
  const page = renderExplanationPage(transcript, explanation);
  if (html === true) return writeStdout(page);
  assertFileWritable("--html", html);
  writeOutputFile(html, page);
  process.stderr.write(`The page is at ${sanitizeLine(html)}\n`);
}

async function readTranscriptFile(file: string): Promise<string> {
  try {
    return await Bun.file(file).text();
  } catch (error) {
    throw new UsageError(
      `--transcript ${file} cannot be read (${getErrorMessage(error)}). Download transcript.json from the review job's artifacts, or write one with \`assize review --report transcript=FILE\`.`,
    );
  }
}
