import { join, resolve } from "node:path";
import { isKeyLocked, mergeLayers, type SourcedConfigLayer } from "../config/layers.ts";
import type { Config } from "../config/schema.ts";
import {
  createEnvironmentLayers,
  type FileConfigLayer,
  loadOperatorLayers,
  loadRepositoryLayers,
} from "../config/sources.ts";
import type { Gate } from "../findings/verdict.ts";
import { createSnapshot, type Snapshot } from "../git/snapshot.ts";
import { Workspace } from "../git/workspace.ts";
import { parseMergeRequestRecord, type ReviewHistory } from "../history/record.ts";
import type { Host, MergeRequest, Revisions, Subject } from "../host/host.ts";
import { API_KEY_VARIABLES } from "../models/providers.ts";
import { PluginLifecycle } from "../plugin/lifecycle.ts";
import { loadPlugins } from "../plugin/load.ts";
import type { Listener } from "../plugin/plugin.ts";
import { UsageError } from "../util/errors.ts";
import type { RunOptions } from "./options.ts";
import { RunAccount } from "./run-account.ts";

const SECRET_ENVIRONMENT_VARIABLES = [
  ...Object.values(API_KEY_VARIABLES),
  "ASSIZE_API_KEY",
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
];

/** The options of a run, with its workspace, its plugins and the detected host. */
export interface RunContext extends RunOptions {
  startedAt: number;
  privateDirectory: string;
  workspace: Workspace;
  lifecycle: PluginLifecycle;
  host: Host;
  account: RunAccount;
  /** The operator's and the environment's settings, or the defaults if loading them failed. */
  operatorConfig: Config;
  /** Rejects if loading failed. It is awaited after the break glass check, which must work with an invalid config. */
  operatorLayers: Promise<{ operator: FileConfigLayer[]; environment: SourcedConfigLayer[] }>;
}

export async function startRun(options: RunOptions, privateDirectory: string): Promise<RunContext> {
  const { cwd, env, masker } = options;
  const startedAt = Date.now();
  for (const name of SECRET_ENVIRONMENT_VARIABLES) masker.addSecret(env[name] ?? "");
  const workspace = await Workspace.open(resolve(cwd), join(privateDirectory, "git"), env);
  const operatorLayers = readOperatorConfig(options, workspace);
  const layersOrDefaults = await operatorLayers.catch(() => ({ operator: [], environment: [], plugins: [] }));
  const operatorConfig = mergeLayers([...layersOrDefaults.operator, ...layersOrDefaults.environment]).config;
  const plugins = [...options.plugins, ...layersOrDefaults.plugins];
  const account = new RunAccount();
  const listeners: Listener[] = [
    ...options.listeners,
    { onEvent: (event) => event.type === "journal" && account.addJournalEntries([event.entry]) },
  ];
  const lifecycle = new PluginLifecycle(plugins, { ...options, listeners, pluginOptions: operatorConfig.plugins });
  const registeredHost = await lifecycle.bootstrap();
  return {
    ...options,
    startedAt,
    privateDirectory,
    workspace,
    lifecycle,
    host: options.selectHost?.(registeredHost) ?? registeredHost,
    account,
    operatorConfig,
    operatorLayers,
  };
}

async function readOperatorConfig({ cwd, env, flags, request }: RunOptions, workspace: Workspace) {
  async function assertNotUnderReview(file: string): Promise<void> {
    // With --mr the checkout is not the one under review, and outside CI the user controls it.
    if (!env.CI || request.mr) return;
    if (!(await workspace.isPathControlledByCheckout(file))) return;
    throw new UsageError(
      `${file} is part of the checkout under review, so a change could rewrite it. Keep the operator's config and plugins in the image or a file variable; review policy belongs in .assize.yml.`,
    );
  }
  const file = flags.config && resolve(cwd, flags.config);
  if (file) await assertNotUnderReview(file);
  const operator = await loadOperatorLayers(flags.config, cwd);
  const modules = operator.flatMap(({ settings }) => settings.plugin_modules ?? []);
  const plugins = file ? await loadPlugins(modules, file, assertNotUnderReview) : [];
  return { operator, environment: createEnvironmentLayers(env, flags), plugins };
}

/** Fetches the commits, and loads every configuration layer except the remote one. */
export async function readPolicy(run: RunContext, subject: Subject) {
  return loadPolicyLayers(run, await fetchPolicy(run, subject));
}

export interface PolicySource {
  revisions: Revisions;
  policy: Snapshot;
}

/** Rejects before it fetches if the operator's config is invalid. */
export async function fetchPolicy({ workspace, operatorLayers }: RunContext, subject: Subject): Promise<PolicySource> {
  await operatorLayers;
  const revisions = await subject.revisions();
  await workspace.prefetchPartialCloneBlobs([revisions.base, revisions.head, revisions.policy]);
  return { revisions, policy: createSnapshot(workspace.repository, revisions.policy) };
}

export async function loadPolicyLayers({ operatorLayers }: RunContext, source: PolicySource) {
  const { operator, environment } = await operatorLayers;
  const files = [...operator, ...(await loadRepositoryLayers(source.policy))];
  return { ...source, files, layers: [...files, ...environment] };
}

/** Returns the strictest gate that an unreadable repository policy could have set. */
export function getStrictestGate({ operatorConfig, flags }: RunContext): Gate {
  return flags.gate ?? (isKeyLocked("gate", operatorConfig.locked) ? operatorConfig.gate : "strict");
}

/** A review of some paths ignores the history, whose findings in other files would appear to be fixed. */
export async function readSubjectHistory(run: RunContext, { mergeRequest }: Subject) {
  return mergeRequest && !run.flags.paths?.length ? await readHistory(run, mergeRequest) : undefined;
}

export async function readHistory({ operatorConfig }: RunContext, mergeRequest: MergeRequest): Promise<ReviewHistory> {
  return {
    mergeRequest,
    record: parseMergeRequestRecord(await mergeRequest.threads(), mergeRequest.self, operatorConfig.bot_users),
  };
}
