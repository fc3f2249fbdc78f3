// Finds secrets that are in the commits of a change but not in its diff.

import type { Finding } from "../findings/finding.ts";
import { COMMIT_RANGE_LIMITS, type Commit, type CommitFilePatch, readCommitPatches } from "../git/commit-range.ts";
import { decodeFileText } from "../git/decode.ts";
import type { Repository } from "../git/repository.ts";
import { createSnapshot } from "../git/snapshot.ts";
import { findSecrets } from "./detect.ts";
import {
  COMPRESSED_FILE_PATTERN,
  computeSecretFindingId,
  createMaskerFromValues,
  searchSecretValues,
} from "./mask-change.ts";
import type { Masker } from "./masker.ts";
import type { AllowedPathMatcher, DetectedSecret } from "./secret.ts";

/** The `file` of a finding in a commit message. */
export const COMMIT_MESSAGE_PATH = "commit message";

interface CommittedSecret extends DetectedSecret {
  values: string[];
  commit: string;
  /** Undefined for a commit message. */
  path?: string;
}

export interface CommitScanInput {
  repository: Repository;
  base: string;
  head: string;
  /** Oldest first. */
  commits: Commit[];
  /** The findings of the scan of the diff, which are not repeated. */
  diffFindings: Finding[];
  masker: Masker;
  isAllowedPath: AllowedPathMatcher;
}

export interface CommitScanResult {
  findings: Finding[];
  /** Whether the content of the commits exceeds `COMMIT_RANGE_LIMITS.bytes`. */
  isTruncated: boolean;
  /** Files with an intermediate version that is too large to load. */
  oversizedPaths: string[];
}

/** Reports each secret once, at the first commit that has it, and registers it with `masker`. */
export async function scanCommits(input: CommitScanInput): Promise<CommitScanResult> {
  const { repository, base, head, commits, diffFindings, masker, isAllowedPath } = input;
  const { secrets, ...limits } = await scanPatches(input);
  for (const { id, message } of commits)
    for (const secret of await detectSecrets(message)) secrets.push({ ...secret, commit: id });

  const reportedIds = new Set(diffFindings.map(({ id }) => id));
  const reportedPaths = [...new Set(diffFindings.map(({ file }) => file))];
  const isAllowed = ({ path }: CommittedSecret) => path !== undefined && isAllowedPath(path);
  const candidates = [...Map.groupBy(secrets, ({ values }) => values.join("")).values()]
    .flatMap((occurrences) => occurrences.find((secret) => !isAllowed(secret)) ?? occurrences.slice(0, 1))
    .filter(({ values }) => !reportedPaths.some((path) => reportedIds.has(computeSecretFindingId(path, values))));
  const candidateValues = candidates.flatMap(({ values }) => values);
  const [inBase, inHead] = await Promise.all([
    searchSecretValues(candidateValues, createSnapshot(repository, base), isAllowedPath),
    searchSecretValues(candidateValues, createSnapshot(repository, head), isAllowedPath),
  ]);
  const newSecrets = candidates.filter(({ values }) => !values.every((value) => inBase.detectedValues.has(value)));
  for (const { values, hasKnownFormat } of newSecrets) {
    // A heuristic match must not mask code: `password = "checkMfa2"` would hide every call of `checkMfa2`.
    for (const value of values) if (hasKnownFormat || !inHead.mayContain(value)) masker.addSecret(value);
  }
  return { findings: newSecrets.filter((secret) => !isAllowed(secret)).map(createCommitFinding), ...limits };
}

async function scanPatches({ repository, head, commits, isAllowedPath }: CommitScanInput) {
  const secrets: CommittedSecret[] = [];
  const oversizedPaths = new Set<string>();
  // Every line that `head` adds is in the diff, so a single-commit change needs no patch.
  const commitIds = commits.flatMap(({ id }) => (id === head ? [] : id));
  if (commitIds.length === 0) return { secrets, isTruncated: false, oversizedPaths: [] };
  const { patches, isTruncated } = await readCommitPatches(repository, commitIds);
  let remainingBytes = COMMIT_RANGE_LIMITS.bytes;

  /** Decodes a file that git treats as binary, such as UTF-16, unless the scan of the diff covers this version. */
  async function decodeBinaryPatch(patch: CommitFilePatch): Promise<CommitFilePatch> {
    const { path, blobs } = patch;
    if (!blobs || /^0+$/.test(blobs.newId) || COMPRESSED_FILE_PATTERN.test(path) || remainingBytes < 0) return patch;
    if ((await repository.readTree(head)).get(path)?.id === blobs.newId) return patch;
    const contents = await Promise.all([blobs.newId, ...blobs.oldIds].map((id) => repository.readBlob(id)));
    if (!contents[0]) oversizedPaths.add(path);
    const [text = "", ...oldTexts] = contents.map((bytes) => (bytes ? decodeFileText(bytes) : ""));
    remainingBytes -= text.length;
    return { path, lines: [{ text, isAdded: true }], removedText: oldTexts.join("\n") };
  }

  for (const { commit, files } of patches) {
    const decodedFiles: CommitFilePatch[] = [];
    for (const file of files) decodedFiles.push(await decodeBinaryPatch(file));
    for (const secret of await findIntroducedSecrets(decodedFiles, isAllowedPath)) secrets.push({ ...secret, commit });
  }
  return { secrets, isTruncated: isTruncated || remainingBytes < 0, oversizedPaths: [...oversizedPaths] };
}

/** Returns the secrets that one commit adds, except those that it only moves or whose line it edits. */
async function findIntroducedSecrets(
  files: CommitFilePatch[],
  isAllowedPath: AllowedPathMatcher,
): Promise<Omit<CommittedSecret, "commit">[]> {
  const secrets: Omit<CommittedSecret, "commit">[] = [];
  for (const { path, lines } of files) {
    // The context lines are scanned too, because they may hold the header of a private key.
    const detections = await detectSecrets(lines.map(({ text }) => text).join("\n"), path);
    if (detections.length === 0) continue;
    const lineMarkers = lines.map(({ text, isAdded }) => (isAdded ? "+" : " ").repeat(text.length)).join("\n");
    for (const secret of detections)
      if (secret.ranges.some(({ start }) => lineMarkers[start] === "+")) secrets.push({ ...secret, path });
  }
  if (secrets.length === 0) return secrets;
  const removedText = files.flatMap((file) => (isAllowedPath(file.path) ? [] : file.removedText)).join("\n");
  const removedValues = new Set(
    createMaskerFromValues(secrets.flatMap(({ values }) => values))
      .findKnownSecrets(removedText)
      .map(({ start, end }) => removedText.slice(start, end)),
  );
  return secrets.filter(({ values }) => !values.every((value) => removedValues.has(value)));
}

async function detectSecrets(text: string, path?: string) {
  return (await findSecrets(text, path)).map((secret) => ({
    ...secret,
    values: secret.ranges.map(({ start, end }) => text.slice(start, end)),
  }));
}

/** The id is that of the diff's finding, so removing the line keeps the thread and any dismissal. */
function createCommitFinding({ name, hasKnownFormat, values, commit, path }: CommittedSecret): Finding {
  const file = path ?? COMMIT_MESSAGE_PATH;
  const shortCommit = commit.slice(0, 8);
  const cause = path
    ? `Commit ${shortCommit} added it. A later change removed it, but anyone who can fetch the branch can still read it.`
    : `Anyone who can fetch the branch can read the message of commit ${shortCommit}.`;
  return {
    id: computeSecretFindingId(file, values),
    severity: hasKnownFormat ? "critical" : "warning",
    category: "security",
    reviewer: "secrets",
    file,
    side: "new",
    startLine: null,
    endLine: null,
    headline: `${name} in ${path ? "" : "the message of "}commit ${shortCommit}`,
    explanation: `${cause} ${hasKnownFormat ? "Rotate it" : "If this value is real, rotate it"}: revoke it and issue a new one. Then rewrite the branch without it, or have this finding dismissed.`,
    quote: "",
    verification: "confirmed",
    evidence: [],
  };
}
