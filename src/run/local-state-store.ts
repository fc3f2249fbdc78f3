import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join, sep } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { stateSchema } from "../history/state.ts";
import { resolveSymlinks } from "../util/resolve-symlinks.ts";

const MAX_UNUSED_MS = 14 * 86_400_000;
const MAX_ENTRY_COUNT = 200;

const entrySchema = z.object({
  state: stateSchema,
  /** A base64 pack of the uncommitted trees on which the open findings were reported. */
  pack: z.string().optional(),
});
export type LocalStateEntry = z.infer<typeof entrySchema>;

/**
 * One gzipped JSON file for each key; the gzip checksum detects corruption. Each entry is complete in itself and is
 * replaced atomically, so concurrent runs need no lock.
 */
export class LocalStateStore {
  /** `workTree` is the real path of the checkout under review, if it has files. */
  constructor(
    private readonly directory: string,
    private readonly workTree: string | undefined,
  ) {}

  /** Returns undefined if the entry is missing or corrupt, or the directory is not trusted. */
  async readEntry(key: string): Promise<LocalStateEntry | undefined> {
    try {
      await this.#assertOutsideWorkTree();
      await this.#assertPrivate();
      return entrySchema.parse(JSON.parse(gunzipSync(await readFile(this.#getEntryPath(key))).toString()));
    } catch {
      return undefined;
    }
  }

  async writeEntry(key: string, entry: LocalStateEntry): Promise<void> {
    await this.#assertOutsideWorkTree();
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    await this.#assertPrivate();
    const temporaryPath = `${this.#getEntryPath(key)}.${crypto.randomUUID()}`;
    try {
      await writeFile(temporaryPath, gzipSync(JSON.stringify(entry)), { mode: 0o600, flag: "wx" });
      await rename(temporaryPath, this.#getEntryPath(key));
    } finally {
      await rm(temporaryPath, { force: true });
    }
    await this.#pruneEntries();
  }

  /** Postpones the pruning of an entry. Never rejects. */
  async touchEntry(key: string): Promise<void> {
    await utimes(this.#getEntryPath(key), new Date(), new Date()).catch(() => {});
  }

  #getEntryPath(key: string): string {
    return join(this.directory, `${key}.json.gz`);
  }

  /** A checkout that contains the directory could supply a state that marks its own code as reviewed. */
  async #assertOutsideWorkTree(): Promise<void> {
    if (!this.workTree) return;
    const prefix = join(this.workTree, sep);
    // A symlink in the work tree can lead outside it, so the unresolved path is checked too.
    if ([this.directory, await resolveSymlinks(this.directory)].some((path) => join(path, sep).startsWith(prefix)))
      throw new Error(`${this.directory} is inside the work tree`);
  }

  async #assertPrivate(): Promise<void> {
    const { uid, mode } = await stat(this.directory);
    if (process.getuid && (uid !== process.getuid() || (mode & 0o077) !== 0))
      throw new Error(`${this.directory} must belong to the current user and have mode 0700`);
  }

  async #pruneEntries(): Promise<void> {
    const paths = (await readdir(this.directory)).flatMap((name) =>
      name.includes(".json.gz") ? join(this.directory, name) : [],
    );
    // A concurrent run may have removed a file.
    const files = await Promise.all(
      paths.map(async (path) => ({ path, usedAt: (await stat(path).catch(() => undefined))?.mtimeMs ?? 0 })),
    );
    const expiredFiles = files
      .sort((a, b) => b.usedAt - a.usedAt)
      .filter(({ usedAt }, index) => index >= MAX_ENTRY_COUNT || Date.now() - usedAt > MAX_UNUSED_MS);
    await Promise.allSettled(expiredFiles.map(({ path }) => rm(path, { force: true })));
  }
}
