import { type Hosting, projectOnServer } from "assize/plugin";
import { resolveInstance } from "./locate.ts";

export const hosting: Hosting = {
  recognise(checkout, env) {
    if (env.GITLAB_CI) return "job";
    if (checkout.remote?.hostname.includes("gitlab") || projectOnServer(checkout, resolveInstance(env).webUrl))
      return "remote";
    return checkout.list(".").some((name) => name.startsWith(".gitlab")) ? "files" : undefined;
  },
  projectOf: (checkout, env) =>
    env.CI_MERGE_REQUEST_PROJECT_PATH || env.CI_PROJECT_PATH || projectOnServer(checkout, resolveInstance(env).webUrl),
  install: async (context) => (await import("./install.ts")).planInstallation(context),
  check: async (context) => (await import("./checks.ts")).checkProject(context),
  openProject: async (context) => (await import("./project.ts")).openProject(context),
  findMergeRequests: async (context, query) =>
    (await import("./find-merge-requests.ts")).findMergeRequests(context, query),
};
