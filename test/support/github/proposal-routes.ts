// The routes that commit a file, and that list, open and edit pull requests.

import { moveBranch, writeCommit, writeTree } from "../git-objects.ts";
import { findRenderingSideEffects } from "../gitlab/comment-bodies.ts";
import { HttpError } from "../gitlab/http.ts";
import { createValidationError } from "./diff.ts";

/** These require the `contents` permission. */
export const GIT_DATA_ROUTES = {
  "GET /git/commits/:id": ({ github, id }) => ({
    sha: id,
    tree: { sha: github.origin.git("rev-parse", `${id}^{tree}`) },
  }),
  "POST /git/trees": ({ github, params }) => ({ sha: writeTree(github.origin, params.base_tree, params.tree) }),
  "POST /git/commits": ({ github, params }) => ({
    sha: writeCommit(github.origin, params.tree, params.parents, params.message),
  }),
  "POST /git/refs": ({ github, params }) => {
    const [, branch] = /^refs\/heads\/(.+)/.exec(params.ref);
    if (github.getBranchTip(branch)) throw createValidationError("Reference already exists");
    return setBranch(github, branch, params.sha);
  },
  "PATCH /git/refs/:id": ({ github, id, params }) => {
    const [, branch] = /^heads\/(.+)/.exec(id);
    const tip = github.getBranchTip(branch);
    if (!tip) throw createValidationError("Reference does not exist");
    if (!params.force && github.origin.git("merge-base", tip, params.sha) !== tip)
      throw createValidationError("Update is not a fast forward");
    return setBranch(github, branch, params.sha);
  },
};

/** These require the `pull_requests` permission. */
export const PULL_REQUEST_WRITE_ROUTES = {
  "POST /pulls": ({ github, user, params: { head, base, title, body } }) => {
    if (user.role === "bot" && !github.settings.actionsMayApprove)
      throw new HttpError(403, "GitHub Actions is not permitted to create or approve pull requests.");
    if (findOpenPullRequest(github, head)) throw createValidationError("A pull request already exists");
    return setDescription(github.open(head, { target: base, title, author: user.role }), body);
  },
  "PATCH /pulls/:number": ({ pr, params }) => setDescription(pr, params.body),
};

/** Newest first. */
export function listPullRequests({ github, params: { state = "open", head, sort } }) {
  const pulls = github.pullRequests
    .filter(({ source, fork }) => !head || head === `${fork ? "forks" : github.repository.owner.login}:${source}`)
    .map(serializeWithState)
    .filter((pull) => [pull.state, "all"].includes(state))
    .reverse();
  return sort === "updated" ? pulls.sort((a, b) => b.updated_at.localeCompare(a.updated_at)) : pulls;
}

function serializeWithState(pr) {
  const { state = "open", mergedAt = null } = pr;
  return { ...pr.serialize(), state, merged_at: mergedAt, updated_at: mergedAt ?? new Date().toISOString() };
}

function findOpenPullRequest(github, branch: string) {
  return github.pullRequests.find(({ source, state = "open", fork }) => source === branch && state === "open" && !fork);
}

function setBranch(github, branch: string, sha: string) {
  if (github.protectedBranches.has(branch)) throw createValidationError("Protected branch update failed");
  moveBranch(github.origin, branch, sha);
  findOpenPullRequest(github, branch)?.push();
  return { ref: `refs/heads/${branch}`, object: { sha } };
}

function setDescription(pr, body: string) {
  if (body.length > 65_536) throw createValidationError("Body is too long (maximum is 65536 characters)");
  pr.description = body;
  pr.effects.push(...findRenderingSideEffects(body));
  return serializeWithState(pr);
}
