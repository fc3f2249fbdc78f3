import type { Change, FileReason } from "../change/change.ts";
import type { Config } from "../config/schema.ts";
import type { Finding } from "../findings/finding.ts";
import { COMMIT_RANGE_LIMITS, type Commit, listCommits, readRecordedParents } from "../git/commit-range.ts";
import type { Workspace } from "../git/workspace.ts";
import type { StoredState } from "../history/state.ts";
import type { Revisions } from "../host/host.ts";
import { COMMIT_MESSAGE_PATH, scanCommits } from "../secrets/commit-scan.ts";
import type { Masker } from "../secrets/masker.ts";
import { ReviewError } from "../util/errors.ts";
import { globMatcher } from "../util/glob.ts";
import { formatTruncatedList } from "../util/text.ts";

/** The `file` under which an incomplete scan is listed as not reviewed. */
const COMMIT_HISTORY_PATH = "commit history";
const FULL_DEPTH = 2 ** 31 - 1;
const FETCH_DEPTHS = [50, 1000, FULL_DEPTH];
const SHALLOW_CLONE_CAUSE =
  "the clone is shallow and the missing commits could not be fetched; run git fetch --unshallow (on GitLab, set GIT_DEPTH: 0)";
const SIZE_LIMIT_CAUSE = `it has over ${COMMIT_RANGE_LIMITS.commits.toLocaleString("en")} commits or ${COMMIT_RANGE_LIMITS.bytes / 1e6} MB of changes; squash or split it`;

/** Scans the commits from `base` to the tip for secrets. `gaps` makes the review incomplete. */
export async function findCommitSecrets(
  { workspace, masker }: { workspace: Workspace; masker: Masker },
  { base, head, tip = head }: Revisions,
  diffFindings: Finding[],
  allowedGlobs: string[] = [],
): Promise<{ findings: Finding[]; gaps: FileReason[]; notices: string[] }> {
  if (base === tip) return { findings: [], gaps: [], notices: [] };
  const { repository } = workspace;
  async function scanRange(commits: Commit[]) {
    const input = { repository, base, head, commits, diffFindings, masker, isAllowedPath: globMatcher(allowedGlobs) };
    return scanCommits(input).catch(async () => {
      await workspace.prefetchCommitBlobs(base, tip);
      return scanCommits(input);
    });
  }

  try {
    let range = await loadCommitRange(workspace, base, tip);
    let result = await scanRange(range.commits);
    // A shallow history of `base` can make merged commits of the target branch look like the author's.
    const hasMerge = range.commits.some(({ parents }) => parents.length > 1);
    if (result.findings.length > 0 && hasMerge && (await workspace.deepenHistory([base, tip], FULL_DEPTH))) {
      range = await loadCommitRange(workspace, base, tip);
      result = await scanRange(range.commits);
    }
    const { findings, oversizedPaths } = result;
    const cause = range.isCutOff ? SHALLOW_CLONE_CAUSE : (range.isTruncated || result.isTruncated) && SIZE_LIMIT_CAUSE;
    const notice = `Earlier versions of these files are too large to scan for secrets: ${formatTruncatedList(oversizedPaths)}.`;
    return { findings, gaps: cause ? [createGap(cause)] : [], notices: oversizedPaths.length > 0 ? [notice] : [] };
  } catch (error) {
    if (!(error instanceof ReviewError)) throw error;
    return { findings: [], gaps: [createGap(`${error.message}; use a full clone`)], notices: [] };
  }
}

/** Returns the earlier findings that an incomplete scan may have missed, so that they are not closed as fixed. */
export function listUnscannedFindings(
  { change, staticFindings, config }: { change: Change; staticFindings: Finding[]; config: Config },
  state: StoredState,
): Finding[] {
  if (!change.unreadable.some(({ file }) => file === COMMIT_HISTORY_PATH)) return [];
  const isAllowedPath = globMatcher(config.allow_secrets);
  return state.findings
    .filter(({ reviewer, status }) => reviewer === "secrets" && status === "open")
    .filter(({ file }) => file === COMMIT_MESSAGE_PATH || !isAllowedPath(file))
    .map((finding) => ({ ...finding, id: finding.foundAs?.id ?? finding.id, startLine: null, endLine: null }))
    .filter(({ id }) => !staticFindings.some((finding) => finding.id === id));
}

function createGap(cause: string): FileReason {
  return { file: COMMIT_HISTORY_PATH, reason: `it was not completely scanned for secrets: ${cause}` };
}

/** Deepens a shallow clone until the range has no commit at its boundary. `isCutOff` is true if that failed. */
async function loadCommitRange(workspace: Workspace, base: string, tip: string) {
  const { repository } = workspace;
  for (let attempt = 0; ; attempt++) {
    const range = await listCommits(repository, base, tip);
    const parentlessCommits = range.commits.filter(({ parents }) => parents.length === 0);
    const hiddenParents = await Promise.all(parentlessCommits.map(({ id }) => readRecordedParents(repository, id)));
    // A single commit on `base` needs no fetch: its patch is the diff.
    if (range.commits.length === 1 && hiddenParents[0]?.join() === base) return { ...range, isCutOff: false };
    const depth = FETCH_DEPTHS[attempt];
    // A true root commit is also a reason to fetch, because the missing history of `base` may contain it.
    if (parentlessCommits.length > 0 && depth && (await workspace.deepenHistory([base, tip], depth))) continue;
    // Without its parents, a boundary commit would appear to add every file.
    const boundaryCommits = new Set(parentlessCommits.filter((_, index) => hiddenParents[index]?.length));
    const commits = range.commits.filter((commit) => !boundaryCommits.has(commit));
    return { ...range, commits, isCutOff: boundaryCommits.size > 0 };
  }
}
