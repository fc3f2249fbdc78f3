import { truncateText } from "../util/text.ts";
import type { Masker } from "./masker.ts";

/** Longer than any secret. A comment can have a million characters, which would take seconds to scan. */
const SCAN_MARGIN_CHARACTERS = 16_000;

/** Returns at most `maxCharacters` of `text`. Masks first, because the masker does not detect a partial secret. */
export async function maskAndTruncate(
  masker: Pick<Masker, "maskAllSecrets">,
  text: string,
  maxCharacters: number,
): Promise<string> {
  const maskedText = await masker.maskAllSecrets(text.slice(0, maxCharacters + SCAN_MARGIN_CHARACTERS));
  return truncateText(maskedText.trim(), maxCharacters);
}
