import { dirname, resolve } from "node:path";
import { z } from "zod";
import { SEVERITIES } from "../findings/finding.ts";
import { createEvalLocation, type EvalCase, UNSTATED_LABEL } from "./case.ts";
import { contextSchema, isRepositoryUrl, nonEmptyTextSchema, repositoryPathSchema } from "./case-file.ts";

const GITHUB_PROJECT_PATTERN = /^\w[\w-]*\/[\w.-]+$/;

const regressionSchema = z
  .object({
    id: nonEmptyTextSchema,
    repo: nonEmptyTextSchema,
    language: nonEmptyTextSchema.toLowerCase().default(UNSTATED_LABEL),
    base: nonEmptyTextSchema,
    head: nonEmptyTextSchema,
    /** The commit that fixed the defect. It documents the label, and no agent receives it. */
    fix: z.string().optional(),
    file: repositoryPathSchema,
    start_line: z.int().min(1),
    end_line: z.int().min(1).optional(),
    severity: z.enum(SEVERITIES).optional(),
    context: contextSchema.optional(),
    note: nonEmptyTextSchema,
  })
  .refine(({ start_line, end_line = start_line }) => end_line >= start_line, {
    path: ["end_line"],
    error: "it must not be less than start_line",
  });
export const regressionSetSchema = z.array(regressionSchema);

/** Tests several keys, so that a record that lacks one is still reported as an invalid regression. */
export function isRegressionSet(records: object[]): boolean {
  return (
    !records.some((record) => "githubPrUrl" in record) &&
    records.some((record) => ["repo", "base", "head", "fix"].some((key) => key in record))
  );
}

/** A relative `repo` is resolved from the directory of `setPath`. */
export function createRegressionCase(setPath: string, record: z.infer<typeof regressionSchema>): EvalCase {
  const { id, language, base, head, file, start_line, end_line, note, severity, context = UNSTATED_LABEL } = record;
  const repo = GITHUB_PROJECT_PATTERN.test(record.repo) ? `https://github.com/${record.repo}` : record.repo;
  const places = [createEvalLocation(file, "new", start_line, end_line)];
  return {
    id,
    language,
    title: "",
    description: "",
    source: { repo: isRepositoryUrl(repo) ? repo : resolve(dirname(setPath), repo), base, head },
    faults: [{ places, note, category: UNSTATED_LABEL, context, severity }],
  };
}
