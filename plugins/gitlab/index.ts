import { createBranchHost, type ReviewPlugin } from "assize/plugin";
import { hosting } from "./hosting.ts";
import { encodeBasicCredentials, isBranchPipeline, isMergeRequestUrl } from "./locate.ts";

export const gitlab: ReviewPlugin = {
  name: "gitlab",
  hosting,
  bootstrap(context) {
    const { env, request } = context;
    for (const token of [env.GITLAB_TOKEN?.trim(), env.CI_JOB_TOKEN?.trim()]) {
      if (!token) continue;
      context.addSecret(token);
      context.addSecret(encodeBasicCredentials(token));
    }
    if (request.local) return;
    if (!request.mr && isBranchPipeline(env)) {
      const loadJob = async () => (await import("./branch-job.ts")).loadBranchJob(context);
      return context.registerHost(createBranchHost("gitlab", loadJob));
    }
    if (!(request.mr ? isMergeRequestUrl(request.mr) : env.CI_MERGE_REQUEST_IID)) return;
    context.registerHost({
      name: "gitlab",
      open: async (git) => (await import("./open.ts")).openMergeRequest(context, git),
    });
  },
};
