import { listAncestorDirectories } from "../change/paths.ts";
import type { Config } from "../config/schema.ts";
import type { Finding } from "../findings/finding.ts";
import type { Snapshot } from "../git/snapshot.ts";
import type { Masker } from "../secrets/masker.ts";
import { globMatcher } from "../util/glob.ts";
import { joinParagraphs } from "../util/text.ts";
import { CHARACTERS_PER_TOKEN } from "../util/tokens.ts";
import { loadChecklists } from "./checklists.ts";
import { createSectionFilter } from "./instruction-sections.ts";
import { createInstructionLoader, type Instruction } from "./instructions.ts";
import { escapeLineBreaks, renderSection, truncateWithNote } from "./sections.ts";
import { shareCharacterLimit } from "./shared-limit.ts";

const MAX_KNOWN_FINDINGS_PER_UNIT = 50;

export interface GuidanceSources {
  policy: Snapshot;
  rules: Config["rules"];
  /** The static findings and the open findings of earlier runs, which reviewers must not repeat. */
  knownFindings: Finding[];
  masker: Pick<Masker, "maskAllSecrets">;
  /** The total for all instruction files of one unit. */
  maxTokens: number;
  onTruncate(path: string): void;
}

function addMatcher<TItem extends { files: string[] }>(item: TItem) {
  return { ...item, matches: globMatcher(item.files) };
}

/** Returns a function that lists the rules that apply to any of `paths`. */
export function createRuleRenderer(rules: GuidanceSources["rules"]): (paths: string[]) => string {
  const matchableRules = rules.map(addMatcher);
  return (paths) =>
    matchableRules
      .filter(({ matches }) => paths.some(matches))
      .map(({ files, check }) => `- In ${files.join(", ")}: ${check}`)
      .join("\n");
}

/** Returns a function that renders the instructions, rules, checklists and static findings for a unit's `paths`. */
export async function createGuidanceRenderer(sources: GuidanceSources): Promise<(paths: string[]) => Promise<string>> {
  const { policy, masker } = sources;
  const [loadInstructions, checklists] = await Promise.all([createInstructionLoader(policy), loadChecklists()]);
  const renderRules = createRuleRenderer(sources.rules);
  const matchableChecklists = checklists.map(addMatcher);
  let directories: Promise<Set<string>> | undefined;
  const sectionFilters = new Map<string, Promise<(paths: string[]) => string>>();
  const loadSectionFilter = ({ path, text }: Instruction) =>
    sectionFilters.getOrInsertComputed(`${path}\n${text}`, async () => {
      directories ??= policy.paths().then((paths) => new Set(paths.flatMap(listAncestorDirectories)));
      return createSectionFilter(path, await masker.maskAllSecrets(text, path), await directories);
    });

  async function renderInstructionFiles(paths: string[]): Promise<string[]> {
    const instructions = await Promise.all(
      (await loadInstructions(paths)).map(async (instruction) => ({
        ...instruction,
        text: (await loadSectionFilter(instruction))(paths),
      })),
    );
    const limits = shareCharacterLimit(
      instructions.map(({ text }) => text),
      sources.maxTokens * CHARACTERS_PER_TOKEN,
    );
    return instructions.map(({ path, globs, text }, index) => {
      const maxCharacters = limits[index] ?? 0;
      if (maxCharacters < text.length) sources.onTruncate(path);
      return `From ${path}${globs ? `, for ${globs.join(", ")}` : ""}:\n${truncateWithNote(text, maxCharacters)}`;
    });
  }

  return async (paths) => {
    const knownFindings = sources.knownFindings
      .filter((finding) => paths.includes(finding.file))
      .slice(0, MAX_KNOWN_FINDINGS_PER_UNIT);
    return joinParagraphs(
      renderSection("house_rules", joinParagraphs(...(await renderInstructionFiles(paths)), renderRules(paths))),
      renderSection(
        "checklists",
        joinParagraphs(...matchableChecklists.filter(({ matches }) => paths.some(matches)).map(({ text }) => text)),
      ),
      renderSection(
        "already_reported",
        knownFindings
          .map(({ file, headline, quote }) =>
            escapeLineBreaks(`- ${file}: ${headline}, at: ${quote.trim().slice(0, 120)}`),
          )
          .join("\n"),
      ),
    );
  };
}
