import { join } from "node:path";
import { z } from "zod";
import { TIERS } from "../../src/config/schema.ts";
import type { Environment } from "../../src/util/environment.ts";
import { type LookupProtocol, listLookupCalls } from "./lookups.ts";
import { type Command, type Measurement, measureCommand, type Observer } from "./measure-command.ts";
import type { Provider } from "./provider.ts";
import type { CommitRange } from "./repository.ts";
import {
  assertFindingsMatchScript,
  filterUnreportedDefects,
  findSuspectLinesInPrompt,
  type ReviewScript,
  SCRIPTED_TEXT,
  type SuspectLine,
} from "./reviewer.ts";
import type { ModelRequest, Responder } from "./server.ts";

const ASSIZE_BIN_PATH = join(import.meta.dirname, "../../bin/assize.js");
/** The reviewers that report the scripted defects, which are bugs. The others read the same code but report nothing. */
const REPORTING_AGENTS = ["general", "code_quality"];

/** The only code that depends on the wording of the context pack (src/prompts/usage-prompt.ts). */
export const ASSIZE_LOOKUP_PROTOCOL: LookupProtocol = {
  readToolName: "read_file",
  createSearchCall: (patterns) => ({ name: "search", args: { patterns } }),
  listSearchedNames: (prompt) =>
    prompt
      .match(/(?<=search ?\{"patterns":\[)[^\]]+/g)
      ?.join()
      .match(/\w+/g) ?? [],
  listNamesWithoutOtherUses: (prompt) =>
    prompt
      .match(/(?<=^No (occurrence|definition)\b.* in the repository.*: ).+/gm)
      ?.join()
      .match(/\w+/g) ?? [],
};

export const planSchema = z.object({ tier: z.enum(TIERS), skipped: z.array(z.object({ file: z.string() })) });
const resultSchema = z.object({
  findings: z.array(z.object({ file: z.string(), start_line: z.number().nullable(), verification: z.string() })),
  agents: z.array(z.object({ agent: z.string(), failure: z.string().optional() })),
});

export interface Invocation {
  cwd: string;
  args: string[];
  env?: Environment;
}

export function formatRangeFlags({ base, head }: CommitRange): string[] {
  return ["--base", base, "--head", head];
}

export function createAssizeCommandFactory({ cwd, args, env }: Invocation): (modelUrl: string) => Command {
  return (url) => ({
    cwd,
    argv: ["node", ASSIZE_BIN_PATH, ...args],
    env: { ASSIZE_BASE_URL: url, ASSIZE_MODEL: "custom/standard", ...env },
  });
}

/** Throws unless every agent succeeds and the findings are exactly the defects of `script`, each confirmed. */
export async function reviewWithAssize(
  invocation: Invocation,
  script: ReviewScript,
  provider: Provider,
  observer?: Observer,
): Promise<Measurement> {
  const command = createAssizeCommandFactory({
    ...invocation,
    args: ["review", "--format", "json", ...invocation.args],
  });
  const measurement = await measureCommand(command, provider, createAssizeResponder(script), observer);
  const { findings, agents } = resultSchema.parse(JSON.parse(measurement.stdout));
  const failedAgent = agents.find(({ failure }) => failure);
  if (failedAgent) throw new Error(`${failedAgent.agent} failed: ${failedAgent.failure}`);
  assertFindingsMatchScript(
    script,
    findings.map(({ file, start_line }) => ({ path: file, line: start_line })),
  );
  const unverified = findings.find(({ verification }) => verification !== "confirmed");
  if (unverified) throw new Error(`The finding in ${unverified.file} is ${unverified.verification}, not confirmed.`);
  return measurement;
}

function createAssizeResponder(script: ReviewScript): Responder {
  return (request) => {
    const { agent } = request;
    // No scripted reviewer asks an open question or repeats a finding, so there is no second pass and no merge.
    if (agent === "review_coordinator")
      return { label: agent, calls: [{ name: "submit_review", args: { summary: SCRIPTED_TEXT.summary } }] };
    const listedFindings = parseListedFindings(script, request);
    const suspectLines =
      agent === "verifier"
        ? listedFindings.map(({ suspectLine }) => suspectLine)
        : findSuspectLinesInPrompt(script, request, "changed_file");

    const lookupCalls = listLookupCalls(suspectLines, request, ASSIZE_LOOKUP_PROTOCOL);
    if (lookupCalls.length > 0) return { label: `${agent}: lookup`, calls: lookupCalls };
    if (agent === "verifier")
      return {
        label: agent,
        calls: [{ name: "submit_verdicts", args: { verdicts: listedFindings.map(createVerificationResult) } }],
      };
    const defects = REPORTING_AGENTS.includes(agent) ? filterUnreportedDefects(suspectLines, request) : [];
    return {
      label: agent,
      text: defects.length > 0 ? `<findings>\n${defects.map(renderFindingXml).join("")}</findings>` : "<findings/>",
    };
  };
}

function parseListedFindings(
  { suspectLines }: ReviewScript,
  { prompt }: ModelRequest,
): { id: string; suspectLine: SuspectLine }[] {
  return [...prompt.matchAll(/<finding id="([^"]+)".*?<headline>(.*?)<\/headline>/gs)].flatMap(
    ([, id = "", headline]) =>
      suspectLines
        .filter((suspectLine) => suspectLine.headline === headline)
        .map((suspectLine) => ({ id, suspectLine })),
  );
}

/** A confirmation adopts the finding's quote. A fix cites the line and the first line of its enclosing function. */
function createVerificationResult({ id, suspectLine }: { id: string; suspectLine: SuspectLine }): object {
  if (suspectLine.isDefective) return { id, verdict: "confirmed", as_reported: true };
  const mitigation = [suspectLine.code, suspectLine.enclosingCode.lines[0] ?? ""].map((line) => ({
    file_path: suspectLine.path,
    quoted_code: line.trim(),
  }));
  return { id, verdict: "fixed", reason: SCRIPTED_TEXT.reason, mitigation };
}

function renderFindingXml({ path, code, headline, explanation }: SuspectLine): string {
  return `<finding severity="warning" category="bug">
<file_path>${path}</file_path>
<quoted_code><![CDATA[${code.trim()}]]></quoted_code>
<headline>${headline}</headline>
<explanation>${explanation}</explanation>
</finding>
`;
}
