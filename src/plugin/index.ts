// The public API, imported as `assize/plugin`. Built-in plugins import nothing else from the core.

export type { Change, ChangedFile } from "../change/change.ts";
export { filesSchema, parseFrontMatter } from "../config/front-matter.ts";
export { type ModelClass, type RemoteConfig, remoteConfigSchema } from "../config/remote.ts";
export type { Tier } from "../config/schema.ts";
export type { Finding, Severity } from "../findings/finding.ts";
export type * from "../git/access.ts";
export type { Snapshot } from "../git/snapshot.ts";
export { type BranchJob, type BranchMergeRequest, createBranchHost } from "../host/branch-host.ts";
export { CommentWriter } from "../host/comment-writer.ts";
export * from "../host/host.ts";
export * from "../host/host-helpers.ts";
export { type LinkedIssue, readLinkedIssues } from "../host/linked-issues.ts";
export type * from "../host/project.ts";
export { hasStatus, ignoreStatuses, isRejectedWrite } from "../host/request-error.ts";
export { tryThreadPosition } from "../host/thread-position.ts";
export * from "../host/transport.ts";
export type { Provider } from "../models/provider.ts";
export { sumTokens, type Usage } from "../models/usage.ts";
export type { JournalEntry } from "../protocol/journal.ts";
export type { Review } from "../report/review.ts";
export { type BraintrustAccount, createBraintrustOptions, resolveBraintrustAccount } from "../util/braintrust.ts";
export type { Environment } from "../util/environment.ts";
export { getErrorMessage, ReviewError, UsageError } from "../util/errors.ts";
export { globMatcher } from "../util/glob.ts";
export { getTelemetryToken, postEvent } from "./control-plane.ts";
export * from "./hosting.ts";
export type * from "./plugin.ts";
