import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { z } from "zod";
import { remoteConfigCopySchema, runEntrySchema, type StoredState, stateSchema, storedFindingSchema } from "./state.ts";

// Each comment that Assize posts ends in a hidden marker, `<!-- assize:<kind>:<format> <payload> -->`. The payload is
// Brotli-compressed JSON in base64. Text from a model or a merge request is sanitized, so it cannot contain a marker.

const MARKER_FORMAT_VERSION = 1;
const MAX_DECOMPRESSED_BYTES = 64 * 1024 * 1024;
const MARKER_PREFIX = "<!-- assize:";

const replyMarkerSchema = z.object({
  says: z.enum(["fixed", "withdrawn", "dismissed", "reopened", "still_blocking", "answer", "refusal"]),
  /** The id of the comment that this reply responds to. */
  to: z.string().optional(),
  /** Set if that comment is an `/assize` command. It is counted against its author's limits even after deletion. */
  command: z.object({ name: z.string(), userId: z.string() }).optional(),
  run: runEntrySchema.optional(),
});
export type ReplyMarker = z.infer<typeof replyMarkerSchema>;

const findingMarkerSchema = storedFindingSchema.extend({ run: runEntrySchema.optional() });

/** Left by a run that spent money and wrote no summary. */
const spendMarkerSchema = z.object({ run: runEntrySchema, remoteConfig: remoteConfigCopySchema.optional() });
export type SpendMarker = z.infer<typeof spendMarkerSchema>;

const MARKER_SCHEMAS = {
  state: stateSchema,
  finding: findingMarkerSchema,
  reply: replyMarkerSchema,
  spend: spendMarkerSchema,
};
interface MarkerPayloads {
  state: StoredState;
  finding: z.infer<typeof findingMarkerSchema>;
  reply: ReplyMarker;
  spend: SpendMarker;
}
type MarkerKind = keyof MarkerPayloads;

export function encodeMarker<Kind extends MarkerKind>(kind: Kind, payload: MarkerPayloads[Kind]): string {
  const compressed = brotliCompressSync(JSON.stringify(payload), { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } });
  return `${MARKER_PREFIX}${kind}:${MARKER_FORMAT_VERSION} ${compressed.toString("base64")} -->`;
}

export function hasMarker(kind: MarkerKind, body: string): boolean {
  return body.includes(`${MARKER_PREFIX}${kind}`);
}

export function hasAnyMarker(body: string): boolean {
  return body.includes(MARKER_PREFIX);
}

/** Returns undefined if the marker is absent, corrupt, or has another format version. */
export function decodeMarker<Kind extends MarkerKind>(kind: Kind, body: string): MarkerPayloads[Kind] | undefined {
  const header = `${MARKER_PREFIX}${kind}:${MARKER_FORMAT_VERSION} `;
  const startIndex = body.lastIndexOf(header);
  if (startIndex < 0) return undefined;
  try {
    const compressed = Buffer.from(body.slice(startIndex + header.length, body.indexOf(" -->", startIndex)), "base64");
    const json = brotliDecompressSync(compressed, { maxOutputLength: MAX_DECOMPRESSED_BYTES }).toString();
    return MARKER_SCHEMAS[kind].parse(JSON.parse(json)) as MarkerPayloads[Kind];
  } catch {
    return undefined;
  }
}

export function stripMarker(body: string): string {
  return body.split(MARKER_PREFIX)[0]?.trimEnd() ?? "";
}
