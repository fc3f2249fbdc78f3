import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import type { Change } from "../change/change.ts";
import { filesSchema, parseFrontMatter } from "../config/front-matter.ts";
import { agentNameSchema, MODEL_CLASSES } from "../config/remote.ts";
import { TIERS } from "../config/schema.ts";
import { readFileFollowingLink, type Snapshot } from "../git/snapshot.ts";
import type { Reviewer } from "../plugin/plugin.ts";
import { UsageError } from "../util/errors.ts";
import { globMatcher } from "../util/glob.ts";
import { joinParagraphs } from "../util/text.ts";

/** The file name in `.assize/prompts/` that extends or replaces the prompt shared by all reviewers. */
export const SHARED_PROMPT_NAME = "shared";

const PROMPTS_DIRECTORY = join(import.meta.dirname, "../../prompts");

const reviewerFrontMatterSchema = z.strictObject({
  files: filesSchema,
  model_class: z.enum(MODEL_CLASSES).default("standard"),
  tier: z.enum(TIERS).default("lite"),
});
const promptOverrideSchema = z.strictObject({ mode: z.enum(["extend", "replace"]).default("extend") });

export function readBuiltInPrompt(agent: string): string {
  return readPromptFile(`agents/${agent}.md`);
}

export function readSharedPrompt(isThorough: boolean): string {
  return joinParagraphs(
    readPromptFile("shared.md"),
    readPromptFile(`modes/${isThorough ? "thorough" : "standard"}.md`),
  );
}

export function readAllBuiltInPrompts(): string[] {
  const paths = readdirSync(PROMPTS_DIRECTORY, { recursive: true, encoding: "utf8" });
  return paths
    .filter((path) => path.endsWith(".md"))
    .sort()
    .map(readPromptFile);
}

export function readPromptFile(path: string): string {
  return readFileSync(join(PROMPTS_DIRECTORY, path), "utf8").trim();
}

/** Loads the reviewers defined in `.assize/reviewers/`. */
export async function loadRepositoryReviewers(policy: Snapshot, change: Change): Promise<Reviewer[]> {
  return (await readPromptDirectory(policy, "reviewers", reviewerFrontMatterSchema)).map(({ name, data, body }) => {
    const isSelected = TIERS.indexOf(change.tier) >= TIERS.indexOf(data.tier);
    const files = isSelected ? change.reviewable.map((file) => file.path).filter(globMatcher(data.files)) : [];
    const matchReason = `${files.length > 0 ? "a" : "no"} changed file matches ${data.files.join(", ")}`;
    const reason = isSelected ? matchReason : `runs from the ${data.tier} tier`;
    return { name, modelClass: data.model_class, prompt: body, files, reason };
  });
}

/** Returns a function that applies the files in `.assize/prompts/` to an agent's prompt. */
export async function loadPromptOverrides(
  policy: Snapshot,
  agents: string[],
): Promise<(agent: string, prompt: string) => string> {
  const overrides = await readPromptDirectory(policy, "prompts", promptOverrideSchema);
  const unknownOverride = overrides.find(({ name }) => name !== SHARED_PROMPT_NAME && !agents.includes(name));
  if (unknownOverride) {
    throw new UsageError(
      `${unknownOverride.path}: there is no such agent. Name the file for one of ${[SHARED_PROMPT_NAME, ...agents].join(", ")}; a new reviewer goes in .assize/reviewers/.`,
    );
  }
  return (agent, prompt) => {
    const override = overrides.find(({ name }) => name === agent);
    return joinParagraphs(override?.data.mode !== "replace" && prompt, override?.body);
  };
}

export function listRepositoryReviewerFiles(policy: Snapshot): Promise<{ path: string; name: string }[]> {
  return listPromptFiles(policy, "reviewers");
}

async function listPromptFiles(policy: Snapshot, directory: string) {
  const pattern = new RegExp(`^\\.assize/${directory}/(?!readme\\.md)[^/]+\\.md$`, "i");
  const paths = (await policy.paths()).filter((path) => pattern.test(path));
  return paths.map((path) => ({ path, name: basename(path).toLowerCase().replace(/\.md$/, "") }));
}

async function readPromptDirectory<TSchema extends z.ZodType>(policy: Snapshot, directory: string, schema: TSchema) {
  return Promise.all(
    (await listPromptFiles(policy, directory)).map(async ({ path, name }) => {
      const nameIssue = agentNameSchema.safeParse(name).error?.issues[0];
      if (nameIssue) throw new UsageError(`${path}: ${nameIssue.message}, which is the file's name.`);
      const { data, body } = parseFrontMatter(path, (await readFileFollowingLink(policy, path)) ?? "", schema);
      if (body === "") throw new UsageError(`${path}: the file contains no instructions. Add some, or remove it.`);
      return { path, name, data, body };
    }),
  );
}
