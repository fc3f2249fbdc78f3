import type { Review } from "../report/review.ts";
import type { Masker } from "../secrets/masker.ts";
import { TranscriptRecorder } from "./recorder.ts";
import type { JobTranscript } from "./transcript.ts";

/** Records each review of a job separately, because task ids, files and findings are meaningful only within one. */
export class JobRecorder {
  readonly #recorders: TranscriptRecorder[] = [];

  startReview(): TranscriptRecorder {
    const recorder = new TranscriptRecorder();
    this.#recorders.push(recorder);
    return recorder;
  }

  /** `result` is the job's: the one that a recorder has recorded, or why the last review has none. */
  async buildTranscript(result: Review | { abortReason: string }, masker: Masker): Promise<JobTranscript> {
    const main =
      this.#recorders.find(({ review }) => review === result) ?? this.#recorders.at(-1) ?? new TranscriptRecorder();
    const transcript = await main.buildTranscript(result, masker);
    const otherReviews = await Promise.all(
      this.#recorders.flatMap((recorder) =>
        recorder !== main && recorder.review ? recorder.buildTranscript(recorder.review, masker) : [],
      ),
    );
    return otherReviews.length > 0 ? { ...transcript, otherReviews } : transcript;
  }
}
