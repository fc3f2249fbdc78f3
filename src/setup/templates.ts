// The initial contents of the files that `assize init` creates.

import { DEFAULT_CONFIG } from "../config/schema.ts";
import { getErrorMessage, UsageError } from "../util/errors.ts";

export const SCHEMA_FILE_NAME = ".assize.schema.json";

const TEMPLATE_FETCH_TIMEOUT_MS = 15_000;

/** Every setting is commented out, because a value here would override the operator's. */
export const POLICY_TEMPLATE = `# How Assize reviews this repository. Every setting is optional: to use one, remove the "# " before it.
# On a merge request this file is read from the target branch, so a change to it takes effect after it is merged.

## What fails the job. strict: a critical finding or an incomplete review. critical: only a critical finding.
## advisory: nothing, which suits a trial.
# gate: ${DEFAULT_CONFIG.gate}

## Files that no model reads, as in .gitignore. Lock files and generated code are excluded by default.
# ignore: ["fixtures/**"]

## Paths that always get a full review, in addition to auth, crypto and CI files.
# sensitive: ["billing/**"]

## Rules to check files against, in natural language.
# rules:
#   - files: "**/*.sql"
#     check: Every new index is built concurrently.

## Settings for one reviewer.
# reviewers:
#   documentation: { enabled: false }

## Spending limits in US dollars, per run and per merge request.
# budget: { usd: ${DEFAULT_CONFIG.budget.usd}, mr_usd: ${DEFAULT_CONFIG.budget.mr_usd} }

## The language of findings and summaries.
# language: ${DEFAULT_CONFIG.language}
`;

/** Reviewers treat this file as project rules, so the placeholders are comments that state no rule. */
export const AGENTS_MD_TEMPLATE = `# Working in this repository

<!-- Coding agents and Assize's reviewers follow this file. Keep it short, and say what the code cannot show. -->

## Commands

<!-- The exact commands to install, build, test and lint. -->

## Layout

<!-- The main directories, one per line. -->

## Conventions

<!-- What a newcomer would get wrong. -->

## Boundaries

<!-- What must not be changed, or only with care. -->
`;

/** Error messages omit `url`, which may contain a token. */
export async function fetchTemplate(url: string): Promise<string> {
  const createTemplateError = (cause: string) =>
    new UsageError(`The AGENTS.md template ${cause}. Use the https:// URL of a raw file that needs no sign-in.`);
  if (!/^https?:$/.test(URL.parse(url)?.protocol ?? "")) throw createTemplateError("location is not an HTTP(S) URL");
  const { response, text } = await fetch(url, { signal: AbortSignal.timeout(TEMPLATE_FETCH_TIMEOUT_MS) })
    .then(async (response) => ({ response, text: await response.text() }))
    .catch((error) => {
      throw createTemplateError(`could not be fetched (${getErrorMessage(error).replaceAll(url, "its URL")})`);
    });
  if (!response.ok) throw createTemplateError(`could not be fetched (HTTP ${response.status})`);
  if (response.headers.get("content-type")?.includes("html")) throw createTemplateError("is a web page");
  if (text.trim() === "" || text.includes("\0")) throw createTemplateError("is empty or binary");
  return text;
}
