import { TRUNCATED_LINE_MARKER } from "../change/data-sample.ts";

const MAX_LINE_CHARACTERS = 1000;

export function truncateLine(row: string, maxCharacters = MAX_LINE_CHARACTERS): string {
  return row.length > maxCharacters ? row.slice(0, maxCharacters) + TRUNCATED_LINE_MARKER : row;
}
