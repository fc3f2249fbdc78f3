/** Returns a limit for each of `texts`. What a short text does not use of its equal share goes to the longer ones. */
export function shareCharacterLimit(texts: string[], totalCharacters: number): number[] {
  const limits = texts.map(() => 0);
  let remainingCharacters = totalCharacters;
  const shortestFirst = [...texts.entries()].sort(([, a], [, b]) => a.length - b.length);
  for (const [rank, [index, { length }]] of shortestFirst.entries()) {
    const limit = Math.min(length, Math.floor(remainingCharacters / (texts.length - rank)));
    limits[index] = limit;
    remainingCharacters -= limit;
  }
  return limits;
}
