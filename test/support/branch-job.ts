import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { FakeGitLab } from "./gitlab/index.ts";
import { createTempDirectory, TestRepo } from "./repo.ts";

/** Returns the variables of the job that a push of the tip of `branch` starts on `server`, a fake of either host. */
export function getBranchJobEnv(server, branch: string) {
  const commit = server.getBranchTip(branch);
  if (server instanceof FakeGitLab)
    return { ...server.getJobEnv(), CI_PIPELINE_SOURCE: "push", CI_COMMIT_BRANCH: branch, CI_COMMIT_SHA: commit };
  const GITHUB_EVENT_PATH = join(createTempDirectory(), "event.json");
  writeFileSync(GITHUB_EVENT_PATH, JSON.stringify({ after: commit, repository: server.repository }));
  return {
    ...server.getEnv(),
    CI: "true",
    GITHUB_EVENT_NAME: "push",
    GITHUB_EVENT_PATH,
    GITHUB_JOB: "assize",
    GITHUB_REF: `refs/heads/${branch}`,
  };
}

/** Creates the runner's clone of `branch`: depth 1, with no other branch. */
export function checkOutBranch(server, branch: string) {
  const clone = new TestRepo();
  clone.git("init", "-q");
  clone.git("fetch", "-q", "--depth=1", `file://${server.origin.dir}`, branch);
  clone.git("checkout", "-q", "--detach", "FETCH_HEAD");
  clone.git("remote", "add", "origin", `${server.projectUrl}.git`);
  return clone;
}
