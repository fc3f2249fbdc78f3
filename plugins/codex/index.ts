import { readFile } from "node:fs/promises";
import type { Finding, ReviewPlugin, Tier } from "assize/plugin";
import { loadStandards, type TeamStandard } from "./standards.ts";

export const codex: ReviewPlugin = {
  name: "codex",
  async configure({ change, options, policy, registerReviewer, addPromptSection }) {
    const [basePrompt, allStandards] = await Promise.all([
      readFile(new URL("prompt.md", import.meta.url), "utf8"),
      loadStandards(options, policy),
    ]);
    const paths = change.tier === "trivial" ? [] : change.reviewable.map(({ path }) => path);
    const standards = allStandards.filter(({ matchesPath }) => paths.some(matchesPath));
    const sections = standards.map(renderStandard).join("\n\n");
    registerReviewer({
      name: "codex",
      modelClass: "standard",
      prompt: `${basePrompt}\n${sections}`,
      files: paths.filter((path) => standards.some(({ matchesPath }) => matchesPath(path))),
      reason: describeSelection(change.tier, standards, allStandards),
      refine: (finding) => ({ standard: findViolatedStandard(finding, allStandards)?.name }),
    });
    // Without the standards, the verifier would reject a violation as a style preference.
    if (sections) addPromptSection("verifier", `The standards that a finding may name:\n\n${sections}`);
  },
  async validatePolicy({ options, policy }) {
    await loadStandards(options, policy);
  },
};

function describeSelection(tier: Tier, standards: TeamStandard[], allStandards: TeamStandard[]): string {
  if (allStandards.length === 0) return "no standard is defined";
  if (tier === "trivial") return "runs from the lite tier";
  if (standards.length === 0) return "no standard applies to a changed file";
  return `applicable standards: ${standards.map(({ name }) => name).join(", ")}`;
}

function renderStandard({ name, files, severity, text }: TeamStandard): string {
  return `<team_standard name="${name}" files="${files.join(", ")}" must="${severity}">\n${text}\n</team_standard>`;
}

/** Returns the finding's standard if it exists, applies to `finding.file` and is unambiguous. Otherwise undefined. */
function findViolatedStandard(finding: Finding, standards: TeamStandard[]): TeamStandard | undefined {
  const reportedName = normalizeStandardName(finding.standard ?? "");
  const namedStandard =
    standards.find(({ name }) => name === finding.standard) ??
    standards.find(({ name }) => reportedName && normalizeStandardName(name) === reportedName);
  if (namedStandard) return namedStandard.matchesPath(finding.file) ? namedStandard : undefined;
  const applicableStandards = standards.filter(({ matchesPath }) => matchesPath(finding.file));
  const mentionedStandards = applicableStandards.filter(({ name }) =>
    ` ${reportedName} `.includes(` ${normalizeStandardName(name)} `),
  );
  return [mentionedStandards, applicableStandards].find((candidates) => candidates.length === 1)?.[0];
}

/** Models write `api-design` as "API design", `api-design.md` or its full path. */
function normalizeStandardName(name: string): string {
  const words = name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.join(" ").replace(/^assize codex | md$/g, "");
}
