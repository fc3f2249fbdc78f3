// Validates the policy that will apply once a change is merged. Its files are parsed, but never configure the run.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Change } from "../change/change.ts";
import { mergeLayers } from "../config/layers.ts";
import {
  CONFIG_FILE_NAMES,
  collectPolicyProblems,
  isPolicyPath,
  listPolicySources,
  type PolicyProblem,
} from "../config/policy-files.ts";
import type { Config } from "../config/schema.ts";
import { loadRepositoryLayers, validateAgentAndProviderNames } from "../config/sources.ts";
import type { Finding } from "../findings/finding.ts";
import { tryRunGit } from "../git/command.ts";
import { splitLines } from "../git/diff.ts";
import { createSnapshot, resolveLinkPath, type Snapshot } from "../git/snapshot.ts";
import { POLICY_REVIEWER_NAME } from "../history/static-findings.ts";
import type { Revisions } from "../host/host.ts";
import type { Provider } from "../models/provider.ts";
import { BUILT_IN_REVIEWERS, SUPPORT_AGENT_NAMES } from "../planning/agent-definitions.ts";
import { assertUniqueAgentNames } from "../planning/agent-selection.ts";
import { resolveModelRoutes } from "../planning/model-routes.ts";
import type { PluginRegistry } from "../plugin/lifecycle.ts";
import { listRepositoryReviewerFiles, loadPromptOverrides, loadRepositoryReviewers } from "../prompts/library.ts";
import { UsageError } from "../util/errors.ts";
import { computeShortHash } from "../util/hash.ts";
import { truncateText } from "../util/text.ts";
import type { RunContext } from "./run-context.ts";

const MAX_QUOTE_LENGTH = 1000;
const MAX_HEADLINE_LENGTH = 160;

export interface PolicyValidationInputs {
  revisions: Revisions;
  change: Change;
  registry: PluginRegistry;
  providers: Provider[];
  config: Config;
}

/** Returns every error that the loaders of a review report for `policy`. */
export async function findPolicyProblems(
  run: RunContext,
  policy: Snapshot,
  inputs: PolicyValidationInputs,
): Promise<PolicyProblem[]> {
  const { change, registry, providers } = inputs;
  const otherReviewerNames = [...BUILT_IN_REVIEWERS, ...registry.reviewers].map(({ name }) => name);
  // An invalid reviewer file still defines its name, so that one error is not reported for several files.
  const repositoryReviewerNames = (await listRepositoryReviewerFiles(policy)).map(({ name }) => name);
  const agentNames = [...otherReviewerNames, ...repositoryReviewerNames, ...SUPPORT_AGENT_NAMES];
  const providerIds = providers.map(({ id }) => id);
  const loaders = [
    async (snapshot: Snapshot) => {
      for (const layer of await loadRepositoryLayers(snapshot))
        if (providers.length > 0) await validateAgentAndProviderNames(layer, agentNames, providerIds);
    },
    async (snapshot: Snapshot) => {
      await loadRepositoryReviewers(snapshot, change);
      await assertUniqueAgentNames(otherReviewerNames, snapshot);
    },
    (snapshot: Snapshot) => loadPromptOverrides(snapshot, agentNames),
    (snapshot: Snapshot) => run.lifecycle.validatePolicy(snapshot),
  ];
  return (await Promise.all(loaders.map((load) => collectPolicyProblems(policy, load)))).flat();
}

/** Returns undefined if the change touches no policy file. Lines are those of the head, or else of the trusted branch. */
export async function findProposedPolicyProblems(
  run: RunContext,
  inputs: PolicyValidationInputs,
): Promise<PolicyProblem[] | undefined> {
  const { repository } = run.workspace;
  const { revisions, change } = inputs;
  const [trusted, head] = [createSnapshot(repository, revisions.policy), createSnapshot(repository, revisions.head)];
  const changedPaths = new Set(change.files.flatMap(({ path, oldPath }) => [path, oldPath]));
  const trustedSources = await listPolicySources(trusted);
  if (![...changedPaths].some((path) => isPolicyPath(path) || trustedSources.includes(path))) return undefined;

  const proposed: Snapshot = {
    ...trusted,
    paths: async () => [
      ...(await trusted.paths()).filter((path) => !changedPaths.has(path)),
      ...(await head.paths()).filter((path) => changedPaths.has(path)),
    ],
    read: (path) => (changedPaths.has(path) ? head : trusted).read(path),
  };
  const problems = await findPolicyProblems(run, proposed, inputs);
  if (problems.length > 0)
    return Promise.all(
      problems.map(async (problem) => ({ ...problem, file: await resolveLinkPath(proposed, problem.file) })),
    );

  // Two valid edits of one file can merge into an invalid one, and an edit of an older version repairs nothing.
  const sharedPaths = [...new Set(trustedSources).intersection(changedPaths)];
  const mergedTexts = await mergeFileVersions(run, revisions, sharedPaths);
  const merged: Snapshot = { ...proposed, read: async (path) => mergedTexts.get(path) ?? proposed.read(path) };
  const mergeProblems = mergedTexts.size > 0 ? await findPolicyProblems(run, merged, inputs) : [];
  if (mergeProblems.length === 0) return findRemovedModelProblems(run, merged, inputs);
  return mergeProblems.map(({ file, message }) => ({
    file,
    message: `${message} (after a merge with the target branch's version; rebase to see it)`,
  }));
}

/** Merges each of `paths` that both the change and the trusted branch have edited. Omits a file with a conflict. */
async function mergeFileVersions(
  { workspace: { repository }, privateDirectory }: RunContext,
  { policy, base, head }: Revisions,
  paths: string[],
): Promise<Map<string, string>> {
  const snapshots = [policy, base, head].map((revision) => createSnapshot(repository, revision));
  const mergedTexts = new Map<string, string>();
  for (const path of paths) {
    const texts = await Promise.all(snapshots.map((snapshot) => snapshot.read(path)));
    if (texts.includes(undefined) || new Set(texts).size < texts.length) continue;
    const files = texts.map((_text, index) => join(privateDirectory, `policy-version-${index}`));
    await Promise.all(files.map((file, index) => writeFile(file, texts[index] ?? "")));
    const { exitCode, stdout } = await tryRunGit(["merge-file", "--stdout", ...files], repository.options);
    if (exitCode === 0) mergedTexts.set(path, stdout.toString());
  }
  return mergedTexts;
}

/** A provider without default models is unusable once the repository's `models` is removed. */
async function findRemovedModelProblems(
  run: RunContext,
  policy: Snapshot,
  { config, providers }: PolicyValidationInputs,
): Promise<PolicyProblem[]> {
  const { operator, environment } = await run.operatorLayers;
  const layers = await loadRepositoryLayers(policy);
  const proposedConfig = mergeLayers([...operator, ...layers, ...environment]).config;
  // The remote config may provide the model.
  if (run.env.ASSIZE_CONFIG_URL?.trim() || (await findRoutingError(config, providers))) return [];
  const message = await findRoutingError(proposedConfig, providers);
  return message ? [{ file: layers[0]?.source ?? CONFIG_FILE_NAMES[0], message }] : [];
}

/** Returns why `config` selects no model, or undefined if it does. */
export async function findRoutingError(config: Config, providers: Provider[]): Promise<string | undefined> {
  const agents = { supportAgents: [], sharedPrompt: "" };
  try {
    await resolveModelRoutes({ config, origins: new Map() }, providers, agents, { shouldProbeServers: false });
    return undefined;
  } catch (error) {
    if (error instanceof UsageError) return error.message;
    throw error;
  }
}

export async function createPolicyFindings(
  { masker }: RunContext,
  change: Change,
  problems: PolicyProblem[],
): Promise<Finding[]> {
  const findings = await Promise.all(
    problems.map(async ({ file, line, message }): Promise<Finding> => {
      const isChanged = change.files.some(({ path }) => path === file);
      const quote = isChanged && line ? splitLines((await change.head.read(file)) ?? "")[line - 1] : undefined;
      const startLine = line && quote?.trim() ? line : null;
      const maskedMessage = await masker.maskAllSecrets(message);
      const detail = `${line && startLine === null ? `Line ${line}: ` : ""}${maskedMessage.replace(/(?<![.?])$/, ".")}`;
      const headline = `Invalid Assize policy: ${maskedMessage}`;
      const impact = "Once this is merged, the review of every other merge request fails until the file is repaired.";
      return {
        id: computeShortHash(8, POLICY_REVIEWER_NAME, file, maskedMessage),
        severity: "critical",
        category: "bug",
        reviewer: POLICY_REVIEWER_NAME,
        file,
        side: "new",
        startLine,
        endLine: startLine,
        headline: truncateText(headline, MAX_HEADLINE_LENGTH),
        explanation:
          headline.length > MAX_HEADLINE_LENGTH || (line && startLine === null) ? `${detail} ${impact}` : impact,
        quote: startLine === null ? "" : (quote ?? "").slice(0, MAX_QUOTE_LENGTH),
        verification: "confirmed",
        evidence: [],
      };
    }),
  );
  return [...new Map(findings.map((finding) => [finding.id, finding])).values()];
}
