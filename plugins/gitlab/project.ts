import {
  getErrorMessage,
  type HostedProject,
  hasStatus,
  ignoreStatuses,
  isRejectedWrite,
  type ProjectContext,
  type ProposalMergeRequest,
  parseResponse,
  UsageError,
} from "assize/plugin";
import { z } from "zod";
import { GitLabClient, TOKEN_REMEDY } from "./client.ts";
import { buildRemote, resolveInstance } from "./locate.ts";
import { DEVELOPER_ACCESS_LEVEL, readRole } from "./roles.ts";
import { branchSchema, memberSchema, mergeRequestSchema, personSchema, projectSchema } from "./schema.ts";
import { readThreads } from "./threads.ts";

const listedMergeRequestSchema = mergeRequestSchema.extend({
  iid: z.number(),
  state: z.string(),
  merged_at: z.string().nullish(),
  updated_at: z.string().nullish(),
});
const listedMergeRequestsSchema = z.array(listedMergeRequestSchema);

export async function openProject(context: ProjectContext): Promise<HostedProject> {
  const { env, git, project } = context;
  const instance = resolveInstance(env);
  const token = env.GITLAB_TOKEN?.trim();
  if (!token) throw new UsageError(`GITLAB_TOKEN is not set. ${TOKEN_REMEDY}`);
  const createClient = (iid: number) => GitLabClient.create(context, token, instance, { project, iid });
  // Calls on the project do not use the iid.
  const client = await createClient(0);
  const { api, transport } = client;
  const [self, data] = await Promise.all([
    parseResponse(personSchema, api.Users.showCurrentUser()),
    parseResponse(projectSchema, api.Projects.show(project)),
  ]).catch((error: unknown) => {
    if (error instanceof UsageError || !hasStatus(error, 403, 404)) throw error;
    throw new UsageError(
      `${getErrorMessage(error)} Either ${instance.webUrl} has no project ${project}, or the token cannot access it. Check --project. ${TOKEN_REMEDY}`,
    );
  });
  const defaultBranch = data.default_branch;
  if (!defaultBranch) throw new UsageError(`The token cannot read the repository of ${project}. ${TOKEN_REMEDY}`);
  const path = data.path_with_namespace ?? project;
  const buildUrl = (iid: number) => `${instance.webUrl}/${path}/-/merge_requests/${iid}`;

  async function listBranchMergeRequests(sourceBranch: string): Promise<ProposalMergeRequest[]> {
    const response = api.MergeRequests.all({ projectId: project, sourceBranch, perPage: 100 });
    return (await parseResponse(listedMergeRequestsSchema, response))
      .filter((item) => item.source_project_id === item.target_project_id)
      .map(({ iid, state, sha, description }) => ({
        number: iid,
        url: buildUrl(iid),
        isOpen: state === "opened",
        head: sha ?? "",
        description: description ?? "",
      }));
  }

  return {
    self,
    defaultBranch,
    async fetchBranch(name) {
      const branch = await ignoreStatuses([404], parseResponse(branchSchema, api.Branches.show(project, name)));
      const tip = branch?.commit?.id;
      if (tip) await git.ensure([tip], { refs: [`refs/heads/${name}`], remote: buildRemote(instance, path, token) });
      return tip;
    },
    readRole: (user) => readRole(client, user),
    async isProjectBot(user) {
      const response = api.ProjectMembers.show(project, Number(user.id), { includeInherited: true });
      const member = await ignoreStatuses([404], parseResponse(memberSchema, response));
      return (member?.access_level ?? 0) >= DEVELOPER_ACCESS_LEVEL && member?.state === "active";
    },
    async listMergedMergeRequests(since) {
      const updatedAfter = new Date(since).toISOString();
      const response = api.MergeRequests.all({ projectId: project, state: "merged", updatedAfter, perPage: 100 });
      return (await parseResponse(listedMergeRequestsSchema, response)).map((item) => ({
        number: item.iid,
        author: item.author,
        sourceBranch: item.source_branch ?? "",
        // `merged_at` can be null for an imported merge request, or one that was merged by a push.
        mergedAt: Date.parse(item.merged_at ?? item.updated_at ?? updatedAfter),
        readThreads: async () => readThreads(await createClient(item.iid)),
        getCommentUrl: (id) => `${buildUrl(item.iid)}#note_${id}`,
      }));
    },
    listBranchMergeRequests,
    async replaceBranch({ branch, parent, message, path: filePath, hasFile, text }) {
      const content = Buffer.from(text).toString("base64");
      const action = { action: hasFile ? "update" : "create", filePath, content, encoding: "base64" } as const;
      // With `force`, a repeated request has the same result.
      const commitFile = () =>
        api.Commits.create(project, branch, message, [action], { startSha: parent, force: true });
      await transport.writeOnce(commitFile, async () => undefined).catch(explainRejectedWrite);
    },
    openMergeRequest({ branch, title, description }) {
      async function createMergeRequest(): Promise<string> {
        const options = { description, removeSourceBranch: true };
        const response = api.MergeRequests.create(project, branch, defaultBranch ?? "", title, options);
        return buildUrl((await parseResponse(listedMergeRequestSchema, response)).iid);
      }
      const findUrl = async () => (await listBranchMergeRequests(branch)).find(({ isOpen }) => isOpen)?.url;
      return transport.writeOnce(createMergeRequest, findUrl).catch(explainRejectedWrite);
    },
    async updateDescription(iid, description) {
      await api.MergeRequests.edit(project, iid, { description }).catch(explainRejectedWrite);
    },
  };
}

function explainRejectedWrite(error: unknown): never {
  if (!isRejectedWrite(error, 400, 403)) throw error;
  throw new UsageError(
    `${getErrorMessage(error)} ${TOKEN_REMEDY} Branch protection and push rules must allow it to push the branch.`,
  );
}
