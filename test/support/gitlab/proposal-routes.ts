// The routes that commit a file, and that list, open and edit merge requests.

import { moveBranch, writeCommit, writeTree } from "../git-objects.ts";
import { extractQuickActions, findRenderingSideEffects } from "./comment-bodies.ts";
import { HttpError, requireParams } from "./http.ts";
import { DEVELOPER_ACCESS_LEVEL, MAINTAINER_ACCESS_LEVEL } from "./users.ts";

export const PROPOSAL_ROUTES = {
  "POST /projects/:project/repository/commits": createCommit,
  "POST /projects/:project/merge_requests": createMergeRequest,
  "PUT /projects/:project/merge_requests/:iid": ({ mr, user, params }) => {
    requireAccess(user, DEVELOPER_ACCESS_LEVEL);
    setDescription(mr, user, params.description);
    return mr.serveRead();
  },
};

/** Newest first. */
export function listMergeRequests({ gitlab, params }) {
  const { state = "all", source_branch, updated_after } = params;
  return gitlab.mergeRequests
    .filter((mr) => [mr.state, "all"].includes(state) && mr.source === (source_branch ?? mr.source))
    .map((mr) => ({ ...mr.serveRead(), merged_at: mr.mergedAt ?? null, updated_at: mr.mergedAt ?? new Date() }))
    .filter(({ updated_at }) => !updated_after || new Date(updated_at) >= new Date(updated_after))
    .reverse();
}

function requireAccess(user, accessLevel: number) {
  if (user.access < accessLevel) throw new HttpError(403, "403 Forbidden");
}

function findOpenMergeRequest(gitlab, branch: string) {
  return gitlab.mergeRequests.find(({ source, state, forkId }) => source === branch && state === "opened" && !forkId);
}

function createCommit({ gitlab, user, params }) {
  requireParams(params, "branch", "commit_message", "actions", "start_sha");
  const { branch, commit_message, actions, start_sha, force } = params;
  const { origin } = gitlab;
  requireAccess(user, gitlab.protectedBranches.has(branch) ? MAINTAINER_ACCESS_LEVEL : DEVELOPER_ACCESS_LEVEL);
  if (gitlab.getBranchTip(branch) && !force) throw new HttpError(400, `A branch called '${branch}' already exists.`);
  const files = actions.map(({ action, file_path, content, encoding }) => {
    const hasFile = origin.git("ls-tree", start_sha, "--", file_path) !== "";
    if (action !== (hasFile ? "update" : "create"))
      throw new HttpError(400, `A file with this name ${hasFile ? "already exists" : "doesn't exist"}`);
    return { path: file_path, content: Buffer.from(content, encoding === "base64" ? "base64" : "utf8") };
  });
  const id = writeCommit(origin, writeTree(origin, start_sha, files), [start_sha], commit_message);
  moveBranch(origin, branch, id);
  findOpenMergeRequest(gitlab, branch)?.push({ by: user.role });
  return { id };
}

function createMergeRequest({ gitlab, user, params }) {
  requireParams(params, "source_branch", "target_branch", "title");
  const { source_branch, target_branch, title, description = "" } = params;
  requireAccess(user, DEVELOPER_ACCESS_LEVEL);
  if (findOpenMergeRequest(gitlab, source_branch))
    throw new HttpError(409, "Another open merge request already exists for this source branch");
  const mr = gitlab.open(source_branch, { target: target_branch, title, author: user.role });
  setDescription(mr, user, description);
  return mr.serveRead();
}

/** GitLab executes quick actions in a description, as it does in a note. */
function setDescription(mr, user, text: string) {
  const { body, commands } = extractQuickActions(text);
  for (const command of commands) mr.executeQuickAction(user, command);
  for (const effect of findRenderingSideEffects(body)) mr.recordEffect(user, effect);
  mr.description = body;
}
