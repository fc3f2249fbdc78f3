import { isUtf8 } from "node:buffer";
import { lstatSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import type { Checkout, InstallContext } from "../plugin/hosting.ts";
import type { RunOptions } from "../run/options.ts";
import { startRun } from "../run/run-context.ts";
import { getErrorMessage, UsageError } from "../util/errors.ts";
import { createPrivateDirectory } from "../util/private-directory.ts";
import { readCheckout, selectHostingPlugin } from "./checkout.ts";
import { generateJsonSchema } from "./json-schema.ts";
import { AGENTS_MD_TEMPLATE, fetchTemplate, POLICY_TEMPLATE, SCHEMA_FILE_NAME } from "./templates.ts";

const AGENTS_FILE_NAME = "AGENTS.md";

export interface InitOptions {
  host?: string;
  source?: InstallContext["source"];
  gate?: InstallContext["gate"];
  /** Whether to return the diff instead of writing files. */
  dryRun?: boolean;
  /** Whether to write AGENTS.md, or the URL of its template. If undefined, `askConfirmation` decides. */
  agentsMd?: boolean | string;
  /** Absent in a non-interactive session. */
  askConfirmation?(question: string): Promise<boolean>;
}

/** `skipped` means that the file could not be written without risking its existing content. */
type FileWriteOutcome = "created" | "updated" | "kept" | "skipped";

export interface InitResult {
  host: string;
  files: { path: string; outcome: FileWriteOutcome }[];
  steps: string[];
  /** A unified diff of the files that would be written. Defined only in a dry run. */
  diff?: string;
}

interface FileEdit {
  path: string;
  text: string | undefined;
}

/** Completes all validation before it writes the first file. */
export async function initializeRepository(options: RunOptions, initOptions: InitOptions): Promise<InitResult> {
  using privateDirectory = createPrivateDirectory();
  // Suppresses plugin warnings, which apply only to reviews.
  const run = await startRun({ ...options, log: options.log.child({}, { level: "error" }) }, privateDirectory.path);
  await run.operatorLayers;
  const checkout = await readCheckout(run.workspace);
  if (!checkout)
    throw new UsageError("This directory is not in a git work tree. Run assize init in a clone of your project.");
  const { name, hosting } = selectHostingPlugin(run.lifecycle.hostingPlugins, checkout, initOptions.host);
  const { source = {}, gate, dryRun } = initOptions;
  const ciInstallation = await hosting.install({ env: run.env, checkout, source, gate });
  const agentsMdPlan = await planAgentsMdEdit(checkout, initOptions, run.env.ASSIZE_AGENTS_TEMPLATE_URL?.trim());

  const ciFiles = [ciInstallation, ...(ciInstallation.additionalFiles ?? [])];
  const edits = [...ciFiles, ...planPolicyEdits(checkout), ...agentsMdPlan.edits];
  const files = edits.map((edit) => ({ path: edit.path, outcome: predictOutcome(checkout, edit) }));
  const steps = [
    ...ciFiles.filter((_, index) => files[index]?.outcome === "skipped").map(({ byHand }) => byHand),
    ...ciInstallation.steps,
    "Run assize doctor, with the same keys in your environment, to check all of this.",
    ...agentsMdPlan.steps,
  ];
  const writes = edits.filter((_, index) => ["created", "updated"].includes(files[index]?.outcome ?? ""));
  if (dryRun) return { host: name, files, steps, diff: writes.map((edit) => renderDiff(checkout, edit)).join("") };
  for (const edit of writes) writeFileEdit(checkout.root, edit);
  return { host: name, files, steps };
}

/** The schema file is maintained only for a policy that references it. */
function planPolicyEdits(checkout: Checkout): FileEdit[] {
  const path = checkout.read(".assize.yaml") === undefined ? ".assize.yml" : ".assize.yaml";
  const text = checkout.read(path) ?? POLICY_TEMPLATE;
  if (!text.includes(SCHEMA_FILE_NAME)) return [{ path, text }];
  return [
    { path, text },
    { path: SCHEMA_FILE_NAME, text: generateJsonSchema("policy") },
  ];
}

async function planAgentsMdEdit(
  checkout: Checkout,
  { agentsMd, askConfirmation }: InitOptions,
  operatorTemplateUrl: string | undefined,
) {
  const existingName = checkout.list(".").find((name) => name.toLowerCase() === AGENTS_FILE_NAME.toLowerCase());
  if (existingName) return { edits: [{ path: existingName, text: checkout.read(existingName) }], steps: [] };
  const url = typeof agentsMd === "string" ? agentsMd : operatorTemplateUrl;
  const templateDescription = url ? "your operator's template" : "a skeleton";
  const shouldCreate =
    agentsMd ??
    (await askConfirmation?.(
      `Reviewers follow ${AGENTS_FILE_NAME}, and there is none. Start one from ${templateDescription}?`,
    ));
  if (shouldCreate === false) return { edits: [], steps: [] };
  if (shouldCreate === undefined)
    return {
      edits: [],
      steps: [
        `Optional: reviewers follow ${AGENTS_FILE_NAME}. assize init --agents-md starts one from ${templateDescription}.`,
      ],
    };
  const text = url ? await fetchTemplate(url) : AGENTS_MD_TEMPLATE;
  return { edits: [{ path: AGENTS_FILE_NAME, text }], steps: [`Fill in ${AGENTS_FILE_NAME}.`] };
}

function predictOutcome(checkout: Checkout & { root: string }, { path, text }: FileEdit): FileWriteOutcome {
  const previousText = checkout.read(path);
  if (text === undefined) return "skipped";
  // Git may have converted the line endings of a file that an earlier run wrote.
  if (text.replaceAll("\r\n", "\n") === previousText?.replaceAll("\r\n", "\n")) return "kept";
  if (hasSymlinkComponent(checkout.root, path)) return "skipped";
  if (previousText === undefined) return "created";
  // Invalid UTF-8 is decoded lossily, so writing it back would corrupt the file.
  return isUtf8(readFileSync(join(checkout.root, path))) ? "updated" : "skipped";
}

function writeFileEdit(root: string, { path, text = "" }: FileEdit): void {
  try {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  } catch (error) {
    throw new UsageError(`${path} cannot be written (${getErrorMessage(error)}). Fix that, and run assize init again.`);
  }
}

function renderDiff(checkout: Checkout, { path, text = "" }: FileEdit): string {
  const previousText = checkout.read(path);
  const oldName = previousText === undefined ? "/dev/null" : `a/${path}`;
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  return createTwoFilesPatch(oldName, `b/${path}`, previousText ?? "", text, undefined, undefined, options);
}

/** A symlink could redirect the write to a file that other projects share, or to any other path. */
function hasSymlinkComponent(root: string, path: string): boolean {
  if (path === ".") return false;
  if (hasSymlinkComponent(root, dirname(path))) return true;
  try {
    return lstatSync(join(root, path)).isSymbolicLink();
  } catch {
    // The path does not exist, or the write will report why it is inaccessible.
    return false;
  }
}
