// The simulated provider's latency, cache and prices. It only computes times, and is independent of both tools.

export interface Price {
  input: number;
  cached: number;
  output: number;
}

/** US dollars per million tokens: the list price of both Claude Sonnet 5.5 and GPT-6.2 Sol. */
export const DEFAULT_PRICE: Price = { input: 2, cached: 0.1, output: 10 };

const CHARACTERS_PER_TOKEN = 4;
const THINKING_TOKENS = 400;
const LATENCY_SECONDS = 1;
const TOKENS_PER_SECOND = { input: 10_000, output: 60 };
/** In tokens: the shortest cacheable prefix, and the increment in which longer prefixes are cached. */
export const CACHE = { minimum: 1024, step: 128 };

/** `breakpoint` is the cache of GPT-5.6 and later. `prefix` is that of earlier models, which writes every prefix for free. */
export const CACHE_KINDS = ["breakpoint", "prefix"] as const;
export type CacheKind = (typeof CACHE_KINDS)[number];
/** The price of a write to the `breakpoint` cache, relative to input. */
const CACHE_WRITE_FACTOR = 1.25;
/** A request writes at most four entries, one of which is the implicit breakpoint. */
const MAX_EXPLICIT_BREAKPOINTS = 3;

/** The end of a message or an explicit breakpoint, as a character offset in the prompt. */
export interface PromptBoundary {
  offset: number;
  isExplicitBreakpoint: boolean;
}

interface CacheEntry {
  key: string;
  tokens: number;
  /** If false, the request can read the entry but does not write it. */
  isWritten: boolean;
}

/** Times are in seconds. */
export interface RequestMetrics {
  start: number;
  /** When input processing ends: the first byte is sent, and the cache entry becomes readable. */
  processed: number;
  end: number;
  /** Input tokens, including cached tokens. */
  input: number;
  cached: number;
  /** Input tokens that are billed as cache writes. */
  written: number;
  /** Output tokens, including thinking tokens. */
  output: number;
  cost: number;
}

export function estimateTokens(text: string): number {
  return Math.ceil(text.length / CHARACTERS_PER_TOKEN);
}

export class Provider {
  /** The time at which each cache entry becomes readable, by the hash of its model and prefix. */
  readonly #readableAt = new Map<string, number>();

  /** `prices` overrides `DEFAULT_PRICE` by model. `latencyScale` multiplies the input and output latency. */
  constructor(
    private readonly prices: Record<string, Price> = {},
    private readonly latencyScale = { input: 1, output: 1 },
    private readonly cacheKind: CacheKind = "prefix",
  ) {}

  serve(
    model: string,
    prompt: string,
    response: string,
    start: number,
    boundaries: PromptBoundary[] = [],
  ): RequestMetrics {
    const usesBreakpoints = this.cacheKind === "breakpoint";
    const entries = usesBreakpoints
      ? listBreakpointEntries(model, prompt, boundaries)
      : listPrefixEntries(model, prompt);
    const cached = entries.findLast(({ key }) => (this.#readableAt.get(key) ?? Infinity) <= start)?.tokens ?? 0;
    const written = usesBreakpoints ? (entries.at(-1)?.tokens ?? 0) - cached : 0;
    const input = estimateTokens(prompt);
    const output = THINKING_TOKENS + estimateTokens(response);

    const processed = start + this.latencyScale.input * (LATENCY_SECONDS + (input - cached) / TOKENS_PER_SECOND.input);
    const end = processed + (this.latencyScale.output * output) / TOKENS_PER_SECOND.output;
    for (const { key, isWritten } of entries)
      if (isWritten) this.#readableAt.set(key, Math.min(processed, this.#readableAt.get(key) ?? Infinity));

    const price = this.prices[model] ?? DEFAULT_PRICE;
    const billedInput = input - cached + written * (CACHE_WRITE_FACTOR - 1);
    const cost = (billedInput * price.input + cached * price.cached + output * price.output) / 1e6;
    return { start, processed, end, input, cached, written, output, cost };
  }
}

/** Returns an entry for each boundary, shortest first. The end of the last message is the implicit breakpoint. */
function listBreakpointEntries(model: string, prompt: string, boundaries: PromptBoundary[]): CacheEntry[] {
  const breakpoints = boundaries.filter(({ isExplicitBreakpoint }) => isExplicitBreakpoint);
  const writtenOffsets = [...breakpoints.slice(-MAX_EXPLICIT_BREAKPOINTS).map(({ offset }) => offset), prompt.length];
  return boundaries
    .map(({ offset }) => ({
      key: Bun.SHA256.hash(`${model}\0${prompt.slice(0, offset)}`, "base64"),
      tokens: estimateTokens(prompt.slice(0, offset)),
      isWritten: writtenOffsets.includes(offset),
    }))
    .filter(({ tokens }) => tokens >= CACHE.minimum);
}

/** Returns an entry for each cacheable prefix of `prompt`, shortest first. */
function listPrefixEntries(model: string, prompt: string): CacheEntry[] {
  const hasher = new Bun.CryptoHasher("sha256").update(`${model}\0`);
  const step = CACHE.step * CHARACTERS_PER_TOKEN;
  const entries: CacheEntry[] = [];
  for (let end = step; end <= prompt.length; end += step) {
    hasher.update(prompt.slice(end - step, end));
    const tokens = end / CHARACTERS_PER_TOKEN;
    if (tokens >= CACHE.minimum) entries.push({ key: hasher.copy().digest("base64"), tokens, isWritten: true });
  }
  return entries;
}
