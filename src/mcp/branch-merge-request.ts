import type { GitAccess } from "../git/access.ts";
import { parseRemoteUrl } from "../git/remote-url.ts";
import type { RunOptions } from "../run/options.ts";
import { startRun } from "../run/run-context.ts";
import { UsageError } from "../util/errors.ts";
import { createPrivateDirectory } from "../util/private-directory.ts";

const URL_REMEDY = "pass the merge request's URL as mr";

/** Returns the URL of the checked-out branch's open merge request. Throws `UsageError` unless there is exactly one. */
export async function findBranchMergeRequest(options: RunOptions): Promise<string> {
  using privateDirectory = createPrivateDirectory();
  const { workspace, lifecycle, operatorLayers } = await startRun(options, privateDirectory.path);
  try {
    await operatorLayers;
    const ref = await workspace.query(["symbolic-ref", "--quiet", "HEAD"]);
    if (!ref) throw new UsageError(`No branch is checked out. Switch to one, or ${URL_REMEDY}.`);
    const branch = ref.replace(/^refs\/heads\//, "");
    let isHostKnown = false;
    for (const query of await listRemoteBranches(workspace, branch)) {
      for (const { hosting, context } of lifecycle.hostingPlugins) {
        const urls = await hosting.findMergeRequests?.(context, query);
        isHostKnown ||= urls !== undefined;
        if (urls && urls.length > 1)
          throw new UsageError(`${branch} has several open merge requests. Pass one as mr: ${urls.join(", ")}`);
        if (urls?.[0]) return urls[0];
      }
    }
    throw new UsageError(
      isHostKnown
        ? `${branch} has no open merge request. Push it and open one, or ${URL_REMEDY}.`
        : `${branch} has no remote on a configured code host. Set GITLAB_URL or GITHUB_SERVER_URL to the remote's server, or ${URL_REMEDY}.`,
    );
  } finally {
    await lifecycle.closeListeners();
  }
}

/**
 * Returns where `branch` may have been pushed. Its upstream is last, because that is often the branch from which it
 * was created.
 */
async function listRemoteBranches(git: GitAccess, branch: string) {
  const keys = [
    `branch.${branch}.pushRemote`,
    "remote.pushDefault",
    `branch.${branch}.remote`,
    `branch.${branch}.merge`,
  ];
  const [pushRemote, defaultPushRemote, upstreamRemote, upstreamRef] = await Promise.all(
    keys.map((key) => git.query(["config", "--get", key])),
  );
  const remoteNames = new Set([pushRemote, defaultPushRemote, "origin", upstreamRemote]);
  const candidates = [...remoteNames].map((remoteName) => ({ remoteName, branch }));
  const upstreamBranch = upstreamRef?.replace(/^refs\/heads\//, "") ?? branch;
  if (upstreamBranch !== branch) candidates.push({ remoteName: upstreamRemote, branch: upstreamBranch });
  const queries = candidates.map(async ({ remoteName, branch }) => {
    const url = remoteName && (await git.query(["remote", "get-url", "--", remoteName]));
    const remote = url && parseRemoteUrl(url);
    return remote ? { remote, branch } : [];
  });
  return (await Promise.all(queries)).flat();
}
