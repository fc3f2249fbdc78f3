import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createSnapshot } from "../../src/git/snapshot.ts";
import { Workspace } from "../../src/git/workspace.ts";

const tempRoot = mkdtempSync(join(tmpdir(), "assize-test-"));

/** Creates an empty directory that is removed when the tests end. */
export function createTempDirectory() {
  return mkdtempSync(join(tempRoot, "s-"));
}

export function removeTempDirectories() {
  rmSync(tempRoot, { recursive: true, force: true });
}

export const GIT_ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: join(import.meta.dirname, "gitconfig"),
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

/** File contents by path; null deletes the file. */
export type FileContents = Record<string, string | Uint8Array | null>;

/** A real git repository in a temporary directory. */
export class TestRepo {
  constructor(readonly dir = createTempDirectory()) {}

  /** Creates a repository on `main` with one commit that contains `files`. */
  static create(files: FileContents = { "README.md": "# App\n" }) {
    const repo = new TestRepo();
    repo.git("init", "-q", "-b", "main");
    repo.commit(files, "Start");
    return repo;
  }

  git(...args: string[]) {
    return execFileSync("git", args, {
      cwd: this.dir,
      env: GIT_ENV,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: 2 ** 28,
    }).trim();
  }

  writeFiles(files: FileContents) {
    for (const [path, content] of Object.entries(files)) {
      const file = join(this.dir, path);
      mkdirSync(dirname(file), { recursive: true });
      if (content === null) rmSync(file);
      else writeFileSync(file, content);
    }
  }

  commit(files: FileContents, message = "Change") {
    this.writeFiles(files);
    this.git("add", "-A");
    this.git("commit", "-q", "--allow-empty", "-m", message);
    return this.git("rev-parse", "HEAD");
  }

  openWorkspace() {
    return Workspace.open(this.dir, join(createTempDirectory(), "git"), GIT_ENV);
  }
}

/** Commits `before`, then `after`, and returns the diff with snapshots of both commits. */
export async function createChangeView(before: FileContents, after: FileContents) {
  const repo = TestRepo.create(before);
  const base = repo.git("rev-parse", "HEAD");
  const head = repo.commit(after);
  const { repository } = await repo.openWorkspace();
  const files = (await repository.diffRevisions(base, head)).map((file) => ({
    ...file,
    hunks: file.hunks.map((hunk, index) => ({ ...hunk, id: `${file.path}#${index}` })),
  }));
  return { files, head: createSnapshot(repository, head), base: createSnapshot(repository, base) };
}
