import type { Config } from "../config/schema.ts";
import type { Finding } from "../findings/finding.ts";
import { MAX_FILE_BYTES, type Repository } from "../git/repository.ts";
import { createSnapshot, type Snapshot } from "../git/snapshot.ts";
import { maskChange } from "../secrets/mask-change.ts";
import { createMaskedView } from "../secrets/masked-view.ts";
import type { Masker } from "../secrets/masker.ts";
import { globMatcher } from "../util/glob.ts";
import { recoverTextDiffs } from "./binary.ts";
import type { Change, ChangedFile } from "./change.ts";
import { condenseFiles } from "./condense.ts";
import { assignHunkIds, replaceHunkLines } from "./hunks.ts";
import { createNoiseClassifier } from "./noise.ts";
import { isSensitivePath } from "./paths.ts";
import { selectReviewContent } from "./review-content.ts";
import { computeTier } from "./tier.ts";

export interface ChangeSource {
  repository: Repository;
  base: string;
  head: string;
  policy: Snapshot;
  /** Restricts the change to some files. The secret findings still cover all of them. */
  includesPath?(path: string): boolean;
}

/** Loads the masked, classified change, and the findings of the secret scan and the lock file checks. */
export async function loadChange(
  { repository, base, head, policy, includesPath = () => true }: ChangeSource,
  config: Config,
  masker: Masker,
): Promise<{ change: Change; secretFindings: Finding[]; hasSecrets: boolean; lockFileFindings: Finding[] }> {
  const unmaskedSnapshots = { head: createSnapshot(repository, head), base: createSnapshot(repository, base) };
  const diff = await recoverTextDiffs(repository, await repository.diffRevisions(base, head));
  const maskedChange = await maskChange(diff, unmaskedSnapshots, masker, globMatcher(config.allow_secrets));
  const isConfiguredSensitive = globMatcher(config.sensitive);
  const isSensitive = (path: string) => isSensitivePath(path) || isConfiguredSensitive(path);
  // Hunk ids hash the unmasked diff: masking can differ between runs, and a changed secret must change the id.
  const allFiles: ChangedFile[] = maskedChange.files.map((file, index) => ({
    ...file,
    sensitive: [file.path, file.oldPath].some(isSensitive),
    hunks: replaceHunkLines(
      assignHunkIds(diff[index] ?? file),
      file.hunks.flatMap((hunk) => hunk.lines),
    ),
  }));
  const files = allFiles.filter(({ path, oldPath }) => includesPath(path) || includesPath(oldPath));

  const classifyNoise = await createNoiseClassifier({
    ...unmaskedSnapshots,
    repository,
    policy,
    ignore: config.ignore,
    isSensitive,
  });
  const classifiedFiles: Pick<Change, "reviewable" | "skipped" | "unreadable" | "skippedCode"> = {
    reviewable: [],
    skipped: [],
    unreadable: [],
    skippedCode: [],
  };
  const contents = await selectReviewContent(files, classifyNoise, { repository, unmaskedSnapshots, masker });
  for (const [index, file] of files.entries()) {
    const { hunks = [], reason, missedReason, hasUnreviewedCode, isUnparsedLockFile } = contents[index] ?? {};
    if (reason) classifiedFiles.skipped.push({ file: file.path, reason });
    else if (missedReason || hunks.length === 0)
      classifiedFiles.unreadable.push({ file: file.path, reason: missedReason ?? describeUnreadableFile(file) });
    if (hunks.length > 0) classifiedFiles.reviewable.push({ ...file, hunks, isUnparsedLockFile });
    if (hasUnreviewedCode) classifiedFiles.skippedCode.push(file.path);
    // Findings and baselines refer to hunks by id, so `files` must have every id that a reviewer can cover.
    const diffHunkIds = new Set(file.hunks.map(({ id }) => id));
    file.hunks = [...file.hunks, ...hunks.flatMap((hunk) => (diffHunkIds.has(hunk.id) ? [] : { ...hunk, lines: [] }))];
  }

  const touchedPaths = classifiedFiles.reviewable.flatMap((file) => [file.path, file.oldPath]);
  const view = createMaskedView(repository, { base, head }, masker);
  Object.assign(classifiedFiles, await condenseFiles(classifiedFiles, { repository, unmaskedSnapshots, view }));
  return {
    change: {
      files,
      ...view,
      ...classifiedFiles,
      ...computeTier(classifiedFiles.reviewable, touchedPaths.find(isSensitive)),
    },
    secretFindings: maskedChange.findings,
    hasSecrets: maskedChange.hasSecrets,
    lockFileFindings: contents.flatMap(({ findings = [] }) => findings),
  };
}

function describeUnreadableFile({ path }: ChangedFile): string {
  return path.endsWith("bun.lockb")
    ? "it is a binary lock file; convert it with `bun install --save-text-lockfile`, or list it under `ignore`"
    : `it is over ${MAX_FILE_BYTES / 2 ** 20} MB, or is not text; split it, or list it under \`ignore\``;
}
