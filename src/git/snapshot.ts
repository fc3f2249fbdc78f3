import { posix } from "node:path";
import { decodeFileText } from "./decode.ts";
import type { Repository } from "./repository.ts";
import type { SearchMatch, SearchQuery } from "./search.ts";

/** The text files of one commit. Reads made in the same tick share one git process, so use `Promise.all`. */
export interface Snapshot {
  paths(): Promise<string[]>;
  /** Returns undefined if the file is missing or too large. For a symlink, returns the target path. */
  read(path: string): Promise<string | undefined>;
  search(query: SearchQuery): Promise<SearchMatch[]>;
  /** Whether the file has a NUL byte, as UTF-16 does. `read` strips that padding, so its text does not show it. */
  hasNulByte(path: string): Promise<boolean>;
}

/** `filter` transforms each file's text once, before any caller reads it, and must preserve line numbers. */
export function createSnapshot(
  repository: Repository,
  revision: string,
  filter?: (text: string, path: string) => Promise<string> | string,
): Snapshot {
  const textCache = new Map<string, Promise<string | undefined>>();

  async function readBytes(path: string): Promise<Buffer | undefined> {
    const entry = (await repository.readTree(revision)).get(path);
    return entry && repository.readBlob(entry.id);
  }

  async function loadFile(path: string): Promise<string | undefined> {
    const blob = await readBytes(path);
    if (!blob) return undefined;
    if (filter) return filter(decodeFileText(blob), path);
    // Do not cache binary files: a change may add hundreds.
    if (blob.includes(0)) textCache.delete(path);
    return decodeFileText(blob);
  }

  return {
    paths: async () => [...(await repository.readTree(revision)).keys()],
    search: (query) => repository.searchFiles(revision, query),
    hasNulByte: async (path) => (await readBytes(path))?.includes(0) ?? false,
    read(path) {
      const text = textCache.get(path) ?? loadFile(path);
      textCache.set(path, text);
      return text;
    },
  };
}

/** Reads `path`, or its target if it contains only a reference to another file, as a symlink or `@AGENTS.md` does. */
export async function readFileFollowingLink(snapshot: Snapshot, path: string): Promise<string | undefined> {
  return snapshot.read(await resolveLinkPath(snapshot, path));
}

/** Returns the path of the file that `readFileFollowingLink` reads. */
export async function resolveLinkPath(snapshot: Snapshot, path: string): Promise<string> {
  const linkTarget = (await snapshot.read(path))?.trim().replace(/^@/, "") ?? "\n";
  if (linkTarget.includes("\n")) return path;
  const targetPath = posix.join(posix.dirname(path), linkTarget);
  return (await snapshot.read(targetPath)) === undefined ? path : targetPath;
}
