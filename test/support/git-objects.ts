// Writes to a fake host's repository as its API does, without the work tree.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { runRawGit } from "./gitlab/positions.ts";
import { createTempDirectory, GIT_ENV } from "./repo.ts";

/** Returns the id of `baseTree` with `files`, a list of `{path, content}`, added or replaced. */
export function writeTree(origin, baseTree: string, files) {
  const env = { ...GIT_ENV, GIT_INDEX_FILE: join(createTempDirectory(), "index") };
  const runGit = (...args: string[]) => execFileSync("git", args, { cwd: origin.dir, env, encoding: "utf8" }).trim();
  runGit("read-tree", baseTree);
  for (const { path, content } of files) {
    const blob = runRawGit(origin, ["hash-object", "-w", "--stdin"], content).trim();
    runGit("update-index", "--add", "--cacheinfo", `100644,${blob},${path}`);
  }
  return runGit("write-tree");
}

export function writeCommit(origin, tree: string, parents: string[], message: string) {
  return origin.git("commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent]), "-m", message);
}

/** Moves `branch`, and the work tree if that branch is checked out. */
export function moveBranch(origin, branch: string, commit: string) {
  if (origin.git("branch", "--show-current") === branch) origin.git("reset", "-q", "--hard", commit);
  else origin.git("update-ref", `refs/heads/${branch}`, commit);
}
