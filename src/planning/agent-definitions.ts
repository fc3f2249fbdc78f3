// The single definition of the built-in agents. Each has its prompt in `prompts/agents/<name>.md`.

import type { Change, ChangedFile } from "../change/change.ts";
import { hasCodeDiff } from "../change/hunks.ts";
import { isDocumentation, isLockFile, isManifest, isMigration, isReleaseFile, isTestFile } from "../change/paths.ts";
import type { ModelClass } from "../config/remote.ts";
import type { Tier } from "../config/schema.ts";
import { getChangedLines } from "../git/diff.ts";
import { COORDINATOR_AGENT, REPLY_AGENT, VERIFIER_AGENT } from "../protocol/job.ts";
import { findDocumentationSignals } from "./signals/documentation.ts";
import { findPerformanceSignals } from "./signals/performance.ts";
import type { SelectionSignal } from "./signals/signal.ts";

/** When an optional reviewer runs, and on which files. */
export interface SelectionRule {
  /** The lowest tier at which it runs without being requested. */
  minTier: Tier;
  findSignals(change: Change): SelectionSignal[] | Promise<SelectionSignal[]>;
  /** The reason that `plan` prints if there is no signal. */
  noSignalReason: string;
  /** The files that it reads if it is requested. By default, those with a signal. */
  listFilesOnRequest?(reviewable: ChangedFile[]): ChangedFile[];
}

interface AgentDefinition {
  /**
   * A `helper` responds to a reviewer's question. Its failure is reported to that reviewer and does not withhold
   * approval.
   */
  role: "reviewer" | "support" | "helper";
  modelClass: ModelClass;
  /** Replaces `modelClass` on the trivial tier. */
  trivialModelClass?: ModelClass;
  /** Multiplies `timeouts.reviewer_seconds`. */
  timeoutMultiplier?: number;
  /** The agent whose `reviewers.<name>` settings are this agent's defaults. */
  inheritsSettingsFrom?: string;
  /** A hunk that all of these reviewers have covered counts as covered by this one. */
  supersededBy?: string[];
  /** Absent for a reviewer that runs only if it is required, and then on every file. */
  selectionRule?: SelectionRule;
}

const REQUIRED_SPECIALISTS = ["code_quality", "security"];

const AGENT_DEFINITIONS = new Map<string, AgentDefinition>(
  Object.entries<AgentDefinition>({
    general: { role: "reviewer", modelClass: "standard", supersededBy: REQUIRED_SPECIALISTS },
    code_quality: { role: "reviewer", modelClass: "standard", timeoutMultiplier: 2 },
    security: { role: "reviewer", modelClass: "standard" },
    performance: {
      role: "reviewer",
      modelClass: "standard",
      selectionRule: {
        minTier: "full",
        findSignals: findPerformanceSignals,
        noSignalReason: "no I/O in a loop, nested loop, or removed limit, cache or index",
        listFilesOnRequest: (reviewable) =>
          excludeUnlessEmpty(reviewable.filter(hasCodeDiff), (path) => isTestFile(path) || isDocumentation(path)),
      },
    },
    documentation: {
      role: "reviewer",
      modelClass: "light",
      selectionRule: {
        minTier: "lite",
        findSignals: findDocumentationSignals,
        noSignalReason: "no document changed, and none mentions a removed name",
        listFilesOnRequest: (reviewable) =>
          excludeUnlessEmpty(
            reviewable.filter(({ path }) => !isLockFile(path)),
            isTestFile,
          ),
      },
    },
    release: {
      role: "reviewer",
      modelClass: "light",
      selectionRule: {
        minTier: "lite",
        findSignals: ({ reviewable }) =>
          reviewable.filter(isReleaseRelated).map(({ path }) => ({ path, description: "affects a release" })),
        noSignalReason: "no version, changelog, migration or release file changed",
      },
    },
    [COORDINATOR_AGENT]: { role: "support", modelClass: "top", trivialModelClass: "standard" },
    [VERIFIER_AGENT]: { role: "support", modelClass: "standard" },
    [REPLY_AGENT]: { role: "support", modelClass: "top", inheritsSettingsFrom: COORDINATOR_AGENT },
    explorer: { role: "helper", modelClass: "light" },
    advisor: { role: "helper", modelClass: "top" },
  }),
);

const NAMED_DEFINITIONS = [...AGENT_DEFINITIONS].map(([name, definition]) => ({ name, ...definition }));
export const BUILT_IN_REVIEWERS = NAMED_DEFINITIONS.filter(({ role }) => role === "reviewer");
export const SUPPORT_AGENTS = NAMED_DEFINITIONS.filter(({ role }) => role !== "reviewer");
export const SUPPORT_AGENT_NAMES = SUPPORT_AGENTS.map(({ name }) => name);
/** Built-in plugins register these, and only on some changes. */
export const PLUGIN_REVIEWER_NAMES = ["codex", "agents_md"];

/** Returns undefined for a reviewer that a plugin or a repository defines. */
export function findAgentDefinition(name: string): AgentDefinition | undefined {
  return AGENT_DEFINITIONS.get(name);
}

export function isHelperAgent(name: string): boolean {
  return findAgentDefinition(name)?.role === "helper";
}

/** A review is incomplete unless each of these reviewers has covered every hunk. */
export function getRequiredReviewers(
  tier: Tier,
  { isGeneralDisabled, isSecurityOnly }: { isGeneralDisabled: boolean; isSecurityOnly: boolean },
): string[] {
  if (isSecurityOnly) return ["security"];
  return tier === "trivial" && !isGeneralDisabled ? ["general"] : REQUIRED_SPECIALISTS;
}

function excludeUnlessEmpty(files: ChangedFile[], isExcluded: (path: string) => boolean): ChangedFile[] {
  const remainingFiles = files.filter(({ path }) => !isExcluded(path));
  return remainingFiles.length > 0 ? remainingFiles : files;
}

function isReleaseRelated({ path, hunks }: ChangedFile): boolean {
  if (isReleaseFile(path) || isMigration(path)) return true;
  return isManifest(path) && getChangedLines(hunks).some((line) => /^\W*(app)?version\b/i.test(line.text));
}
