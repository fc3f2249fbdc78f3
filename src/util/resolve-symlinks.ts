import { realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";

/** Like `realpath`, but the last components of the absolute `path` need not exist. */
export function resolveSymlinks(path: string): Promise<string> {
  return realpath(path).catch(async () =>
    dirname(path) === path ? path : join(await resolveSymlinks(dirname(path)), basename(path)),
  );
}
