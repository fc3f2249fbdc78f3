import { createBranchHost, type ReviewPlugin } from "assize/plugin";
import { hosting } from "./hosting.ts";
import { encodeBasicCredentials, getPushedBranch, isPullRequestEvent, isPullRequestUrl } from "./locate.ts";

export const github: ReviewPlugin = {
  name: "github",
  hosting,
  bootstrap(context) {
    const { env, request } = context;
    const token = env.GITHUB_TOKEN?.trim();
    if (token) for (const secret of [token, encodeBasicCredentials(token)]) context.addSecret(secret);

    const branch = request.mr || request.local ? undefined : getPushedBranch(env);
    if (branch) {
      const loadJob = async () => (await import("./push-job.ts")).loadPushJob(context, branch);
      context.registerHost(createBranchHost("github", loadJob));
    } else if (request.mr ? isPullRequestUrl(request.mr) : !request.local && isPullRequestEvent(env)) {
      context.registerHost({
        name: "github",
        open: async (git) => (await import("./open.ts")).openPullRequest(context, git),
      });
    }
  },
};
