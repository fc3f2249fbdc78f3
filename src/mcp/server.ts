import { once } from "node:events";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { CallToolResult, ServerNotification, ServerRequest } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import manifest from "../../package.json" with { type: "json" };
import { EXIT_CODES } from "../findings/verdict.ts";
import { sanitizeText } from "../report/plain-text.ts";
import { getErrorMessage, UsageError } from "../util/errors.ts";
import type { McpOptions } from "./options.ts";
import {
  mcpReviewResultSchema,
  openFindingsSchema,
  renderOpenFindingsText,
  renderReviewText,
  replyResultSchema,
} from "./results.ts";
import { runReviewSubprocess } from "./review-subprocess.ts";

type McpRequestContext = RequestHandlerExtra<ServerRequest, ServerNotification>;

const MAX_TEXT_LENGTH = 5000;

const textArgumentSchema = z
  .string()
  .trim()
  .min(1, "It is empty")
  .max(MAX_TEXT_LENGTH)
  .refine((value) => !value.includes("\0"), "It contains a NUL character");
const mergeRequestUrlSchema = z.url({ protocol: /^https?$/ }).describe("the merge request's URL");

/** Imported lazily, because only the merge request tools need the history and Markdown modules. */
const importMergeRequestTools = () => import("./merge-request.ts");

/** Serves on standard input and output until the client closes standard input. */
export async function runMcpServer(options: McpOptions): Promise<void> {
  const server = new McpServer({ name: "assize", version: manifest.version });
  registerReadTools(server, options);
  if (options.allowWrites) registerWriteTools(server, options);
  await server.connect(new StdioServerTransport());
  await once(process.stdin, "end");
  await server.close();
}

function registerReadTools(server: McpServer, options: McpOptions): void {
  server.registerTool(
    "review",
    {
      description:
        "Review local work with several AI reviewers and return the findings. By default: all work since the default branch, uncommitted and untracked files included. It changes and posts nothing, but costs money and can take minutes. A repeated call reviews only what has changed.",
      inputSchema: z.strictObject({
        staged: z.boolean().optional().describe("review only what is staged"),
        base: textArgumentSchema.optional().describe("review only the commits since the merge base with this git ref"),
        head: textArgumentSchema.optional().describe("the last commit to review (default: HEAD)"),
        commit: textArgumentSchema.optional().describe("review only this commit"),
        paths: z
          .array(textArgumentSchema)
          .optional()
          .describe("review only these files or directories, relative to the server's directory"),
        full: z.boolean().optional().describe("review everything again, whatever earlier reviews covered"),
        focus: textArgumentSchema.optional().describe("an additional question for the reviewers"),
        profile: z.enum(["security"]).optional().describe("run a deeper review of this concern only"),
      }),
      outputSchema: mcpReviewResultSchema,
      annotations: { readOnlyHint: true },
    },
    withErrorMasking(options, (input, request) => {
      if (input.staged && (input.base || input.head)) throw new UsageError("Pass staged, or base and head, not both.");
      if (input.commit && (input.staged || input.base || input.head))
        throw new UsageError("Pass commit without staged, base and head.");
      return runReviewTool(options, { ...input, "dry-run": true }, request);
    }),
  );
  server.registerTool(
    "list_findings",
    {
      description:
        "List the findings that earlier reviews left open on a merge request, by default the current branch's. It calls no model.",
      inputSchema: z.strictObject({ mr: mergeRequestUrlSchema.optional() }),
      outputSchema: openFindingsSchema,
      annotations: { readOnlyHint: true },
    },
    withErrorMasking(options, async (input) => {
      const { withMergeRequest, listOpenFindings } = await importMergeRequestTools();
      const { findBranchMergeRequest } = await import("./branch-merge-request.ts");
      const url = input.mr ?? (await findBranchMergeRequest(await options.createRunOptions()));
      const result = await withMergeRequest(await options.createRunOptions(url), listOpenFindings);
      return createToolResult(renderOpenFindingsText(result), result);
    }),
  );
}

function registerWriteTools(server: McpServer, options: McpOptions): void {
  server.registerTool(
    "post_review",
    {
      description:
        "Review a merge request as it was pushed, and post the summary and threads there as the token's user. It never approves. It costs money and can take minutes.",
      inputSchema: z.strictObject({
        mr: mergeRequestUrlSchema,
        full: z.boolean().optional().describe("review the whole merge request again"),
      }),
      outputSchema: mcpReviewResultSchema,
      annotations: { readOnlyHint: false, destructiveHint: true },
    },
    withErrorMasking(options, async (input, request) => {
      const { withMergeRequest, assertCanPostReview } = await importMergeRequestTools();
      await withMergeRequest(await options.createRunOptions(input.mr), assertCanPostReview);
      return runReviewTool(options, input, request);
    }),
  );
  server.registerTool(
    "reply_to_finding",
    {
      description:
        "Reply on a finding's thread as the token's user, marked as written by an agent. It cannot dismiss a finding, use break glass, mention anyone or run a quick action: only a user can.",
      inputSchema: z.strictObject({
        mr: mergeRequestUrlSchema,
        finding: textArgumentSchema.describe("the finding's id, from list_findings"),
        text: textArgumentSchema.describe("the reply; paragraphs, lists, emphasis and code are kept"),
      }),
      outputSchema: replyResultSchema,
      annotations: { readOnlyHint: false, destructiveHint: false },
    },
    withErrorMasking(options, async (input, { signal }) => {
      const { withMergeRequest, postFindingReply } = await importMergeRequestTools();
      const posted = await withMergeRequest(await options.createRunOptions(input.mr), (context) =>
        postFindingReply(context, input.finding, input.text, signal),
      );
      return createToolResult(`The reply was posted.\n\n${posted}`, { posted });
    }),
  );
}

async function runReviewTool(
  options: McpOptions,
  flags: Parameters<typeof runReviewSubprocess>[1],
  request: McpRequestContext,
): Promise<CallToolResult> {
  const progressToken = request._meta?.progressToken;
  let progress = 0;
  function onProgress(message: string): void {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++progress, message };
    // The send fails if the client has disconnected, which is safe to ignore.
    request.sendNotification({ method: "notifications/progress", params }).catch(() => {});
  }
  const result = await runReviewSubprocess(options, flags, { signal: request.signal, onProgress });
  const isError = result.verdict === "incomplete" || result.exit_code === EXIT_CODES.failed;
  return { ...createToolResult(renderReviewText(result), result), isError };
}

function createToolResult(text: string, structuredContent: Record<string, unknown>): CallToolResult {
  return { content: [{ type: "text", text }], structuredContent };
}

/** Wraps `handler` so that a thrown error is returned as a tool error, with secrets masked. */
function withErrorMasking<Input>(
  { masker }: McpOptions,
  handler: (input: Input, request: McpRequestContext) => Promise<CallToolResult>,
) {
  return async (input: Input, request: McpRequestContext): Promise<CallToolResult> => {
    try {
      return await handler(input, request);
    } catch (error) {
      return {
        content: [{ type: "text", text: sanitizeText(masker.maskKnownSecrets(getErrorMessage(error))) }],
        isError: true,
      };
    }
  };
}
