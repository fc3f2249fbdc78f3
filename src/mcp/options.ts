import type { RunOptions } from "../run/options.ts";
import type { Masker } from "../secrets/masker.ts";
import type { Environment } from "../util/environment.ts";

/** The options set at server startup. No tool call can change them. */
export interface McpOptions {
  cwd: string;
  env: Environment;
  /** The operator's config file, as an absolute path. */
  configPath?: string;
  allowWrites: boolean;
  masker: Masker;
  writeLog(line: string): void;
  /** Returns the same options as `assize review --mr`, or without `mr`, as `assize review --local`. */
  createRunOptions(mr?: string): Promise<RunOptions>;
}
