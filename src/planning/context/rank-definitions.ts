import { isTestFile } from "../../change/paths.ts";
import { listLineNumbers } from "../../syntax/outline.ts";
import type { ChangedReference } from "./analyze-part.ts";
import { listDefinitionCandidates } from "./candidates.ts";
import { findDistinctReferences, type UsedDefinition } from "./definitions.ts";
import { countCandidateLines, type ExcerptCandidate } from "./excerpts.ts";
import type { OccurrenceIndex } from "./occurrence-index.ts";
import { findImportBinding, isCommonName, matchReference, type SymbolReference } from "./references.ts";

/** A name on more lines is a utility, which its uses explain. */
const UTILITY_OCCURRENCE_COUNT = 150;
const MAX_WRAPPER_LINES = 15;
const WEIGHT_BY_ORIGIN = { added: 1, removed: 0.7, inherited: 0.7, kept: 0.4, nearby: 0.25, enclosing: 0.25 };
/** Added to each excerpt's line count, so that short definitions do not always come first. */
const EXCERPT_OVERHEAD_LINES = 30;

/** Returns the alternative excerpts of each definition that `references` resolve to, most useful for its size first. */
export function rankDefinitionCandidates(
  references: ChangedReference[],
  definitions: ReadonlyMap<SymbolReference, UsedDefinition>,
  index: OccurrenceIndex,
): ExcerptCandidate[][] {
  return references
    .flatMap((reference) => {
      const target = definitions.get(reference);
      if (!target || isCoincidentalMatch(reference, target)) return [];
      const isUtility = (index.get(reference.name)?.occurrences.length ?? 0) > UTILITY_OCCURRENCE_COUNT;
      const { source, definition } = target;
      // A one-word macro, such as NULL or TRUE, is usually a fallback for a standard definition.
      const isMacroValue = definition.kind === "value" && source.family === "c" && /^[A-Z]+$/.test(reference.name);
      if (reference.origin !== "inherited" && (isMacroValue || (isUtility && definition.kind !== "function")))
        return [];
      const weight =
        WEIGHT_BY_ORIGIN[reference.origin] *
        (isUtility && reference.origin !== "inherited" ? 0.2 : 1) *
        (isTestFile(reference.source.path) ? 0.2 : 1) *
        (source.path === reference.source.path ? 1.3 : 1);
      const targets = reference.methodNames ? listOverriddenMethods(target, reference.methodNames) : [target];
      const delegates = reference.origin === "added" ? listDelegates(target) : [];
      return [
        ...targets.map((used) => scoreDefinition(used, weight)),
        ...delegates.map((used) => scoreDefinition(used, weight * 0.4)),
      ];
    })
    .sort((a, b) => b.score - a.score)
    .map(({ candidates }) => candidates);
}

/** Whether only the name links them, and it is generic or is imported from a module that is unrelated to the file. */
function isCoincidentalMatch(reference: SymbolReference, { source: { path }, definition }: UsedDefinition): boolean {
  if (matchReference(reference, { path, definition }) === "sure") return false;
  if (isCommonName(reference.name) && definition.kind !== "type" && !definition.isConstructor) return true;
  const binding = findImportBinding(reference.source, reference.receiver ?? reference.name);
  if (!binding || binding.files.length > 0) return false;
  const listWords = (text: string) => new Set(text.toLowerCase().match(/[a-z\d]+/g));
  return listWords(binding.module).isDisjointFrom(listWords(path));
}

function scoreDefinition(used: UsedDefinition, weight: number) {
  const candidates = listDefinitionCandidates(used);
  const kindWeight = used.definition.kind === "function" && !used.definition.isDeclarationOnly ? 1 : 0.4;
  return { candidates, score: (weight * kindWeight) / (countCandidateLines(candidates[0]) + EXCERPT_OVERHEAD_LINES) };
}

/** A short function is often a wrapper, whose behavior is in the functions of its file that it calls. */
function listDelegates({ source, definition }: UsedDefinition): UsedDefinition[] {
  const { kind, startLine, endLine } = definition;
  if (kind !== "function" || endLine - startLine >= MAX_WRAPPER_LINES) return [];
  const lines = new Set(listLineNumbers(definition));
  return findDistinctReferences(source, lines).flatMap((call) =>
    (source.symbols.get(call.name) ?? [])
      .filter((callee) => call.isCall && callee !== definition && callee.kind === "function")
      .filter((callee) => matchReference(call, { path: source.path, definition: callee }) === "sure")
      .map((callee) => ({ source, definition: callee })),
  );
}

/** Returns the members of `baseType` that have one of `methodNames`, or else the type itself. */
function listOverriddenMethods(baseType: UsedDefinition, methodNames: string[]): UsedDefinition[] {
  const { source } = baseType;
  const methods = methodNames
    .flatMap((name) => source.symbols.get(name) ?? [])
    .filter(({ owner }) => owner === baseType.definition.name);
  return methods.length > 0 ? methods.map((definition) => ({ source, definition })) : [baseType];
}
