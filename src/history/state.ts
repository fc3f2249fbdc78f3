import { z } from "zod";
import { findingSchema } from "../findings/finding.ts";

// Format 1 of the state stored in a merge request. Every later release must read it, so add only optional fields.

/** The zero-based index of a location among identical occurrences of its quote, and their count. */
const occurrenceSchema = z.object({ nth: z.number(), of: z.number() });

export const storedFindingSchema = findingSchema.extend({
  /** `withdrawn`: reported in an earlier run, and since refuted or merged. */
  status: z.enum(["open", "fixed", "dismissed", "withdrawn"]),
  /** Why the finding is no longer open. For a dismissal, `by` is the username. */
  reason: z.string().optional(),
  by: z.string().optional(),
  lastingReason: z.string().optional(),
  /** The ids of the hunks that introduced the finding, and the patch id, whose baseline is kept while it is open. */
  origin: z.array(z.string()),
  raisedOn: z.string(),
  /** The paths of those hunks, and the commit. They allow a fix to be detected when the baseline is not stored. */
  originFiles: z.array(z.string()).optional(),
  raisedAt: z.string().optional(),
  /** True if the finding was reported at file level. It is never relocated to a line range. */
  wholeFile: z.boolean().optional(),
  occurrence: occurrenceSchema.optional(),
  /** The latest patch id for which the last verification is valid. Absent if a verification is outstanding. */
  checkedOn: z.string().optional(),
  /** The ids of the hunks cited as the fix. If one is removed from the change, the finding is verified again. */
  fixedBy: z.array(z.string()).optional(),
  mergedInto: z.string().optional(),
  /** For a critical finding: the digests in `dependencies.hunks` of its hunks, in the last run that left it open. */
  dependencyDigest: z.string().optional(),
  /** The citations for which the verifier lowered it from critical. It is critical again if one is removed. */
  loweredBy: z
    .array(findingSchema.shape.evidence.element.extend({ occurrence: occurrenceSchema.optional() }))
    .optional(),
  /** The time of the latest comment when it became open and critical. Dismissals up to that time are ignored. */
  criticalSince: z.number().optional(),
  /** The latest detection of a static finding. The detected `id` depends on the file path. */
  foundAs: z.object({ id: z.string(), file: z.string(), blob: z.string() }).optional(),
});
export type StoredFinding = z.infer<typeof storedFindingSchema>;

export const preExistingFindingSchema = findingSchema.extend({ occurrence: occurrenceSchema.optional() });
export type PreExistingFinding = z.infer<typeof preExistingFindingSchema>;

/** Digests of what the stored coverage depended on. A hunk is reviewed again when they change. */
const dependenciesSchema = z.object({
  /** Of the commits and settings from which `hunks` was computed. */
  inputs: z.string(),
  /** By hunk id: of the code around the hunk, the definitions that it uses and the rules that match its file. */
  hunks: z.record(z.string(), z.string()),
  /** Of all of `hunks`. Used when those are too large to store. */
  digest: z.string(),
  /** By key of `coverage`: of the reviewer's prompt. */
  reviewers: z.record(z.string(), z.string()),
  /** Of each added line that may be an access check or an input check. */
  guards: z.array(z.string()),
});
export type ReviewDependencies = z.infer<typeof dependenciesSchema>;

/** A tool call's arguments and a digest of its result. `pattern`, `glob` and `name` are a model's text. */
const lookupSchema = z.discriminatedUnion("kind", [
  /** Consecutive lines, which may move. No line may precede them if `isAtStart`, or follow them if `isAtEnd`. */
  z.object({
    kind: z.literal("lines"),
    path: z.string(),
    lineCount: z.number(),
    characterCount: z.number(),
    isAtStart: z.boolean().optional(),
    isAtEnd: z.boolean().optional(),
    digest: z.string(),
  }),
  z.object({ kind: z.literal("diff"), path: z.string(), digest: z.string() }),
  z.object({ kind: z.literal("missing_file"), name: z.string() }),
  /** The identifiers whose uses the context pack listed as complete. */
  z.object({ kind: z.literal("words"), words: z.array(z.string()), digest: z.string() }),
  z.object({ kind: z.literal("paths"), glob: z.string(), digest: z.string() }),
  z.object({
    kind: z.literal("search"),
    pattern: z.string(),
    regex: z.boolean().optional(),
    glob: z.string().optional(),
    digest: z.string(),
    /** A short hash of each path with a match. */
    pathHashes: z.string(),
  }),
]);
export type StoredLookup = z.infer<typeof lookupSchema>;

/** What one reviewer or verifier session read outside its unit. The results are those of the state's `head`. */
const lookupGroupSchema = z.object({
  /** For a reviewer: its key in `coverage`. */
  reviewer: z.string().optional(),
  /** The hunks whose coverage depends on the lookups. If absent, all do. */
  hunks: z.array(z.string()).optional(),
  /** For a verifier: the critical findings that it cleared, lowered or found fixed. */
  findingIds: z.array(z.string()).optional(),
  /** The unit's paths. */
  files: z.array(z.string()),
  /** Of all other files. */
  treeDigest: z.string().optional(),
  /** Of the target branch's versions of `files`. Lookups omit those files, and their hunks show only the author's edits. */
  baseDigest: z.string().optional(),
  /** Absent if they cannot be stored or parsed. The group is then valid only while `treeDigest` is. */
  lookups: z.array(lookupSchema).optional().catch(undefined),
});
export type LookupGroup = z.infer<typeof lookupGroupSchema>;

export const runEntrySchema = z.object({
  id: z.string(),
  /** Greater than that of every run that this run had seen when it first published. */
  sequence: z.number(),
  spentUsd: z.number(),
  /** True if the run's summary was overwritten or deleted, so that only its threads are known. */
  isOverwritten: z.boolean().optional(),
  /** Set if a reviewer covered a hunk in this run, so that a later transcript can refer to this run's. */
  review: z.object({ head: z.string(), jobUrl: z.string().optional() }).optional(),
});
export type RunEntry = z.infer<typeof runEntrySchema>;

/** The last valid remote config. Every reader of the merge request can decode it. */
export const remoteConfigCopySchema = z.object({
  fetchedAt: z.number(),
  /** The layers that apply to the project. A string, so that a layer of a later release cannot invalidate the state. */
  layersJson: z.string(),
});
export type RemoteConfigCopy = z.infer<typeof remoteConfigCopySchema>;

/** An authorized break glass comment. `head` is the commit that was current when it was written. */
const overrideRecordSchema = z.object({
  commentId: z.string(),
  by: z.string(),
  createdAt: z.number(),
  head: z.string().optional(),
  reason: z.string(),
});
export type OverrideRecord = z.infer<typeof overrideRecordSchema>;

export const stateSchema = z.object({
  head: z.string(),
  patch: z.string(),
  /** The commit that was overridden with break glass, if no review has run since. */
  overridden: z.string().optional(),
  overrides: z.array(overrideRecordSchema).optional(),
  /** The latest `review full` comments that were executed, in case their replies are never posted or are deleted. */
  fullReviewCommentIds: z.array(z.string()).optional(),
  /** By reviewer, the ids of the hunks for which it returned a complete response. */
  coverage: z.record(z.string(), z.array(z.string())),
  /** A digest for each reviewer that covered all its required hunks. Used when `coverage` is too large to store. */
  readWhole: z.array(z.string()).optional(),
  dependencies: dependenciesSchema.optional(),
  lookupGroups: z.array(lookupGroupSchema).optional(),
  findings: z.array(storedFindingSchema),
  /** Not in `findings`, where version 0.1.0 would count them towards the verdict. */
  preExisting: z.array(preExistingFindingSchema).optional(),
  /** By patch id: the last run's baseline, and the baseline of each finding that may still be verified. */
  baselines: z.record(
    z.string(),
    z.array(z.object({ path: z.string(), hunks: z.array(z.string()), lines: z.string() })),
  ),
  dropped: z.array(findingSchema.extend({ reason: z.string() })),
  questions: z.array(z.object({ reviewer: z.string(), file: z.string().optional(), text: z.string() })),
  summary: z.string(),
  /** The coordinator steps that failed. The next run repeats them. */
  unfinished: z.array(z.enum(["plan", "judge"])),
  /** The exact text of the host notices already posted, so that each is posted once. */
  told: z.array(z.string()),
  /** The total of all runs, for models with a known price. */
  spentUsd: z.number(),
  /** The latest runs that `findings` and `spentUsd` include. */
  runs: z.array(runEntrySchema).optional(),
  remoteConfig: remoteConfigCopySchema.optional(),
});
export type StoredState = z.infer<typeof stateSchema>;

export const EMPTY_STATE: StoredState = {
  head: "",
  patch: "",
  coverage: {},
  findings: [],
  baselines: {},
  dropped: [],
  questions: [],
  summary: "",
  unfinished: [],
  told: [],
  spentUsd: 0,
};
