#!/usr/bin/env node
// Starts Bun with explicit flags. By default Bun would run the preload in the checkout's bunfig.toml, load its .env,
// and resolve the imports of Assize's dependencies through the `paths` in its tsconfig.json.
import { spawn } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";

const packageRoot = fileURLToPath(new URL("..", import.meta.url));

/** Bun's install script moves the binary from the platform package to `bun`. With --ignore-scripts it is not moved. */
function findBun() {
  const bunManifestPath = createRequire(import.meta.url).resolve("bun/package.json");
  const platformPackage = `@oven/bun-${process.platform}-${process.arch === "arm64" ? "aarch64" : process.arch}`;
  const searchDirectories = createRequire(bunManifestPath).resolve.paths(platformPackage) ?? [];
  const candidates = [
    join(dirname(bunManifestPath), "bin/bun.exe"),
    ...searchDirectories.map((directory) => join(directory, platformPackage, "bin/bun")),
  ];
  return candidates.find((path) => existsSync(path) && statSync(path).size > 1e6) ?? join(platformPackage, "bin/bun");
}

const bunFlags = [
  "--no-env-file",
  "--no-install",
  `--config=${join(packageRoot, "bunfig.toml")}`,
  `--tsconfig-override=${join(packageRoot, "tsconfig.json")}`,
];
// Relative PATH entries are removed, because they would let the checkout supply the `git` executable.
const PATH = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute).join(delimiter);
const child = spawn(findBun(), [...bunFlags, join(packageRoot, "src/cli/main.ts"), ...process.argv.slice(2)], {
  stdio: "inherit",
  // With the real RAM size of a large machine, the garbage collector lets a large change take twice the memory.
  env: { ...process.env, PATH, BUN_JSC_forceRAMSize: String(256 * 2 ** 20) },
});
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"]))
  process.on(signal, () => child.kill(signal));
child.on("error", (error) => {
  console.error(
    `assize: Bun could not be started (${error.message}). Install Assize again, with optional dependencies.`,
  );
  process.exit(2);
});
child.on("exit", (exitCode, signal) => process.exit(signal ? 128 + constants.signals[signal] : (exitCode ?? 3)));
