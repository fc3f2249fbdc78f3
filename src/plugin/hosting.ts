// The interface through which a host plugin extends `assize init`, `assize doctor` and `assize learn`.

import type { Gate } from "../findings/verdict.ts";
import type { GitAccess } from "../git/access.ts";
import type { HostedProject } from "../host/project.ts";
import type { Environment } from "../util/environment.ts";
import type { PluginContext } from "./plugin.ts";

const EXPIRY_WARNING_DAYS = 30;
const MS_PER_DAY = 86_400_000;

export interface Hosting {
  /** Returns the evidence that `checkout` belongs to this host, or undefined if there is none. */
  recognise(checkout: Checkout, env: Environment): Evidence | undefined;
  /** Returns the project's full path, or undefined unless it is on the server that the token is configured for. */
  projectOf(checkout: Checkout, env: Environment): string | undefined;
  /** Returns the edit, which the core writes. Must be idempotent: a call on the edited checkout changes nothing. */
  install(context: InstallContext): Promise<Installation>;
  /** Must not write to the host. A thrown error is reported as an additional failed check. */
  check(context: CheckContext): Promise<void>;
  /** Returns the URLs of a branch's open merge requests, or undefined unless its remote is on the configured server. */
  findMergeRequests?(context: PluginContext, query: BranchQuery): Promise<string[] | undefined>;
  /** Required only by `assize learn`. */
  openProject?(context: ProjectContext): Promise<HostedProject>;
}

export interface ProjectContext extends PluginContext {
  git: GitAccess;
  /** From `--project`, or else from `projectOf`. */
  project: string;
}

export interface BranchQuery extends Pick<Checkout, "remote"> {
  branch: string;
}

/** In descending strength: the process runs in the host's CI, the remote is on the host, or its CI files exist. */
export const EVIDENCE = ["job", "remote", "files"] as const;
export type Evidence = (typeof EVIDENCE)[number];

/** The work tree as it is on disk. Paths are relative to its root. */
export interface Checkout {
  /** `origin`, or else the first remote. `path` has no `.git` suffix and no leading or trailing slash. */
  remote?: { hostname: string; path: string };
  read(path: string): string | undefined;
  list(directory: string): string[];
}

export interface InstallContext {
  env: Environment;
  checkout: Checkout;
  /** From `--source`: the project on this host that contains the user's copy of Assize. */
  source: { project?: string; ref?: string };
  /** From `--gate`. If undefined, the job uses the configured gate. */
  gate?: Gate;
}

export interface Installation {
  path: string;
  /** The file's complete new content, or undefined if it cannot be edited safely. */
  text: string | undefined;
  /** The manual step to show if the file is not edited. */
  byHand: string;
  /** The remaining manual steps. A step's lines after the first are printed verbatim. */
  steps: string[];
  /** Other files that the CI file depends on. */
  additionalFiles?: Pick<Installation, "path" | "text" | "byHand">[];
}

export interface Check {
  name: string;
  /** `skip` means that the result could not be determined. Only `fail` changes the exit code. */
  status: "ok" | "warn" | "fail" | "skip";
  detail: string;
  /** Absent if no action is needed, or if `detail` is an error message that includes the remedy. */
  remedy?: string;
}

export type CheckResult = Omit<Check, "name">;

export interface CheckContext extends PluginContext {
  checkout: Checkout;
  /** From `--project`, or else from `projectOf`. */
  project: string | undefined;
  /** Runs one check and returns its status. The status is `fail` if `run` throws. */
  check(name: string, run: () => CheckResult | Promise<CheckResult>): Promise<Check["status"]>;
}

/** Returns the remote's project path if the remote is on the server at `serverUrl`. */
export function projectOnServer({ remote }: Pick<Checkout, "remote">, serverUrl: string): string | undefined {
  const { hostname, pathname } = new URL(serverUrl);
  // SSH is often served from a subdomain, such as ssh.example.com.
  if (!remote || ![hostname, `ssh.${hostname}`, `altssh.${hostname}`].includes(remote.hostname)) return undefined;
  const subPath = `${pathname.slice(1)}/`;
  return remote.path.startsWith(subPath) ? remote.path.slice(subPath.length) : remote.path;
}

/** Warns if the token expires within `EXPIRY_WARNING_DAYS`. `date` starts with YYYY-MM-DD. */
export function tokenExpiry(date: string | null | undefined, remedy: string): CheckResult {
  if (!date) return { status: "ok", detail: "the host reports no expiry date" };
  const detail = `expires on ${date.slice(0, 10)}`;
  const isExpiringSoon = Date.parse(date.slice(0, 10)) - Date.now() < EXPIRY_WARNING_DAYS * MS_PER_DAY;
  return isExpiringSoon ? { status: "warn", detail, remedy } : { status: "ok", detail };
}
