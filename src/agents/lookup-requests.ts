import type { VerificationResult } from "../findings/decision-schemas.ts";
import type { ReviewUnit } from "../protocol/job.ts";
import type { LookupRequest } from "../protocol/journal.ts";
import { listSpellings } from "../util/spellings.ts";
import type { Lookup } from "./lookups.ts";
import { normalizeToolArguments, REVIEWER_TOOLS } from "./tools.ts";

/** A pattern with at most this many results shows a definition or a setting, which continues on the following lines. */
const MAX_CONTEXT_BLOCKS = 3;

/** Returns what `lookups` read at the head commit, without the text that they returned. */
export function listLookupRequests(lookups: Lookup[]): LookupRequest[] {
  return lookups.flatMap(({ tool, args, output }): LookupRequest[] => {
    switch (tool) {
      case "read_file": {
        const { data } = REVIEWER_TOOLS.read_file.schema.safeParse(normalizeToolArguments(tool, args));
        if (!data || data.side === "old") return [];
        const lineNumbers = output.split("\n").flatMap((row) => row.match(/^\d+(?=: )/)?.map(Number) ?? []);
        // A result without lines, such as that of an empty file, depends on the whole file.
        const [startLine = 1, endLine = Number.MAX_SAFE_INTEGER] = [lineNumbers[0], lineNumbers.at(-1)];
        return [{ kind: "lines", name: data.file_path, startLine, endLine }];
      }
      case "read_diff": {
        const { data } = REVIEWER_TOOLS.read_diff.schema.safeParse(normalizeToolArguments(tool, args));
        return data ? [{ kind: "diff", name: data.file_path }] : [];
      }
      case "find_files": {
        const { data } = REVIEWER_TOOLS.find_files.schema.safeParse(normalizeToolArguments(tool, args));
        return data ? [{ kind: "paths", glob: data.glob }] : [];
      }
      case "search": {
        const { data } = REVIEWER_TOOLS.search.schema.safeParse(normalizeToolArguments(tool, args));
        const { patterns = [], regex, glob } = data ?? {};
        const searches = patterns
          .filter((pattern) => pattern.trim() !== "" && !pattern.includes("\n"))
          .map((pattern) => ({ kind: "search" as const, pattern, regex, glob }));
        return [...searches, ...output.split("\n\n## ").flatMap(listContextRanges)];
      }
      default:
        return [];
    }
  });
}

/** Returns what the context pack of `unit` showed. A model relies on it in place of its own lookups. */
export function listPackRequests({ excerpts, usages = [] }: ReviewUnit): LookupRequest[] {
  const requests = excerpts.map(({ path: name, startLine, lines }): LookupRequest => {
    return { kind: "lines", name, startLine, endLine: startLine + lines.length - 1, isFromPack: true };
  });
  const words = usages
    .filter(({ scope, isComplete }) => isComplete && typeof scope === "string")
    .flatMap(listSpellings);
  return words.length > 0 ? [...requests, { kind: "words", words }] : requests;
}

/** Returns the searches that `results` cite as empty. A verifier may have inferred them without a tool call. */
export function listCitedSearches(results: VerificationResult[]): LookupRequest[] {
  return results
    .flatMap(({ empty_searches: searches = [] }) => searches)
    .map(({ pattern, glob }) => ({ kind: "search", pattern, glob }));
}

/** Returns the line ranges that `section`, the `search` result of one pattern, shows around its matches. */
function listContextRanges(section: string): LookupRequest[] {
  const blocks = section.split("\n--\n");
  if (blocks.length > MAX_CONTEXT_BLOCKS) return [];
  return blocks.flatMap((block): LookupRequest[] => {
    const rows = block
      .split("\n")
      .map((row) => row.match(/^(?:(?<context>\d+)- |(?!## )(?<name>.+?):(?<line>\d+): )/)?.groups)
      .filter((row) => row !== undefined);
    const name = rows.find((row) => row.name)?.name;
    if (!name || !rows.some(({ context }) => context)) return [];
    const [startLine = 1, endLine = 1] = [rows[0], rows.at(-1)].map((row) => Number(row?.context ?? row?.line));
    return [{ kind: "lines", name, startLine, endLine, isSearchContext: true }];
  });
}
