import { UsageError } from "../util/errors.ts";
import { formatCount } from "../util/text.ts";
import { explainTarget } from "./explain.ts";
import type { Explanation } from "./explanation.ts";
import type { JobTranscript, Transcript } from "./transcript.ts";

interface ExplainedReview {
  transcript: Transcript;
  explanation: Explanation;
}

/** Explains `target` in the review `reviewNumber`, counted from 1, or else in the first review that has `target`. */
export function explainJob(job: JobTranscript, target: string | undefined, reviewNumber?: number): ExplainedReview {
  const reviews = [job, ...(job.otherReviews ?? [])];
  const candidates = reviewNumber === undefined ? reviews : reviews.slice(reviewNumber - 1, reviewNumber);
  let firstError: UsageError | undefined;
  for (const transcript of candidates) {
    try {
      return { transcript, explanation: addReviewList(explainTarget(transcript, target), transcript, reviews) };
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      firstError ??= error;
    }
  }
  throw (
    firstError ??
    new UsageError(
      `--review ${reviewNumber} is out of range: the transcript has ${formatCount(reviews.length, "review")}. Omit --review to list them.`,
    )
  );
}

function addReviewList(explanation: Explanation, current: Transcript, reviews: Transcript[]): Explanation {
  if (reviews.length === 1) return explanation;
  const formatSubject = ({ subject }: Transcript) => subject ?? "a change that could not be opened";
  const items = reviews.flatMap((review, index) =>
    review === current ? [] : { text: `--review ${index + 1}: ${formatSubject(review)} · ${review.title}` },
  );
  return {
    ...explanation,
    summary: [`This is the review of ${formatSubject(current)}.`, ...explanation.summary],
    sections: [...explanation.sections, { title: "Other reviews of this job", items }],
  };
}
