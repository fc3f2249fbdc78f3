import { expect, test } from "bun:test";
import { reviewerConfig } from "../../plugins/reviewer-config/index.ts";
import { createFaultResponse } from "../support/braintrust.ts";
import { createPluginContext, createRecordingServerFactory } from "../support/plugin-fixtures.ts";
import { startWorker } from "../support/worker.ts";

const startServer = createRecordingServerFactory();
const token = crypto.randomUUID();

/** `outcome` is what the plugin reports to the core, which here applies the reported layers. */
function createContext(env, project?) {
  const context = createPluginContext(env, { project });
  context.resolveRemoteConfig = (outcome) => Object.assign(context, { outcome }).outcome.layers;
  return context;
}

async function runPlugin(env, project = "group/app") {
  const context = createContext(env, project);
  await reviewerConfig.bootstrap(context);
  await reviewerConfig.postConfigure(context);
  return context;
}

function runPluginWithDocument(document, project?) {
  return runPlugin({ ASSIZE_CONFIG_URL: startServer(() => Response.json(document)).url }, project);
}

test("does nothing without a URL", async () => {
  expect(await runPlugin({ ASSIZE_CONFIG_URL: " " })).toMatchObject({ overrides: [], warnings: [] });
});

test("applies the configuration saved in the real Worker to the next run", async () => {
  const worker = await startWorker();
  try {
    const globalSettings = {
      reviewers: { security: { model: "custom/big" } },
      providers: { openai: { enabled: false } },
    };
    await worker.setConfig({ ...globalSettings, projects: { "group/app": { gate: "advisory" } } });
    expect(await runPlugin(worker.env)).toMatchObject({
      overrides: [
        ["ASSIZE_CONFIG_URL", globalSettings],
        ["ASSIZE_CONFIG_URL (group/app)", { gate: "advisory" }],
      ],
      secrets: [worker.clientToken],
      warnings: [],
    });
  } finally {
    await worker.stop();
  }
});

test("bootstrap does not wait for the response, and runs do not share it", async () => {
  const pendingResponse = Promise.withResolvers();
  const slowContext = createContext({ ASSIZE_CONFIG_URL: startServer(() => pendingResponse.promise).url });
  await reviewerConfig.bootstrap(slowContext);
  await runPluginWithDocument({ gate: "advisory" });
  pendingResponse.resolve(Response.json({ gate: "critical" }));
  await reviewerConfig.postConfigure(slowContext);
  expect(slowContext.overrides).toEqual([["ASSIZE_CONFIG_URL", { gate: "critical" }]]);
});

test("waits for a response that takes 1.5 s", async () => {
  const { url } = startServer(() => Bun.sleep(1500).then(() => Response.json({ gate: "strict" })));
  const { overrides, outcome } = await runPlugin({ ASSIZE_CONFIG_URL: url });
  expect([overrides, outcome.failureReason]).toEqual([[["ASSIZE_CONFIG_URL", { gate: "strict" }]], undefined]);
});

test("reads a static file with a BOM and CRLF", async () => {
  const { overrides } = await runPlugin({
    ASSIZE_CONFIG_URL: startServer(() => new Response('\uFEFF{\r\n"gate": "critical"}\r\n')).url,
  });
  expect(overrides).toEqual([["ASSIZE_CONFIG_URL", { gate: "critical" }]]);
});

test("applies project settings after group settings, case-insensitively, and ignores other projects", async () => {
  const projects = {
    "Group/App": { gate: "advisory" },
    "group/": { gate: "critical" },
    "group/ap": { gate: "strict" },
    other: "invalid",
  };
  const { overrides, warnings } = await runPluginWithDocument({ projects });
  expect(overrides.map(([, settings]) => settings.gate)).toEqual([undefined, "critical", "advisory"]);
  expect(warnings).toEqual([]);
  expect((await runPluginWithDocument({ projects }, "constructor")).overrides).toHaveLength(1);
});

test("ignores and reports unknown keys at any depth, so base_url is never applied", async () => {
  const { overrides, warnings } = await runPluginWithDocument({
    approve: true,
    models: { top: "custom/big", tiny: "custom/tiny" },
    providers: { custom: { enabled: true, base_url: "http://example.invalid" } },
  });
  expect(overrides[0][1]).toEqual({ models: { top: "custom/big" }, providers: { custom: { enabled: true } } });
  for (const key of ["approve", "models.tiny", "providers.custom.base_url"]) expect(warnings[0]).toContain(key);
});

test.each([
  [null],
  [[1]],
  ["text"],
  [{ models: { top: "big" } }],
  [{ projects: "group/app" }],
  [{ gate: "critical", projects: { "group/app": { gate: "off" } } }],
])("reports the invalid document %j as a failure", async (document) => {
  const { outcome, warnings } = await runPluginWithDocument(document);
  expect(outcome).toMatchObject({ failureReason: "the document is not valid", isRequired: true });
  expect(warnings.at(-1)).toMatch(/not valid.*sends no code and exits 3/);
});

test("retries after an error status and after a response that is not JSON", async () => {
  const responses = [
    createFaultResponse("error"),
    createFaultResponse("invalid_json"),
    Response.json({ gate: "strict" }),
  ];
  expect(await runPlugin({ ASSIZE_CONFIG_URL: startServer(() => responses.shift()).url })).toMatchObject({
    overrides: [["ASSIZE_CONFIG_URL", { gate: "strict" }]],
    warnings: [],
  });
});

test("follows a redirect only when it has no token", async () => {
  const target = startServer(() => Response.json({ gate: "critical" }));
  const source = startServer(() => Response.redirect(target.url));
  const contextWithToken = await runPlugin({ ASSIZE_CONFIG_URL: source.url, ASSIZE_CONFIG_TOKEN: `${token}\n` });
  expect(source.requests[0].authorization).toBe(`Bearer ${token}`);
  expect(target.requests).toEqual([]);
  expect(contextWithToken.warnings[0]).toContain("302");
  expect((await runPlugin({ ASSIZE_CONFIG_URL: source.url })).overrides).toHaveLength(1);
});
