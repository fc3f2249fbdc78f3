import { type Config, type ConfigLayer, DEFAULT_CONFIG } from "./schema.ts";

/** Lists that are concatenated across layers. Any other list replaces the value of earlier layers. */
const CONCATENATED_LIST_KEYS = ["rules", "sensitive"];

export interface SourcedConfigLayer {
  source: string;
  settings: ConfigLayer;
  /** True for a repository's file, which cannot change the keys in the operator's `locked`. */
  fromRepository?: boolean;
}

export interface MergedConfig {
  config: Config;
  /** Each value that a layer set, by its dotted key. */
  origins: Map<string, { value: unknown; source: string }>;
  /** The locked keys that a repository tried to change. */
  rejectedKeys: string[];
}

type ConfigObject = Record<string, unknown>;

/** Later layers take precedence. */
export function mergeLayers(layers: SourcedConfigLayer[]): MergedConfig {
  const merged: MergedConfig = { config: {} as Config, origins: new Map(), rejectedKeys: [] };

  function applyLayer(target: ConfigObject, values: ConfigObject, layer: SourcedConfigLayer, prefix: string): void {
    for (const [name, value] of Object.entries(values)) {
      const key = prefix + name;
      if (value === undefined || name === "__proto__") continue;
      if (isConfigObject(value)) {
        target[name] = Object.hasOwn(target, name) ? target[name] : {};
        applyLayer(target[name] as ConfigObject, value, layer, `${key}.`);
      } else if (layer.fromRepository && isKeyLocked(key, merged.config.locked)) {
        if (!Bun.deepEquals(target[name], value)) merged.rejectedKeys.push(key);
      } else {
        const inheritedItems = CONCATENATED_LIST_KEYS.includes(key) ? ((target[name] ?? []) as unknown[]) : [];
        target[name] = inheritedItems.length > 0 ? inheritedItems.concat(value) : value;
        const sources = inheritedItems.length > 0 ? [merged.origins.get(key)?.source, layer.source] : [layer.source];
        merged.origins.set(key, { value: target[name], source: sources.join(", ") });
      }
    }
  }

  for (const layer of [{ source: "default", settings: DEFAULT_CONFIG }, ...layers])
    applyLayer(merged.config, layer.settings, layer, "");
  return merged;
}

export function isKeyLocked(key: string, lockedKeys: string[]): boolean {
  // A reviewer's `model` or a failback chain would otherwise bypass a lock on `models`.
  const isModelKey = /^(reviewers\..*\.model$|failback\.)/.test(key);
  return lockedKeys.some(
    (lockedKey) => key === lockedKey || key.startsWith(`${lockedKey}.`) || (lockedKey === "models" && isModelKey),
  );
}

function isConfigObject(value: unknown): value is ConfigObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
