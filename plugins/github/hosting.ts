import { type Hosting, projectOnServer } from "assize/plugin";
import { resolveInstance } from "./locate.ts";

export const hosting: Hosting = {
  recognise(checkout, env) {
    if (env.GITHUB_ACTIONS) return "job";
    const isGitHubHostname = /github|\.ghe\.com$/.test(checkout.remote?.hostname ?? "");
    if (isGitHubHostname || projectOnServer(checkout, resolveInstance(env).webUrl)) return "remote";
    return checkout.list(".github").length > 0 ? "files" : undefined;
  },
  projectOf: (checkout, env) => env.GITHUB_REPOSITORY || projectOnServer(checkout, resolveInstance(env).webUrl),
  install: async (context) => (await import("./install.ts")).planInstallation(context),
  check: async (context) => (await import("./checks.ts")).checkRepository(context),
  openProject: async (context) => (await import("./project.ts")).openProject(context),
  findMergeRequests: async (context, query) =>
    (await import("./find-pull-requests.ts")).findPullRequests(context, query),
};
