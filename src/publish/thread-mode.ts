import type { MergeRequest } from "../host/host.ts";
import type { Review } from "../report/review.ts";

/**
 * `blocking`: open findings have open threads, and a user cannot resolve a critical one.
 * `advisory`: open findings have threads, which any user may resolve.
 * `resolved`: no thread is opened and every one is resolved, because an open thread could block the merge.
 */
export type ThreadMode = "blocking" | "advisory" | "resolved";

export async function selectThreadMode(mergeRequest: MergeRequest, { gate, verdict }: Review): Promise<ThreadMode> {
  if (verdict === "overridden") return "resolved";
  if (gate !== "advisory") return "blocking";
  // A trial must never block a merge, so an unknown setting counts as enabled.
  const canThreadsBlock = (await mergeRequest.requiresResolvedThreads?.().catch(() => true)) ?? true;
  return canThreadsBlock ? "resolved" : "advisory";
}
