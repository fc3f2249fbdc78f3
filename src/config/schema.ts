import { z } from "zod";
import { remoteConfigSchema } from "./remote.ts";

export const TIERS = ["trivial", "lite", "full"] as const;
export type Tier = (typeof TIERS)[number];

/** Also accepts a single item, as a list of one. */
function createListSchema<TItem extends z.ZodType>(item: TItem) {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item));
}

const nonEmptyStringSchema = z.string().trim().min(1);
const positiveNumberSchema = z.number().positive();
const httpUrlSchema = z.url({ protocol: /^https?$/, error: "write a URL that starts with http:// or https://" });

/** Review policy: the keys that a repository's `.assize.yml` may set. */
export const policySchema = remoteConfigSchema
  .omit({ providers: true })
  .extend({
    approve: z
      .boolean()
      .describe(
        "Approve when the verdict allows. A bot's approval can satisfy a rule that was meant for a human reviewer.",
      ),
    thorough: z.boolean().describe("Ask reviewers for explained suggestions, and show all of them in full."),
    language: nonEmptyStringSchema.describe("The language in which models write findings and summaries."),
    ignore: createListSchema(nonEmptyStringSchema).describe("Globs, as in .gitignore, of files that no model reads."),
    sensitive: createListSchema(nonEmptyStringSchema).describe(
      "Additional globs of files whose changes are reviewed at the full tier.",
    ),
    allow_secrets: createListSchema(nonEmptyStringSchema).describe(
      "Globs of files, such as test keys, whose secrets are not reported. They are still masked.",
    ),
    rules: createListSchema(
      z.strictObject({
        files: createListSchema(nonEmptyStringSchema)
          .default(["**"])
          .describe("Globs of the files that it applies to."),
        check: nonEmptyStringSchema.describe("The rule, in plain words."),
      }),
    ).describe("Rules that reviewers check files against."),
    threads: z
      .strictObject({
        max_warnings: z.int().min(0).describe("The maximum number of open warnings with an inline thread."),
      })
      .partial()
      .describe("Inline comments."),
    budget: z
      .strictObject({
        usd: positiveNumberSchema.describe("Dollars for one run."),
        tokens: positiveNumberSchema.describe("Tokens for one run."),
        mr_usd: positiveNumberSchema.describe("Dollars for all the runs of a merge request."),
      })
      .partial()
      .describe("Hard spending limits."),
    timeouts: z
      .strictObject({
        inactivity_seconds: positiveNumberSchema.describe("The maximum time without output during a model call."),
        reviewer_seconds: positiveNumberSchema.describe("For one agent on one unit."),
        total_seconds: positiveNumberSchema.describe("For the run. At the deadline, the partial result is published."),
      })
      .partial()
      .describe("Timeouts."),
  })
  .partial();

export const PROVIDER_TYPES = [
  "anthropic",
  "openai",
  "openai-compatible",
  "google",
  "azure",
  "bedrock",
  "openrouter",
  "ollama",
] as const;
export type ProviderType = (typeof PROVIDER_TYPES)[number];

const providerSchema = z
  .strictObject({
    enabled: z.boolean().describe("If false, its agents use other providers' models."),
    type: z.enum(PROVIDER_TYPES).describe("Its API. By default the provider's id, if that is one of these."),
    base_url: httpUrlSchema.describe("The API's base URL."),
    api_key_env: nonEmptyStringSchema.describe("The environment variable that contains its API key."),
    headers: z.record(z.string(), z.string()).describe("Sent with every request."),
    options: z.record(z.string(), z.unknown()).describe("For the provider's SDK."),
    context_tokens: z.int().min(4096).describe("The size of its models' context."),
  })
  .partial();

const mcpServerSchema = z.union(
  [
    z.strictObject({
      url: httpUrlSchema,
      headers: z.record(z.string(), z.string()).optional(),
      token_env: nonEmptyStringSchema.optional(),
    }),
    z.strictObject({ command: z.array(nonEmptyStringSchema).min(1), env: z.record(z.string(), z.string()).optional() }),
  ],
  "an MCP server requires either a url, with optional headers and token_env, or a command list, with an optional env",
);
export type McpServer = z.infer<typeof mcpServerSchema>;

const usdPerMillionTokensSchema = z.number().min(0);
const priceSchema = z.strictObject({
  input: usdPerMillionTokensSchema,
  output: usdPerMillionTokensSchema,
  cache_read: usdPerMillionTokensSchema.optional(),
  cache_write: usdPerMillionTokensSchema.optional(),
});
export type ModelPrice = z.infer<typeof priceSchema>;

/** The operator's `--config`: the policy keys, and the keys that a repository must not control. */
export const operatorSchema = policySchema
  .extend({
    providers: z.record(z.string().regex(/^[\w.-]+$/), providerSchema).describe("Model providers, by id."),
    prices: z.record(z.string(), priceSchema).describe("By provider/model, in dollars per million tokens."),
    mcp: z
      .record(
        z.string().regex(/^[A-Za-z][A-Za-z0-9-]*$/, "use letters, digits and - in a server's name"),
        mcpServerSchema,
      )
      .describe("MCP servers whose tools reviewers and the verifier may call."),
    concurrency: z.int().min(1).describe("The maximum number of concurrent model calls."),
    locked: createListSchema(nonEmptyStringSchema).describe(
      "Keys, or whole sections, that .assize.yml may not change.",
    ),
    bot_users: createListSchema(z.union([z.string(), z.number()]).transform(String)).describe(
      "Previous bot users, by name or id, whose stored state is still trusted.",
    ),
    exclude: z
      .strictObject({
        drafts: z.boolean(),
        labels: createListSchema(nonEmptyStringSchema),
        authors: createListSchema(nonEmptyStringSchema),
      })
      .partial()
      .describe("Merge requests that are not reviewed."),
    max_tier: z
      .record(z.string(), z.enum(TIERS))
      .describe("By user name, the highest tier for that author's merge requests."),
    plugin_modules: createListSchema(nonEmptyStringSchema).describe("Plugins to load, by path or package name."),
    plugins: z.record(z.string(), z.unknown()).describe("Each plugin's options, by its name."),
  })
  .partial();
export type ConfigLayer = z.infer<typeof operatorSchema>;

type RequiredNonNullable<T> = { [Key in keyof T]-?: NonNullable<T[Key]> };
type ConfigSectionKey = "threads" | "budget" | "timeouts" | "exclude";
export type Config = RequiredNonNullable<Omit<ConfigLayer, ConfigSectionKey>> & {
  [Key in ConfigSectionKey]: RequiredNonNullable<NonNullable<ConfigLayer[Key]>>;
};

export const DEFAULT_CONFIG: Config = {
  gate: "strict",
  approve: false,
  thorough: false,
  language: "English",
  ignore: [],
  sensitive: [],
  allow_secrets: [],
  rules: [],
  models: {},
  reviewers: {},
  failback: {},
  threads: { max_warnings: 5 },
  budget: { usd: 25, tokens: 20_000_000, mr_usd: 100 },
  timeouts: { inactivity_seconds: 60, reviewer_seconds: 300, total_seconds: 1500 },
  providers: {},
  prices: {},
  mcp: {},
  concurrency: 24,
  locked: [],
  bot_users: [],
  exclude: { drafts: false, labels: [], authors: [] },
  max_tier: {},
  plugin_modules: [],
  plugins: {},
};
