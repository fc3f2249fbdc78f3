import { ReviewError } from "../util/errors.ts";
import { type GitOptions, spawnGit } from "./command.ts";
import { decodeFileName } from "./decode.ts";

export interface SearchQuery {
  patterns: string[];
  /** Treats `patterns` as extended regular expressions instead of literal text, or with `perl` as PCRE on bytes. */
  regex?: boolean | "perl";
  wholeWords?: boolean;
  ignoreCase?: boolean;
  /** Git pathspecs, such as `*.py`. */
  pathspecs?: string[];
  maxPerFile?: number;
  /** Stops at the first match in each file, which is much faster, and reports it as line 0. */
  pathsOnly?: boolean;
  /** Sets `unmaskedText` on each match. */
  includeText?: boolean;
  /** Filters matches. A rejected match does not count towards `limit`. */
  keep?(match: SearchMatch): Promise<boolean>;
  limit: number;
}

export interface SearchMatch {
  path: string;
  line: number;
  /** The line as git stores it, which may contain a secret. Never put it in a prompt or a report. */
  unmaskedText?: string;
}

/** A regular expression of 20 characters can make git allocate gigabytes. */
const SEARCH_LIMITS = { timeoutMs: 20_000, maxMemoryKb: 400_000 };

const PATH_ROW_PATTERN = /[0-9a-f]+:([^\0]+)\0/gy;
const LINE_ROW_PATTERN = /[0-9a-f]+:([^\0]+)\0(\d+)\0([^\n]*)\n/gy;

/**
 * Returns a pathspec for each of `paths`, or undefined if one has a character that is not ASCII or a percent sign. Such
 * a name may have been decoded or percent-encoded, and then does not match as a pathspec.
 */
export function createLiteralPathspecs(paths: string[]): string[] | undefined {
  return paths.every((path) => /^[ -$&-~]+$/.test(path)) ? paths.map((path) => `:(literal)${path}`) : undefined;
}

export async function searchRevision(
  options: GitOptions,
  revision: string,
  query: SearchQuery,
): Promise<SearchMatch[]> {
  const { keep, limit } = query;
  const matches: SearchMatch[] = [];
  for await (const pendingMatches of streamGrepMatches(options, revision, query)) {
    while (pendingMatches.length > 0) {
      const batch = pendingMatches.splice(0, limit);
      const keepResults = keep && (await Promise.all(batch.map(keep)));
      matches.push(...batch.filter((_, index) => keepResults?.[index] ?? true));
      if (matches.length >= limit) return matches.slice(0, limit);
    }
  }
  return matches;
}

/** Yields batches of matches as git writes them, and kills git when the consumer stops iterating. */
async function* streamGrepMatches(
  options: GitOptions,
  revision: string,
  query: SearchQuery,
): AsyncGenerator<SearchMatch[]> {
  const isPerlRegex = query.regex === "perl";
  const env = isPerlRegex ? { ...options.env, LC_ALL: "C" } : options.env;
  const flags = [
    query.pathsOnly ? "lIz" : query.includeText ? "nIz" : "nIzo",
    isPerlRegex ? "P" : query.regex ? "E" : "F",
    query.wholeWords && "w",
    query.ignoreCase && "i",
  ];
  const child = spawnGit(
    [
      "grep",
      `-${flags.filter(Boolean).join("")}`,
      "--threads=4",
      "-f",
      "-",
      revision,
      "--",
      ...(query.pathspecs ?? []),
    ],
    { ...options, ...SEARCH_LIMITS, env, input: `${query.patterns.join("\n")}\n` },
  );
  let lastMatch: SearchMatch | undefined;
  let fileMatchCount = 0;
  let buffer = "";
  try {
    for await (const chunk of child.stdout) {
      buffer += Buffer.from(chunk).toString("latin1");
      const matches: SearchMatch[] = [];
      let consumedLength = 0;
      for (const [row, name = "", line = 0, text = ""] of buffer.matchAll(
        query.pathsOnly ? PATH_ROW_PATTERN : LINE_ROW_PATTERN,
      )) {
        consumedLength += row.length;
        const match: SearchMatch = { path: decodeFileName(name), line: Number(line) };
        if (query.includeText) match.unmaskedText = Buffer.from(text, "latin1").toString();
        if (lastMatch?.path !== match.path) fileMatchCount = 0;
        else if (lastMatch.line === match.line || fileMatchCount === query.maxPerFile) continue;
        fileMatchCount++;
        lastMatch = match;
        matches.push(match);
      }
      buffer = buffer.slice(consumedLength);
      yield matches;
    }
    if ((await child.exited) <= 1) return;
    const stderr = (await new Response(child.stderr).text()).trim();
    throw new ReviewError(stderr || "The search took too much time or memory. Use a simpler pattern.");
  } finally {
    child.kill();
  }
}
