import { statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { normalizeFileText } from "../config/yaml.ts";
import { getErrorMessage, UsageError } from "../util/errors.ts";
import { computeShortHash } from "../util/hash.ts";
import { type CaseSet, createEvalLocation, type EvalCase, UNSTATED_LABEL } from "./case.ts";
import { parseCase } from "./case-file.ts";
import { createRegressionCase, isRegressionSet, regressionSetSchema } from "./regression-set.ts";

const SHIPPED_SET_DIRECTORY = join(import.meta.dirname, "../../eval-set");
const YAML_EXTENSION_PATTERN = /\.ya?ml$/i;
const PULL_REQUEST_URL_PATTERN = /^(.+\/([^/]+\/[^/]+))\/pull\/(\d+)\/?$/;
const AACR_CONTEXT_LEVELS: Record<string, string> = {
  "diff level": "diff",
  "file level": "file",
  "repo level": "repository",
};

const commitIdSchema = z.string().regex(/^[0-9a-f]{40}$/, "expected a full commit id");
const labelSchema = z.string().trim().toLowerCase().nullish();
const aacrSetSchema = z.array(
  z.object({
    githubPrUrl: z.string().regex(PULL_REQUEST_URL_PATTERN, "expected the URL of a pull request"),
    project_main_language: labelSchema,
    source_commit: commitIdSchema,
    target_commit: commitIdSchema,
    comments: z.array(
      z.object({
        note: z.string().trim(),
        path: z.string(),
        side: z
          .string()
          .toLowerCase()
          .pipe(z.enum(["left", "right"])),
        from_line: z.int(),
        to_line: z.int(),
        category: labelSchema,
        context: labelSchema,
      }),
    ),
  }),
);

/**
 * Reads a directory of YAML cases, one YAML case, or a JSON set; without `path`, the shipped set. Cases are sorted
 * by the hash of their id, so any prefix is an unbiased sample and includes all shorter prefixes.
 */
export async function readCaseSet(path?: string): Promise<CaseSet> {
  const caseSet =
    path === undefined
      ? { ...(await loadCaseSetPath(SHIPPED_SET_DIRECTORY)), kind: "shipped" as const }
      : await loadCaseSetPath(path);
  if (caseSet.cases.length === 0) throw new UsageError(`${path} contains no cases. A case is a .yml file.`);
  const [duplicateId] =
    Map.groupBy(caseSet.cases, ({ id }) => id)
      .entries()
      .find(([, cases]) => cases.length > 1) ?? [];
  if (duplicateId) throw new UsageError(`${path} contains the case ${duplicateId} twice. Remove one.`);
  return {
    ...caseSet,
    cases: caseSet.cases.toSorted((a, b) => computeShortHash(16, a.id).localeCompare(computeShortHash(16, b.id), "en")),
  };
}

async function loadCaseSetPath(path: string): Promise<CaseSet> {
  const name = basename(resolve(path));
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats)
    throw new UsageError(
      `${path} does not exist. Pass a directory of YAML cases, or a JSON file of regressions or in AACR-Bench's format.`,
    );
  if (!stats.isDirectory() && !YAML_EXTENSION_PATTERN.test(path)) return { name, ...(await readJsonSet(path)) };

  const files = stats.isDirectory()
    ? [...new Bun.Glob("**/*").scanSync({ cwd: path, followSymlinks: true })]
        .filter((file) => YAML_EXTENSION_PATTERN.test(file))
        .map((file) => ({ id: file, file: join(path, file) }))
    : [{ id: name, file: path }];
  const cases = files.map(async ({ id, file }) =>
    parseCase(id.replace(YAML_EXTENSION_PATTERN, ""), file, await Bun.file(file).text()),
  );
  return { kind: "cases", name, cases: await Promise.all(cases) };
}

async function readJsonSet(file: string): Promise<Omit<CaseSet, "name">> {
  const text = await Bun.file(file).text();
  const records = parseJsonFile(
    file,
    text,
    z.array(z.looseObject({})),
    "a set in AACR-Bench's format or a regression set",
  );
  if (!isRegressionSet(records)) return { kind: "aacr", cases: parseAacrCases(file, text) };
  const regressions = parseJsonFile(file, text, regressionSetSchema, "a valid regression set");
  return { kind: "regressions", cases: regressions.map((record) => createRegressionCase(file, record)) };
}

function parseAacrCases(file: string, text: string): EvalCase[] {
  const records = parseJsonFile(file, text, aacrSetSchema, "a set in AACR-Bench's format");
  return records.map((record) => {
    const [, repo = "", project, number] = PULL_REQUEST_URL_PATTERN.exec(record.githubPrUrl) ?? [];
    return {
      id: `${project}#${number}`,
      language: record.project_main_language || UNSTATED_LABEL,
      title: "",
      description: "",
      source: { repo, base: record.source_commit, head: record.target_commit, refs: [`refs/pull/${number}/head`] },
      faults: record.comments.map(({ note, path, side, from_line, to_line, category, context }) => ({
        places: [createEvalLocation(path, side === "left" ? "old" : "new", from_line, to_line)],
        note,
        category: category || UNSTATED_LABEL,
        context: context ? (AACR_CONTEXT_LEVELS[context] ?? context) : UNSTATED_LABEL,
      })),
    };
  });
}

/** `expectedFormat` completes the error message "`file` is not …". */
export function parseJsonFile<Schema extends z.ZodType>(
  file: string,
  text: string,
  schema: Schema,
  expectedFormat: string,
) {
  const source = normalizeFileText(file, text);
  try {
    return schema.parse(JSON.parse(source));
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const cause = issue ? `${z.core.toDotPath(issue.path) || "top level"}: ${issue.message}` : getErrorMessage(error);
    throw new UsageError(`${file} is not ${expectedFormat} (${cause}).`);
  }
}
