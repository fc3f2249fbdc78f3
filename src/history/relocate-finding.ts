import type { ChangedFile, ChangeView } from "../change/change.ts";
import { findFileByPath, getChangedLinesAtLocation } from "../change/diff-index.ts";
import type { CodeLocation } from "../findings/finding.ts";
import { splitLines } from "../git/diff.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { memoizeByIdentity } from "../util/memoize.ts";
import { type Baseline, findSuccessorFile, indexBaseline } from "./baseline.ts";
import type { StoredFinding } from "./state.ts";

/** A shorter quote, such as `return x;`, can match in other files by coincidence. */
const MIN_DISTINCTIVE_QUOTE_CHARACTERS = 20;

type QuotedLocation = CodeLocation & Partial<Pick<StoredFinding, "quote" | "occurrence" | "wholeFile">>;

/**
 * Returns `item` at the current location of its quote. If the quote is not found, returns it at file level in the
 * successor file.
 */
export async function relocateFinding<Item extends QuotedLocation>(
  item: Item,
  lastBaseline: Baseline,
  view: ChangeView,
): Promise<Item> {
  const successorPath = findSuccessorFile(item.file, lastBaseline, view.files)?.path ?? item.file;
  const fileLevelItem = { ...item, file: successorPath, startLine: null, endLine: null };
  if (item.wholeFile) return fileLevelItem;
  const locatedItem = await findBestLocation({ ...item, file: successorPath }, view);
  const destinationPath = locatedItem ? undefined : findMoveDestination(item, lastBaseline, view.files);
  return (
    locatedItem ??
    (destinationPath ? await findBestLocation({ ...item, file: destinationPath }, view) : undefined) ??
    fileLevelItem
  );
}

/** Distinguishes identical occurrences of a quote. The result is valid while the number of occurrences is unchanged. */
export async function computeOccurrence(item: QuotedLocation, view: ChangeView): Promise<StoredFinding["occurrence"]> {
  const locations = await findQuoteLocations(item, view);
  const index = locations.findIndex(({ startLine }) => startLine === item.startLine);
  return index >= 0 && locations.length > 1 ? { nth: index, of: locations.length } : undefined;
}

async function findBestLocation<Item extends QuotedLocation>(item: Item, view: ChangeView): Promise<Item | undefined> {
  const locations = await findQuoteLocations(item, view);
  const [nearest] = locations
    .map((location) => ({
      location,
      distance: Math.abs((location.startLine ?? 0) - (item.startLine ?? 0)),
      isChanged: getChangedLinesAtLocation(view.files, location).length > 0,
    }))
    .sort(
      (a, b) =>
        Number(b.distance === 0) - Number(a.distance === 0) ||
        Number(b.isChanged) - Number(a.isChanged) ||
        a.distance - b.distance,
    );
  const location = item.occurrence?.of === locations.length ? locations[item.occurrence.nth] : nearest?.location;
  const occurrence =
    location && locations.length > 1 ? { nth: locations.indexOf(location), of: locations.length } : undefined;
  return location && { ...item, ...location, occurrence };
}

/** Unlike a model's quote, a stored quote consists of complete lines and must match exactly, except for whitespace. */
export async function findQuoteLocations(
  { file, side, quote = "" }: QuotedLocation,
  view: ChangeView,
): Promise<CodeLocation[]> {
  const strippedQuote = stripWhitespace(quote);
  if (strippedQuote === "") return [];
  const { text, lineByStartOffset, lineByEndOffset } = await (side === "new"
    ? readStrippedFile(view.head, file)
    : readStrippedFile(view.base, findFileByPath(view.files, file)?.oldPath ?? file));
  const locations: CodeLocation[] = [];
  for (let offset = text.indexOf(strippedQuote); offset >= 0; offset = text.indexOf(strippedQuote, offset + 1)) {
    const [startLine, endLine] = [lineByStartOffset.get(offset), lineByEndOffset.get(offset + strippedQuote.length)];
    if (startLine && endLine) locations.push({ file, side, startLine, endLine });
  }
  // On the old side, a location is valid only while the change still deletes its lines.
  return locations.filter((location) => side === "new" || getChangedLinesAtLocation(view.files, location).length > 0);
}

const getStrippedFileCache = memoizeByIdentity(
  (_: Snapshot) => new Map<string, Promise<ReturnType<typeof indexStrippedLines>>>(),
);

function readStrippedFile(snapshot: Snapshot, path: string) {
  const cache = getStrippedFileCache(snapshot);
  const file = cache.get(path) ?? snapshot.read(path).then((text = "") => indexStrippedLines(splitLines(text)));
  cache.set(path, file);
  return file;
}

/** Joins `lines` without whitespace, and maps each line's start and end offset to its line number. */
function indexStrippedLines(lines: string[]) {
  const [lineByStartOffset, lineByEndOffset] = [new Map<number, number>(), new Map<number, number>()];
  let text = "";
  for (const [index, line] of lines.map(stripWhitespace).entries()) {
    if (line === "") continue;
    lineByStartOffset.set(text.length, index + 1);
    text += line;
    lineByEndOffset.set(text.length, index + 1);
  }
  return { text, lineByStartOffset, lineByEndOffset };
}

function stripWhitespace(text: string): string {
  return text.replace(/\s+/g, "");
}

const indexAddedLines = memoizeByIdentity((files: readonly ChangedFile[]) => {
  const addedLines = files.flatMap(({ path, hunks }) =>
    hunks.flatMap(({ id, lines }) => lines.flatMap(({ kind, text }) => (kind === "added" ? { path, id, text } : []))),
  );
  return Map.groupBy(addedLines, ({ text }) => text.trim());
});

/** Returns the path of another file to which the last push added the first line of `quote`. */
function findMoveDestination(
  { file, side, quote = "" }: QuotedLocation,
  lastBaseline: Baseline,
  files: readonly ChangedFile[],
) {
  const [firstLine = ""] = splitLines(quote.trim());
  if (side === "old" || quote.trim().length < MIN_DISTINCTIVE_QUOTE_CHARACTERS) return undefined;
  const { pathByHunkId } = indexBaseline(lastBaseline);
  return indexAddedLines(files)
    .get(firstLine.trim())
    ?.find(({ path, id }) => path !== file && !pathByHunkId.has(id))?.path;
}
