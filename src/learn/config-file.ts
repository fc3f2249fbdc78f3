import { isUtf8 } from "node:buffer";
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from "diff";
import { CONFIG_FILE_NAMES } from "../config/policy-files.ts";
import type { Repository } from "../git/repository.ts";
import { createSnapshot, resolveLinkPath } from "../git/snapshot.ts";
import { UsageError } from "../util/errors.ts";

export interface ConfigFile {
  /** If `.assize.yml` is a link, the path of its target. */
  path: string;
  /** The exact content, with any byte order mark. Undefined if the file does not exist. */
  text: string | undefined;
}

export async function readConfigFile(repository: Repository, commit: string): Promise<ConfigFile> {
  const tree = await repository.readTree(commit);
  const name = CONFIG_FILE_NAMES.find((candidate) => tree.has(candidate)) ?? CONFIG_FILE_NAMES[0];
  const path = await resolveLinkPath(createSnapshot(repository, commit), name);
  const entry = tree.get(path);
  const bytes = entry && (await repository.readBlob(entry.id));
  if (bytes && (!isUtf8(bytes) || bytes.includes(0)))
    throw new UsageError(`${path}: the file is UTF-16, Latin-1 or binary; save it as UTF-8.`);
  return { path, text: bytes?.toString() };
}

/** Returns a patch that `git apply` accepts. */
export function createConfigDiff({ path, text }: ConfigFile, editedText: string): string {
  const oldName = text === undefined ? "/dev/null" : `a/${path}`;
  const patch = structuredPatch(oldName, `b/${path}`, text ?? "", editedText, undefined, undefined, { context: 3 });
  return formatPatch(patch, FILE_HEADERS_ONLY);
}
