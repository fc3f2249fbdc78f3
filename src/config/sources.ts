import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { z } from "zod";
import type { Gate } from "../findings/verdict.ts";
import { decodeFileText } from "../git/decode.ts";
import { readFileFollowingLink, type Snapshot } from "../git/snapshot.ts";
import type { Environment } from "../util/environment.ts";
import { getErrorMessage, UsageError } from "../util/errors.ts";
import type { SourcedConfigLayer } from "./layers.ts";
import { parseModelId } from "./model-id.ts";
import { CONFIG_FILE_NAMES } from "./policy-files.ts";
import { modelSchema } from "./remote.ts";
import { operatorSchema, policySchema } from "./schema.ts";

const MAX_CONFIG_CHARACTERS = 256 * 1024;

/** Rejects an unknown key in `locked`, which would otherwise silently have no effect. */
const operatorFileSchema = operatorSchema.superRefine(({ locked = [] }, context) => {
  for (const [index, key] of locked.entries()) {
    if (Object.hasOwn(operatorSchema.shape, key.split(".")[0] ?? "")) continue;
    const message = `there is no such key; a repository can set ${Object.keys(policySchema.shape).join(", ")}`;
    context.addIssue({ code: "custom", path: ["locked", index], message });
  }
});

/** A layer read from a file. `text` lets later validation report line numbers. */
export type FileConfigLayer = SourcedConfigLayer & { text: string };

export async function loadOperatorLayers(file: string | undefined, cwd: string): Promise<FileConfigLayer[]> {
  if (file === undefined) return [];
  const text = await readFile(resolve(cwd, file)).then(decodeFileText, (error) => {
    throw new UsageError(`--config ${file} cannot be read (${getErrorMessage(error)}). Pass the path of a YAML file.`);
  });
  return [{ source: file, text, settings: await parseConfigFile(file, text, operatorFileSchema) }];
}

export async function loadRepositoryLayers(policy: Snapshot): Promise<FileConfigLayer[]> {
  const [source, duplicateSource] = (await policy.paths()).filter((path) =>
    CONFIG_FILE_NAMES.some((name) => name === path),
  );
  if (source === undefined) return [];
  if (duplicateSource)
    throw new UsageError(`${duplicateSource}: the repository has both ${CONFIG_FILE_NAMES.join(" and ")}. Keep one.`);
  const text = (await readFileFollowingLink(policy, source)) ?? " ".repeat(MAX_CONFIG_CHARACTERS + 1);
  return [{ source, text, fromRepository: true, settings: await parseRepositoryConfig(source, text) }];
}

export function parseRepositoryConfig(file: string, text: string) {
  const explainUnknownKey = ([key = "", ...rest]: string[]) =>
    rest.length === 0 && key in operatorSchema.shape
      ? `${key}: only the operator may set this; move it to the file that --config names`
      : undefined;
  return parseConfigFile(file, text, policySchema, explainUnknownKey);
}

export function createEnvironmentLayers(env: Environment, flags: { gate?: Gate }): SourcedConfigLayer[] {
  const model = env.ASSIZE_MODEL?.trim() || undefined;
  if (model && !modelSchema.safeParse(model).success) {
    throw new UsageError(
      `ASSIZE_MODEL must be written as provider/model. For a model at ASSIZE_BASE_URL, set it to custom/${model}.`,
    );
  }
  return [
    { source: "ASSIZE_MODEL", settings: { models: { top: model, standard: model, light: model } } },
    { source: "--gate", settings: { gate: flags.gate } },
  ];
}

/** Validates the names in `layer` against `agents` and `providers`, which the static schema cannot do. */
export async function validateAgentAndProviderNames(
  layer: FileConfigLayer,
  agents: string[],
  providers: string[],
): Promise<void> {
  const configuredModelSchema = z.string().refine((name) => providers.includes(parseModelId(name).provider), {
    error: `this provider is not configured; use one of ${providers.join(", ")}, or ask the operator to add it`,
  });
  const agentSchema = z.looseObject({ model: configuredModelSchema.optional() });
  const schema = z.looseObject({
    models: z.record(z.string(), configuredModelSchema).optional(),
    failback: z.record(z.string(), z.array(configuredModelSchema)).optional(),
    // An operator's file applies to many repositories, so it may name a reviewer that only some of them define.
    reviewers: (layer.fromRepository
      ? z.partialRecord(z.enum(agents), agentSchema)
      : z.record(z.string(), agentSchema)
    ).optional(),
  });
  if (!schema.safeParse(layer.settings).success) await parseConfigFile(layer.source, layer.text, schema);
}

async function parseConfigFile<TSchema extends z.ZodType>(
  file: string,
  text: string,
  schema: TSchema,
  explainUnknownKey?: (path: string[]) => string | undefined,
) {
  if (text.length > MAX_CONFIG_CHARACTERS) {
    throw new UsageError(
      `${file}: the file is over ${MAX_CONFIG_CHARACTERS / 1024} KB. Move long rules to .assize/codex/.`,
    );
  }
  const { parseYaml } = await import("./yaml.ts");
  return parseYaml(file, text, schema, { explainUnknownKey });
}
