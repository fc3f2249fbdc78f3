import { expect, test } from "bun:test";
import { estimateLineTokens } from "../../../src/planning/context/excerpts.ts";
import { buildContextPacks } from "../../../src/planning/context/pack.ts";
import { createChangeView } from "../../support/repo.ts";
import { buildSingleUnitPack } from "./fixtures.ts";

const generateLines = (count, renderLine) =>
  Array.from({ length: count }, (_, index) => `${renderLine(index)}\n`).join("");
const generateStatements = (name, count) => generateLines(count, (index) => `  total += ${name}[${index}] * factor;`);
const renderFunction = (name, count, middle = "") =>
  `export function ${name}(a) {\n${generateStatements(name, count)}${middle}${generateStatements(name, count)}}\n`;
const getExcerptText = (pack, path) =>
  pack.flatMap((excerpt) => (excerpt.path === path ? excerpt.lines : [])).join("\n");
const describeOtherExcerpts = (pack, path) =>
  pack.filter((excerpt) => excerpt.path !== path).map((excerpt) => `${excerpt.path}: ${excerpt.reason}`);
const renderCaller = (name, modulePath = "./lib") =>
  `import { ${name} } from "${modulePath}";\nexport const use = () => ${name}(1);\n`;

test("in a long file, includes the enclosing function but not adjacent functions", async () => {
  const renderFile = (middle) =>
    renderFunction("first", 40) + renderFunction("second", 20, middle) + renderFunction("third", 200);
  const pack = await buildSingleUnitPack(
    { "a.ts": renderFile("  old();\n") },
    { "a.ts": renderFile("  updated();\n") },
  );
  expect(pack).toEqual([
    {
      path: "a.ts",
      startLine: 83,
      lines: renderFunction("second", 20, "  updated();\n").trimEnd().split("\n"),
      reason: "all of second",
    },
  ]);
});

test("includes only the signature and surrounding lines of a function over the token limit", async () => {
  const pack = await buildSingleUnitPack(
    { "a.ts": renderFunction("huge", 100, "  old();\n") },
    { "a.ts": renderFunction("huge", 100, "  updated();\n") },
    500,
  );
  expect(pack.map(({ lines }) => lines.length)).toEqual([1, 25]);
  expect(pack[0].lines).toEqual(["export function huge(a) {"]);
});

test("includes surrounding lines for unsupported file types, and all of a small file", async () => {
  const renderYaml = (count, value) => generateLines(count, (index) => `key${index}: ${index === 15 ? value : 0}`);
  const pack = await buildSingleUnitPack(
    { "big.yml": renderYaml(400, 1), "s.yml": renderYaml(40, 1) },
    { "big.yml": renderYaml(400, 2), "s.yml": renderYaml(40, 2) },
  );
  expect(pack.map(({ path, startLine, lines }) => [path, startLine, lines.length])).toEqual([
    ["big.yml", 4, 25],
    ["s.yml", 1, 40],
  ]);
});

test("a new file with no references has an empty pack", async () => {
  expect(await buildSingleUnitPack({ "a.md": "a\n" }, { "b.ts": renderFunction("updated", 10) })).toEqual([]);
});

test("at any token limit, only lines outside the diff count, and excerpts match the file and do not overlap", async () => {
  const renderLibrary = (args) =>
    generateLines(6, (index) => renderFunction(`stepNo${index}`, 8, `  run(${args});\n`).replace("(a)", `(${args})`));
  const callers = Object.fromEntries([0, 1, 2].map((index) => [`use${index}.ts`, renderCaller(`stepNo${index}`)]));
  const view = await createChangeView(
    { "lib.ts": renderLibrary("a"), ...callers },
    { "lib.ts": renderLibrary("a, b") },
  );
  const [file] = view.files;
  const diffLineKeys = new Set(file.hunks.flatMap(({ lines }) => lines.map(({ newLine }) => `lib.ts:${newLine}`)));
  const tokenCounts = [];
  for (const maxTokens of [0, 20, 100, 300, 5_000]) {
    const [pack] = await buildContextPacks([[{ file, hunks: file.hunks }]], view, maxTokens);
    const rows = pack.excerpts.flatMap(({ path, startLine, lines }) =>
      lines.map((text, index) => ({ path, line: startLine + index, text })),
    );
    for (const { path, line, text } of rows) expect((await view.head.read(path)).split("\n")[line - 1]).toBe(text);
    expect(new Set(rows.map(({ path, line }) => `${path}:${line}`)).size).toBe(rows.length);
    tokenCounts.push(
      rows.reduce(
        (sum, { path, line, text }) => sum + (diffLineKeys.has(`${path}:${line}`) ? 0 : estimateLineTokens(text)),
        0,
      ),
    );
    expect(tokenCounts.at(-1)).toBeLessThanOrEqual(maxTokens);
  }
  expect(tokenCounts[3]).toBeGreaterThan(200);
  expect(tokenCounts[4]).toBeLessThan(1_000);
});

test("finds the callers of a renamed function and of a function in a deleted file", async () => {
  const pack = await buildSingleUnitPack(
    {
      "lib.ts": renderFunction("load", 1),
      "deleted.ts": renderFunction("save", 2),
      "a.ts": renderCaller("load"),
      "b.ts": renderCaller("save", "./deleted"),
    },
    { "lib.ts": renderFunction("load", 1).replace("load", "fetchAll"), "deleted.ts": null },
  );
  expect(describeOtherExcerpts(pack, "lib.ts").sort()).toEqual([
    "a.ts: calls removed load",
    "b.ts: calls removed save",
  ]);
});

test("finds a caller that renames its import, and one of a function that is no longer exported", async () => {
  const pack = await buildSingleUnitPack(
    {
      "lib.ts": "export function load(a) {}\nexport function save(a) {}\n",
      "a.ts": 'import { load as read } from "./lib";\nread(1);\n',
      "b.ts": renderCaller("save"),
    },
    { "lib.ts": "export function load(a, b) {}\nfunction save(a) {}\n" },
  );
  expect(describeOtherExcerpts(pack, "lib.ts")).toEqual(["a.ts: calls load", "b.ts: calls save"]);
});

test("does not confuse the changed type with a type of the same name in another package", async () => {
  const renderClient = (name, args) =>
    `package ${name}\n\ntype Client struct{}\n\nfunc (c *Client) Connect(${args}) {}\n`;
  const callerSource = "func run(client *Client) { client.Connect() }\n";
  const pack = await buildSingleUnitPack(
    {
      "db/a.go": renderClient("db", ""),
      "db/b.go": `package db\n${callerSource}`,
      "mq/a.go": renderClient("mq", "") + callerSource,
    },
    { "db/a.go": renderClient("db", "n int") },
  );
  expect(describeOtherExcerpts(pack, "db/a.go")).toEqual(["db/b.go: calls Connect"]);
});

test("under a low token limit, prefers the caller of a changed signature to that of a changed body", async () => {
  const renderLibrary = (args, value) =>
    `export function alpha(a) {\n  return ${value};\n}\nexport function omega(${args}) {}\n`;
  const before = { "lib.ts": renderLibrary("a", 1), "a.ts": renderCaller("alpha"), "z.ts": renderCaller("omega") };
  expect(
    describeOtherExcerpts(await buildSingleUnitPack(before, { "lib.ts": renderLibrary("a, b", 2) }, 20), "lib.ts"),
  ).toEqual(["z.ts: calls omega"]);
});

test("finds a distant caller in the same file, and the test", async () => {
  const renderLibrary = (value) =>
    `export function rate() {\n  return ${value};\n}\n${renderFunction("filler", 200)}const price = () => rate() * 2;\n`;
  const testSource = 'import { rate } from "./lib";\ntest("rate", () => {\n  expect(rate()).toBe(1);\n});\n';
  const pack = await buildSingleUnitPack(
    { "lib.ts": renderLibrary(1), "lib.test.ts": testSource },
    { "lib.ts": renderLibrary(2) },
  );
  expect(getExcerptText(pack, "lib.ts")).toBe("const price = () => rate() * 2;");
  expect(getExcerptText(pack, "lib.test.ts")).toContain("toBe(1)");
});

test("includes the implementation of a changed interface and the prototype of a changed C function", async () => {
  const pack = await buildSingleUnitPack(
    {
      "Store.java": "interface Store {\n  void put(int a);\n}\n",
      "disk/Disk.java": "class Disk implements Store {\n  public void put(int a) {\n  }\n}\n",
      "io.c": "int io_read(int a) { return a; }\n",
      "io.h": "int io_read(int a);\n",
    },
    { "Store.java": "interface Store {\n  void put(long a);\n}\n", "io.c": "int io_read(long a) { return a; }\n" },
  );
  expect(describeOtherExcerpts(pack, "")).toEqual(["disk/Disk.java: declares put", "io.h: declares io_read"]);
});

test("includes the definitions that added lines use: imported, re-exported or in the same package", async () => {
  const pack = await buildSingleUnitPack(
    {
      "lib/index.ts": 'export * from "./tax";\n',
      "lib/tax.ts": `/** In cents. */\nexport function addTax(a) {\n  return a;\n}\n${renderFunction("unused", 3)}`,
      "other/tax.ts": "export function addTax(wrong) {}\n",
      "limits.ts": "export const MAX_ITEMS = 10;\n",
      "p/util.go": "package p\n\nfunc roundUp(a int) int { return a }\n",
      "q/util.go": "package q\n\nfunc roundUp(wrong int) int { return 0 }\n",
    },
    {
      "a.ts": 'import { addTax } from "./lib";\nimport { MAX_ITEMS } from "./limits";\naddTax(MAX_ITEMS);\n',
      "p/a.go": "package p\n\nvar a = roundUp(1)\n",
    },
  );
  expect(describeOtherExcerpts(pack, "").sort()).toEqual([
    "lib/tax.ts: defines addTax",
    "limits.ts: defines MAX_ITEMS",
    "p/util.go: defines roundUp",
  ]);
  expect(getExcerptText(pack, "lib/tax.ts")).toStartWith("/** In cents. */");
});

test("for a common method name, includes only the actual caller and reads no unrelated file", async () => {
  const renderCacheClass = (args) => `export class Cache {\n  get(${args}) {\n    return 1;\n  }\n}\n`;
  const otherFiles = Array.from({ length: 80 }, (_, index) => [
    `app/f${index}.ts`,
    "export const a = new Map().get(1);\n",
  ]);
  const callerSource =
    'import { Cache } from "../lib/cache";\nconst c = new Cache();\nheaders.get("a");\n\n\n\nc.get("key");\n';
  const view = await createChangeView(
    { "lib/cache.ts": renderCacheClass("a"), "web/user.ts": callerSource, ...Object.fromEntries(otherFiles) },
    { "lib/cache.ts": renderCacheClass("a, b") },
  );
  const readPaths = new Set();
  const head = { ...view.head, read: (path) => readPaths.add(path) && view.head.read(path) };
  const [pack] = await buildContextPacks(
    [view.files.map((file) => ({ file, hunks: file.hunks }))],
    { ...view, head },
    4_000,
  );
  expect(pack.excerpts.map(({ lines }) => lines)).toEqual([['c.get("key");']]);
  expect([...readPaths]).toEqual(["lib/cache.ts", "web/user.ts"]);
});

test("a function with many callers does not displace one with a single caller", async () => {
  const renderLibrary = (args) => `export function logLine(${args}) {}\nexport function rareCall(${args}) {}\n`;
  const otherFiles = Array.from({ length: 80 }, (_, index) => [`src/f${index}.ts`, renderCaller("logLine")]);
  const before = {
    "src/lib.ts": renderLibrary("a"),
    "z/far.ts": renderCaller("rareCall", "../src/lib"),
    ...Object.fromEntries(otherFiles),
  };
  const descriptions = describeOtherExcerpts(
    await buildSingleUnitPack(before, { "src/lib.ts": renderLibrary("a, b") }),
    "src/lib.ts",
  );
  expect(descriptions).toContain("z/far.ts: calls rareCall");
  expect(descriptions).toHaveLength(6);
});

test("builds a separate pack for each of many units", async () => {
  const generateFiles = (createEntry) =>
    Object.fromEntries(Array.from({ length: 45 }, (_, index) => createEntry(index + 10)));
  const generateLibraries = (args) =>
    generateFiles((index) => [`lib${index}.ts`, `export function stepNo${index}(${args}) {}\n`]);
  const callerFiles = generateFiles((index) => [`use${index}.ts`, renderCaller(`stepNo${index}`, `./lib${index}`)]);
  const view = await createChangeView({ ...generateLibraries("a"), ...callerFiles }, generateLibraries("a, b"));
  const packs = await buildContextPacks(
    view.files.map((file) => [{ file, hunks: file.hunks }]),
    view,
    4_000,
  );
  expect(packs.map((pack) => pack.excerpts.map(({ path }) => path))).toEqual(
    Object.keys(callerFiles).map((path) => [path]),
  );
});

test("excludes vendored, minified and generated files", async () => {
  const callerSource = renderCaller("parseOrder", "@/lib");
  const pack = await buildSingleUnitPack(
    {
      "lib.ts": "export function parseOrder(a) {}\n",
      "vendor/a.ts": callerSource,
      "b.min.js": callerSource,
      "c.ts": `// Code generated by a tool. DO NOT EDIT.\n${callerSource}`,
      "d.js": `${callerSource}${"a();".repeat(2_000)}\n`,
      "real.ts": callerSource,
    },
    { "lib.ts": "export function parseOrder(a, b) {}\n" },
  );
  expect(describeOtherExcerpts(pack, "lib.ts")).toEqual(["real.ts: calls parseOrder"]);
});

test("a BOM and CRLF do not affect the pack", async () => {
  const packs = [];
  for (const encodeText of [(text) => text, (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`]) {
    const renderLibrary = (args) => encodeText(renderFunction("größeOf", 8).replace("(a)", `(${args})`));
    packs.push(
      await buildSingleUnitPack(
        { "lib.ts": renderLibrary("a"), "a b.ts": encodeText(renderCaller("größeOf")) },
        { "lib.ts": renderLibrary("a, b") },
      ),
    );
  }
  expect(describeOtherExcerpts(packs[0], "lib.ts")).toEqual(["a b.ts: calls größeOf"]);
  expect(packs[1]).toEqual(packs[0]);
});

test("malformed files do not affect the excerpts for a valid file", async () => {
  const createMalformedFiles = (identifier) => ({
    "line.js": `${"a(b),".repeat(220_000)}\n${identifier}\n`,
    "deep.ts": `${"f(() => {\n".repeat(3_000)}${identifier}\n`,
    "broken.py": `def (:\n  ${identifier} ]]] """\n`,
    "bytes.go": `\u0001\uFFFD func ${identifier}(`,
    "lib.ts": `export function parseOrder(${identifier}) {}\n`,
  });
  const pack = await buildSingleUnitPack(
    { ...createMalformedFiles("a"), "use.ts": renderCaller("parseOrder") },
    createMalformedFiles("b"),
  );
  expect(describeOtherExcerpts(pack, "lib.ts")).toContain("use.ts: calls parseOrder");
  expect(getExcerptText(pack, "line.js")).toBe("");
});

test("includes the whole body of a function whose call is added or removed", async () => {
  const library = renderFunction("checkLimit", 15) + renderFunction("unused", 15) + renderFunction("applyRate", 15);
  const pack = await buildSingleUnitPack(
    { "lib.ts": library, "a.ts": 'import { checkLimit } from "./lib";\ncheckLimit(1);\n' },
    { "a.ts": 'import { applyRate } from "./lib";\napplyRate(1);\n' },
  );
  expect(pack.map(({ reason, lines }) => [reason, lines.length])).toEqual([
    ["defines checkLimit", 32],
    ["defines applyRate", 32],
  ]);
});

test("finds the body of a C function, which has no definition keyword, and omits a standard macro", async () => {
  const pack = await buildSingleUnitPack(
    {
      "core/pool.c": "int pool_release(void *item)\n{\n  return 1;\n}\n",
      "app/compat.h": "#define NULL 0\n",
      "app/a.c": '#include "compat.h"\nvoid run(void) {\n}\n',
    },
    { "app/a.c": '#include "compat.h"\nvoid run(void) {\n  pool_release(NULL);\n}\n' },
  );
  expect(describeOtherExcerpts(pack, "app/a.c")).toEqual(["core/pool.c: defines pool_release"]);
});

test("includes the method that a changed method overrides", async () => {
  const renderSubclass = (value) =>
    `from .base import Store\n\nclass Disk(Store):\n    def save(self):\n        return ${value}\n`;
  const base = "class Store:\n    def load(self):\n        pass\n\n    def save(self):\n        self.flush()\n";
  const pack = await buildSingleUnitPack(
    { "db/base.py": base, "db/disk.py": renderSubclass(1) },
    { "db/disk.py": renderSubclass(2) },
  );
  expect(getExcerptText(pack, "db/base.py")).toBe("    def save(self):\n        self.flush()");
});

test("omits the functions around a rename", async () => {
  const renderFile = (name) =>
    renderFunction("first", 40, `  a.${name}();\n`) + renderFunction("second", 40, `  b.${name}();\n`);
  expect(await buildSingleUnitPack({ "a.ts": renderFile("close") }, { "a.ts": renderFile("dispose") })).toEqual([]);
});

test("labels a constructor as such, and leaves the header of its class unlabeled", async () => {
  const renderClass = (value) =>
    `class Cart {\n${generateLines(400, (index) => `  field${index} = 0;`)}  constructor() {\n${generateStatements("a", 9)}  this.a = ${value};\n  }\n}\n`;
  const pack = await buildSingleUnitPack({ "a.ts": renderClass(1) }, { "a.ts": renderClass(2) });
  expect(pack.map(({ reason }) => reason)).toEqual(["", "all of the constructor of Cart"]);
});

test("finds the enclosing and the called function by indentation in a language without a parser", async () => {
  const renderMethod = (name, count, lastLine = "") =>
    `  private fun ${name}(a: Int): Int {\n${"    total += a * factor\n".repeat(count)}${lastLine}  }\n`;
  const renderClass = (lastLine) =>
    `class Cart(val a: Int) {\n${renderMethod("roundUp", 2)}${renderMethod("unused", 300)}${renderMethod("price", 30, lastLine)}}\n`;
  const pack = await buildSingleUnitPack({ "a.kt": renderClass("") }, { "a.kt": renderClass("    roundUp(a)\n") });
  expect(pack.map(({ reason, lines }) => [reason, lines.length])).toEqual([
    ["defines roundUp", 4],
    ["all of price", 33],
  ]);
});

test("includes the function that a called wrapper delegates to", async () => {
  const library = `export const loadRate = (a) => readRate(a);\n${renderFunction("unused", 3)}${renderFunction("readRate", 3)}`;
  const pack = await buildSingleUnitPack({ "lib.ts": library }, { "a.ts": renderCaller("loadRate") });
  expect(pack.map(({ reason }) => reason)).toEqual(["defines loadRate", "defines readRate"]);
});

test("includes a long changed function and its caller in a language without a parser", async () => {
  const renderMethod = (name, count, lastLine = "") =>
    `  private fun ${name}(a: Int): Int {\n${"    total += a\n".repeat(count)}${lastLine}  }\n`;
  const renderClass = (lastLine) =>
    renderMethod("checkOut", 2, "    price(a)\n") + renderMethod("unused", 390) + renderMethod("price", 150, lastLine);
  const pack = await buildSingleUnitPack({ "a.kt": renderClass("") }, { "a.kt": renderClass("    total++\n") });
  expect(pack.map(({ reason, lines }) => [reason, lines.length])).toEqual([
    ["calls price", 5],
    ["all of price", 153],
  ]);
});

test("for a small diff, includes a caller's error handling and an override", async () => {
  const renderBase = (value) => `export class Store {\n  loadRows() {\n    return ${value};\n  }\n}\n`;
  const importLine = 'import { Store } from "./store";\n';
  const before = {
    "store.ts": renderBase(1),
    "cached.ts": `${importLine}class Cached extends Store {\n  loadRows() {\n    return cachedRows;\n  }\n}\n`,
    "use.ts":
      importLine + renderFunction("run", 15, `  new Store().loadRows();\n${generateStatements("b", 10)}  recover();\n`),
  };
  const pack = await buildSingleUnitPack(before, { "store.ts": renderBase(2) });
  expect(getExcerptText(pack, "use.ts")).toContain("recover();");
  expect(getExcerptText(pack, "cached.ts")).toContain("return cachedRows;");
});

test("for a small diff, includes the fields of a type that an unchanged line of the changed function uses", async () => {
  const renderUser = (value) =>
    `from model import Delta\ndef merge(delta: Delta):\n${"    pass\n".repeat(10)}    return ${value}\n`;
  const model = "@dataclass\nclass Delta:\n    added_nodes: set\n    removed_nodes: set\n";
  const pack = await buildSingleUnitPack({ "model.py": model, "use.py": renderUser(1) }, { "use.py": renderUser(2) });
  expect(getExcerptText(pack, "model.py")).toBe(model.trimEnd());
});

test("includes a definition imported from a workspace package, but not a namesake of a library's class", async () => {
  const imports = 'import { EventEmitter } from "events";\nimport { RowParser } from "@shop/core";\n';
  const before = {
    "app.ts": imports,
    "shims/editor.ts": "export class EventEmitter {}\n",
    "packages/core/rows.ts": "export class RowParser {}\n",
  };
  const pack = await buildSingleUnitPack(before, { "app.ts": `${imports}new EventEmitter(new RowParser());\n` });
  expect(describeOtherExcerpts(pack, "app.ts")).toEqual(["packages/core/rows.ts: defines RowParser"]);
});
