// The simulated reviewer's behaviour, shared by both tools. assize.ts and ocr.ts encode it in each tool's protocol.

import type { RequiredCode } from "./lookups.ts";
import type { ModelRequest } from "./server.ts";

/** An added line that the reviewer must inspect. */
export interface SuspectLine extends RequiredCode {
  path: string;
  line: number;
  code: string;
  headline: string;
  explanation: string;
  isDefective: boolean;
}

export interface ReviewScript {
  suspectLines: SuspectLine[];
}

/** Consecutive defects differ in wording, as real ones do. Assize would treat equal wording as a possible duplicate. */
export function describeDefect(index: number): Pick<SuspectLine, "headline" | "explanation"> {
  return index % 2 === 0
    ? {
        headline: `A stale value is returned for input of kind ${index + 1} here`,
        explanation:
          "When the input is empty or arrives a second time, this line works on the value from before the check above it, so the caller gets a stale result and stores it without any error. Compute the value after the check, or return early in that case.",
      }
    : {
        headline: `Rounding twice loses a cent in batches of size ${index + 1}`,
        explanation:
          "Each partial sum is rounded once here and again during export, which makes large batches drift below their true total, and reconciliation then rejects every affected statement. Keep exact fractions throughout, rounding only while writing final totals.",
      };
}

export const SCRIPTED_TEXT = {
  question: "Does the changed code still handle an empty or repeated input on every path that reaches it?",
  summary:
    "The change reworks how these modules compute and pass on their results. Its main risk lies in inputs that are empty or repeated, where a value may be used before it has been checked.",
  reason: "The value is now checked before it is used, so the empty case no longer reaches the caller.",
};

/** Returns the suspect lines that appear in the prompt's diffs. `tag` is the tool's XML element for a file's diff. */
export function findSuspectLinesInPrompt(
  { suspectLines }: ReviewScript,
  { prompt }: ModelRequest,
  tag: string,
): SuspectLine[] {
  return suspectLines.filter(
    ({ path, code }) => prompt.includes(`<${tag} path="${path}"`) && prompt.includes(`\n+${code}`),
  );
}

/** Returns the defects to report: those whose headline is not already in the prompt. */
export function filterUnreportedDefects(suspectLines: SuspectLine[], { prompt }: ModelRequest): SuspectLine[] {
  return suspectLines.filter(({ isDefective, headline }) => isDefective && !prompt.includes(headline));
}

/** Throws unless `findings` are exactly the script's defects, each on its line. */
export function assertFindingsMatchScript(
  { suspectLines }: ReviewScript,
  findings: { path: string; line: number | null }[],
): void {
  const formatLocations = (locations: typeof findings) =>
    locations
      .map(({ path, line }) => `${path}:${line}`)
      .sort()
      .join(", ") || "none";
  const [expected, actual] = [
    formatLocations(suspectLines.filter(({ isDefective }) => isDefective)),
    formatLocations(findings),
  ];
  if (expected !== actual) throw new Error(`The findings should be ${expected}, but are ${actual}.`);
}
