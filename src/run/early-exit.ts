// The checks that can end a run before the change is loaded.

import { assignHunkIds } from "../change/hunks.ts";
import { mergeLayers } from "../config/layers.ts";
import type { Config } from "../config/schema.ts";
import { computePatchId } from "../history/baseline.ts";
import { type BreakGlassResult, findBreakGlassOverride } from "../history/break-glass.ts";
import type { ReviewHistory } from "../history/record.ts";
import type { Subject, Version } from "../host/host.ts";
import type { EarlyExit } from "../result/unreviewed-result.ts";
import { maskAndTruncate } from "../secrets/mask-comment.ts";
import { getErrorMessage } from "../util/errors.ts";
import { memoizeByIdentity } from "../util/memoize.ts";
import { findStoredGate } from "./remote-config.ts";
import { getStrictestGate, type RunContext, readPolicy } from "./run-context.ts";

const MAX_REASON_CHARACTERS = 300;

/** Requires neither the policy nor a provider. If the lookup of a comment author's role fails, the review proceeds. */
export async function checkBreakGlass(
  run: RunContext,
  subject: Subject,
  { mergeRequest, record }: ReviewHistory,
): Promise<BreakGlassResult & { override?: EarlyExit }> {
  const getPatchId = memoizeByIdentity(async (version: Version) => {
    if (!(await mergeRequest.fetchVersion(version))) return undefined;
    const files = await run.workspace.repository.diffRevisions(version.base, version.head);
    return computePatchId(files.map((file) => ({ ...file, hunks: assignHunkIds(file) })));
  });
  async function isSamePatch(earlier: Version, current: Version): Promise<boolean> {
    const [earlierId, currentId] = [await getPatchId(earlier), await getPatchId(current)];
    if (earlierId && currentId) return earlierId === currentId;
    // Only a fallback: the host's patch id ignores whitespace, which is significant in some languages.
    return earlier.patchId !== undefined && earlier.patchId === current.patchId;
  }
  const {
    by: username,
    rejections,
    ...result
  } = await findBreakGlassOverride(record, mergeRequest, isSamePatch).catch((error): BreakGlassResult => {
    run.log.warn({ error: getErrorMessage(error) }, "A break glass comment could not be checked");
    return { overrides: [], rejections: [] };
  });
  const overrides = await Promise.all(
    result.overrides.map(async (override) => ({
      ...override,
      reason: await maskAndTruncate(run.masker, override.reason, MAX_REASON_CHARACTERS),
    })),
  );
  if (username === undefined) return { rejections, overrides };
  return {
    rejections,
    overrides,
    override: { outcome: "overridden", username, config: await loadConfigWithFallback(run, subject) },
  };
}

/** Only the operator's config can exclude a merge request. */
export async function checkExclusion(
  run: RunContext,
  subject: Subject,
  { mergeRequest: { draft, labels, author }, record }: ReviewHistory,
): Promise<EarlyExit | undefined> {
  const { exclude } = run.operatorConfig;
  const label = labels.find((name) => exclude.labels.includes(name));
  const category =
    (exclude.drafts && draft && "drafts") ||
    (label && `merge requests labelled ${label}`) ||
    (exclude.authors.includes(author.username) && `merge requests by ${author.username}`);
  if (!category) return undefined;
  const reason = `The operator excludes ${category} from review.`;
  const config = await loadConfigWithFallback(run, subject);
  // An earlier critical finding blocks under the gate that the remote config set.
  return { outcome: "excluded", reason, config: { ...config, gate: findStoredGate(run, record.state) ?? config.gate } };
}

function loadConfigWithFallback(run: RunContext, subject: Subject): Promise<Config> {
  return readPolicy(run, subject).then(
    ({ layers }) => mergeLayers(layers).config,
    () => ({ ...run.operatorConfig, gate: getStrictestGate(run) }),
  );
}
