import { stringifySafeJson } from "../report/plain-text.ts";
import type { Review } from "../report/review.ts";
import type { RunOptions } from "../run/options.ts";
import { getErrorMessage } from "../util/errors.ts";
import { addShutdownTask } from "../util/shutdown.ts";
import { writeOutputFile } from "./output.ts";

/** Calls `runReview`, and writes its transcript to each of `files`, also if it throws or a signal ends the process. */
export async function recordTranscript(
  files: string[],
  options: RunOptions,
  runReview: (options: RunOptions) => Promise<Review>,
): Promise<Review> {
  if (files.length === 0) return runReview(options);
  const { JobRecorder } = await import("../explain/job-recorder.ts");
  const recorder = new JobRecorder();
  /** Never rejects: the review's exit code must not depend on its transcript. */
  async function writeTranscript(result: Review | { abortReason: string }): Promise<void> {
    try {
      const text = stringifySafeJson(await recorder.buildTranscript(result, options.masker), 0);
      for (const file of files) writeOutputFile(file, text);
    } catch (error) {
      options.log.warn({ error: getErrorMessage(error) }, "The transcript could not be written");
    }
  }

  using _shutdownTask = addShutdownTask(() => writeTranscript({ abortReason: "A signal cancelled the run." }));
  const review = await runReview({ ...options, jobRecorder: recorder }).catch(async (error) => {
    await writeTranscript({ abortReason: getErrorMessage(error) });
    throw error;
  });
  await writeTranscript(review);
  return review;
}
