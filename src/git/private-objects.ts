// Carries uncommitted trees, which exist only in a run's private repository, to a later run.

import { tryRunGit } from "./command.ts";
import type { Repository } from "./repository.ts";

const MAX_PACK_BYTES = 8 * 1024 * 1024;

/** Packs the objects of `trees` that the checkout lacks. Returns undefined on failure, or over `MAX_PACK_BYTES`. */
export async function packPrivateObjects({ options }: Repository, trees: string[]): Promise<Buffer | undefined> {
  const objectTypes = await tryRunGit(["cat-file", "--batch-check"], { ...options, input: `${trees.join("\n")}\n` });
  const availableTrees = objectTypes.stdout.toString().match(/^\w+(?= tree )/gm);
  if (!availableTrees) return undefined;
  const { exitCode, stdout } = await tryRunGit(["pack-objects", "--revs", "--local", "--quiet", "--stdout"], {
    ...options,
    input: `${availableTrees.join("\n")}\n`,
    maxBytes: MAX_PACK_BYTES,
  });
  return exitCode === 0 && stdout.length <= MAX_PACK_BYTES ? stdout : undefined;
}

/** Git rejects a corrupt `pack`, whose trees then stay unavailable. */
export async function unpackPrivateObjects({ options }: Repository, pack: Buffer): Promise<void> {
  await tryRunGit(["unpack-objects", "-q"], { ...options, input: pack });
}
