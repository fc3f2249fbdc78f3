import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ERROR_FILE_VARIABLE } from "../util/error-file.ts";
import { ReviewError } from "../util/errors.ts";
import { createPrivateDirectory } from "../util/private-directory.ts";
import type { McpOptions } from "./options.ts";
import { type McpReviewResult, mcpReviewResultSchema } from "./results.ts";

/**
 * Runs `assize review` with `flags` in a subprocess, so that one signal terminates everything that the review started.
 * The subprocess also exits if the server is killed.
 */
export async function runReviewSubprocess(
  options: McpOptions,
  { paths = [], ...flags }: { paths?: string[]; [flag: string]: string | string[] | boolean | undefined },
  observer: { signal: AbortSignal; onProgress(message: string): void },
): Promise<McpReviewResult> {
  observer.signal.throwIfAborted();
  using privateDirectory = createPrivateDirectory();
  const outputFile = join(privateDirectory.path, "review.json");
  const errorFile = join(privateDirectory.path, "error.txt");
  const allFlags: typeof flags = {
    ...flags,
    local: !flags.mr,
    config: options.configPath,
    format: "json",
    output: outputFile,
  };
  const args = Object.entries(allFlags).flatMap(([name, value]) =>
    value === true ? `--${name}` : value ? `--${name}=${value}` : [],
  );
  // `execArgv` contains the launcher's flags, which stop Bun from loading the checkout's configuration.
  const child = spawn(process.execPath, [...process.execArgv, Bun.main, "review", ...args, "--", ...paths], {
    cwd: options.cwd,
    env: { ...options.env, [ERROR_FILE_VARIABLE]: errorFile },
    stdio: ["ignore", "ignore", "pipe"],
  });
  observer.signal.addEventListener("abort", () => child.kill());

  createInterface({ input: child.stderr }).on("line", (line) => {
    options.writeLog(`${line}\n`);
    observer.onProgress(line);
  });
  const [exitCode, signal] = await once(child, "close");
  if (existsSync(outputFile)) return mcpReviewResultSchema.parse(await Bun.file(outputFile).json());
  const message = existsSync(errorFile)
    ? await Bun.file(errorFile).text()
    : `The review exited without a result (${signal ?? `exit code ${exitCode}`}). See the server's log for the cause.`;
  options.writeLog(`${message}\n`);
  throw new ReviewError(message);
}
