/** Offsets in a text; `end` is exclusive. */
export interface OffsetRange {
  start: number;
  end: number;
}

export interface DetectedSecret {
  /** Display name for the finding's headline, such as "GitHub token". */
  name: string;
  /** True for the format of an issued token or a private key; false for a heuristic match. */
  hasKnownFormat: boolean;
  /** The value only, without surrounding text. No range spans lines, so a private key has one range per line. */
  ranges: OffsetRange[];
}

/** Returns the range of a capture group. The pattern must have the `d` flag, or the whole match is used. */
export function getGroupRange(match: RegExpExecArray, group = 0): OffsetRange {
  const [start, end] = match.indices?.[group] ?? [match.index, match.index + match[0].length];
  return { start, end };
}

/** Whether `allow_secrets` matches `path`. A secret in such a file is masked, but not reported. */
export type AllowedPathMatcher = (path: string) => boolean;
