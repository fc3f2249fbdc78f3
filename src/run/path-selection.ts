// Restricts a review to the files and directories that the command line names.

import { basename, dirname, join, posix, relative, resolve, sep } from "node:path";
import type { FileDiff } from "../git/diff.ts";
import type { Revisions, Subject } from "../host/host.ts";
import { UsageError } from "../util/errors.ts";
import { resolveSymlinks } from "../util/resolve-symlinks.ts";
import type { RunContext } from "./run-context.ts";

export interface PathSelection {
  /** Sorted, and relative to the repository's root, which is "". */
  paths: string[];
  includesPath(path: string): boolean;
  /** Throws `UsageError` if a path argument selects none of `files`. */
  assertChanged(files: FileDiff[]): Promise<void>;
}

/** A partial review must never pass a merge request's gate. */
export function assertPathsAllowed({ flags, request }: RunContext, { mergeRequest, isPushedBranch }: Subject): void {
  if (flags.paths?.length && (mergeRequest || isPushedBranch) && !request.dryRun)
    throw new UsageError(
      "A review of some paths cannot gate a merge request or a branch. Remove the paths, or pass --dry-run or --local.",
    );
}

/** Returns undefined if there are no path arguments. */
export async function resolvePathSelection(run: RunContext, { head }: Revisions): Promise<PathSelection | undefined> {
  const { flags, workspace } = run;
  if (!flags.paths?.length) return undefined;
  const cwd = await resolveSymlinks(resolve(run.cwd));
  const root = (await workspace.query(["rev-parse", "--show-toplevel"])) ?? cwd;

  async function resolveArgument(argument: string) {
    const absolutePath = resolve(cwd, argument);
    // The last component may be a symlink that the change adds, so it is resolved only if it leads to the root.
    const isRoot = (await resolveSymlinks(absolutePath)) === root;
    const realPath = isRoot ? root : join(await resolveSymlinks(dirname(absolutePath)), basename(absolutePath));
    const path = relative(root, realPath).replaceAll(sep, posix.sep);
    if (isWithin(path, "..")) throw new UsageError(`${argument} is outside the repository. Pass a path in ${root}.`);
    return { argument, path };
  }
  const selections = await Promise.all(flags.paths.map(resolveArgument));
  const paths = [...new Set(selections.map(({ path }) => path))].sort();

  return {
    paths,
    includesPath: (path) => paths.some((selectedPath) => isWithin(path, selectedPath)),
    async assertChanged(files) {
      const changedPaths = files.flatMap(({ path, oldPath }) => [path, oldPath]);
      const unmatched = selections.find(({ path }) => !changedPaths.some((changed) => isWithin(changed, path)));
      if (!unmatched) return;
      const headPaths = (await workspace.repository.readTree(head)).keys();
      throw new UsageError(
        headPaths.some((path) => isWithin(path, unmatched.path))
          ? `${unmatched.argument} has no changes to review. Run assize plan without paths to list the changed files.`
          : `${unmatched.argument} is not a file or directory in the reviewed code. Paths are relative to the current directory and exclude files that git ignores; to name a revision, use --commit or --base.`,
      );
    },
  };
}

function isWithin(path: string, ancestor: string): boolean {
  return ancestor === "" || path === ancestor || path.startsWith(`${ancestor}/`);
}
