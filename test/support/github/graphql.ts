// Validates and executes queries against GitHub's published schema.

import { schema as published } from "@octokit/graphql-schema";
import { buildClientSchema, graphql } from "graphql";
import { serializeGraphqlActor, serializeGraphqlUser } from "./users.ts";

const githubSchema = buildClientSchema(published.json, { assumeValid: true });

function createGraphqlError(type: string, message: string) {
  return Object.assign(new Error(message), { type });
}

export async function handleGraphqlRequest(github, grant, { query, variables }) {
  const createConnection =
    (items) =>
    ({ first, after }) => {
      if (!(first >= 1 && first <= 100))
        throw createGraphqlError("EXCESSIVE_PAGINATION", "first must be between 1 and 100");
      const [start, pageSize] = [Number(after ?? 0), Math.min(first, github.options.pageLimit)];
      const nodes = items.slice(start, start + pageSize);
      return {
        nodes,
        pageInfo: {
          hasNextPage: start + pageSize < items.length,
          endCursor: nodes.length ? String(start + nodes.length) : null,
        },
      };
    };
  const serializeComment = (note) => ({
    fullDatabaseId: String(note.id),
    body: note.body,
    author: serializeGraphqlActor(note.user),
    editor: serializeGraphqlActor(note.editor),
    createdAt: note.createdAt,
    lastEditedAt: note.editedAt,
    state: note.state ?? (note.draft ? "PENDING" : "SUBMITTED"),
    commit: { oid: note.commit },
  });
  const serializeThread = ({ id, position, resolved, resolvedBy, notes }) => ({
    __typename: "PullRequestReviewThread",
    id,
    path: position.path,
    isResolved: resolved,
    resolvedBy: serializeGraphqlUser(resolvedBy),
    comments: createConnection(notes.map(serializeComment)),
  });
  const serializePullRequest = (pr) => ({
    comments: createConnection(pr.comments.map(serializeComment)),
    reviews: createConnection(pr.reviews.map(serializeComment)),
    reviewThreads: createConnection(pr.threads.map(serializeThread)),
    closingIssuesReferences: createConnection(
      pr.closes.map(({ title, description = "", project = github.options.project, isReadable = true }) =>
        isReadable && grant.hasPermission("issues", false)
          ? { title, body: description, repository: { nameWithOwner: project } }
          : null,
      ),
    ),
    timelineItems: (page) => {
      const matchingEvents = pr.events.filter(({ type }) =>
        page.itemTypes.includes(type.replace(/\B[A-Z]/g, "_$&").toUpperCase()),
      );
      return createConnection(matchingEvents.map(({ type, createdAt }) => ({ __typename: type, createdAt })))(page);
    },
  });
  function requireThreadPullRequest(id: string) {
    const pr = github.pullRequests.find((candidate) => candidate.findThread(id));
    if (!pr) throw createGraphqlError("NOT_FOUND", `Could not resolve to a node with the global id of '${id}'`);
    return pr;
  }
  const createResolveMutation =
    (resolved: boolean) =>
    ({ input: { threadId } }) => {
      if (!grant.hasPermission("pull_requests", true) || !grant.hasPermission("contents", true))
        throw createGraphqlError("FORBIDDEN", "Resource not accessible by integration");
      const pr = requireThreadPullRequest(threadId);
      return { thread: serializeThread(pr.setResolved(grant.user, pr.findThread(threadId), resolved)) };
    };

  const rootValue = {
    viewer: serializeGraphqlUser(grant.user),
    node: ({ id }) => serializeThread(requireThreadPullRequest(id).findThread(id)),
    repository({ owner, name }) {
      if (!github.isProjectVisible(grant, `${owner}/${name}`))
        throw createGraphqlError("NOT_FOUND", "Could not resolve to a Repository");
      return {
        pullRequest: ({ number }) => serializePullRequest(github.pullRequests[number - 1]),
        ref: ({ qualifiedName }) => ({
          refUpdateRule:
            github.protectedBranches.has(qualifiedName.replace("refs/heads/", "")) &&
            github.conversationResolution !== "unreadable"
              ? { requiresConversationResolution: github.conversationResolution === "protection" }
              : null,
        }),
        pullRequests: ({ headRefName, first }) => ({
          nodes: github.pullRequests
            .filter(({ source }) => source === headRefName)
            .slice(0, first)
            .map(({ number, head }) => ({ number, headRefOid: head })),
        }),
      };
    },
    resolveReviewThread: createResolveMutation(true),
    unresolveReviewThread: createResolveMutation(false),
  };
  const { data, errors } = await graphql({ schema: githubSchema, source: query, rootValue, variableValues: variables });
  return { data, errors: errors?.map(({ message, originalError }) => ({ message, type: originalError?.type })) };
}
