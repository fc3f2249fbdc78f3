import { posix } from "node:path";
import pLimit from "p-limit";
import type { Finding } from "../findings/finding.ts";
import { type DiffSide, type FileDiff, splitLines } from "../git/diff.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { extractCellSources } from "../syntax/notebook.ts";
import { computeShortHash } from "../util/hash.ts";
import { findSecrets } from "./detect.ts";
import { isCodeAtOffset } from "./literals.ts";
import { Masker } from "./masker.ts";
import type { AllowedPathMatcher, DetectedSecret } from "./secret.ts";

interface LocatedSecret extends DetectedSecret {
  /** The text of each range. */
  values: string[];
  line: number;
}

/** One side of a changed file. */
interface ScannedFileVersion {
  path: string;
  text: string;
  secrets: LocatedSecret[];
}

/** Compressed formats, in which secrets cannot be detected. */
export const COMPRESSED_FILE_PATTERN =
  /\.(?:png|jpe?g|gif|webp|avif|ico|woff2?|mp[34]|mov|webm|ogg|zip|jar|t?gz|bz2|xz|zst|7z|pdf)$/i;
const MAX_CONCURRENT_BINARY_FILES = 4;
const MAX_SEARCH_FILES = 200;
const MAX_QUOTE_LENGTH = 1000;

/**
 * Masks the hunks as `Masker.maskAllSecrets` masks whole files, and reports each secret that is not in the base.
 * A secret in an allowed path is not reported, and does not count as being in the base.
 * `hasSecrets` is true if a changed file has a secret at head, reported or not.
 * Registers the detected secrets with `masker`, so call it before masking anything else.
 */
export async function maskChange(
  files: FileDiff[],
  unmaskedSnapshots: { head: Snapshot; base: Snapshot },
  masker: Masker,
  isAllowedPath: AllowedPathMatcher = () => false,
): Promise<{ files: FileDiff[]; findings: Finding[]; hasSecrets: boolean }> {
  async function scanFileVersions(file: FileDiff) {
    // Detection depends on the file type, so a rename from `.env` to `env.js` could unmask a secret.
    const isPlainRename =
      posix.basename(file.path) === posix.basename(file.oldPath) &&
      isAllowedPath(file.path) === isAllowedPath(file.oldPath);
    const [head, base] = await Promise.all([
      scanFileVersion(file, "new", unmaskedSnapshots.head, isPlainRename),
      scanFileVersion(file, "old", unmaskedSnapshots.base, isPlainRename),
    ]);
    return { file, head, base };
  }
  const limitConcurrency = pLimit(MAX_CONCURRENT_BINARY_FILES);
  const scannedFiles = await Promise.all(
    files.map((file) => (file.binary ? limitConcurrency(scanFileVersions, file) : scanFileVersions(file))),
  );
  const headVersions = scannedFiles.map(({ head }) => head);
  const baseVersions = scannedFiles.map(({ base }) => base);
  registerSecrets([...headVersions, ...baseVersions], masker);
  const preexistingValues = await findPreexistingSecretValues(
    headVersions,
    baseVersions,
    unmaskedSnapshots.base,
    isAllowedPath,
  );

  const results = await Promise.all(
    scannedFiles.map(async ({ file, head, base }) => {
      const [maskedHeadLines, maskedBaseLines] = await Promise.all([
        computeMaskedLines(head, masker),
        computeMaskedLines(base, masker),
      ]);
      const hunks = file.hunks.map((hunk) => ({
        ...hunk,
        lines: hunk.lines.map((line) => {
          const text = line.kind === "removed" ? maskedBaseLines.get(line.oldLine) : maskedHeadLines.get(line.newLine);
          return text === undefined ? line : { ...line, text };
        }),
      }));
      const addedSecrets = head.secrets.filter(
        (secret) => !isAllowedPath(file.path) && !secret.values.every((value) => preexistingValues.has(value)),
      );
      // Quotes are sent to reviewers, so they must not contain notebook outputs.
      const cellSources = addedSecrets.length > 0 ? await extractCellSources(head.text, head.path) : undefined;
      const quotableLines = cellSources
        ? await computeMaskedLines({ ...head, text: cellSources }, masker)
        : maskedHeadLines;
      const findings = [...Map.groupBy(addedSecrets, (secret) => secret.values.join("")).values()].flatMap(([first]) =>
        first ? createSecretFinding(first, file, quotableLines.get(first.line) ?? "") : [],
      );
      return { file: { ...file, hunks }, findings };
    }),
  );
  return {
    files: results.map(({ file }) => file),
    findings: results.flatMap(({ findings }) => findings),
    hasSecrets: headVersions.some(({ secrets }) => secrets.length > 0),
  };
}

async function scanFileVersion(
  file: FileDiff,
  side: DiffSide,
  snapshot: Snapshot,
  isPlainRename: boolean,
): Promise<ScannedFileVersion> {
  const path = side === "new" ? file.path : file.oldPath;
  const isAbsent = file.status === (side === "new" ? "deleted" : "added");
  const shouldSkipScan =
    file.hunks.length === 0 && ((!file.binary && isPlainRename) || COMPRESSED_FILE_PATTERN.test(path));
  const text = isAbsent || shouldSkipScan ? "" : ((await snapshot.read(path)) ?? reconstructTextFromHunks(file, side));
  let line = 1;
  let offset = 0;
  const secrets = (await findSecrets(text, path)).map((secret) => {
    for (const start = secret.ranges[0]?.start ?? 0; offset < start; offset++) if (text[offset] === "\n") line++;
    return { ...secret, line, values: secret.ranges.map(({ start, end }) => text.slice(start, end)) };
  });
  // A binary file has no lines to mask, so discard its text to save memory.
  return { path, text: file.binary ? "" : text, secrets };
}

/** For a file that is too large to load: returns the lines in its hunks, at their original line numbers. */
function reconstructTextFromHunks(file: FileDiff, side: DiffSide): string {
  const lines: string[] = [];
  for (const line of file.hunks.flatMap((hunk) => hunk.lines)) {
    if (line.kind === (side === "new" ? "removed" : "added")) continue;
    lines[(side === "new" ? line.newLine : line.oldLine) - 1] = line.text;
  }
  return lines.join("\n");
}

/** Skips values that also occur as code: `password = "checkMfa2"` must not mask every call of `checkMfa2`. */
function registerSecrets(versions: ScannedFileVersion[], masker: Masker): void {
  const secrets = versions.flatMap((version) => version.secrets);
  const heuristicMasker = createMaskerFromValues(
    secrets.flatMap((secret) => (secret.hasKnownFormat ? [] : secret.values)),
  );
  const valuesUsedAsCode = new Set(
    versions.flatMap(({ path, text, secrets: fileSecrets }) => {
      const startOffsets = new Set(fileSecrets.map((secret) => secret.ranges[0]?.start));
      return heuristicMasker
        .findKnownSecrets(text)
        .filter(({ start }) => !startOffsets.has(start) && isCodeAtOffset(text, start, path))
        .map(({ start, end }) => text.slice(start, end));
    }),
  );
  for (const value of secrets.flatMap((secret) => secret.values))
    if (!valuesUsedAsCode.has(value)) masker.addSecret(value);
}

/** Returns the secret values that already exist in the base, in changed or unchanged files. */
async function findPreexistingSecretValues(
  headVersions: ScannedFileVersion[],
  baseVersions: ScannedFileVersion[],
  base: Snapshot,
  isAllowedPath: AllowedPathMatcher,
): Promise<Set<string>> {
  const collectValues = (versions: ScannedFileVersion[]) =>
    new Set(versions.filter(({ path }) => !isAllowedPath(path)).flatMap(getSecretValues));
  const preexistingValues = collectValues(baseVersions);
  const patterns = [...collectValues(headVersions).difference(preexistingValues)];
  return preexistingValues.union((await searchSecretValues(patterns, base, isAllowedPath)).detectedValues);
}

/** Scans the files that contain one of `values`. If the search fails, none is detected and any may be present. */
export async function searchSecretValues(values: string[], snapshot: Snapshot, isAllowedPath: AllowedPathMatcher) {
  const query = { patterns: values, maxPerFile: 1, limit: MAX_SEARCH_FILES };
  const matches = values.length === 0 ? [] : await snapshot.search(query).catch(() => undefined);
  const detectedValues = new Set<string>();
  const texts: string[] = [];
  for (const { path } of matches ?? []) {
    const text = (await snapshot.read(path)) ?? "";
    texts.push(text);
    if (isAllowedPath(path)) continue;
    for (const { ranges } of await findSecrets(text, path)) {
      for (const { start, end } of ranges) detectedValues.add(text.slice(start, end));
    }
  }
  const isComplete = matches !== undefined && matches.length < MAX_SEARCH_FILES;
  return { detectedValues, mayContain: (value: string) => !isComplete || texts.some((text) => text.includes(value)) };
}

function getSecretValues(version: ScannedFileVersion): string[] {
  return version.secrets.flatMap((secret) => secret.values);
}

export function createMaskerFromValues(values: string[]): Masker {
  const masker = new Masker();
  for (const value of values) masker.addSecret(value);
  return masker;
}

/** Returns the lines that masking modifies, keyed by line number. */
async function computeMaskedLines({ text, path }: ScannedFileVersion, masker: Masker): Promise<Map<number, string>> {
  const maskedText = await masker.maskAllSecrets(text, path);
  if (maskedText === text) return new Map();
  const lines = splitLines(text);
  return new Map(splitLines(maskedText).flatMap((line, index) => (line === lines[index] ? [] : [[index + 1, line]])));
}

export function computeSecretFindingId(path: string, values: string[]): string {
  return computeShortHash(8, "secrets", path, values.join(""));
}

function createSecretFinding(secret: LocatedSecret, file: FileDiff, maskedLine: string): Finding {
  const line = file.hunks.length > 0 ? secret.line : null;
  return {
    id: computeSecretFindingId(file.path, secret.values),
    severity: secret.hasKnownFormat ? "critical" : "warning",
    category: "security",
    reviewer: "secrets",
    file: file.path,
    side: "new",
    startLine: line,
    endLine: line,
    headline: `${secret.name} committed to the repository`,
    explanation: `${secret.hasKnownFormat ? "Revoke it" : "If this value is real, revoke it"} and issue a new one: it stays in the git history even after the line is removed. Read the new one from the environment or a secret store. For a test key, first merge its path into \`allow_secrets\` in \`.assize.yml\`.`,
    quote: line === null ? "" : maskedLine.slice(0, MAX_QUOTE_LENGTH),
    verification: "confirmed",
    evidence: [],
  };
}
