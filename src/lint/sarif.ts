import { readFile } from "node:fs/promises";
import { z } from "zod";
import { getErrorMessage, UsageError } from "../util/errors.ts";

const artifactLocationSchema = z.object({
  uri: z.string().nullish(),
  uriBaseId: z.string().nullish(),
  index: z.number().nullish(),
});
const messageTextSchema = z.object({ text: z.string().nullish() });
const levelSchema = z
  .string()
  .toLowerCase()
  .pipe(z.enum(["error", "warning", "note", "none"]))
  .nullish();
const toolComponentSchema = z.object({
  name: z.string().nullish(),
  rules: z
    .array(
      z.object({
        id: z.string().nullish(),
        shortDescription: messageTextSchema.nullish(),
        messageStrings: z.record(z.string(), messageTextSchema).nullish(),
        defaultConfiguration: z.object({ level: levelSchema }).nullish(),
      }),
    )
    .nullish(),
});
const sarifResultSchema = z.object({
  ruleId: z.string().nullish(),
  ruleIndex: z.number().nullish(),
  rule: z.object({ id: z.string().nullish(), index: z.number().nullish() }).nullish(),
  kind: z.string().nullish(),
  level: levelSchema,
  baselineState: z.string().nullish(),
  suppressions: z.array(z.object({ status: z.string().nullish() })).nullish(),
  message: messageTextSchema.extend({ id: z.string().nullish(), arguments: z.array(z.string()).nullish() }),
  locations: z
    .array(
      z.object({
        physicalLocation: z
          .object({
            artifactLocation: artifactLocationSchema.nullish(),
            region: z.object({ startLine: z.number().nullish(), endLine: z.number().nullish() }).nullish(),
          })
          .nullish(),
      }),
    )
    .nullish(),
});
const sarifRunSchema = z.object({
  tool: z.object({ driver: toolComponentSchema, extensions: z.array(toolComponentSchema).nullish() }),
  originalUriBaseIds: z.record(z.string(), artifactLocationSchema).nullish(),
  artifacts: z.array(z.object({ location: artifactLocationSchema.nullish() })).nullish(),
  results: z.array(sarifResultSchema).nullish(),
});
const sarifLogSchema = z.object({ runs: z.array(sarifRunSchema) });

type SarifRun = z.infer<typeof sarifRunSchema>;

export interface LintResult {
  tool: string;
  rule: string;
  level: string;
  message: string;
  /** The file's URI as written, then joined to each successive base URI. The last entry is the most complete. */
  uris: string[];
  /** Undefined if the result applies to the whole file. */
  region: { startLine: number; endLine: number } | undefined;
}

const MAX_URI_BASE_DEPTH = 10;

/** Reads a SARIF 2.1.0 log and returns its active results. `uris` is empty for a result that names no file. */
export async function readSarif(file: string): Promise<LintResult[]> {
  const bytes = await readFile(file).catch((error: unknown) => {
    throw new UsageError(
      `--lint ${file} cannot be read (${getErrorMessage(error)}). Run the linter first, or fix the path.`,
    );
  });
  const remedy = "Configure the linter to write only SARIF 2.1.0, in UTF-8, to this file.";
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    // Omit the parser's message: it quotes the file, which may contain secrets.
    throw new UsageError(`--lint ${file} is ${bytes.length > 0 ? "not valid JSON" : "empty"}. ${remedy}`);
  }
  const { data, error } = sarifLogSchema.safeParse(json);
  if (data) return data.runs.flatMap(extractLintResults);
  const cause = error.issues.slice(0, 1).map(({ path, message }) => `${path.join(".") || "top level"}: ${message}`);
  throw new UsageError(`--lint ${file} is not SARIF (${cause}). ${remedy}`);
}

function extractLintResults(run: SarifRun): LintResult[] {
  const { driver, extensions } = run.tool;
  const rules = new Map(
    [...(extensions ?? []), driver].flatMap((component) => component.rules ?? []).map((rule) => [rule.id, rule]),
  );
  return (run.results ?? []).filter(isActiveResult).map((result) => {
    const { artifactLocation, region } = result.locations?.[0]?.physicalLocation ?? {};
    const id = result.ruleId ?? result.rule?.id;
    const rule = rules.get(id) ?? driver.rules?.[result.ruleIndex ?? result.rule?.index ?? -1];
    const { text, id: messageId, arguments: values } = result.message;
    const template = text ?? rule?.messageStrings?.[messageId ?? ""]?.text ?? rule?.shortDescription?.text ?? "";
    return {
      tool: driver.name ?? "Linter",
      rule: id ?? rule?.id ?? "",
      level: result.level ?? rule?.defaultConfiguration?.level ?? "warning",
      message: template.replace(/\{(\d+)\}/g, (placeholder, index) => values?.[Number(index)] ?? placeholder),
      uris: resolveArtifactUris(artifactLocation ?? {}, run),
      region: region?.startLine
        ? { startLine: region.startLine, endLine: Math.max(region.startLine, region.endLine ?? 0) }
        : undefined,
    };
  });
}

function isActiveResult({ kind, baselineState, suppressions }: z.infer<typeof sarifResultSchema>): boolean {
  const isSuppressed = suppressions?.some(({ status }) => (status ?? "accepted") === "accepted");
  return !isSuppressed && baselineState !== "absent" && kind !== "pass" && kind !== "notApplicable";
}

function resolveArtifactUris(artifact: z.infer<typeof artifactLocationSchema>, run: SarifRun): string[] {
  let location = artifact.uri ? artifact : run.artifacts?.[artifact.index ?? -1]?.location;
  const uris: string[] = [];
  while (location?.uri && uris.length < MAX_URI_BASE_DEPTH) {
    const relativeUri = uris.at(-1);
    uris.push(relativeUri === undefined ? location.uri : `${location.uri.replace(/\/$/, "")}/${relativeUri}`);
    location = /^(?:[a-z]+:|\/)/i.test(location.uri) ? undefined : run.originalUriBaseIds?.[location.uriBaseId ?? ""];
  }
  return uris;
}
