// Format 1 of the transcript. `assize explain` of every later release must read it, so add only optional fields.
// Field names decide what is masked: see `STRUCTURAL_FIELDS` in secrets/free-text.ts.

import { z } from "zod";
import { findingSchema } from "../findings/finding.ts";
import { UsageError } from "../util/errors.ts";

export const TRANSCRIPT_TYPE = "assize-transcript";
export const TRANSCRIPT_VERSION = 1;

/** Milliseconds since the start of the run. */
const offsetSchema = z.number();
const lineRangeSchema = z.object({ startLine: z.number(), endLine: z.number() });
export type LineRange = z.infer<typeof lineRangeSchema>;

const messageSchema = z.object({
  kind: z.enum([
    "system",
    "prefix",
    "prompt",
    "thinking",
    "response",
    "tool",
    "tool_error",
    "external_tool",
    "failure",
  ]),
  at: offsetSchema,
  /** Indexes into `texts`. The message is their concatenation. */
  textIndexes: z.array(z.int().min(0)),
  tool: z.string().optional(),
  /** The tool's arguments, as JSON. */
  input: z.string().optional(),
});
export type TranscriptMessage = z.infer<typeof messageSchema>;

/** One agent's conversation. */
const taskSchema = z.object({
  id: z.number(),
  agent: z.string(),
  subject: z.string(),
  models: z.array(z.string()),
  /** For a reviewer, the hunk ids of its unit. */
  hunks: z.array(z.string()),
  /** For a helper, the id of the calling task. */
  parent: z.number().optional(),
  startedAt: offsetSchema,
  /** Absent if the run ended first. */
  endedAt: offsetSchema.optional(),
  failure: z.string().optional(),
  calls: z.array(z.object({ startedAt: offsetSchema, endedAt: offsetSchema, isFailed: z.boolean() })),
  messages: z.array(messageSchema),
});
export type TranscriptTask = z.infer<typeof taskSchema>;

const hunkSchema = z.object({
  id: z.string(),
  /** The lines at head that the hunk shows, context included. Absent if it only summarizes the change. */
  range: lineRangeSchema.optional(),
  /** One entry for each reviewer of the file. `duplicate`: an identical hunk was reviewed instead. */
  reviews: z.array(
    z.object({
      agent: z.string(),
      status: z.enum(["reviewed", "earlier", "duplicate", "missed"]),
      reason: z.string().optional(),
    }),
  ),
});
export type TranscriptHunk = z.infer<typeof hunkSchema>;

const fileSchema = z.object({
  path: z.string(),
  status: z.enum(["reviewed", "skipped", "missed"]),
  reason: z.string().optional(),
  /** What reviewers did not receive of a condensed file. */
  note: z.string().optional(),
  /** Indexes into `guidance`. */
  guidanceIndexes: z.array(z.int().min(0)),
  hunks: z.array(hunkSchema),
});
export type TranscriptFile = z.infer<typeof fileSchema>;

const transcriptFindingSchema = findingSchema.extend({
  /** `repeated`: it matched a finding of an earlier run. `pending`: the run ended before it had a result. */
  status: z.enum(["open", "pre_existing", "dropped", "fixed", "dismissed", "repeated", "pending"]),
  reason: z.string().optional(),
  by: z.string().optional(),
  /** The commit on which an earlier run reported it. */
  raisedAt: z.string().optional(),
  /** What this run's agents decided, in order. */
  steps: z.array(z.object({ at: offsetSchema, text: z.string() })),
  /** The tasks that reported or received it. */
  taskIds: z.array(z.number()),
});
export type TranscriptFinding = z.infer<typeof transcriptFindingSchema>;

const transcriptSchema = z.object({
  type: z.literal(TRANSCRIPT_TYPE),
  version: z.literal(TRANSCRIPT_VERSION),
  startTime: z.string(),
  durationMs: z.number(),
  /** `aborted`: the run was cancelled or not set up correctly, and has no result. */
  outcome: z.enum(["reviewed", "excluded", "overridden", "failed", "aborted"]),
  title: z.string(),
  /** Sentences on the outcome, the tier and the cost. */
  description: z.array(z.string()),
  notices: z.array(z.string()),
  /** A merge request's URL, or a range of commits. */
  subject: z.string().optional(),
  head: z.string(),
  /** The earlier runs whose reviewers covered code of this merge request, latest first. */
  earlierRuns: z.array(z.object({ head: z.string(), jobUrl: z.string().optional() })),
  selection: z.array(z.object({ agent: z.string(), isSelected: z.boolean(), reason: z.string() })),
  guidance: z.array(
    z.object({
      kind: z.enum(["rule", "instructions", "checklist"]),
      /** A rule's text, an instruction file's path, or a checklist's name. */
      name: z.string(),
      globs: z.array(z.string()).optional(),
    }),
  ),
  files: z.array(fileSchema),
  /** Lines at head outside the diff that `agent` read with a tool, or that a prompt included as related code. */
  excerpts: z.array(lineRangeSchema.extend({ path: z.string(), agent: z.string().optional() })),
  findings: z.array(transcriptFindingSchema),
  questions: z.array(z.object({ reviewer: z.string(), file: z.string().optional(), text: z.string() })),
  tasks: z.array(taskSchema),
  /** Each distinct prompt section, response and tool result, once. */
  texts: z.array(z.string()),
});
export type Transcript = z.infer<typeof transcriptSchema>;

/** The top level is the review that decided the job's result. A branch job may have others. */
const jobTranscriptSchema = transcriptSchema.extend({ otherReviews: z.array(transcriptSchema).optional() });
export type JobTranscript = z.infer<typeof jobTranscriptSchema>;

const headerSchema = z.object({ type: z.literal(TRANSCRIPT_TYPE), version: z.number() });
const TRANSCRIPT_SOURCES =
  "Pass transcript.json from the review job's artifacts, or the file that `assize review --report transcript=FILE` writes.";

/** `file` names the source of `text` in error messages. */
export function parseTranscript(text: string, file: string): JobTranscript {
  const json = parseJson(text, file);
  const header = headerSchema.safeParse(json).data;
  if (!header) throw new UsageError(`${file} is not an Assize transcript. ${TRANSCRIPT_SOURCES}`);
  if (header.version > TRANSCRIPT_VERSION)
    throw new UsageError(
      `${file} is a transcript of version ${header.version}, and this release reads version ${TRANSCRIPT_VERSION}. Upgrade Assize.`,
    );
  const { data, error } = jobTranscriptSchema.safeParse(json);
  if (data) return data;
  const [issue] = error.issues;
  throw new UsageError(`${file} is invalid at ${issue?.path.join(".")}: ${issue?.message}. Download it again.`);
}

function parseJson(text: string, file: string): unknown {
  if (text.startsWith("PK"))
    throw new UsageError(`${file} is a ZIP archive. Extract it, and pass its transcript.json.`);
  try {
    return JSON.parse(text);
  } catch {
    throw new UsageError(`${file} is not valid JSON, or is truncated. ${TRANSCRIPT_SOURCES}`);
  }
}

export function getMessageText({ texts }: Pick<Transcript, "texts">, { textIndexes }: TranscriptMessage): string {
  return textIndexes.map((index) => texts[index] ?? "").join("");
}
