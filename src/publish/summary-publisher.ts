import { decodeMarker } from "../history/markers.ts";
import type { StoredState } from "../history/state.ts";
import { encodeStateWithinLimit } from "../history/truncate-state.ts";
import type { MergeRequest } from "../host/host.ts";
import { renderComment } from "../report/comment.ts";
import type { Review } from "../report/review.ts";
import type { WrittenSummary } from "./conflicts.ts";

/** The minimum fraction of the comment size limit that the state marker leaves for the text. */
const MIN_TEXT_FRACTION = 0.3;
const MARKER_SEPARATOR = "\n\n";

/** Writes the one comment that lists all findings and contains the state marker. Without `commentId`, creates it. */
export async function writeSummary(
  mergeRequest: MergeRequest,
  commentId: string | undefined,
  { review, state }: { review: Review; state: StoredState },
  extraNotices: Iterable<string> = [],
): Promise<WrittenSummary> {
  const { dialect, rerunHint, startsRunOnComment } = mergeRequest;
  const marker = encodeStateWithinLimit(state, dialect.bodyLimit * (1 - MIN_TEXT_FRACTION));
  const text = renderComment(
    { ...review, notices: [...review.notices, ...extraNotices] },
    {
      dialect,
      rerunHint,
      startsRunOnComment,
      maxCharacters: dialect.bodyLimit - marker.length - MARKER_SEPARATOR.length,
    },
  );
  const body = text + MARKER_SEPARATOR + marker;
  if (commentId !== undefined) await mergeRequest.editComment(commentId, body);
  return { id: commentId ?? (await mergeRequest.comment(body)), state: decodeMarker("state", marker) };
}
