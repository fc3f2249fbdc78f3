import type { Change } from "../change/change.ts";
import { isProgramFile } from "../change/paths.ts";
import { resolvePath } from "../findings/anchor.ts";
import { computeBaseline, indexBaseline } from "../history/baseline.ts";
import { getCoverageKey } from "../history/coverage.ts";
import { isRuntimeFile } from "../history/guard-lines.ts";
import { createMatchFilter, LookupEvaluator } from "../history/lookup-results.ts";
import type { LookupGroup, StoredFinding, StoredLookup, StoredState } from "../history/state.ts";
import type { PendingWork } from "../planning/pending-work.ts";
import { includeDuplicateHunks } from "../planning/risk.ts";
import { filterEntries, type LookupRequest } from "../protocol/journal.ts";
import { findSecrets } from "../secrets/detect.ts";
import { MASK_PLACEHOLDER } from "../secrets/masker.ts";
import type { ExecutionResult, ResultInputs } from "./run-result.ts";

const MAX_ARGUMENT_CHARACTERS = 300;

/** Returns the lookups on which `coverage`, and the critical findings that a verifier cleared or lowered, depend. */
export async function buildLookupGroups(
  { change, readTree, revisions }: ResultInputs,
  { lookupGroups: earlierGroups, scopeKey, history }: PendingWork,
  { journal, duplicateHunks }: ExecutionResult,
  { coverage, findings }: Pick<StoredState, "coverage" | "findings">,
): Promise<LookupGroup[] | undefined> {
  if (!history) return undefined;
  const coveredHunks = new Map(Object.entries(coverage).map(([key, hunks]) => [key, new Set(hunks)]));
  const clearedFindings = findings.filter(isClearedByVerifier);
  function removeUnusedIds<Group extends LookupGroup>(group: Group): Group[] {
    const hunks = group.hunks?.filter((id) => coveredHunks.get(group.reviewer ?? "")?.has(id));
    const findingIds = group.findingIds?.filter((id) => clearedFindings.some((finding) => finding.id === id));
    return hunks?.length || findingIds?.length ? [{ ...group, hunks, findingIds }] : [];
  }

  const newCoverage = Map.groupBy(filterEntries(journal, "covered"), ({ seat }) => getCoverageKey(seat, scopeKey));
  const keptGroups = earlierGroups.flatMap((group) => {
    const reviewedHunks = includeDuplicateHunks(
      duplicateHunks,
      newCoverage.get(group.reviewer ?? "")?.flatMap(({ hunks }) => hunks) ?? [],
    );
    return removeUnusedIds({ ...group, hunks: [...new Set(group.hunks).difference(new Set(reviewedHunks))] });
  });

  const { pathByHunkId } = indexBaseline(computeBaseline(change.files));
  const reviewerGroups = filterEntries(journal, "reviewer_lookups").map(({ seat, hunks, requests }) => {
    const unitPaths = [...new Set(hunks.flatMap((id) => pathByHunkId.get(id) ?? []))];
    const configPaths = listConfigPaths(unitPaths);
    return {
      reviewer: getCoverageKey(seat, scopeKey),
      hunks: includeDuplicateHunks(duplicateHunks, hunks),
      files: unitPaths.filter((path) => !configPaths.includes(path)),
      requests: [...requests, ...configPaths.map((name) => ({ kind: "diff" as const, name }))],
    };
  });
  const verifierGroups = filterEntries(journal, "verifier_lookups").map(({ asked, requests }) => {
    // A reported finding may be stored under another id, such as that of an earlier report of it.
    const reported = filterEntries(journal, "finding").filter(({ finding }) => asked.includes(finding.id));
    const cleared = clearedFindings.filter(
      ({ id, file, quote }) =>
        asked.includes(id) || reported.some(({ finding }) => finding.file === file && finding.quote === quote),
    );
    const files = [...new Set(cleared.map(({ file }) => file))];
    return { hunks: [], findingIds: cleared.map(({ id }) => id), files, requests };
  });
  const requestGroups = [...reviewerGroups, ...verifierGroups]
    .filter(({ requests }) => requests.length > 0)
    .flatMap(removeUnusedIds);
  if (requestGroups.length === 0) return keptGroups.length > 0 ? keptGroups : undefined;

  const evaluator = new LookupEvaluator(change, await readTree(revisions.head));
  const newGroups = requestGroups.map(async ({ requests, ...group }) => {
    const results = requests.map((request) => evaluateRequest(request, group.files, evaluator, change));
    // Without `lookups`, any change outside the unit invalidates the group.
    const lookups = await Promise.all(results).then(
      (lists) => removeDuplicates(lists.flat()),
      () => undefined,
    );
    const [treeDigest, baseDigest] = [evaluator.digestTree(group.files), evaluator.digestBase(group.files)];
    return { ...group, treeDigest, baseDigest, lookups };
  });
  return removeDuplicates([...keptGroups, ...(await Promise.all(newGroups))]);
}

/**
 * Returns the files that may configure the code in `unitPaths`. That code does not refer to them, so what its reviewer
 * saw of them is recorded like a lookup outside the unit.
 */
function listConfigPaths(unitPaths: string[]): string[] {
  const runtimePaths = unitPaths.filter(isRuntimeFile);
  return runtimePaths.some(isProgramFile) ? runtimePaths.filter((path) => !isProgramFile(path)) : [];
}

function isClearedByVerifier({ status, severity, mergedInto, loweredBy }: StoredFinding): boolean {
  const isClosed = status === "fixed" || (status === "withdrawn" && mergedInto === undefined);
  return loweredBy !== undefined || (isClosed && severity === "critical");
}

/** Returns [] if the result depends only on `unitPaths`. Throws if `request` cannot be stored or repeated. */
async function evaluateRequest(
  request: LookupRequest,
  unitPaths: string[],
  evaluator: LookupEvaluator,
  { reviewable }: Change,
): Promise<StoredLookup[]> {
  switch (request.kind) {
    case "lines": {
      const path = resolvePath(request.name, [...evaluator.tree.keys()]);
      if (path === undefined) return [{ kind: "missing_file", name: await assertStorable(request.name) }];
      const isUnrequested = request.isSearchContext || request.isFromPack;
      const isRelevant = isUnrequested ? createMatchFilter(unitPaths)(path) : !unitPaths.includes(path);
      return isRelevant ? [await evaluator.digestRange(path, request.startLine, request.endLine)] : [];
    }
    case "diff": {
      const changedPaths = reviewable.map((file) => file.path);
      const path = resolvePath(request.name, changedPaths) ?? resolvePath(request.name, [...evaluator.tree.keys()]);
      return path && !unitPaths.includes(path) ? [{ kind: "diff", path, digest: evaluator.digestDiff(path) }] : [];
    }
    case "paths":
      return [{ ...request, digest: evaluator.digestPaths(await assertStorable(request.glob), unitPaths) }];
    case "words": {
      const words = await Promise.all(request.words.map(assertStorable));
      return [{ ...request, digest: await evaluator.digestWords(words, unitPaths) }];
    }
    case "search":
      await Promise.all([request.pattern, request.glob ?? ""].map(assertStorable));
      try {
        return [{ ...request, ...(await evaluator.digestSearch(request, unitPaths)) }];
      } catch (error) {
        // An invalid pattern fails even if no file is searched, so its result does not depend on the repository.
        if (await evaluator.findMatches(request, unitPaths, [".git"]).catch(() => undefined)) throw error;
        return [];
      }
  }
}

/** `argument` is a model's text, and every reader of the merge request can decode the stored state. */
async function assertStorable(argument: string): Promise<string> {
  const isStorable =
    argument.length <= MAX_ARGUMENT_CHARACTERS &&
    !argument.includes(MASK_PLACEHOLDER) &&
    (await findSecrets(argument)).length === 0;
  if (!isStorable) throw new Error("The lookup's argument is too long or contains a secret.");
  return argument;
}

function removeDuplicates<Item>(items: Item[]): Item[] {
  return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
}
