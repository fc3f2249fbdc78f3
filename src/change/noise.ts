import { posix } from "node:path";
import type { FileDiff } from "../git/diff.ts";
import type { Repository } from "../git/repository.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { globMatcher } from "../util/glob.ts";
import { createBlobPrefixReader } from "./binary.ts";
import { isBinaryCode, isMediaFile } from "./binary-formats.ts";
import { hasGeneratedMarker, isBundle, isMinified, isSourceMap, isStyleSheet } from "./content.ts";
import { createReferenceFinder, listModuleNames } from "./file-references.ts";
import { loadLinguistGeneratedMatcher } from "./linguist.ts";
import {
  createFileNameMatcher,
  isDependencyList,
  isDocumentation,
  isLockFile,
  isManifest,
  isMigration,
  isProgramFile,
  isSourceFile,
  isTestFile,
} from "./paths.ts";

export interface NoiseClassification {
  /** Why the file's content is skipped; undefined if it needs review. */
  reason?: string;
  /** The skipped content may be executable code. */
  hasUnreviewedCode?: boolean;
  /** The content can run and the trusted branch does not exempt it, so the file is missed unless it is reviewed. */
  isReviewRequired?: boolean;
  /** What to review instead of skipping it, if its size allows. `deletion` is a one-line summary. */
  fallback?: "diff" | "content" | "deletion";
  /** It has a lock file's name. `executed`: other code runs it, so a summary is not sufficient. */
  lockFile?: "data" | "executed";
}

/** A licence may precede the marker in a file whose name also says that it is generated. */
const HEADER_LINE_COUNTS = { anyFile: 5, generatedName: 50 };
const FILE_NAME_RULES: { reason: string; matches(path: string): boolean; isGenuine(text: string): boolean }[] = [
  { reason: "minified", matches: createFileNameMatcher("*.min.{js,mjs,cjs,css}"), isGenuine: isMinified },
  { reason: "source map", matches: createFileNameMatcher("*.{js,mjs,cjs,css,ts}.map"), isGenuine: isSourceMap },
  { reason: "generated", matches: createFileNameMatcher("*.bundle.js"), isGenuine: isBundle },
  {
    reason: "generated",
    matches: createFileNameMatcher([
      "*.{pb.go,pb.cc,pb.h,g.dart,freezed.dart}",
      "*_pb2{,_grpc}.{py,pyi}",
      "zz_generated*.go",
    ]),
    isGenuine: (text) => hasGeneratedMarker(text, HEADER_LINE_COUNTS.generatedName),
  },
];
const DATA_FILE_PATTERN = /\.(map|css|md|txt|json|jsonl|csv|tsv|xml|svg|snap|po|pot|log|golden)$/;
/** A build compiles these files without any other file naming them. */
const IMPLICITLY_LOADED_FILE_PATTERN = /\.(go|java|kt|scala|cs|swift|cc)$/;
const LINGUIST_REASON = "marked as generated in .gitattributes";
const EXECUTABLE_MODE = "100755";

export interface NoiseRules {
  ignore: string[];
  isSensitive(path: string): boolean;
  repository: Repository;
  base: Snapshot;
  head: Snapshot;
  policy: Snapshot;
}

/**
 * Returns a function that classifies a file as noise. Markers and attributes must predate the change, path rules must
 * match both `path` and `oldPath`, and the content must be what the name claims, so a change cannot exempt its own files.
 */
export async function createNoiseClassifier(
  rules: NoiseRules,
): Promise<(file: FileDiff) => Promise<NoiseClassification>> {
  const { base, head } = rules;
  const isIgnored = globMatcher(rules.ignore);
  const linguistMatchers = await Promise.all([base, rules.policy].map(loadLinguistGeneratedMatcher));
  const findReferences = createReferenceFinder(head);
  const readBlobPrefix = createBlobPrefixReader(rules.repository);
  const binarySources = { readBlobPrefix, findReferences };
  const exclusionMatchers = [isIgnored, ...linguistMatchers];
  const skippedPathMatchers = [isLockFile, isMediaFile, ...FILE_NAME_RULES.map(({ matches }) => matches)];

  /** Returns the reason if `ignore` or the trusted attributes exclude the file. */
  function getExclusionReason(paths: string[]): string | undefined {
    if (paths.some(rules.isSensitive)) return undefined;
    if (paths.every(isIgnored)) return "ignored by the configuration";
    // Many repositories mark their lock files as generated only to collapse them in the host's diff view.
    if (paths.some(isNeverGenerated) || paths.every(isLockFile)) return undefined;
    const isMarked = linguistMatchers.every((matches) => paths.every(matches));
    return isMarked ? LINGUIST_REASON : undefined;
  }

  /** Whether a file whose format is data is run as code. */
  async function isExecuted({ path, status }: FileDiff, canParse: () => Promise<boolean> | boolean) {
    if (status === "deleted") return false;
    const references = await findReferences(path);
    return references.has("execution") || (references.has("import") && !path.endsWith(".json") && (await canParse()));
  }

  async function isLoaded(path: string): Promise<boolean> {
    if (IMPLICITLY_LOADED_FILE_PATTERN.test(path)) {
      const extension = posix.extname(path);
      return (await head.paths()).some((otherPath) => otherPath !== path && otherPath.endsWith(extension));
    }
    const names = DATA_FILE_PATTERN.test(path) ? [posix.basename(path)] : listModuleNames(path);
    const references = await Promise.all(names.map((name) => findReferences(path, name)));
    return references.some(({ size }) => size > 0);
  }

  /**
   * Minified and generated code is easy to imitate, so it must be reviewed whenever other code can reach it. If
   * `isExempt`, the trusted branch declares the file generated, and it may pass unread if it is too large.
   */
  async function classifyByUsage(file: FileDiff, reason: string, isExempt: boolean): Promise<NoiseClassification> {
    const { path, oldPath, status, binary, hunks } = file;
    if (status === "deleted") return { reason, fallback: (await isLoaded(path)) ? "deletion" : undefined };
    const canParse = async () => !(path.endsWith(".css") && isStyleSheet((await head.read(path)) ?? ""));
    const isReachable = canExecuteFile(file)
      ? file.newMode === EXECUTABLE_MODE || (await isLoaded(path))
      : await isExecuted(file, canParse);
    const needsReview = isReachable || (status === "renamed" && (await isLoaded(oldPath)));
    if (needsReview && !isExempt) return { reason, isReviewRequired: true, fallback: "diff" };
    return {
      reason,
      hasUnreviewedCode: (binary || hunks.length > 0) && (isReachable || canExecuteFile(file)),
      fallback: needsReview && !binary ? "diff" : undefined,
    };
  }

  /** A name without its extension is often a common word, so it counts only in an import or a command. */
  async function isBinaryLoaded(path: string): Promise<boolean> {
    const [byName, byStem] = await Promise.all([findReferences(path), findReferences(path, posix.parse(path).name)]);
    return byName.size > 0 || byStem.has("import") || byStem.has("execution");
  }

  async function classifyBinaryFile(file: FileDiff): Promise<NoiseClassification> {
    const { path, status } = file;
    const reason = "binary";
    // A minified or generated file that is too large for a diff has `binary` set.
    if (status === "deleted")
      return isProgramFile(path) && !isIgnored(path) ? classifyByUsage(file, reason, false) : { reason };
    const isMarked = linguistMatchers.every((matches) => matches(path));
    if (isIgnored(path) || (isMarked && !isMediaFile(path)) || !(await isBinaryCode(file, binarySources)))
      return { reason, hasUnreviewedCode: canExecuteFile(file) };
    const isReviewRequired = !isMarked && (file.newMode === EXECUTABLE_MODE || (await isBinaryLoaded(path)));
    return { reason, hasUnreviewedCode: true, isReviewRequired, fallback: "content" };
  }

  async function classifyGeneratedFile(file: FileDiff): Promise<NoiseClassification> {
    const { path, oldPath, status } = file;
    const text = (await (status === "deleted" ? base : head).read(path)) ?? "";
    const rule = FILE_NAME_RULES.find(({ matches }) => matches(path) && matches(oldPath));
    const hasHeader = (content: string | undefined) =>
      hasGeneratedMarker(content, HEADER_LINE_COUNTS[rule ? "generatedName" : "anyFile"]);
    if (!(rule ? rule.isGenuine(text) : hasHeader(text))) return {};
    const hadHeader = status !== "added" && hasHeader(await base.read(oldPath));
    if (!rule && !hadHeader) return {};
    // The author chooses the merge base, so a header that the trusted branch has since removed does not count.
    const isExempt = hadHeader && hasHeader((await rules.policy.read(oldPath)) ?? text);
    return classifyByUsage(file, rule?.reason ?? "generated", isExempt);
  }

  /** Whether a rename or a mode change makes code of content that no reviewer has read, such as `logo.png` to `run.js`. */
  async function exposesSkippedContent(file: FileDiff): Promise<boolean> {
    const { path, oldPath, status, oldMode, newMode } = file;
    const hasBecomeExecutable = oldMode !== newMode && newMode !== "100644";
    if (status === "added" || status === "deleted" || (path === oldPath && !hasBecomeExecutable)) return false;
    const oldMatchers = [...skippedPathMatchers, ...exclusionMatchers].filter((matches) => matches(oldPath));
    if (isMediaFile(path) && !hasBecomeExecutable && oldMatchers.length > 0) return isBinaryCode(file, binarySources);
    if (oldMatchers.some((matches) => hasBecomeExecutable || !matches(path))) return true;
    const hasNewType = hasBecomeExecutable || posix.extname(path) !== posix.extname(oldPath);
    if (hasNewType && hasGeneratedMarker(await base.read(oldPath), HEADER_LINE_COUNTS.anyFile)) return true;
    if (file.hunks.length > 0 || file.binary) return false;
    // Git does not report whether a file with unchanged content is binary.
    if (oldMatchers.length === 0) return hasNewType && hasNulByte(file);
    if (posix.basename(path) === posix.basename(oldPath)) return false;
    return canExecuteFile(file) || isExecuted(file, () => true);
  }

  async function hasNulByte({ newBlob }: FileDiff): Promise<boolean> {
    return (await readBlobPrefix(newBlob)).includes(0);
  }

  async function classifyExposedContent(file: FileDiff): Promise<NoiseClassification> {
    const isRun = await isExecuted(file, () => true);
    const isCode = (await hasNulByte(file))
      ? await isBinaryCode(file, binarySources)
      : !DATA_FILE_PATTERN.test(file.path);
    return {
      reason: "its content was never reviewed",
      fallback: "content",
      hasUnreviewedCode: isRun || canExecuteFile(file),
      isReviewRequired: isCode || (isRun && DATA_FILE_PATTERN.test(file.path)),
    };
  }

  return async (file) => {
    const paths = [file.path, file.oldPath];
    const hasContentChange = file.binary || file.hunks.length > 0;
    const hasLockFileName = isLockFile(file.path);
    // At this point a source file has `binary` set only if it is too large or is not text.
    if (file.binary && (file.status === "deleted" || !(hasLockFileName || paths.some(isSourceFile))))
      return classifyBinaryFile(file);
    const reason = getExclusionReason(paths);
    if (reason === LINGUIST_REASON) return classifyByUsage(file, reason, true);
    if (reason) return { reason, hasUnreviewedCode: hasContentChange && !hasLockFileName && canExecuteFile(file) };
    if (file.binary) return {};

    const isExposed = await exposesSkippedContent(file);
    const classification = isExposed ? await classifyExposedContent(file) : {};
    if (hasLockFileName && (hasContentChange || isExposed || !isLockFile(file.oldPath)))
      return { ...classification, lockFile: (await isExecuted(file, () => true)) ? "executed" : "data" };
    if (isExposed || !hasContentChange || paths.some((path) => rules.isSensitive(path) || isNeverGenerated(path)))
      return classification;
    return classifyGeneratedFile(file);
  };
}

function isNeverGenerated(path: string): boolean {
  return [isMigration, isTestFile, isDocumentation, isManifest, isDependencyList].some((matches) => matches(path));
}

function canExecuteFile({ path, status, binary, newMode }: FileDiff): boolean {
  if (status === "deleted") return false;
  return newMode === EXECUTABLE_MODE || !(binary ? isMediaFile(path) : DATA_FILE_PATTERN.test(path));
}
