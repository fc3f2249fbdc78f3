import { readFile } from "node:fs/promises";
import type { Change, ChangedFile, Finding, Reviewer, ReviewPlugin } from "assize/plugin";
import { collectFacts, type InstructionFacts, renderFacts } from "./facts.ts";
import { isInstructionFile, isSetupFile, isToolingChange } from "./files.ts";

/** Each file may be in a separate unit and cost one session. The reviewer sees the other files in the outline. */
const MAX_REVIEWED_FILES = 5;

const RATING_PREFIX_PATTERN = /^\W{0,3}(high|medium|low)(?:[\])*]+:?|:\**| [-–—]) */i;

export const agentsMd: ReviewPlugin = {
  name: "agents-md",
  async configure({ change, registerReviewer }) {
    const basePrompt = await readFile(new URL("prompt.md", import.meta.url), "utf8");
    const facts = change.tier === "trivial" ? undefined : await collectFacts(change);
    registerReviewer({
      name: "agents_md",
      modelClass: "light",
      prompt: facts ? `${basePrompt}\n${renderFacts(facts)}` : basePrompt,
      ...(facts ? selectFiles(change, facts) : { files: [], reason: "runs from the lite tier" }),
      // Stale instructions never block a merge.
      refine: (finding) => ({
        headline: formatRatedHeadline(finding),
        severity: finding.severity === "critical" ? "warning" : finding.severity,
      }),
    });
  },
};

function isInstructionChange({ path, oldPath }: ChangedFile): boolean {
  return isInstructionFile(path) || isInstructionFile(oldPath);
}

/** Selects the paths most likely to make instructions stale, by category and then by ascending directory depth. */
function selectFiles(
  { files: changedFiles, reviewable }: Change,
  { instructionFiles, staleReferences, documentedToolingFiles }: InstructionFacts,
): Pick<Reviewer, "files" | "filesOnRequest" | "reason"> {
  if (instructionFiles.length === 0) return { files: [], reason: "no instruction file applies to the change" };
  const triggers = [
    { files: changedFiles.filter(isInstructionChange), description: "is an instruction file" },
    { files: staleReferences, description: "was moved or deleted, and an instruction file names it" },
    { files: documentedToolingFiles, description: "changes tooling that an instruction file may describe" },
  ].flatMap(({ files, description }) => sortByDepth(files).map(({ path }) => ({ path, description })));

  const reviewablePaths = new Set(sortByDepth(reviewable).map(({ path }) => path));
  function limitPaths(candidates: { path: string }[]): string[] {
    const paths = [...new Set(candidates.map(({ path }) => path))].filter((path) => reviewablePaths.has(path));
    // Without candidates, one session that reads the outline is enough.
    return paths.length > 0 ? paths.slice(0, MAX_REVIEWED_FILES) : [...reviewablePaths].slice(0, 1);
  }
  const setupFiles = sortByDepth(reviewable).filter((file) => isToolingChange(file) || isSetupFile(file.path));
  const filesOnRequest = limitPaths([...triggers, ...setupFiles]);
  const [trigger] = triggers;
  return trigger
    ? { files: limitPaths(triggers), filesOnRequest, reason: `${trigger.path} ${trigger.description}` }
    : { files: [], filesOnRequest, reason: "no instruction file, or path or tooling that one describes, changed" };
}

function sortByDepth(files: ChangedFile[]): ChangedFile[] {
  return files.toSorted((a, b) => a.path.split("/").length - b.path.split("/").length);
}

/** Prefixes `headline` with a rating that matches `severity`, replacing the model's rating. */
function formatRatedHeadline({ headline, severity }: Finding): string {
  const suggestionRating = RATING_PREFIX_PATTERN.exec(headline)?.[1]?.toLowerCase() === "low" ? "Low" : "Medium";
  return `${severity === "suggestion" ? suggestionRating : "High"}: ${headline.replace(RATING_PREFIX_PATTERN, "")}`;
}
