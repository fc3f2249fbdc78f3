// Fails if a directory of `src/` imports one that is not in a lower layer. Type-only imports count.

import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

/** Lowest first. `docs/architecture.md` shows the same order. */
const LAYERS = [
  ["util"],
  ["git"],
  ["findings", "host", "syntax"],
  ["config", "secrets", "lockfiles"],
  ["change", "models"],
  ["protocol", "report", "lint"],
  ["history", "plugin"],
  ["prompts"],
  ["planning", "agents"],
  ["result", "opencode"],
  ["publish", "explain"],
  ["run"],
  ["eval", "setup", "mcp", "demo", "fullreview", "learn"],
  ["cli"],
];
/** Directories that only one other directory may import. */
const SOLE_IMPORTERS: Record<string, string> = { agents: "opencode", opencode: "run", publish: "run" };
const RELATIVE_IMPORT_PATTERN = /\b(?:from|import)\s*\(?\s*"(\.[^"]+)"/g;

const sourceDirectory = process.argv[2] ?? join(import.meta.dirname, "../src");
const findLayer = (directory: string) => LAYERS.findIndex((layer) => layer.includes(directory));

function listViolations(file: string): string[] {
  const [importer = ""] = file.split("/");
  if (findLayer(importer) === -1) return [`src/${file}: add its directory to LAYERS in scripts/check-imports.ts.`];
  const path = join(sourceDirectory, file);
  return [...readFileSync(path, "utf8").matchAll(RELATIVE_IMPORT_PATTERN)].flatMap(([, specifier = ""]) => {
    const [imported = ""] = relative(sourceDirectory, join(dirname(path), specifier)).split("/");
    if (imported === importer || imported === "..") return [];
    if (findLayer(imported) >= findLayer(importer))
      return `src/${file} imports ${specifier}, but ${imported}/ is not in a lower layer than ${importer}/.`;
    const soleImporter = SOLE_IMPORTERS[imported] ?? importer;
    return soleImporter === importer ? [] : `src/${file} imports ${specifier}, which only ${soleImporter}/ may import.`;
  });
}

const violations = [...new Bun.Glob("**/*.ts").scanSync(sourceDirectory)].sort().flatMap(listViolations);
for (const violation of violations) console.error(violation);
process.exitCode = violations.length > 0 ? 1 : 0;
