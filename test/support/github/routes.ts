import { HttpError } from "../gitlab/http.ts";
import { createValidationError } from "./diff.ts";
import { GIT_DATA_ROUTES, listPullRequests, PULL_REQUEST_WRITE_ROUTES } from "./proposal-routes.ts";
import { hasAccess, serializeRestUser } from "./users.ts";

export function requireFound(value) {
  if (!value) throw new HttpError(404, "Not Found");
  return value;
}

const requireNoteById = (notes, id: string) => requireFound(notes.find((note) => String(note.id) === id));
const serializeComment = ({ id, body, user }) => ({ id, body, user: serializeRestUser(user) });

/** Returns the routes that edit and delete one `kind` of comment. */
function createCommentRoutes(kind: string, getNotes) {
  function findComment({ github, id }) {
    const pr = requireFound(
      github.pullRequests.find((candidate) => getNotes(candidate).some((note) => String(note.id) === id)),
    );
    return { pr, note: requireNoteById(getNotes(pr), id) };
  }
  return {
    [`PATCH /${kind}/comments/:id`]: (context) =>
      serializeComment(findComment(context).pr.edit(context.user, findComment(context).note, context.params.body)),
    [`DELETE /${kind}/comments/:id`]: (context) => findComment(context).pr.remove(findComment(context).note),
  };
}

/** Routes under `/repos/:owner/:repo`, grouped by required permission. A handler returns the success body. */
export const ROUTES = {
  metadata: {
    "GET ": ({ github, user }) => {
      const hasUserAccess = (minimumAccess: string) => !user.bot && hasAccess(user, minimumAccess);
      return {
        ...github.repository,
        private: !github.options.isPublic,
        permissions: { pull: hasUserAccess("read"), push: hasUserAccess("write") },
      };
    },
    "GET /rules/branches/:id": ({ github, id }) => {
      const required_status_checks = github.requiredChecks.rulesets.map((context) => ({ context }));
      if (github.conversationResolution === "ruleset")
        return [{ type: "pull_request", parameters: { required_review_thread_resolution: true } }];
      return github.rulesetBranches.has(id) && required_status_checks.length > 0
        ? [{ type: "deletion" }, { type: "required_status_checks", parameters: { required_status_checks } }]
        : [];
    },
    "GET /collaborators/:id/permission": ({ github, id }) => {
      const user = requireFound(Object.values(github.users).find(({ username }) => username === id));
      const permission = { maintain: "write", triage: "read" }[user.access] ?? user.access;
      const permissions = { maintain: hasAccess(user, "maintain") };
      return {
        permission,
        role_name: user.customRole ?? user.access,
        user: { ...serializeRestUser(user), permissions },
      };
    },
  },
  administration: {
    "GET /actions/policies": ({ github }) => ({
      total_count: github.actionsPolicies.length,
      policies: github.actionsPolicies.map(({ enforcement }, index) => ({ id: index + 1, enforcement })),
    }),
    "GET /actions/policies/:id": ({ github, id }) => requireFound(github.actionsPolicies[id - 1]),
  },
  contents: {
    ...GIT_DATA_ROUTES,
    "GET /branches/:id": ({ github, id }) => ({
      commit: { sha: requireFound(github.getBranchTip(id)) },
      protected: github.protectedBranches.has(id),
      protection: {
        enabled: github.protectedBranches.has(id),
        required_status_checks:
          id === github.repository.default_branch && github.protectedBranches.has(id)
            ? { enforcement_level: "non_admins", contexts: github.requiredChecks.protection }
            : { enforcement_level: "off", contexts: [] },
      },
    }),
    "GET /compare/:id": ({ github, id }) => {
      const commits = id
        .split("...")
        .map((sha) => requireFound(github.origin.git("rev-list", "--ignore-missing", "-n1", sha)));
      return { merge_base_commit: { sha: github.origin.git("merge-base", ...commits) } };
    },
    "GET /activity": ({ github, project, params }) => {
      const isSource = (pr) =>
        params.ref === `refs/heads/${pr.source}` && project === (pr.fork ? `forks/${pr.fork}` : github.options.project);
      return (github.pullRequests.find(isSource)?.pushes ?? []).map(({ head, createdAt }) => ({
        after: head,
        timestamp: createdAt,
      }));
    },
  },
  checks: {
    "GET /commits/:id/check-runs": ({ github, id, params }) => ({
      check_runs: github.checkRuns.filter(({ head_sha, name }) => head_sha === id && name === params.check_name),
    }),
  },
  statuses: {
    "GET /commits/:id/statuses": ({ github, id }) => github.statuses.filter(({ sha }) => sha === id).reverse(),
    "POST /statuses/:id": ({ github, id, params }) => {
      if (!["error", "failure", "pending", "success"].includes(params.state))
        throw createValidationError("state is not in the list");
      if (params.description.length > 140)
        throw createValidationError("description is too long (maximum is 140 characters)");
      if (/[\u{10000}-\u{10ffff}]/u.test(params.description))
        throw createValidationError("description doesn't accept 4-byte Unicode");
      github.statuses.push({ sha: id, ...params });
      return github.statuses.at(-1);
    },
  },
  pull_requests: {
    "GET /pulls": listPullRequests,
    "GET /pulls/:number": ({ pr }) => pr.serialize(),
    "GET /pulls/:number/files": ({ pr }) => pr.files,
    "POST /issues/:number/comments": ({ pr, user, params }) => serializeComment(pr.addComment(user, params.body)),
    "POST /pulls/:number/comments": ({ pr, user, params }) => serializeComment(pr.startThread(user, params)),
    "POST /pulls/:number/comments/:id/replies": ({ pr, user, id, params }) =>
      serializeComment(
        pr.reply(user, requireFound(pr.threads.find(({ notes }) => String(notes[0].id) === id)), params.body),
      ),
    "POST /pulls/:number/reviews": ({ pr, user, params }) => serializeComment(pr.addReview(user, params)),
    "PUT /pulls/:number/reviews/:id/dismissals": ({ pr, id, params }) =>
      serializeComment(pr.dismissReview(Number(id), params.message)),
    ...PULL_REQUEST_WRITE_ROUTES,
    ...createCommentRoutes("issues", (pr) => pr.comments),
    ...createCommentRoutes("pulls", (pr) => pr.threads.flatMap(({ notes }) => notes)),
  },
};
