import type { ChangeView } from "../../change/change.ts";
import type { Excerpt, IdentifierUsage } from "../../protocol/job.ts";
import { listSpellings } from "../../util/spellings.ts";
import type { UnitPart } from "../units.ts";
import { analyzeUnitPart, type ChangedReference } from "./analyze-part.ts";
import { findCallers } from "./callers.ts";
import { canBeProjectSymbol, findDefinitions } from "./definitions.ts";
import { buildOccurrenceIndex } from "./occurrence-index.ts";
import { rankDefinitionCandidates } from "./rank-definitions.ts";
import { findRenames } from "./renames.ts";
import { rankSearchTerms } from "./search-terms.ts";
import { computeBudget, extendSelection, interleaveLists, selectExcerpts } from "./select-excerpts.ts";
import { loadModuleResolver, SourceCache } from "./source-cache.ts";
import { selectUsages } from "./usages.ts";

export interface ContextPack {
  excerpts: Excerpt[];
  usages: IdentifierUsage[];
}

/** Units in a batch share searches and parsed files. A larger batch would only use more memory. */
const UNIT_BATCH_SIZE = 40;
/** The share of a pack's token limit that excerpts leave for usages. */
const RESERVED_USAGE_FRACTION = 0.15;

/** Builds a context pack for each unit, with at most `maxTokens` in addition to the lines in the unit's hunks. */
export async function buildContextPacks(
  units: UnitPart[][],
  view: ChangeView,
  maxTokens: number,
): Promise<ContextPack[]> {
  if (maxTokens <= 0) return units.map(() => ({ excerpts: [], usages: [] }));
  const moduleResolver = await loadModuleResolver(view);
  const packs: ContextPack[] = [];
  for (let startIndex = 0; startIndex < units.length; startIndex += UNIT_BATCH_SIZE) {
    // Parsing allocates faster than the garbage collector frees: 600 MB of garbage on a change of 3,000 files.
    if (startIndex > 0) Bun.gc(true);
    const sources = new SourceCache(view.head, moduleResolver);
    packs.push(
      ...(await buildPackBatch(units.slice(startIndex, startIndex + UNIT_BATCH_SIZE), view, sources, maxTokens)),
    );
  }
  return packs;
}

async function buildPackBatch(units: UnitPart[][], view: ChangeView, sources: SourceCache, maxTokens: number) {
  const analyzedUnits = await Promise.all(
    units.map((unit) => {
      const renames = findRenames(unit.flatMap(({ hunks }) => hunks));
      return Promise.all(unit.map((part) => analyzeUnitPart(part, view, sources, renames)));
    }),
  );
  const referencesByUnit = analyzedUnits.map((parts) => {
    const references = interleaveLists(parts.map((part) => part.references));
    const hasExtendedContext = computeBudget("extended", parts) > 0;
    return [...references.filter(isInHunk), ...references.filter((use) => hasExtendedContext && !isInHunk(use))];
  });
  const termsByUnit = analyzedUnits.map((parts) => rankSearchTerms(interleaveLists(parts.map(({ terms }) => terms))));
  const words = interleaveLists([
    ...termsByUnit.map((terms) => terms.map(listSpellings)),
    ...referencesByUnit.map((references) => references.filter(canBeProjectSymbol).map(({ name }) => [name])),
  ]);
  const indexPromise = buildOccurrenceIndex(words.flat(), view.head);
  const [index, callers, definitions] = await Promise.all([
    indexPromise,
    findCallers(analyzedUnits, sources),
    findDefinitions(referencesByUnit, sources, indexPromise),
  ]);
  return Promise.all(
    analyzedUnits.map(async (parts, unitIndex) => {
      const rankCandidates = (references: ChangedReference[]) =>
        rankDefinitionCandidates(references, definitions, index);
      const definitionCandidates = rankCandidates(referencesByUnit[unitIndex]?.filter(isInHunk) ?? []);
      const maxExcerptTokens = maxTokens * (1 - RESERVED_USAGE_FRACTION);
      const selection = selectExcerpts(parts, callers, definitionCandidates, maxExcerptTokens);
      extendSelection(selection, parts, callers, rankCandidates(referencesByUnit[unitIndex] ?? []), maxExcerptTokens);
      const usages = await selectUsages(termsByUnit[unitIndex] ?? [], index, view.head, {
        isShown: (path, line) => selection.hasLine(path, line),
        maxTokens: maxTokens - selection.tokenCount,
        optionalTokens: computeBudget("usages", parts),
      });
      return { excerpts: selection.buildExcerpts(), usages };
    }),
  );
}

function isInHunk({ origin }: ChangedReference): boolean {
  return origin !== "enclosing";
}
