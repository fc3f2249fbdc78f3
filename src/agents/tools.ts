import { z } from "zod";
import { spawnReviewersSchema, submitReviewSchema, submitVerdictsSchema } from "../findings/decision-schemas.ts";
import { normalizeDecisionFields, normalizeVerdicts } from "../findings/tool-arguments.ts";

const questionArgumentsSchema = z.object({ question: z.string() });

/**
 * Identical for every agent of a unit, even for tools it may not call, because tools start the cached prompt prefix.
 */
export const REVIEWER_TOOLS = {
  read_file: {
    description: "Read a file at the reviewed commit, or with side=old before the change.",
    schema: z.object({
      file_path: z.string(),
      start_line: z.number().optional(),
      end_line: z.number().optional(),
      side: z.enum(["new", "old"]).optional(),
    }),
  },
  read_diff: {
    description: "Read the diff of any changed file.",
    schema: z.object({ file_path: z.string(), start_line: z.number().optional() }),
  },
  find_files: { description: "List the files that match a glob.", schema: z.object({ glob: z.string() }) },
  search: {
    description:
      "Search all files for one pattern or several patterns: text, or with regex=true POSIX extended regular expressions. Returns the surrounding lines; a function's definition comes with its body.",
    schema: z.object({
      pattern: z.string().optional(),
      patterns: z.array(z.string()).optional(),
      regex: z.boolean().optional(),
      glob: z.string().optional(),
    }),
    normalizeArguments: normalizeSearchPatterns,
  },
  ask_explorer: {
    description: "Have an assistant answer a question that takes many reads.",
    schema: questionArgumentsSchema,
  },
  ask_advisor: {
    description: "Get a stronger model's opinion on one hard judgement.",
    schema: questionArgumentsSchema,
  },
  submit_verdicts: {
    description: "Only when your task asks for it: submit verdicts on findings.",
    schema: submitVerdictsSchema,
    normalizeArguments: normalizeVerdicts,
  },
};

export const COORDINATOR_TOOLS = {
  spawn_reviewers: {
    description: "Get the reviewers' findings. Each focus unit first runs a second pass.",
    schema: spawnReviewersSchema,
  },
  submit_review: {
    description: "End the review with a summary and decisions on findings.",
    schema: submitReviewSchema,
    normalizeArguments: normalizeDecisionFields,
  },
};

export const ALL_TOOLS = { ...REVIEWER_TOOLS, ...COORDINATOR_TOOLS };

export type ToolHandlers = {
  [Name in keyof typeof ALL_TOOLS]?: (args: z.output<(typeof ALL_TOOLS)[Name]["schema"]>) => Promise<string> | string;
};

export async function runTool(handlers: ToolHandlers, name: string, args: unknown): Promise<string> {
  const toolName = name as keyof typeof ALL_TOOLS;
  const handler = handlers[toolName] as ((args: unknown) => Promise<string> | string) | undefined;
  if (!handler) throw new Error(`${name} is not part of your task. Respond in the way that your task describes.`);
  const parsed = ALL_TOOLS[toolName].schema.safeParse(normalizeToolArguments(toolName, args));
  if (parsed.success) return handler(parsed.data);
  throw new Error(
    `The arguments are invalid, so the tool was not run. Call it again.\n${z.prettifyError(parsed.error)}`,
  );
}

export function normalizeToolArguments(name: keyof typeof ALL_TOOLS, args: unknown): unknown {
  const tool = ALL_TOOLS[name];
  const definedArgs = removeNullValues(args ?? {});
  return "normalizeArguments" in tool ? tool.normalizeArguments(definedArgs) : definedArgs;
}

/** Accepts a list as `pattern`, and one text as `patterns`. */
function normalizeSearchPatterns(args: unknown): unknown {
  const { pattern = [], patterns = [], ...otherArgs } = args as Record<string, unknown>;
  return { ...otherArgs, patterns: [pattern, patterns].flat() };
}

/** Models often pass null for an omitted optional argument. */
function removeNullValues(args: unknown): unknown {
  return JSON.parse(JSON.stringify(args), (_key, value) => value ?? undefined);
}
