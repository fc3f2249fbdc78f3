// Resolves the local includes, `extends` and `!reference` of a pipeline configuration.

import type { Checkout } from "assize/plugin";
import { z } from "zod";
import { listIncludes, type PipelineConfig, parsePipeline } from "./ci-file.ts";

/** GitLab's limit for `extends`. It also ends a cycle. */
const MAX_NESTING_DEPTH = 11;

const GLOBAL_KEYWORDS = new Set(
  "default include stages types variables workflow image services cache before_script after_script spec".split(" "),
);

/** An include with `rules` or `inputs` does not match, because its content depends on them. */
const localIncludeSchema = z.union([z.string(), z.strictObject({ local: z.string() }).transform(({ local }) => local)]);

export interface MergedConfig {
  config: PipelineConfig;
  /** False if an include is remote, conditional, a wildcard or invalid, so that jobs may be missing. */
  isComplete: boolean;
}

export function mergeLocalIncludes(root: PipelineConfig, checkout: Checkout): MergedConfig {
  const visitedPaths = new Set<string>();
  let isComplete = true;
  function mergeFile(file: PipelineConfig): PipelineConfig {
    const includedFiles = listIncludes(file).flatMap((entry) => {
      const path = localIncludeSchema.safeParse(entry).data?.replace(/^\//, "") ?? "";
      if (path && visitedPaths.has(path)) return [];
      visitedPaths.add(path);
      const text = /^$|\.\./.test(path) ? undefined : checkout.read(path);
      const included = text === undefined ? undefined : parsePipeline(text)?.values;
      isComplete &&= included !== undefined;
      return included ? [mergeFile(included)] : [];
    });
    return [...includedFiles, file].reduce(mergeMappings, {});
  }
  const config = mergeFile(root);
  return { config, isComplete: isComplete && !JSON.stringify(config).includes("$[[") };
}

/** Returns each job's name and its definition, with `extends` applied. */
export function listJobDefinitions(config: PipelineConfig): [name: string, definition: PipelineConfig][] {
  return Object.keys(config)
    .filter((name) => !name.startsWith(".") && !GLOBAL_KEYWORDS.has(name) && isMapping(config[name]))
    .map((name) => [name, resolveExtends(config, name)]);
}

/** Flattens nested lists of rules. A `!reference` parses as a list of strings, which no other rule is. */
export function resolveRules(config: PipelineConfig, rules: unknown, depth = 0): unknown[] {
  if (!Array.isArray(rules)) return isMapping(rules) ? [rules] : [];
  if (depth > MAX_NESTING_DEPTH) return [];
  const [name, ...keys] = rules;
  if (typeof name !== "string") return rules.flatMap((rule) => resolveRules(config, rule, depth + 1));
  const target = keys.reduce(
    (value, key) => value?.[key],
    isMapping(config[name]) ? resolveExtends(config, name) : config[name],
  );
  return resolveRules(config, target, depth + 1);
}

function resolveExtends(config: PipelineConfig, name: string, depth = 0): PipelineConfig {
  const definition = config[name];
  if (!isMapping(definition) || depth > MAX_NESTING_DEPTH) return {};
  const parents = [definition.extends ?? []].flat().map((parent) => resolveExtends(config, String(parent), depth + 1));
  return [...parents, definition].reduce(mergeMappings, {});
}

/** Merges mappings recursively, as GitLab does. Any other value in `override` replaces the one in `base`. */
function mergeMappings(base: PipelineConfig, override: PipelineConfig): PipelineConfig {
  const entries = Object.entries(override).map(([key, value]) => {
    const baseValue = base[key];
    return [key, isMapping(baseValue) && isMapping(value) ? mergeMappings(baseValue, value) : value];
  });
  return { ...base, ...Object.fromEntries(entries) };
}

export function isMapping(value: unknown): value is PipelineConfig {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
