import type { Logger } from "pino";
import type { Change } from "../change/change.ts";
import type { ModelClass, RemoteConfig } from "../config/remote.ts";
import type { Config, McpServer, Tier } from "../config/schema.ts";
import type { Finding } from "../findings/finding.ts";
import type { Snapshot } from "../git/snapshot.ts";
import type { Host } from "../host/host.ts";
import type { Provider } from "../models/provider.ts";
import type { JournalEntry } from "../protocol/journal.ts";
import type { Review } from "../report/review.ts";
import type { Environment } from "../util/environment.ts";
import type { Hosting } from "./hosting.ts";

export interface ReviewPlugin {
  name: string;
  /** Runs concurrently across plugins, before the change is loaded. A failure is logged and the run continues. */
  bootstrap?(context: BootstrapContext): void | Promise<void>;
  /** Runs in plugin order, after the change and the policy are loaded. A failure aborts the run. */
  configure?(context: ConfigureContext): void | Promise<void>;
  /** Runs concurrently across plugins, after `configure`. A failure is logged and the run continues. */
  postConfigure?(context: PostConfigureContext): void | Promise<void>;
  /**
   * Parses the files under `.assize/` that `configure` reads. `policy` is untrusted: it includes a change's edits.
   * Throws a `UsageError` whose message starts with `path:line:` or `path:` for an invalid file.
   */
  validatePolicy?(context: PluginContext & { policy: Snapshot }): void | Promise<void>;
  /** Adds this plugin's host to `assize init` and `assize doctor`. `--host` takes the plugin's `name`. */
  hosting?: Hosting;
}

/** The command and its command-line options. */
export interface ReviewRequest {
  command: "review" | "plan" | "init" | "doctor" | "learn";
  mr?: string;
  /** True if the user selected the local repository, in which case no code host plugin may register a host. */
  local?: boolean;
  base?: string;
  head?: string;
  staged?: boolean;
  commit?: string;
  dryRun?: boolean;
  status?: boolean;
}

export interface PluginContext {
  /** The operator's environment variables. None is loaded from the checkout. */
  env: Environment;
  request: ReviewRequest;
  /** The unvalidated value of `plugins.<name>` in the operator's config. */
  options: unknown;
  log: Logger;
  /** Masks this value in every prompt, log, trace and comment. */
  addSecret(value: string): void;
  addListener(listener: Listener): void;
}

export interface BootstrapContext extends PluginContext {
  /** Call before any step that can fail. Otherwise that failure would cause a fallback to a local review. */
  registerHost(host: Host): void;
}

export interface ConfigureContext extends PluginContext {
  /** The result of merging every layer except the remote one. */
  config: Readonly<Config>;
  change: Change;
  /** The repository's trusted files. On a merge request these exclude its changes. */
  policy: Snapshot;
  /** The full path of the project on its host; undefined in a local review. */
  project?: string;
  registerReviewer(reviewer: Reviewer): void;
  registerProvider(provider: Provider): void;
  registerMcpServer(name: string, server: McpServer): void;
  /** Appends `text` to the instructions of `agent`, or of every reviewer if `agent` is `shared`. */
  addPromptSection(agent: string, text: string): void;
  /** Sets a variable in the otherwise empty environment of the OpenCode subprocess. */
  setEnvironment(name: string, value: string): void;
  /** Allows or denies reviewers the MCP tools matching `tools`, such as `docs_*`. Built-in tools stay denied. */
  setPermission(tools: string, permission: "allow" | "deny"): void;
}

export interface PostConfigureContext extends PluginContext {
  project?: string;
  /** The ids of the providers that the operator configured. */
  providers: readonly string[];
  /** Applies `settings` over all other layers. A model whose provider is not configured is logged and ignored. */
  override(settings: RemoteConfig, source: string): void;
  /** Internal, for the `reviewer-config` plugin. Returns the layers to pass to `override`. */
  resolveRemoteConfig(outcome: RemoteConfigOutcome): RemoteConfigLayer[];
}

export interface RemoteConfigLayer {
  source: string;
  settings: RemoteConfig;
}

export interface RemoteConfigOutcome {
  /** The layers that apply to the project, least specific first. After a failure, only what is usable of them. */
  layers: RemoteConfigLayer[];
  /** Why the config is unavailable or invalid. It is published, so it must not contain the URL or the response. */
  failureReason?: string;
  /** Whether a review must stop if there is a failure and no stored copy. */
  isRequired: boolean;
}

export interface Reviewer {
  name: string;
  modelClass: ModelClass;
  /** The reviewer's instructions, sent after the shared rules and the change. */
  prompt: string;
  /** The paths of the reviewable files that it must read. If empty, the reviewer is not selected. */
  files: string[];
  /** Replaces `files` above the trivial tier if `--tier full`, `thorough` or its `enabled: true` requests the reviewer. */
  filesOnRequest?: string[];
  /** Why `files` is or is not empty. `assize plan` prints it. */
  reason?: string;
  /** Called in the runner process for each of the reviewer's findings. Returns the fields to overwrite. */
  refine?(finding: Finding): Partial<Pick<Finding, "headline" | "explanation" | "standard" | "severity">>;
}

export type ReviewEvent =
  | { type: "started"; runId: string; at: number; host: string; project?: string; number?: number }
  /** Sent only when a model will be called. */
  | {
      type: "planned";
      tier: Tier;
      files: number;
      units: number;
      /** The names of the assigned reviewers. */
      seats: string[];
      /** The number of earlier findings to verify again. */
      recheckCount?: number;
      /** The number of user replies to answer. */
      replyCount?: number;
    }
  | { type: "journal"; entry: JournalEntry }
  | { type: "finished"; at: number; review: Review };

export interface Listener {
  /** Requests prompts, responses and tool results in journal entries, with secrets masked. */
  wantsContent?: boolean;
  /** Must not block. A thrown error is logged. */
  onEvent(event: ReviewEvent): void;
  /** Called once, after the last event. The run waits at most `LISTENER_CLOSE_TIMEOUT_MS` (lifecycle.ts). */
  close?(): Promise<void>;
}
