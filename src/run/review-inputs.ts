import { resolve } from "node:path";
import type { Change } from "../change/change.ts";
import { listSamplingNotices } from "../change/condense.ts";
import { findFileByPath } from "../change/diff-index.ts";
import { loadChange } from "../change/load.ts";
import { type MergedConfig, mergeLayers } from "../config/layers.ts";
import { hidePaths, isPolicyPath } from "../config/policy-files.ts";
import type { Config } from "../config/schema.ts";
import { TIERS } from "../config/schema.ts";
import { validateAgentAndProviderNames } from "../config/sources.ts";
import type { Finding } from "../findings/finding.ts";
import type { Repository } from "../git/repository.ts";
import type { Snapshot } from "../git/snapshot.ts";
import type { ReviewHistory } from "../history/record.ts";
import type { Revisions, Subject } from "../host/host.ts";
import type { Provider } from "../models/provider.ts";
import { NO_PROVIDER_MESSAGE, resolveProviders } from "../models/providers.ts";
import { SUPPORT_AGENT_NAMES } from "../planning/agent-definitions.ts";
import { type AgentSelection, listReviewerCandidates, selectAgents } from "../planning/agent-selection.ts";
import type { PluginRegistry } from "../plugin/lifecycle.ts";
import { extractHeaderSecrets } from "../secrets/headers.ts";
import { UsageError } from "../util/errors.ts";
import { findCommitSecrets } from "./commit-secrets.ts";
import { resolvePathSelection } from "./path-selection.ts";
import { adjustInputsForRepair } from "./policy-repair.ts";
import { createPolicyFindings, findProposedPolicyProblems } from "./proposed-policy.ts";
import { RemoteConfigResolver } from "./remote-config.ts";
import { fetchPolicy, loadPolicyLayers, type PolicySource, type RunContext } from "./run-context.ts";

/** The change, with the resolved configuration and the plugin registrations that apply to its review. */
export interface ReviewInputs extends MergedConfig {
  revisions: Revisions;
  policy: Snapshot;
  change: Change;
  /** The path arguments, relative to the repository's root. */
  selectedPaths?: string[];
  /** The findings of the secret scan, of linters, and of the checks of lock files and policy files. */
  staticFindings: Finding[];
  /** Whether a changed file has a secret, even one that is allowed, already in the base or outside `selectedPaths`. */
  hasSecrets: boolean;
  registry: PluginRegistry;
  providers: Provider[];
  agentSelection: AgentSelection;
  readTree: Repository["readTree"];
  hasRemoteConfig: boolean;
  notices: string[];
}

export async function loadReviewInputs(
  run: RunContext,
  subject: Subject,
  history?: ReviewHistory,
): Promise<ReviewInputs> {
  const source = await fetchPolicy(run, subject);
  try {
    return await addPolicyFindings(run, await loadInputsUnderPolicy(run, subject, history, source));
  } catch (error) {
    // In a local review, the user can edit the invalid file.
    if (!(error instanceof UsageError) || !(subject.mergeRequest || subject.isPushedBranch)) throw error;
    const policy = hidePaths(source.policy, isPolicyPath);
    // An error that the repository's policy did not cause is thrown again here.
    const operatorInputs = await loadInputsUnderPolicy(run, subject, history, { ...source, policy });
    return adjustInputsForRepair(run, operatorInputs, source.policy, error);
  }
}

async function addPolicyFindings(run: RunContext, inputs: ReviewInputs): Promise<ReviewInputs> {
  if (inputs.revisions.policy === inputs.revisions.head) return inputs;
  const problems = (await findProposedPolicyProblems(run, inputs)) ?? [];
  const findings = await createPolicyFindings(run, inputs.change, problems);
  return { ...inputs, staticFindings: [...inputs.staticFindings, ...findings] };
}

async function loadInputsUnderPolicy(
  run: RunContext,
  subject: Subject,
  history: ReviewHistory | undefined,
  source: PolicySource,
): Promise<ReviewInputs> {
  const { workspace, lifecycle, masker, flags, env } = run;
  const project = subject.mergeRequest?.project ?? subject.project;
  const { revisions, policy, files, layers } = await loadPolicyLayers(run, source);
  const localConfig = mergeLayers(layers).config;
  const configuredProviders = resolveProviders(env, localConfig.providers);
  for (const { apiKey } of configuredProviders) masker.addSecret(apiKey ?? "");

  const selection = await resolvePathSelection(run, revisions);
  const changeSource = {
    ...revisions,
    repository: workspace.repository,
    policy,
    includesPath: selection?.includesPath,
  };
  const loadResult = await loadChange(changeSource, localConfig, masker);
  await selection?.assertChanged(loadResult.change.files);
  const commitScan = await findCommitSecrets(run, revisions, loadResult.secretFindings, localConfig.allow_secrets);
  loadResult.change.unreadable.push(...commitScan.gaps);
  const change = applyTierOverrides(loadResult.change, run, subject, localConfig);
  const registry = await lifecycle.configure({ config: localConfig, change, policy, project });
  const providers = [
    ...registry.providers,
    ...configuredProviders.filter(({ id }) => !registry.providers.some((pluginProvider) => pluginProvider.id === id)),
  ];
  for (const { apiKey, headers = {} } of providers)
    for (const secret of [apiKey ?? "", ...extractHeaderSecrets(headers)]) masker.addSecret(secret);
  const providerIds = providers.map(({ id }) => id);
  // Only a review requires a provider: a preview must work before an API key is set.
  if (providers.length === 0 && run.request.command === "review") throw new UsageError(NO_PROVIDER_MESSAGE);

  const remoteConfig = new RemoteConfigResolver(run, history?.record.state);
  const overrides = await lifecycle.postConfigure(project, providerIds, (outcome) =>
    remoteConfig.resolveLayers(outcome),
  );
  remoteConfig.assertAvailable();
  const mergedConfig = mergeLayers([...layers, ...overrides]);
  const sources = { change, policy, registry, config: mergedConfig.config, scope: flags };
  const candidates = await listReviewerCandidates(sources);
  const agentNames = [...candidates.reviewers.map(({ name }) => name), ...SUPPORT_AGENT_NAMES];
  if (providers.length > 0)
    for (const file of files) await validateAgentAndProviderNames(file, agentNames, providerIds);
  const agentSelection = await selectAgents(candidates, sources);

  const lint = await loadLintFindings(run, change);
  const isSelected = ({ file }: Finding) =>
    !selection || selection.includesPath(file) || findFileByPath(change.files, file) !== undefined;
  const staticFindings = [
    ...[...loadResult.secretFindings, ...commitScan.findings].filter(isSelected),
    ...loadResult.lockFileFindings,
    ...lint.findings,
  ];
  const notices = mergedConfig.rejectedKeys.map(
    (key) => `.assize.yml sets ${key}, which the operator has locked; that setting is ignored.`,
  );
  notices.unshift(...(subject.notices ?? []));
  notices.push(...commitScan.notices, ...listSamplingNotices(change), ...lint.notices, ...remoteConfig.notices);
  return {
    ...mergedConfig,
    revisions,
    policy,
    change,
    selectedPaths: selection?.paths,
    staticFindings,
    hasSecrets: loadResult.hasSecrets,
    registry,
    providers,
    agentSelection,
    readTree: (commit) => workspace.repository.readTree(commit),
    hasRemoteConfig: remoteConfig.isConfigured,
    notices,
  };
}

function applyTierOverrides(change: Change, { flags }: RunContext, { mergeRequest }: Subject, config: Config): Change {
  if (flags.tier) return { ...change, tier: flags.tier, tierReason: "set by --tier" };
  const author = mergeRequest?.author.username ?? "";
  const maxTier = Object.hasOwn(config.max_tier, author) ? config.max_tier[author] : undefined;
  if (!maxTier || TIERS.indexOf(maxTier) >= TIERS.indexOf(change.tier)) return change;
  return { ...change, tier: maxTier, tierReason: `limited by max_tier for ${author}` };
}

async function loadLintFindings({ flags, cwd, workspace, masker }: RunContext, change: Change) {
  if (!flags.lint?.length) return { findings: [], notices: [] };
  const { readLintFindings } = await import("../lint/lint.ts");
  const rootDirectory = (await workspace.query(["rev-parse", "--show-toplevel"])) ?? cwd;
  const { findings, notices } = await readLintFindings(
    flags.lint.map((file) => resolve(cwd, file)),
    change,
    rootDirectory,
  );
  // A linter's message may quote the secret that it reports.
  const maskedFindings = await Promise.all(
    findings.map(async (finding) => ({
      ...finding,
      headline: await masker.maskAllSecrets(finding.headline),
      explanation: await masker.maskAllSecrets(finding.explanation),
    })),
  );
  return { findings: maskedFindings, notices };
}
