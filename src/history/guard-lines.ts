// A guard protects code that never refers to it, so no dependency analysis connects the two.

import type { ChangedFile } from "../change/change.ts";
import { isTestFile } from "../change/paths.ts";
import { getChangedLines } from "../git/diff.ts";
import { isProseFile } from "../syntax/comments.ts";
import { computeShortHash } from "../util/hash.ts";

const GUARD_PATTERN =
  /auth(?!ors?(?![a-z]))|login|permission|privilege|admin|csrf|cors|middleware|interceptor|guard|saniti[sz]|escape|validat|verif|rate.?limit|throttl|allow.?list|deny|\bacl\b|rbac|(?<![bc])lock|mutex|transaction/i;

/** Whether the file can change what a program does in production. */
export function isRuntimeFile(path: string): boolean {
  return !isProseFile(path) && !isTestFile(path);
}

export function hasGuardLine(text: string): boolean {
  return GUARD_PATTERN.test(text);
}

/**
 * Returns a hash of each added line that may be an access check, an input check or a lock. It includes the path,
 * because a guard that moves to another file protects other code.
 */
export function hashGuardLines(files: readonly ChangedFile[]): string[] {
  return files
    .filter(({ path }) => isRuntimeFile(path))
    .flatMap(({ path, hunks }) =>
      getChangedLines(hunks)
        .filter(({ kind, text }) => kind === "added" && hasGuardLine(text))
        .map(({ text }) => computeShortHash(6, path, text.trim())),
    );
}
