import { join } from "node:path";
import { pino } from "pino";
import { local as localPlugin } from "../../plugins/local/index.ts";
import { runReview } from "../../src/run/run.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { createFeatureBranchRepo } from "./assize.ts";
import { createScriptedExecutor } from "./merge-request-fixture.ts";
import { createTempDirectory, type FileContents, GIT_ENV } from "./repo.ts";

/** A checkout that is reviewed in-process, with the scripted agents of `MergeRequestFixture`. */
export class LocalReviewFixture {
  readonly repo;
  stateDirectory = join(createTempDirectory(), "reviews");

  constructor(after: FileContents, before?: FileContents) {
    this.repo = createFeatureBranchRepo(after, before);
  }

  /** `reviewedPaths` are the files that reviewers received. */
  async runReview({
    executeAgents = undefined,
    cwd = this.repo.dir,
    request = {},
    flags = {},
    env = {},
    ...script
  } = {}) {
    let reviewedPaths: string[] | undefined;
    const options = {
      cwd,
      env: { ...GIT_ENV, ASSIZE_BASE_URL: "http://127.0.0.1:1", ...env },
      request: { command: "review", ...request },
      flags,
      plugins: [localPlugin],
      listeners: [],
      log: pino({ level: "silent" }),
      masker: new Masker(),
      localStateDirectory: this.stateDirectory,
    };
    const review = await runReview(options, async (_context, _subject, inputs, work) => {
      reviewedPaths = work.unreviewedParts.map(({ file }) => file.path);
      const events = await (executeAgents ?? createScriptedExecutor(script))(inputs, work);
      return { journal: events.map((event) => ({ ...event, at: 0 })), duplicateHunks: new Map(), notices: [] };
    });
    return { ...review, reviewedPaths, calledModel: reviewedPaths !== undefined };
  }
}
