import { expect, test } from "bun:test";
import { reviewerConfig } from "../../plugins/reviewer-config/index.ts";
import { generateCodeLines } from "../support/assize.ts";
import { decodeSummaryState } from "../support/concurrent-runs.ts";
import { MergeRequestFixture } from "../support/merge-request-fixture.ts";
import { createRecordingServerFactory } from "../support/plugin-fixtures.ts";

const startServer = createRecordingServerFactory();
const DISABLED = { enabled: false };

/** Returns the review, with the `config` that the agents received, if they ran. */
async function reviewWithDocument(fixture, document, { plugins = [], ...options } = {}) {
  let config: unknown;
  const review = await fixture.runReview({
    plugins: [reviewerConfig, ...plugins],
    env: { ASSIZE_CONFIG_URL: startServer(() => Response.json(document)).url },
    executeAgents(inputs) {
      config = inputs.config;
      return [];
    },
    ...options,
  });
  return { ...review, config };
}

test("an invalid layer enables no provider, keeps the stored copy, and yields to a later plugin", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(1) });
  await reviewWithDocument(fixture, { gate: "critical", providers: { first: DISABLED } });
  const { remoteConfig } = decodeSummaryState(fixture);
  const invalidDocument = {
    gate: "advisory",
    providers: { first: { enabled: true }, second: DISABLED },
    projects: { group: { gate: "off", providers: { third: { enabled: "no" } } } },
  };
  const plugins = [
    { name: "failing", postConfigure: () => Promise.reject(new Error("unavailable")) },
    { name: "later", postConfigure: ({ override }) => override({ providers: { third: { enabled: true } } }, "later") },
  ];
  expect((await reviewWithDocument(fixture, invalidDocument)).config).toMatchObject({
    gate: "critical",
    providers: { first: DISABLED, second: DISABLED, third: DISABLED },
  });
  expect((await reviewWithDocument(fixture, invalidDocument, { plugins })).config.providers.third.enabled).toBeTrue();
  expect(decodeSummaryState(fixture).remoteConfig).toEqual(remoteConfig);

  await fixture.runReview();
  expect(decodeSummaryState(fixture).remoteConfig).toBeUndefined();
});

test("only the operator can continue without a remote config", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(1) });
  const document = { gate: "off", providers: { first: DISABLED } };
  const withOptions = (options) => ({ config: { plugins: { "reviewer-config": options } } });
  expect(await reviewWithDocument(fixture, { projects: [] })).toMatchObject({ exitCode: 3, config: undefined });
  expect(await reviewWithDocument(fixture, document, withOptions({ required: false }))).toMatchObject({
    config: { providers: { first: DISABLED } },
    notices: [expect.stringContaining("the review continues")],
  });
  await expect(reviewWithDocument(fixture, {}, withOptions({ required: "no" }))).rejects.toThrow("true or false");

  fixture.rebaseOntoNewCommit({ ".assize.yml": "plugins: { reviewer-config: { required: false } }\n" });
  expect(await reviewWithDocument(fixture, document)).toMatchObject({ exitCode: 3, config: undefined });
});

test("break glass does not wait for the remote config, and keeps the stored copy", async () => {
  using fixture = new MergeRequestFixture({ "a.ts": generateCodeLines(1) });
  await reviewWithDocument(fixture, { gate: "strict" });
  const { remoteConfig } = decodeSummaryState(fixture);
  fixture.mr.as("maintainer").comment("break glass");
  const env = { ASSIZE_CONFIG_URL: startServer(() => new Promise(() => {})).url };
  expect(await reviewWithDocument(fixture, {}, { env })).toMatchObject({ verdict: "overridden", exitCode: 0 });
  expect(decodeSummaryState(fixture).remoteConfig).toEqual({
    layersJson: expect.stringContaining("strict"),
    fetchedAt: remoteConfig.fetchedAt,
  });
});
