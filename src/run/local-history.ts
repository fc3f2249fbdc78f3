// Gives a local review the stored state that a merge request keeps in its comments.

import manifest from "../../package.json" with { type: "json" };
import type { Config } from "../config/schema.ts";
import { packPrivateObjects, unpackPrivateObjects } from "../git/private-objects.ts";
import { readFileFollowingLink } from "../git/snapshot.ts";
import { EMPTY_STATE, type StoredState } from "../history/state.ts";
import { isOpenModelFinding } from "../history/static-findings.ts";
import type { Subject } from "../host/host.ts";
import { isReviewRequired, type PendingWork } from "../planning/pending-work.ts";
import { readAllBuiltInPrompts } from "../prompts/library.ts";
import type { Review } from "../report/review.ts";
import type { RunResult } from "../result/run-result.ts";
import { maskFreeText } from "../secrets/free-text.ts";
import { getErrorMessage } from "../util/errors.ts";
import { computeShortHash } from "../util/hash.ts";
import { formatCount } from "../util/text.ts";
import { LocalStateStore } from "./local-state-store.ts";
import type { ReviewInputs } from "./review-inputs.ts";
import type { RunContext } from "./run-context.ts";

/** The settings that cannot change what a completed review finds. Any other setting is part of the key. */
const NEUTRAL_SETTINGS = new Set<string>([
  "gate",
  "approve",
  "threads",
  "budget",
  "timeouts",
  "prices",
  "concurrency",
  "bot_users",
] satisfies (keyof Config)[]);

export interface LocalHistory {
  /** Empty on the first run, and with `--full`. */
  state: StoredState;
  /** Stores `result.state`, and returns the review to show. A failure to store it becomes a notice. */
  storeResult(result: RunResult, work: PendingWork): Promise<Review>;
}

/** Returns undefined unless the run keeps a local state. */
export async function openLocalHistory(
  run: RunContext,
  { localStateKey }: Subject,
  inputs: ReviewInputs,
): Promise<LocalHistory | undefined> {
  const { workspace, localStateDirectory, flags, masker } = run;
  if (!localStateDirectory || !localStateKey) return undefined;
  const { repository } = workspace;
  const [workTree, key] = await Promise.all([
    workspace.query(["rev-parse", "--show-toplevel"]),
    localStateKey().then((subjectKey) => computeStateKey(run, subjectKey, inputs)),
  ]);
  const store = new LocalStateStore(localStateDirectory, workTree);
  const entry = flags.full ? undefined : await store.readEntry(key);
  if (entry?.pack) await unpackPrivateObjects(repository, Buffer.from(entry.pack, "base64"));

  async function writeState(state: StoredState): Promise<void> {
    const trees = new Set(state.findings.filter(isOpenModelFinding).flatMap(({ raisedAt }) => raisedAt ?? []));
    // A pack cannot be masked. Without it, a fix is detected from the stored line hashes.
    const pack = trees.size > 0 && !inputs.hasSecrets ? await packPrivateObjects(repository, [...trees]) : undefined;
    // `budget.mr_usd` does not limit local reviews, so no spend is stored.
    const storedState = maskFreeText({ ...state, spentUsd: 0, runs: undefined, remoteConfig: undefined }, masker);
    await store.writeEntry(key, { state: storedState, pack: pack?.toString("base64") });
  }

  return {
    state: entry?.state ?? EMPTY_STATE,
    async storeResult({ review, state }, work) {
      const notices = [...review.notices, ...listReuseNotices(inputs, work)];
      try {
        if (isReviewRequired(work) || (entry && entry.state.head !== state.head)) await writeState(state);
        else if (entry) await store.touchEntry(key);
      } catch (error) {
        notices.push(
          `The review could not be stored, so the next one will repeat it (${getErrorMessage(error)}). Set XDG_CACHE_HOME to a writable directory outside the work tree.`,
        );
      }
      return { ...review, notices, settled: review.settled.filter(({ justNow }) => justNow) };
    },
  };
}

/** Returns a notice if some of the change is not reviewed again because a local state covers it. */
export function listReuseNotices({ change }: ReviewInputs, work: PendingWork): string[] {
  const fileCount = change.reviewable.length;
  const reusedCount = fileCount - work.unreviewedParts.length;
  if (work.previousState.patch === "" || reusedCount === 0) return [];
  const subject = isReviewRequired(work)
    ? `The results for ${reusedCount} of ${formatCount(fileCount, "file")} are`
    : "All results are";
  return [`${subject} from an earlier run. Pass --full to review everything again.`];
}

/**
 * Everything here selects a separate state, so neither coverage nor findings carry over when it changes. That includes
 * the base: once it contains a defect, a full review no longer reports that defect.
 */
async function computeStateKey({ flags }: RunContext, subjectKey: string, inputs: ReviewInputs): Promise<string> {
  const { config, providers, revisions, agentSelection, selectedPaths } = inputs;
  const policyPaths = (await inputs.policy.paths()).filter((path) => path.toLowerCase().startsWith(".assize/"));
  const keyParts = [
    [manifest.version, subjectKey, revisions.base, selectedPaths],
    [flags.tier, flags.profile, flags.focus, flags.lint],
    Object.entries(config).filter(([name]) => !NEUTRAL_SETTINGS.has(name)),
    providers.map(({ apiKey: _apiKey, headers: _headers, ...provider }) => provider),
    [readAllBuiltInPrompts(), agentSelection.sharedPrompt],
    await Promise.all(policyPaths.map(async (path) => [path, await readFileFollowingLink(inputs.policy, path)])),
  ];
  return computeShortHash(32, JSON.stringify(keyParts));
}
