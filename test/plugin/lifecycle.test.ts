import { expect, test } from "bun:test";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { pino } from "pino";
import { PluginLifecycle } from "../../src/plugin/lifecycle.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { TestRepo } from "../support/repo.ts";

const REPOSITORY_ROOT = join(import.meta.dirname, "../..");

function createLifecycle(...plugins) {
  const logEntries = [];
  const log = pino({}, { write: (line) => logEntries.push(JSON.parse(line)) });
  const namedPlugins = plugins.map((plugin, index) => ({ name: `plugin${index}`, ...plugin }));
  return {
    logEntries,
    lifecycle: new PluginLifecycle(namedPlugins, {
      env: {},
      request: {},
      pluginOptions: { plugin1: "custom" },
      log,
      masker: new Masker(),
      listeners: [],
    }),
  };
}
const rejectWithError = () => Promise.reject(new Error("hook error"));

test("bootstrap hooks run concurrently; a failing hook is logged and its host stays registered", async () => {
  const secondHookStarted = Promise.withResolvers();
  const { lifecycle, logEntries } = createLifecycle(
    {
      bootstrap: ({ registerHost }) =>
        secondHookStarted.promise.then(() => registerHost({ name: "local", fallback: true })),
    },
    {
      bootstrap: ({ registerHost, options }) =>
        Promise.resolve(secondHookStarted.resolve(registerHost({ name: options }))).then(rejectWithError),
    },
  );
  expect((await lifecycle.bootstrap()).name).toBe("custom");
  expect(logEntries).toMatchObject([{ plugin: "plugin1", error: "hook error" }]);
});

test("configure hooks run sequentially, and a failing hook aborts the run", async () => {
  // The first hook yields to the event loop and the second does not, so concurrent hooks would finish in reverse.
  const createSectionPlugin = (text, yieldToEventLoop) => ({
    async configure({ addPromptSection }) {
      await yieldToEventLoop?.();
      addPromptSection("shared", text);
    },
  });
  const { promptSections } = await createLifecycle(
    createSectionPlugin("slow", setImmediate),
    createSectionPlugin("fast"),
  ).lifecycle.configure({});
  expect(promptSections.map(({ text }) => text)).toEqual(["slow", "fast"]);
  await expect(createLifecycle({ configure: rejectWithError }).lifecycle.configure({})).rejects.toThrow(
    "plugin0 failed to configure: hook error",
  );
});

test("an override can select only providers that the operator configured", async () => {
  const settings = { models: { top: "known/a", light: "other/b" }, failback: { "known/a": ["other/c", "known/d"] } };
  const { lifecycle } = createLifecycle(
    { postConfigure: rejectWithError },
    { postConfigure: ({ override }) => override(settings, "remote") },
  );
  expect(await lifecycle.postConfigure(undefined, ["known"])).toEqual([
    { source: "remote", settings: { models: { top: "known/a" }, reviewers: {}, failback: { "known/a": ["known/d"] } } },
  ]);
});

test("lint rejects a plugin that imports another plugin or core internals", () => {
  const { dir } = TestRepo.create();
  cpSync(join(REPOSITORY_ROOT, "biome.json"), join(dir, "biome.json"));
  writeFileSync(join(dir, ".gitignore"), "node_modules/\n");
  mkdirSync(join(dir, "plugins/one"), { recursive: true });
  const imports = ["../two/index.ts", "../../src/util/errors.ts", "assize/src/errors.ts", "assize/plugin", "./own.ts"];
  writeFileSync(join(dir, "plugins/one/index.ts"), imports.map((name) => `import "${name}";\n`).join(""));
  const { stderr } = Bun.spawnSync([join(REPOSITORY_ROOT, "node_modules/.bin/biome"), "lint", "--colors=off"], {
    cwd: dir,
  });
  expect(
    [...stderr.toString().matchAll(/index\.ts:(\d+):\d+ lint\/style\/noRestrictedImports/g)].map(
      ([, line]) => imports[line - 1],
    ),
  ).toEqual(imports.slice(0, 3));
});
