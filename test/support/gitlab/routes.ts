import { HttpError, requireParams } from "./http.ts";
import { listMergeRequests, PROPOSAL_ROUTES } from "./proposal-routes.ts";
import { DEVELOPER_ACCESS_LEVEL, serializePublicUser } from "./users.ts";

const PROJECT_ROUTE = "/projects/:project";
const MERGE_REQUEST_ROUTE = `${PROJECT_ROUTE}/merge_requests/:iid`;

export const JOB_TOKEN_ROUTES = [`GET ${MERGE_REQUEST_ROUTE}`, `GET ${MERGE_REQUEST_ROUTE}/notes`];

/** A handler returns the success body. Arrays are paginated; undefined means a note that had only quick actions. */
export const ROUTES = {
  ...PROPOSAL_ROUTES,
  "GET /user": ({ user }) => ({ ...serializePublicUser(user), bot: user.bot }),
  "GET /users/:id": ({ gitlab, id }) => {
    const user = requireFound(findUserById(gitlab, id), "User");
    return { ...serializePublicUser(user), bot: user.bot };
  },
  "GET /personal_access_tokens/self": ({ grant }) => ({ scopes: [grant.scope], expires_at: grant.expiresAt }),
  [`GET ${PROJECT_ROUTE}/ci/lint`]: handleCiLint,
  [`GET ${PROJECT_ROUTE}`]: ({ gitlab }) => ({
    id: gitlab.projectId,
    path_with_namespace: gitlab.options.project,
    web_url: gitlab.projectUrl,
    http_url_to_repo: `${gitlab.projectUrl}.git`,
    ...gitlab.settings,
  }),
  [`GET ${PROJECT_ROUTE}/members/all/:id`]: ({ gitlab, id }) => serializeMember(findUserById(gitlab, id), true),
  [`GET ${PROJECT_ROUTE}/members/:id`]: ({ gitlab, id }) => serializeMember(findUserById(gitlab, id), false),
  [`GET ${PROJECT_ROUTE}/repository/branches/:id`]: ({ gitlab, id }) => ({
    name: id,
    commit: { id: requireFound(gitlab.getBranchTip(id), "Branch") },
    protected: gitlab.protectedBranches.has(id),
    default: id === gitlab.settings.default_branch,
  }),
  [`GET ${PROJECT_ROUTE}/repository/commits/:id`]: ({ gitlab, id }) => ({
    id,
    parent_ids: listCommitParents(gitlab, id),
  }),
  [`GET ${PROJECT_ROUTE}/repository/commits/:id/statuses`]: ({ gitlab, id, params }) => [
    ...new Map(listCommitStatuses(gitlab, id, params).map((status) => [status.ref, status])).values(),
  ],
  [`POST ${PROJECT_ROUTE}/statuses/:id`]: addStatus,

  [`GET ${PROJECT_ROUTE}/merge_requests`]: listMergeRequests,
  [`GET ${MERGE_REQUEST_ROUTE}`]: ({ mr }) => mr.serveRead(),
  [`GET ${MERGE_REQUEST_ROUTE}/versions`]: ({ gitlab, mr }) =>
    mr.versions.slice(mr.lag > 0 ? 1 : 0).map((version, index) => ({
      id: version.id,
      base_commit_sha: version.refs.base_sha,
      start_commit_sha: version.refs.start_sha,
      head_commit_sha: version.refs.head_sha,
      created_at: version.createdAt,
      state: version.files > 0 ? "collected" : "empty",
      real_size: String(version.files),
      ...(!gitlab.options.oldServer && { patch_id_sha: index === 0 && mr.syncing > 0 ? null : version.patchId }),
    })),
  [`GET ${MERGE_REQUEST_ROUTE}/closes_issues`]: ({ gitlab, mr }) =>
    mr.closes.map((issue, index) => ({ id: 500 + index, project_id: gitlab.projectId, confidential: false, ...issue })),
  [`GET ${MERGE_REQUEST_ROUTE}/approvals`]: serializeApprovals,
  [`POST ${MERGE_REQUEST_ROUTE}/approve`]: (context) => {
    context.mr.approve(context.user, context.params.sha);
    return serializeApprovals(context);
  },
  [`POST ${MERGE_REQUEST_ROUTE}/unapprove`]: (context) => {
    context.mr.unapprove(context.user);
    return serializeApprovals(context);
  },

  [`GET ${MERGE_REQUEST_ROUTE}/notes`]: ({ mr }) =>
    mr.discussions.all.flatMap(({ notes }) => notes).sort((a, b) => b.id - a.id),
  [`POST ${MERGE_REQUEST_ROUTE}/notes`]: ({ mr, user, params }) =>
    mr.discussions.start(user, requireBody(params))?.notes[0],
  [`PUT ${MERGE_REQUEST_ROUTE}/notes/:id`]: ({ mr, user, id, params }) =>
    mr.discussions.edit(user, id, requireBody(params)),
  [`DELETE ${MERGE_REQUEST_ROUTE}/notes/:id`]: ({ mr, user, id }) => mr.discussions.remove(user, id),
  [`GET ${MERGE_REQUEST_ROUTE}/discussions`]: ({ mr }) => mr.discussions.all,
  [`POST ${MERGE_REQUEST_ROUTE}/discussions`]: ({ mr, user, params }) =>
    mr.discussions.start(user, requireBody(params), { thread: true, position: params.position }),
  [`PUT ${MERGE_REQUEST_ROUTE}/discussions/:id`]: ({ mr, user, id, params }) => {
    requireParams(params, "resolved");
    return mr.discussions.setResolved(user, id, String(params.resolved) === "true");
  },
  [`POST ${MERGE_REQUEST_ROUTE}/discussions/:id/notes`]: ({ mr, user, id, params }) =>
    mr.discussions.reply(user, id, requireBody(params)),
};

export function requireFound(value, resourceName: string) {
  if (!value) throw new HttpError(404, `404 ${resourceName} Not Found`);
  return value;
}

function handleCiLint({ gitlab: { pipeline }, user, params }) {
  if (user.access < 20) throw new HttpError(403, "403 Forbidden");
  if (!pipeline) return { valid: false, errors: ["Please provide content of .gitlab-ci.yml"], merged_yaml: null };
  const jobs = Object.entries(pipeline)
    .filter(([, job]) => job.script)
    .map(([name, job]) => ({ name, script: job.script, allow_failure: job.allow_failure ?? job.when === "manual" }));
  return {
    valid: true,
    errors: [],
    merged_yaml: JSON.stringify(pipeline),
    ...(params.include_jobs === "true" && { jobs }),
  };
}

function requireBody(params) {
  requireParams(params, "body");
  return params.body;
}

function findUserById(gitlab, id: string) {
  return Object.values(gitlab.users).find((user) => String(user.id) === id);
}

function serializeMember(user, shouldIncludeInherited: boolean) {
  requireFound(user?.access > 0 && (shouldIncludeInherited || !user.inherited), "Member");
  return { ...serializePublicUser(user), access_level: user.access };
}

function serializeApprovals({ gitlab, mr }) {
  return { approved_by: mr.approvedBy.map((role) => ({ user: serializePublicUser(gitlab.getUser(role)) })) };
}

function listCommitParents(gitlab, sha: string) {
  const line = gitlab.origin.git("rev-list", "--ignore-missing", "--parents", "-n1", sha);
  return requireFound(line, "Commit").split(" ").slice(1);
}

function listCommitStatuses(gitlab, sha: string, params) {
  const filterKeys = ["name", "ref", "pipeline_id"].filter((key) => params[key] !== undefined);
  return gitlab.statuses.filter(
    (status) => status.sha === sha && filterKeys.every((key) => `${status[key]}` === `${params[key]}`),
  );
}

function addStatus({ gitlab, user, id: sha, params }) {
  requireParams(params, "state");
  const { state: status, name = "default", description, target_url, ref, pipeline_id } = params;
  if (user.access < DEVELOPER_ACCESS_LEVEL) throw new HttpError(403, "403 Forbidden");
  listCommitParents(gitlab, sha);
  if (!["pending", "running", "success", "failed", "canceled", "skipped"].includes(status)) {
    throw new HttpError(400, "state", { error: "state does not have a valid value" });
  }
  if (description?.length > 255) throw new HttpError(400, "description", { message: { description: ["is too long"] } });
  if (ref?.length > 255 || target_url?.length > 255) throw new HttpError(400, "400 Bad request - is too long");
  const lastStatus = listCommitStatuses(gitlab, sha, { ...params, name }).at(-1);
  if (status === "running" && lastStatus?.status === "running") {
    throw new HttpError(400, "Cannot transition status via :run from :running");
  }
  gitlab.statuses.push({ id: gitlab.generateId(), sha, status, name, description, target_url, ref, pipeline_id });
  return gitlab.statuses.at(-1);
}
