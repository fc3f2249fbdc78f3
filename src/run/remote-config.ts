import { z } from "zod";
import { mergeLayers } from "../config/layers.ts";
import { remoteConfigSchema } from "../config/remote.ts";
import type { Gate } from "../findings/verdict.ts";
import type { StoredState } from "../history/state.ts";
import type { RemoteConfigLayer, RemoteConfigOutcome } from "../plugin/plugin.ts";
import { ReviewError } from "../util/errors.ts";
import type { RunContext } from "./run-context.ts";

const storedLayersSchema = z.array(z.object({ source: z.string(), settings: remoteConfigSchema }));

/** Decides which remote settings apply to a run: the fetched ones, the copy stored with the merge request, or none. */
export class RemoteConfigResolver {
  readonly notices: string[] = [];
  isConfigured = false;
  #errorMessage: string | undefined;

  constructor(
    private readonly run: RunContext,
    private readonly state: StoredState | undefined,
  ) {}

  resolveLayers({ layers, failureReason, isRequired }: RemoteConfigOutcome): RemoteConfigLayer[] {
    this.isConfigured = true;
    if (failureReason === undefined) {
      this.run.account.remoteConfig = { fetchedAt: Date.now(), layersJson: JSON.stringify(layers) };
      return layers;
    }
    const cause = `The remote config could not be used (${failureReason})`;
    const copy = parseStoredCopy(this.state);
    if (copy) {
      this.notices.push(`${cause}, so the copy stored with this merge request at ${copy.fetchTime} applies.`);
      const source = (layer: RemoteConfigLayer) => `stored copy of ${layer.source}`;
      return [...copy.layers.map((layer) => ({ ...layer, source: source(layer) })), ...selectDisabledProviders(layers)];
    }
    if (!isRequired) {
      this.notices.push(
        `${cause} and no copy is stored. The operator set required: false, so the review continues, and may use a provider or a gate that the remote config would have changed.`,
      );
      return layers;
    }
    const remedy = "Check ASSIZE_CONFIG_URL, ASSIZE_CONFIG_TOKEN and the document there, then run the review again.";
    this.#errorMessage = `${cause} and no copy is stored, so no code was sent to a provider. ${remedy}`;
    this.notices.push(`${cause} and no copy is stored, so a review would send no code and exit 3. ${remedy}`);
    return layers;
  }

  /** Throws if `review` or `learn` would have to guess the gate and the permitted providers. Other commands report `notices`. */
  assertAvailable(): void {
    if (this.#errorMessage && ["review", "learn"].includes(this.run.request.command))
      throw new ReviewError(this.#errorMessage);
  }
}

/** Returns the gate in the stored copy, for a run that ends before the plugins are configured. */
export function findStoredGate({ env }: RunContext, state: StoredState): Gate | undefined {
  if (!env.ASSIZE_CONFIG_URL?.trim()) return undefined;
  return parseStoredCopy(state)?.layers.findLast(({ settings }) => settings.gate)?.settings.gate;
}

function parseStoredCopy(state: StoredState | undefined) {
  if (!state?.remoteConfig) return undefined;
  const { fetchedAt, layersJson } = state.remoteConfig;
  try {
    const fetchTime = `${new Date(fetchedAt).toISOString().slice(0, 16).replace("T", " ")} UTC`;
    return { fetchTime, layers: storedLayersSchema.parse(JSON.parse(layersJson)) };
  } catch {
    return undefined;
  }
}

/** A provider that an invalid document disables stays disabled, even if the stored copy allows it. */
function selectDisabledProviders(layers: RemoteConfigLayer[]): RemoteConfigLayer[] {
  const disabledEntries = Object.entries(mergeLayers(layers).config.providers).filter(([, { enabled }]) => !enabled);
  const providers = Object.fromEntries(disabledEntries.map(([id]) => [id, { enabled: false }]));
  return [{ source: "ASSIZE_CONFIG_URL", settings: { providers } }];
}
