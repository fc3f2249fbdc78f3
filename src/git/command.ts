import type { Environment } from "../util/environment.ts";
import { getErrorMessage, ReviewError, UsageError } from "../util/errors.ts";

export interface GitOptions {
  cwd: string;
  env: Environment;
  input?: string | Buffer;
  timeoutMs?: number;
  /** The process is killed when its output exceeds this size. */
  maxBytes?: number;
  /** Memory limit, set with `ulimit -d`. Not every operating system enforces it. */
  maxMemoryKb?: number;
}

export interface GitResult {
  exitCode: number;
  stdout: Buffer;
  stderr: string;
}

const runningProcesses = new Set<Bun.Subprocess>();
process.on("exit", () => {
  for (const child of runningProcesses) child.kill();
});

/** Runs git to completion. Does not throw on a non-zero exit code. */
export async function tryRunGit(args: string[], options: GitOptions): Promise<GitResult> {
  const child = spawnGit(args, options);
  const [stdout, stderr, exitCode] = await Promise.all([
    new Response(child.stdout).arrayBuffer(),
    new Response(child.stderr).text(),
    child.exited,
  ]);
  return { exitCode, stdout: Buffer.from(stdout), stderr: stderr.trim() };
}

export async function runGit(args: string[], options: GitOptions): Promise<Buffer> {
  const { exitCode, stdout, stderr } = await tryRunGit(args, options);
  if (exitCode !== 0) throw new ReviewError(`git ${args[0]} failed: ${stderr || `exit ${exitCode}`}`);
  return stdout;
}

export function spawnGit(args: string[], { cwd, env, input, timeoutMs, maxBytes, maxMemoryKb }: GitOptions) {
  const ulimitPrefix = maxMemoryKb ? ["/bin/sh", "-c", `ulimit -d ${maxMemoryKb} 2>/dev/null; exec "$@"`, "sh"] : [];
  try {
    const child = Bun.spawn([...ulimitPrefix, "git", ...args], {
      cwd,
      env,
      stdin: input === undefined ? "ignore" : Buffer.from(input),
      stdout: "pipe",
      stderr: "pipe",
      timeout: timeoutMs,
      maxBuffer: maxBytes,
      onExit: (exitedProcess) => void runningProcesses.delete(exitedProcess),
    });
    runningProcesses.add(child);
    return child;
  } catch (error) {
    throw new UsageError(`git could not be started (${getErrorMessage(error)}). Install git and put it on PATH.`);
  }
}

/** Adds git `settings` as environment variables, so that they do not appear in the process list. */
export function addGitConfig(env: Environment, settings: Record<string, string>): Environment {
  const result = { ...env };
  let count = Number(env.GIT_CONFIG_COUNT ?? 0);
  for (const [key, value] of Object.entries(settings)) {
    result[`GIT_CONFIG_KEY_${count}`] = key;
    result[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  return { ...result, GIT_CONFIG_COUNT: String(count) };
}
