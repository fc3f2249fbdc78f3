import { dirname, posix, resolve } from "node:path";
import { z } from "zod";
import { parseYaml } from "../config/yaml.ts";
import { splitLines } from "../git/diff.ts";
import { UsageError } from "../util/errors.ts";
import {
  createEvalLocation,
  type EvalCase,
  type ExpectedDefect,
  type InlineCaseSource,
  type QuotedDefect,
  UNSTATED_LABEL,
} from "./case.ts";

const DEFECT_CATEGORIES = ["logic", "security", "concurrency", "performance", "cross_file", "contradicts_description"];

export const nonEmptyTextSchema = z.string().trim().min(1, "it is empty; write something, or remove the key");
export const repositoryPathSchema = z
  .string()
  .transform((path) => posix.normalize(path.trim().replaceAll("\\", "/")))
  .refine(
    (path) => !/^\/|\/$|\p{Cc}|(^|\/)(\.\.?|\.git)(\/|$)/iu.test(path),
    "write a file's path from the repository's root, such as src/app.py",
  );
export const contextSchema = z.enum(["diff", "file", "repository"]);
const lineNumberSchema = z.int().min(1).optional();

const caseFileDefectSchema = z
  .strictObject({
    file: repositoryPathSchema,
    quote: z.string().regex(/\S/, "it is empty; copy the defective lines here").optional(),
    start_line: lineNumberSchema,
    end_line: lineNumberSchema,
    side: z.enum(["new", "old"]).default("new"),
    category: z.enum(DEFECT_CATEGORIES).optional(),
    context: contextSchema.optional(),
    note: nonEmptyTextSchema,
  })
  .refine(
    ({ quote, start_line, end_line }) => (quote ? !start_line && !end_line : start_line),
    "give either a quote, or a start_line with an optional end_line",
  );

const caseFileSchema = z
  .strictObject({
    language: nonEmptyTextSchema.toLowerCase().default(UNSTATED_LABEL),
    title: z.string().trim().default(""),
    description: z.string().trim().default(""),
    before: z.record(repositoryPathSchema, z.string()).optional(),
    after: z.record(repositoryPathSchema, z.string().nullable()).optional(),
    repo: nonEmptyTextSchema.optional(),
    base: nonEmptyTextSchema.optional(),
    head: nonEmptyTextSchema.optional(),
    faults: z.array(caseFileDefectSchema).default([]),
  })
  .refine(
    ({ before, after, repo, base, head }) =>
      before || after ? after && !repo && !base && !head : repo && base && head,
    "give the change either as `before` and `after`, or as `repo`, `base` and `head`",
  );

export function isRepositoryUrl(repo: string): boolean {
  return /^([a-z][\w+]*:\/\/|[\w.-]+@[\w.-]+:)/i.test(repo);
}

export function parseCase(id: string, file: string, yaml: string): EvalCase {
  const caseFile = parseYaml(file, yaml, caseFileSchema, { nullPreservingKey: "after" });
  const { before = {}, after, repo = "", base = "", head = "", faults: defects, ...metadata } = caseFile;
  const labels = defects.map(
    ({ file, side, quote, start_line = 1, end_line, note, category = UNSTATED_LABEL, context = UNSTATED_LABEL }) => ({
      note,
      category,
      context,
      ...(quote ? { file, side, quote } : { places: [createEvalLocation(file, side, start_line, end_line)] }),
    }),
  );
  if (!after) {
    const source = { repo: isRepositoryUrl(repo) ? repo : resolve(dirname(file), repo), base, head };
    return { id, ...metadata, source, faults: labels };
  }

  const changes = normalizeInlineChanges(file, before, after);
  const filesBySide = { old: before, new: { ...before, ...changes } };
  const locatedDefects = labels.map((defect) => {
    const { file: path = "", side = "new" } = ("places" in defect ? defect.places[0] : defect) ?? {};
    return locateDefect(file, defect, filesBySide[side][path] ?? undefined);
  });
  return { id, ...metadata, source: { before, after: changes }, faults: locatedDefects };
}

/** Sorts deletions last, because the key order affects the case's digest. */
function normalizeInlineChanges(
  file: string,
  before: InlineCaseSource["before"],
  after: InlineCaseSource["after"],
): InlineCaseSource["after"] {
  const changes = Object.entries(after).sort(([, a], [, b]) => Number(a === null) - Number(b === null));
  const [missingPath] = changes.find(([path, content]) => content === null && !Object.hasOwn(before, path)) ?? [];
  if (missingPath) throw new UsageError(`${file}: \`after\` deletes ${missingPath}, which is not in \`before\`.`);
  if (changes.every(([path, content]) => content === before[path]))
    throw new UsageError(`${file}: \`after\` changes nothing. Put the new text of each changed file in it.`);
  return Object.fromEntries(changes);
}

/** Locates `defect` in `content`, the text of its file on its side. `caseLabel` identifies the case in errors. */
export function locateDefect(
  caseLabel: string,
  defect: ExpectedDefect | QuotedDefect,
  content: string | undefined,
): ExpectedDefect {
  const { file, side } = ("places" in defect ? defect.places[0] : defect) ?? {};
  const fileDescription = `${file} ${side === "old" ? "before" : "after"} the change`;
  if (content === undefined)
    throw new UsageError(
      `${caseLabel}: a defect refers to ${fileDescription}, and there is no such file. Check its \`file\` and \`side\`.`,
    );
  if ("places" in defect) {
    const lineCount = splitLines(content).length;
    if (defect.places.every(({ end_line }) => end_line <= lineCount)) return defect;
    throw new UsageError(`${caseLabel}: a defect is past the end of ${fileDescription}, which has ${lineCount} lines.`);
  }

  const { note, category, context, quote } = defect;
  const quotedLines = splitLines(quote.replace(/^\s*\n/, "").trimEnd());
  let occurrenceCount = 0;
  // Tries an exact match, then trimmed lines, because YAML strips the common indentation of a block scalar.
  for (const normalizeLine of [(line: string) => line, (line: string) => line.trim()]) {
    const [precedingText = "", ...followingParts] = splitLines(content)
      .map(normalizeLine)
      .join("\n")
      .split(quotedLines.map(normalizeLine).join("\n"));
    occurrenceCount = followingParts.length;
    if (occurrenceCount !== 1) continue;
    const startLine = precedingText.split("\n").length;
    return {
      places: [createEvalLocation(defect.file, defect.side, startLine, startLine + quotedLines.length - 1)],
      note,
      category,
      context,
    };
  }
  const remedy = occurrenceCount === 0 ? "Copy it exactly." : "Quote more lines, or give start_line and end_line.";
  throw new UsageError(
    `${caseLabel}: the quote "${quotedLines[0]?.trim()}" occurs ${occurrenceCount} times in ${fileDescription}. ${remedy}`,
  );
}
