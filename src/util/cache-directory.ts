import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import type { Environment } from "./environment.ts";

/** Returns the user's cache directory for Assize. The XDG specification ignores a relative `XDG_CACHE_HOME`. */
export function getCacheDirectory({ XDG_CACHE_HOME: cacheHome = "" }: Environment): string {
  return join(isAbsolute(cacheHome) ? cacheHome : join(homedir(), ".cache"), "assize");
}
