import pTimeout from "p-timeout";
import type { Logger } from "pino";
import type { SourcedConfigLayer } from "../config/layers.ts";
import { parseModelId } from "../config/model-id.ts";
import { agentNameSchema, type RemoteConfig } from "../config/remote.ts";
import type { McpServer } from "../config/schema.ts";
import type { Host } from "../host/host.ts";
import type { Provider } from "../models/provider.ts";
import type { Masker } from "../secrets/masker.ts";
import type { Environment } from "../util/environment.ts";
import { getErrorMessage, ReviewError, UsageError } from "../util/errors.ts";
import type { Hosting } from "./hosting.ts";
import type {
  ConfigureContext,
  Listener,
  PluginContext,
  PostConfigureContext,
  ReviewEvent,
  Reviewer,
  ReviewPlugin,
  ReviewRequest,
} from "./plugin.ts";

/** The maximum delay that an unresponsive telemetry or tracing service adds to a run. */
const LISTENER_CLOSE_TIMEOUT_MS = 700;
/** The timeout of `bootstrap` and `postConfigure`, whose failures are not fatal. */
const OPTIONAL_HOOK_TIMEOUT_MS = 30_000;

/** Everything that plugins registered in `configure`. Only the core reads it. */
export interface PluginRegistry {
  reviewers: Reviewer[];
  providers: Provider[];
  mcpServers: Record<string, McpServer>;
  mcpPermissions: Record<string, "allow" | "deny">;
  promptSections: { agent: string; text: string }[];
  environment: Record<string, string>;
}

export interface PluginLifecycleOptions {
  env: Environment;
  request: ReviewRequest;
  /** The operator's `plugins` setting. */
  pluginOptions: Record<string, unknown>;
  log: Logger;
  masker: Masker;
  listeners: Listener[];
  /** The project path to use in a run without a merge request. */
  project?: string;
}

export interface HostingPlugin {
  name: string;
  hosting: Hosting;
  context: PluginContext;
}

/** Runs the plugins' hooks as documented on `ReviewPlugin`, and dispatches events to their listeners. */
export class PluginLifecycle {
  readonly #listeners: Listener[];

  constructor(
    private readonly plugins: ReviewPlugin[],
    private readonly options: PluginLifecycleOptions,
  ) {
    this.#listeners = [...options.listeners];
  }

  get wantsContent(): boolean {
    return this.#listeners.some((listener) => listener.wantsContent);
  }

  get hostingPlugins(): HostingPlugin[] {
    return this.plugins.flatMap((plugin) =>
      plugin.hosting ? { name: plugin.name, hosting: plugin.hosting, context: this.#createContext(plugin) } : [],
    );
  }

  cloneForProject(project: string | undefined): PluginLifecycle {
    return new PluginLifecycle(this.plugins, { ...this.options, project });
  }

  async bootstrap(): Promise<Host> {
    const hosts = new Map<ReviewPlugin, Host>();
    await this.#runHookConcurrently("bootstrap", (plugin) =>
      plugin.bootstrap?.({ ...this.#createContext(plugin), registerHost: (host) => void hosts.set(plugin, host) }),
    );
    const orderedHosts = this.plugins.flatMap((plugin) => hosts.get(plugin) ?? []);
    const host = orderedHosts.find(({ fallback }) => !fallback) ?? orderedHosts[0];
    if (host) return host;
    throw new UsageError(
      "No host plugin recognises the review target. Pass --mr a URL such as https://gitlab.com/group/app/-/merge_requests/1 or https://github.com/owner/app/pull/1.",
    );
  }

  async configure(inputs: Pick<ConfigureContext, "config" | "change" | "policy" | "project">): Promise<PluginRegistry> {
    const registry: PluginRegistry = {
      reviewers: [],
      providers: [],
      mcpServers: {},
      mcpPermissions: {},
      promptSections: [],
      environment: {},
    };
    for (const plugin of this.plugins) {
      try {
        await plugin.configure?.({
          ...this.#createContext(plugin),
          ...inputs,
          project: inputs.project ?? this.options.project,
          registerReviewer: (reviewer) =>
            void registry.reviewers.push({ ...reviewer, name: agentNameSchema.parse(reviewer.name) }),
          registerProvider: (provider) => void registry.providers.push(provider),
          registerMcpServer: (name, server) => void Object.assign(registry.mcpServers, { [name]: server }),
          addPromptSection: (agent, text) => void registry.promptSections.push({ agent, text }),
          setEnvironment: (name, value) => void Object.assign(registry.environment, { [name]: value }),
          setPermission: (tools, permission) => void Object.assign(registry.mcpPermissions, { [tools]: permission }),
        });
      } catch (error) {
        if (error instanceof UsageError) throw error;
        throw new ReviewError(`The plugin ${plugin.name} failed to configure: ${getErrorMessage(error)}`, {
          cause: error,
        });
      }
    }
    return registry;
  }

  async validatePolicy(policy: ConfigureContext["policy"]): Promise<void> {
    for (const plugin of this.plugins) await plugin.validatePolicy?.({ ...this.#createContext(plugin), policy });
  }

  async postConfigure(
    project: string | undefined,
    providers: string[],
    resolveRemoteConfig: PostConfigureContext["resolveRemoteConfig"] = (outcome) => outcome.layers,
  ): Promise<SourcedConfigLayer[]> {
    const layers = new Map(this.plugins.map((plugin) => [plugin, [] as SourcedConfigLayer[]]));
    await this.#runHookConcurrently("postConfigure", (plugin) => {
      const context = this.#createContext(plugin);
      const override = (settings: RemoteConfig, source: string) =>
        void layers
          .get(plugin)
          ?.push({ source, settings: restrictToConfiguredProviders(settings, providers, context.log) });
      return plugin.postConfigure?.({
        ...context,
        project: project ?? this.options.project,
        providers,
        override,
        resolveRemoteConfig,
      });
    });
    return [...layers.values()].flat();
  }

  emitEvent(event: ReviewEvent): void {
    for (const listener of this.#listeners) {
      try {
        listener.onEvent(event);
      } catch (error) {
        this.options.log.warn({ error: getErrorMessage(error) }, "A listener failed");
      }
    }
  }

  async closeListeners(): Promise<void> {
    const allClosed = Promise.all(this.#listeners.map(async (listener) => listener.close?.()));
    await pTimeout(allClosed, { milliseconds: LISTENER_CLOSE_TIMEOUT_MS }).catch((error) =>
      this.options.log.warn({ error: getErrorMessage(error) }, "A listener did not close"),
    );
  }

  #createContext(plugin: ReviewPlugin): PluginContext {
    const { env, request, pluginOptions, log, masker } = this.options;
    return {
      env,
      request,
      options: pluginOptions[plugin.name],
      log: log.child({ plugin: plugin.name }),
      addSecret: (value) => masker.addSecret(value),
      addListener: (listener) => void this.#listeners.push(listener),
    };
  }

  async #runHookConcurrently(
    hookName: string,
    invokeHook: (plugin: ReviewPlugin) => void | Promise<void>,
  ): Promise<void> {
    const runHookSafely = async (plugin: ReviewPlugin) => {
      try {
        await pTimeout(Promise.resolve(invokeHook(plugin)), { milliseconds: OPTIONAL_HOOK_TIMEOUT_MS });
      } catch (error) {
        this.options.log.warn(
          { plugin: plugin.name, hook: hookName, error: getErrorMessage(error) },
          "A plugin failed; the review continues",
        );
      }
    };
    await Promise.all(this.plugins.map(runHookSafely));
  }
}

/** Removes from `settings` every model whose provider is not in `providers`, so that an override cannot add one. */
function restrictToConfiguredProviders(settings: RemoteConfig, providers: string[], log: Logger): RemoteConfig {
  function checkProviderConfigured(model: string | undefined): boolean {
    if (model === undefined || providers.includes(parseModelId(model).provider)) return true;
    log.warn({ model }, "An override names a provider that is not configured, and is ignored");
    return false;
  }
  const { models = {}, reviewers = {}, failback = {} } = settings;
  return {
    ...settings,
    models: Object.fromEntries(Object.entries(models).filter(([, model]) => checkProviderConfigured(model))),
    reviewers: Object.fromEntries(
      Object.entries(reviewers).map(([name, reviewerSettings]) => [
        name,
        checkProviderConfigured(reviewerSettings.model) ? reviewerSettings : { ...reviewerSettings, model: undefined },
      ]),
    ),
    failback: Object.fromEntries(
      Object.entries(failback).map(([model, chain]) => [model, chain.filter(checkProviderConfigured)]),
    ),
  };
}
