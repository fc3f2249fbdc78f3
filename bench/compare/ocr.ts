import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { type LookupProtocol, listLookupCalls } from "./lookups.ts";
import { type Command, type Measurement, measureCommand, type Observer } from "./measure-command.ts";
import { Provider } from "./provider.ts";
import { type CommitRange, createTempDirectory } from "./repository.ts";
import {
  assertFindingsMatchScript,
  filterUnreportedDefects,
  findSuspectLinesInPrompt,
  type ReviewScript,
  SCRIPTED_TEXT,
} from "./reviewer.ts";
import type { ModelRequest, ModelResponse, Responder } from "./server.ts";

export const OCR_VERSION = "1.12.4";
const PACKAGE_NAME = `@alibaba-group/ocr-${process.platform}-${process.arch}`;
const INSTALL_DIRECTORY = join(
  process.env.XDG_CACHE_HOME || join(homedir(), ".cache"),
  "assize-bench",
  `ocr-${OCR_VERSION}`,
);
const BINARY_PATH = join(INSTALL_DIRECTORY, "node_modules", PACKAGE_NAME, "bin/opencodereview");
const FILES_PER_GROUP = 10;

export const OCR_LOOKUP_PROTOCOL: LookupProtocol = {
  readToolName: "file_read",
  createSearchCall: (names) => ({
    name: "code_search",
    args: { search_text: names.join("|"), use_perl_regexp: true, case_sensitive: true },
  }),
  listSearchedNames: (prompt) =>
    prompt
      .match(/(?<=code_search\{"search_text":")[^"]+/g)
      ?.join()
      .match(/\w+/g) ?? [],
  listNamesWithoutOtherUses: () => [],
};

const previewSchema = z.object({ files: z.array(z.object({ path: z.string(), will_review: z.boolean() })) });
const resultSchema = z.object({
  status: z.literal("complete"),
  comments: z.array(z.object({ path: z.string(), start_line: z.number() })).nullish(),
  tool_calls: z.object({ failure: z.literal(0) }),
});

export interface OcrTarget extends CommitRange {
  cwd: string;
  flags: string[];
}

/** Installs only the binary, outside the project, without its launcher and without running install scripts. */
export async function installOcr(): Promise<void> {
  if (existsSync(BINARY_PATH)) return;
  await mkdir(INSTALL_DIRECTORY, { recursive: true });
  const argv = [
    "npm",
    "install",
    "--prefix",
    INSTALL_DIRECTORY,
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    `${PACKAGE_NAME}@${OCR_VERSION}`,
  ];
  await Bun.spawn(argv, { cwd: INSTALL_DIRECTORY, stdout: 2, stderr: 2 }).exited;
  if (!existsSync(BINARY_PATH)) throw new Error(`Could not install ocr. To retry, run: ${argv.join(" ")}`);
}

/** Returns the flags that make `ocr` review every file except `skippedPaths`. */
export async function createExclusionFlags(skippedPaths: string[]): Promise<string[]> {
  const file = join(await createTempDirectory(), "rule.json");
  const exclude = skippedPaths.map((path) => path.replace(/[\\*?[\]{}]/g, "\\$&"));
  await Bun.write(file, JSON.stringify({ include: ["**/*"], exclude }));
  return ["--rule", file];
}

export async function listOcrReviewedPaths(target: OcrTarget): Promise<Set<string>> {
  const { stdout } = await measureCommand(
    createOcrCommandFactory(target, "--preview"),
    new Provider(),
    createOcrResponder({ suspectLines: [] }),
  );
  return new Set(
    previewSchema.parse(JSON.parse(stdout)).files.flatMap((file) => (file.will_review ? [file.path] : [])),
  );
}

/** Throws unless the review completes, no tool call fails, and the findings are exactly the defects of `script`. */
export async function reviewWithOcr(
  target: OcrTarget,
  script: ReviewScript,
  provider: Provider,
  observer?: Observer,
): Promise<Measurement> {
  const measurement = await measureCommand(
    createOcrCommandFactory(target),
    provider,
    createOcrResponder(script),
    observer,
  );
  const { comments } = resultSchema.parse(JSON.parse(measurement.stdout));
  assertFindingsMatchScript(
    script,
    (comments ?? []).map(({ path, start_line }) => ({ path, line: start_line })),
  );
  return measurement;
}

function createOcrCommandFactory(
  { cwd, base, head, flags }: OcrTarget,
  ...extraArgs: string[]
): (modelUrl: string) => Command {
  return (url) => ({
    cwd,
    argv: [
      BINARY_PATH,
      "review",
      "--from",
      base,
      "--to",
      head,
      "--format",
      "json",
      "--audience",
      "agent",
      ...flags,
      ...extraArgs,
    ],
    env: {
      OCR_NO_UPDATE: "1",
      OCR_LLM_URL: url,
      OCR_LLM_TOKEN: "none",
      OCR_LLM_MODEL: "standard",
      OCR_LLM_PROTOCOL: "openai",
    },
  });
}

function createOcrResponder(script: ReviewScript): Responder {
  return (request) => {
    const promptPrefix = request.prompt.slice(0, 100);
    if (request.tools.includes("task_done")) return respondToReview(script, request);
    if (request.tools.includes("approve_all_comments"))
      return { label: "filter", calls: [{ name: "approve_all_comments", args: {} }] };
    if (promptPrefix.includes("grouping")) return respondToGrouping(request);
    if (promptPrefix.includes("planning"))
      return {
        label: "plan",
        text: `Summary: ${SCRIPTED_TEXT.summary}\n\nIssues\n1. [high] ${SCRIPTED_TEXT.question}`,
      };
    throw new Error(`Unexpected ocr request, whose prompt starts with: ${promptPrefix}`);
  };
}

function respondToGrouping({ prompt }: ModelRequest): ModelResponse {
  const files = [...prompt.matchAll(/^\[(\d+)\] [A-Z]+ /gm)].map(([, index]) => Number(index));
  const groups = [...Map.groupBy(files, (index) => Math.floor(index / FILES_PER_GROUP))];
  return {
    label: "group",
    text: JSON.stringify(
      groups.map(([groupIndex, fileIndexes]) => ({ label: `part ${groupIndex + 1}`, files: fileIndexes })),
    ),
  };
}

function respondToReview(script: ReviewScript, request: ModelRequest): ModelResponse {
  const label = request.prompt.includes("<confirmed_findings>") ? "review, second pass" : "review";
  const suspectLines = findSuspectLinesInPrompt(script, request, "file");
  const lookupCalls = listLookupCalls(suspectLines, request, OCR_LOOKUP_PROTOCOL);
  if (lookupCalls.length > 0) return { label: `${label}: lookup`, calls: lookupCalls };

  const comments = filterUnreportedDefects(suspectLines, request).map(({ path, code, headline, explanation }) => ({
    path,
    content: `${headline}. ${explanation}`,
    existing_code: code.trim(),
    category: "bug",
    severity: "high",
  }));
  const commentCalls = comments.length > 0 ? [{ name: "code_comment", args: { comments } }] : [];
  return { label, calls: [...commentCalls, { name: "task_done", args: { state: "DONE" } }] };
}
