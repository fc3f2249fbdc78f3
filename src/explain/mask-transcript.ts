import { decodeHTMLStrict } from "entities/decode";
import { findSecrets } from "../secrets/detect.ts";
import { mapFreeText } from "../secrets/free-text.ts";
import { MASK_PLACEHOLDER, Masker } from "../secrets/masker.ts";
import type { Transcript } from "./transcript.ts";

const WORD_PATTERN = /\S{8,}/g;
const ESCAPE_PATTERN = /\\+(?:u[\da-f]{4}|x[\da-f]{2}|[/"'])|%[\da-f]{2}|&#?\w{1,10};/gi;
const BASE64_PATTERN = /[\w+/-]{16,}={0,2}/g;
const MAX_ESCAPE_DEPTH = 3;
/** Detection in code ignores an unquoted value, which is an identifier there. */
const CODE_FILE_PATH = "source.ts";

/**
 * Masks the values that `knownSecrets` holds and the secrets that are detected anywhere in `transcript`, wherever they
 * occur: verbatim, escaped for JSON, a URL or XML, or encoded in base64.
 */
export async function maskTranscript(transcript: Transcript, knownSecrets: Masker): Promise<Transcript> {
  const texts = new Set<string>();
  mapFreeText(transcript, (text) => {
    texts.add(text);
    return text;
  });
  const decodedByEncoded = new Map([...texts].flatMap(listEncodedWords));
  const codeTexts = listCodeTexts(transcript);

  // A copy, because a value that is detected in prose must not change what other reports mask.
  const masker = new Masker(knownSecrets.getDigests());
  const shortSecretTexts = new Set<string>();
  const [code, prose] = [texts.intersection(codeTexts), texts.difference(codeTexts)].map((group) => [...group]);
  for (const [group = [], path] of [
    [code, CODE_FILE_PATH],
    [prose],
    [[...decodedByEncoded.values()], CODE_FILE_PATH],
  ] as const)
    for (const text of group)
      for (const { start, end } of (await findSecrets(text, path)).flatMap(({ ranges }) => ranges)) {
        const value = text.slice(start, end);
        masker.addSecret(value);
        if (masker.findKnownSecrets(value).length === 0) shortSecretTexts.add(text);
      }

  const encodedSecrets = [...decodedByEncoded]
    .filter(([, decoded]) => masker.findKnownSecrets(decoded).length > 0)
    .map(([encoded, decoded]) => ({ encoded, masked: masker.maskKnownSecrets(decoded) }));
  const maskedByText = new Map<string, string>();
  for (const text of texts) {
    // A secret that is too short to register is masked only where its context identifies it.
    let masked = shortSecretTexts.has(text) ? await masker.maskAllSecrets(text) : text;
    for (const secret of encodedSecrets) masked = masked.replaceAll(secret.encoded, () => secret.masked);
    maskedByText.set(text, masker.maskKnownSecrets(masked));
  }
  return mapFreeText(transcript, (text) => maskedByText.get(text) ?? MASK_PLACEHOLDER);
}

/** Returns the texts that consist mostly of the repository's files, which were masked by file type when they were read. */
function listCodeTexts({ tasks, texts }: Transcript): Set<string> {
  const messages = tasks.flatMap((task) => task.messages).filter(({ kind }) => kind === "prefix" || kind === "tool");
  const messageTexts = messages.flatMap(({ textIndexes }) => textIndexes.map((index) => texts[index] ?? ""));
  return new Set(messageTexts.filter((text) => !text.startsWith("<house_rules")));
}

/** Returns the words of `text` that contain an escape or encode text in base64, each with its decoded form. */
function listEncodedWords(text: string): [encoded: string, decoded: string][] {
  const words: [string, string][] = [];
  if (text.search(ESCAPE_PATTERN) >= 0)
    for (const word of text.match(WORD_PATTERN) ?? []) {
      const decoded = decodeEscapes(word, MAX_ESCAPE_DEPTH);
      if (decoded !== word) words.push([word, decoded]);
    }
  for (const word of new Set(text.match(BASE64_PATTERN))) {
    const decoded = Buffer.from(word, "base64").toString("latin1");
    if (/^[\t\n\r -~]+$/.test(decoded)) words.push([word, decoded]);
  }
  return words;
}

function decodeEscapes(word: string, remainingDepth: number): string {
  const decoded = word.replace(ESCAPE_PATTERN, (sequence) => {
    if (sequence.startsWith("&")) return decodeHTMLStrict(sequence);
    const [hexDigits] = /[\da-f]+$/i.exec(sequence) ?? [];
    return hexDigits ? String.fromCharCode(Number.parseInt(hexDigits, 16)) : sequence.slice(-1);
  });
  return decoded === word || remainingDepth === 1 ? decoded : decodeEscapes(decoded, remainingDepth - 1);
}
