import { FaultInjector, type InjectedFault, type LoggedRequest } from "../gitlab/fault-injector.ts";
import { serveGit } from "../gitlab/git-http.ts";
import { HttpError } from "../gitlab/http.ts";
import type { TestRepo } from "../repo.ts";
import { handleGraphqlRequest } from "./graphql.ts";
import { FakePullRequest } from "./pull-request.ts";
import { ROUTES, requireFound } from "./routes.ts";
import { createDefaultUsers, hasAccess } from "./users.ts";

const DEFAULT_OPTIONS = {
  project: "group/app",
  /** Far below GitHub's 100, so that a client that does not paginate fails in a small test. */
  pageLimit: 2,
  /** Whether git serves commits that are unreachable from the advertised refs. */
  fetchById: true,
  isPublic: false,
};
const ALL_PERMISSIONS = {
  contents: "write",
  issues: "write",
  pull_requests: "write",
  statuses: "write",
  checks: "read",
};

const ROUTE_PATTERNS = Object.entries(ROUTES).flatMap(([permission, routes]) =>
  Object.entries(routes).map(([route, handle]) => {
    const source = route.replace(/:(\w+)/g, "(?<$1>[^/]+)").replace(" ", " /api/v3/repos/(?<project>[^/]+/[^/]+)");
    return { permission, handle, pattern: new RegExp(`^${source}$`) };
  }),
);

/** One repository on a strict GitHub with the URL layout of Enterprise Server, on loopback. Its interface matches `FakeGitLab`. */
export class FakeGitHub {
  readonly users = createDefaultUsers();
  readonly settings = { actionsMayApprove: true, dismissalsRestricted: false };
  readonly protectedBranches = new Set(["main"]);
  readonly rulesetBranches = new Set(["main"]);
  /** The checks that the default branch's protection rule requires, and that rulesets require on `rulesetBranches`. */
  readonly requiredChecks = { protection: [], rulesets: [] };
  /** Actions policies, in the format of the endpoint that returns one. Only `administration` may read them. */
  readonly actionsPolicies = [];
  /** What requires resolved conversations: "ruleset" or "protection". With "unreadable", `refUpdateRule` is null. */
  conversationResolution = undefined;
  /** `{head_sha, name, conclusion}`. */
  readonly checkRuns = [];
  readonly pullRequests: FakePullRequest[] = [];
  /** Oldest first: `{sha, state, context, description, target_url}`. */
  readonly statuses = [];
  readonly requests: LoggedRequest[] = [];
  readonly #grants = new Map();
  /** The token of a workflow with every permission. */
  readonly token = this.createToken("bot");
  /** The rate limit is exhausted until `Date.now()` reaches this value. */
  exhaustedUntil = 0;
  readonly #faultInjector = new FaultInjector();
  readonly #server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    fetch: (request) => this.#handleRequest(request),
  });
  readonly url = this.#server.url.origin;
  /** The origin of the `rel="next"` URL in the Link header. */
  nextPageOrigin = this.url;
  readonly options: typeof DEFAULT_OPTIONS;
  #clockSeconds = Date.UTC(2025, 0, 1) / 1000;
  /** Exceeds 32 bits, as GitHub's ids do. */
  #lastId = 3_000_000_000;

  constructor(
    readonly origin: TestRepo,
    options: Partial<typeof DEFAULT_OPTIONS> = {},
  ) {
    this.options = { ...DEFAULT_OPTIONS, ...options };
  }

  get projectUrl() {
    return `${this.url}/${this.options.project}`;
  }

  get repository() {
    const [login, name] = this.options.project.split("/");
    return { id: 7, name, owner: { login }, full_name: this.options.project, default_branch: "main" };
  }

  get writes() {
    return this.requests.filter(({ write }) => write);
  }

  open(source: string, options = {}) {
    this.pullRequests.push(new FakePullRequest(this, this.pullRequests.length + 1, source, options));
    return this.pullRequests.at(-1);
  }

  injectFault(fault: InjectedFault) {
    return this.#faultInjector.addFault(fault);
  }

  clearFaults() {
    this.#faultInjector.clearFaults();
  }

  /** `headers` are added to each non-list response for the token, such as a classic token's scopes or an expiry. */
  createToken(role: string, permissions = ALL_PERMISSIONS, headers = {}) {
    const token = `made-up-${crypto.randomUUID()}`;
    const hasPermission = (name: string, isWrite: boolean) =>
      name === "metadata" || permissions[name] === "write" || (!isWrite && permissions[name] === "read");
    this.#grants.set(token, { user: this.getUser(role), hasPermission, headers });
    return token;
  }

  /** Returns the variables that `--mr URL` needs outside Actions. */
  getEnv() {
    return { GITHUB_SERVER_URL: this.url, GITHUB_TOKEN: this.token };
  }

  getUser(role: string) {
    return requireFound(this.users[role]);
  }

  isProjectVisible({ user }, project: string) {
    const isOwnProjectVisible = project.toLowerCase() === this.options.project && (user.bot || hasAccess(user, "read"));
    return isOwnProjectVisible || project === "forks/public";
  }

  getBranchTip(branch: string) {
    return this.origin.git("for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`) || undefined;
  }

  /** Advances the simulated clock by `stepMs` and returns the new time in ISO format, in whole seconds. */
  advanceClock(stepMs = 1000) {
    this.#clockSeconds += stepMs / 1000;
    return new Date(this.#clockSeconds * 1000).toISOString().replace(".000", "");
  }

  generateId() {
    return ++this.#lastId;
  }

  [Symbol.dispose]() {
    void this.#server.stop(true);
  }

  async #handleRequest(request: Request) {
    const { method, headers } = request;
    const url = new URL(request.url);
    const path = url.pathname;
    const isApiRequest = path.startsWith("/api/");
    const params = isApiRequest
      ? { ...Object.fromEntries(url.searchParams), ...JSON.parse((await request.text()) || "{}") }
      : {};
    const write =
      path === "/api/graphql" ? params.query.trim().startsWith("mutation") : isApiRequest && method !== "GET";
    const loggedRequest: LoggedRequest = { method, path, params, headers, write };
    this.requests.push(loggedRequest);
    const handleRequest = () => (isApiRequest ? this.#serveApi(loggedRequest, url) : this.#serveGit(request, path));
    const response = await this.#faultInjector.interceptRequest(loggedRequest, () =>
      handleRequest().catch((error) =>
        error instanceof HttpError ? Response.json(error.body, { status: error.status }) : Promise.reject(error),
      ),
    );
    loggedRequest.status = response.status;
    return response;
  }

  async #serveGit(request: Request, path: string) {
    const [, project, gitPath] = requireFound(/^\/(.+)\.git(\/.*)/.exec(path));
    const [, token] = atob(request.headers.get("authorization")?.replace(/^Basic /i, "") ?? "").split(":");
    const grant = this.#grants.get(token);
    if (!grant) return new Response(null, { status: 401, headers: { "www-authenticate": "Basic" } });
    requireFound(this.isProjectVisible(grant, project) && grant.hasPermission("contents", false));
    return serveGit(this.origin, request, gitPath, this.options);
  }

  async #serveApi({ method, path, params, headers, write }: LoggedRequest, url: URL) {
    const grant = this.#grants.get(headers.get("authorization")?.replace(/^(Bearer|token) /, ""));
    if (!grant) throw new HttpError(401, "Bad credentials");
    if (Date.now() < this.exhaustedUntil) {
      const rateLimitHeaders = {
        "x-ratelimit-remaining": "0",
        "x-ratelimit-reset": String(Math.ceil(this.exhaustedUntil / 1000)),
      };
      if (path === "/api/graphql")
        return Response.json(
          { errors: [{ type: "RATE_LIMITED", message: "API rate limit exceeded" }] },
          { headers: rateLimitHeaders },
        );
      return Response.json({ message: "API rate limit exceeded" }, { status: 403, headers: rateLimitHeaders });
    }
    if (method === "POST" && path === "/api/graphql")
      return Response.json(await handleGraphqlRequest(this, grant, params));

    const requestLine = `${method} ${path}`;
    const { permission, handle, pattern } = requireFound(
      ROUTE_PATTERNS.find((entry) => entry.pattern.test(requestLine)),
    );
    const { project, number, id = "" } = pattern.exec(requestLine).groups;
    requireFound(this.isProjectVisible(grant, project));
    if (!grant.hasPermission(permission, write)) throw new HttpError(403, "Resource not accessible by integration");
    const pr = number && requireFound(this.pullRequests[number - 1]);
    const body = handle({ github: this, pr, project, user: grant.user, id: decodeURIComponent(id), params });
    if (method === "DELETE") return new Response(null, { status: 204 });
    if (!Array.isArray(body))
      return Response.json(body, {
        status: method === "POST" && !path.endsWith("/reviews") ? 201 : 200,
        headers: grant.headers,
      });

    // `pageLimit` applies only to files: other lists are newest first, so a client may read just their first page.
    const pageSize = path.endsWith("/files") ? this.options.pageLimit : Number(params.per_page ?? 30);
    const page = Number(params.page ?? 1);
    url.searchParams.set("page", String(page + 1));
    const link =
      page * pageSize < body.length ? { link: `<${this.nextPageOrigin}${path}${url.search}>; rel="next"` } : {};
    return Response.json(body.slice((page - 1) * pageSize, page * pageSize), { headers: link });
  }
}
