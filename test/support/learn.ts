import { runAssize } from "./assize.ts";
import { moveBranch, writeCommit } from "./git-objects.ts";
import { FakeGitLab } from "./gitlab/index.ts";
import { createTempDirectory } from "./repo.ts";

const MS_PER_DAY = 86_400_000;

/** Merges `mr` into its target branch on `server`, a `FakeGitLab` or a `FakeGitHub`. The source branch remains. */
export function mergeMergeRequest(server, mr, { daysAgo = 0 } = {}) {
  const { origin } = server;
  const parents = [server.getBranchTip(mr.target), mr.head];
  const tree = origin.git("merge-tree", "--write-tree", ...parents);
  moveBranch(origin, mr.target, writeCommit(origin, tree, parents, `Merge ${mr.source}`));
  mr.state = server instanceof FakeGitLab ? "merged" : "closed";
  // `learn` compares this with the real clock, and not with the server's simulated one.
  mr.mergedAt = new Date(Date.now() - daysAgo * MS_PER_DAY).toISOString();
}

/** Merges a new merge request that adds one file, with a comment by `role`. A rule needs two merge requests. */
export function mergeCommentedMergeRequest(server, body: string, { role = "maintainer", daysAgo = 0 } = {}) {
  const branch = `commented-${server.generateId()}`;
  server.origin.git("switch", "-qc", branch, "main");
  server.origin.commit({ [`src/${branch}.ts`]: "export {};\n" });
  const mr = server.open(branch);
  mr.as(role).comment(body);
  mergeMergeRequest(server, mr, { daysAgo });
  return mr;
}

/** Runs `assize learn` for the project on `server`, outside any checkout. */
export function runLearnCommand(server, env, ...args: string[]) {
  const host = server instanceof FakeGitLab ? "gitlab" : "github";
  const command = ["learn", "--host", host, "--project", server.options.project, ...args];
  return runAssize(command, createTempDirectory(), { ...server.getEnv(), ...env });
}

/** Returns a reply for the agent `learn`. By default, each of `rules` cites every thread in `call`. */
export function createLearnReply(call, ...rules: { check: string; files?: string[]; threads?: number[] }[]) {
  const threads = [...call.text.matchAll(/<thread_replies id="(\d+)"/g)].map(([, id]) => Number(id));
  return JSON.stringify({ rules: rules.map((rule) => ({ threads, ...rule })) });
}
