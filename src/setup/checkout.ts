import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { GitAccess } from "../git/access.ts";
import { parseRemoteUrl } from "../git/remote-url.ts";
import { type Checkout, EVIDENCE } from "../plugin/hosting.ts";
import type { HostingPlugin } from "../plugin/lifecycle.ts";
import { UsageError } from "../util/errors.ts";

/** Returns undefined outside a work tree. */
export async function readCheckout(git: GitAccess): Promise<(Checkout & { root: string }) | undefined> {
  const root = await git.query(["rev-parse", "--show-toplevel"]);
  if (!root) return undefined;
  const remotes = (await git.query(["remote"]))?.split("\n") ?? [];
  const name = remotes.includes("origin") ? "origin" : remotes[0];
  const url = name && (await git.query(["remote", "get-url", "--", name]));
  return { ...createDirectoryCheckout(root), root, remote: url ? parseRemoteUrl(url) : undefined };
}

export function createDirectoryCheckout(root: string): Checkout {
  const tryStat = (path: string) => {
    try {
      return statSync(join(root, path));
    } catch {
      return undefined;
    }
  };
  return {
    read: (path) => (tryStat(path)?.isFile() ? readFileSync(join(root, path), "utf8") : undefined),
    list: (directory) => (tryStat(directory)?.isDirectory() ? readdirSync(join(root, directory)).sort() : []),
  };
}

/** Returns the plugin named `requestedName`, or else the one with the strongest evidence. */
export function selectHostingPlugin(
  plugins: HostingPlugin[],
  checkout: Checkout,
  requestedName: string | undefined,
): HostingPlugin {
  const formatHostFlags = (candidates: HostingPlugin[]) => candidates.map(({ name }) => `--host ${name}`).join(" or ");
  if (requestedName !== undefined) {
    const plugin = plugins.find(({ name }) => name.toLowerCase() === requestedName.toLowerCase());
    if (plugin) return plugin;
    throw new UsageError(`No plugin supports the host "${requestedName}". Pass ${formatHostFlags(plugins)}.`);
  }
  for (const evidence of EVIDENCE) {
    const matches = plugins.filter(({ hosting, context }) => hosting.recognise(checkout, context.env) === evidence);
    if (matches.length > 1)
      throw new UsageError(`More than one host matches this repository. Pass ${formatHostFlags(matches)}.`);
    if (matches[0]) return matches[0];
  }
  throw new UsageError(`Cannot detect the host from the remote or the files. Pass ${formatHostFlags(plugins)}.`);
}
