import { posix } from "node:path";
import { detectLanguageFamily, type LanguageFamily } from "./languages.ts";

export interface ImportStatement {
  /** The module specifier, as written. */
  module: string;
  /** The identifiers that it brings into scope; `*` for a wildcard import. */
  names: string[];
  /** A `[localName, originalName]` pair for each renamed import. */
  aliases: [string, string][];
  /** The files that it resolves to. Empty for an external package or a path alias defined by a build tool. */
  files: string[];
}

/** Imports are matched by regular expression, so splitting a change into units needs no parser. Repeats are bounded. */
const IMPORT_PATTERNS_BY_FAMILY: Partial<Record<LanguageFamily, RegExp[]>> = {
  js: [
    /^[ \t]*(?:import|export)\b(?<names>[\w$\s,{}*]{0,2000}?)(?:\bfrom ?)?["'](?<module>[^"'\n]{1,200})["']/gm,
    /\b(?:const|let|var)\b(?<names>[\w$\s,{}:]{1,500})= ?(?:await )?(?:require|import)\(["'](?<module>[^"'\n]{1,200})["']/g,
  ],
  python: [
    /^[ \t]*from (?<module>[\w.]{1,200}) import (?<names>\([^()]{0,2000}\)|.{0,500})/gm,
    /^[ \t]*import (?<names>(?<module>[\w.]{1,200})(?: as \w+)?)/gm,
  ],
  go: [/^(?:import |[ \t]+)(?!return )(?<names>[\w.]+ )?"(?<module>[\w./-]{1,200})"(?: *\/\/.*)?\r?$/gm],
  java: [/^import (?:static )?(?<module>[\w.]{1,200})\.(?<names>\w+|\*);/gm],
  rust: [
    /^[ \t]*(?:pub(?:\(\w+\))? )?use (?<module>[\w:]{1,200})::(?<names>[\w\s,{}:*]{1,2000});/gm,
    /^[ \t]*(?:pub(?:\(\w+\))? )?mod (?<names>(?<module>\w+));/gm,
  ],
  c: [/^[ \t]*#[ \t]*include[ \t]*["<](?<module>[^">\n]{1,200})[">]/gm],
  ruby: [/^[ \t]*require(?:_relative)?[ (]["'](?<module>[^"'\n]{1,200})["']/gm],
  php: [
    /^use (?:function |const )?(?<module>[\w\\]{1,200})\\(?<names>[\w\s,{}]{1,2000});/gm,
    /^[ \t]*(?:require|include)(?:_once)?\b[^"'\n]{0,40}["']\/?(?<module>[^"'\n]{1,200})["']/gm,
  ],
};
/** In these families an imported name may be a file inside the module, and paths use separators other than `/`. */
const QUALIFIED_IMPORT_FAMILIES: LanguageFamily[] = ["python", "java", "rust", "php"];
const SOURCE_EXTENSION_PATTERN = /(\.d)?\.([cm]?[jt]sx?|pyi?|java|rs|[ch](pp|xx|c|h)?|rb|php|cs)$/i;

/** Returns a file's import path: `path` without its extension, or the directory for a Go package or an index file. */
export function getModulePath(path: string): string {
  if (detectLanguageFamily(path) === "go") return posix.dirname(path);
  return path.replace(SOURCE_EXTENSION_PATTERN, "").replace(/\/(index|__init__|mod)$/, "");
}

/** Resolves imports to files by path only, without reading build configuration. */
export class ModuleResolver {
  readonly #modulesByName: Map<string, { path: string; module: string }[]>;
  readonly #filesBySuffix = new Map<string, string[]>();

  constructor(paths: string[]) {
    const modules = paths.filter(detectLanguageFamily).map((path) => ({ path, module: getModulePath(path) }));
    this.#modulesByName = Map.groupBy(modules, ({ path, module }) =>
      getModuleNameKey(detectLanguageFamily(path), posix.basename(module)),
    );
  }

  /** Returns the files named after a symbol, such as `order_item.rb` for `OrderItem`. */
  findFilesByName(family: LanguageFamily, name: string): string[] {
    return this.#findModulesByName(family, name).map(({ path }) => path);
  }

  parseImports(path: string, text: string): ImportStatement[] {
    const family = detectLanguageFamily(path);
    if (!family) return [];
    return (IMPORT_PATTERNS_BY_FAMILY[family] ?? [])
      .flatMap((pattern) => [...text.matchAll(pattern)])
      .map(({ groups: { module = "", names: nameList } = {} }) => {
        const boundNames =
          family === "go" ? (nameList ?? posix.basename(module.replace(/\/v\d+$/, ""))) : (nameList ?? "*");
        const names = boundNames.replace(/\* as |#.*/g, "").match(/[\w$]+|\*/g) ?? [];
        const moduleSpecifier = normalizeSpecifier(family, module, path);
        const memberSpecifiers =
          QUALIFIED_IMPORT_FAMILIES.includes(family) && nameList
            ? names.map((name) => `${moduleSpecifier}/${name}`)
            : [];
        const aliases = [...boundNames.matchAll(/\b(\w+)(?: as |: )(\w+)/g)].map(
          ([, originalName = "", localName = ""]): [string, string] => [localName, originalName],
        );
        return {
          module,
          names,
          aliases,
          files: [moduleSpecifier, ...memberSpecifiers].flatMap((specifier) =>
            this.#resolveSpecifier(family, specifier, path),
          ),
        };
      });
  }

  #findModulesByName(family: LanguageFamily, name: string) {
    return this.#modulesByName.get(getModuleNameKey(family, name)) ?? [];
  }

  #resolveSpecifier(family: LanguageFamily, specifier: string, importerPath: string): string[] {
    const directory = posix.dirname(importerPath);
    const isRelative = /^\.\.?(\/|$)/.test(specifier);
    // Every suffix ends with this name, so most imports of external packages end here.
    const name = specifier.slice(specifier.lastIndexOf("/") + 1);
    if (!isRelative && /^\w+$/.test(name) && this.#findModulesByName(family, name).length === 0) return [];
    if (isRelative || (family !== "js" && family !== "go")) {
      const relativeMatches = this.#findFilesBySuffix(
        family,
        `/${posix.join(directory, specifier).replace(/\/$/, "")}`,
      );
      if (isRelative || relativeMatches.length > 0) return relativeMatches;
    }
    const segments = specifier.replace(/^[@~#$]\/?/, "").split("/");
    // A single-segment specifier is usually an external package, unless a file in a source root has that name.
    if (segments.length === 1 && specifier === segments[0] && family !== "c" && family !== "rust") {
      if (family === "js" || family === "go") return [];
      return ["/", "src/", "lib/"].flatMap((root) => this.#findFilesBySuffix(family, root + specifier));
    }
    // The leading segments may be a module prefix or an alias, which is not part of any file path.
    for (let skippedCount = 0; skippedCount < segments.length; skippedCount++) {
      const suffix = segments.slice(skippedCount).join("/");
      const roots = skippedCount > 0 && skippedCount === segments.length - 1 ? ["/", "src/"] : [""];
      const files = roots.flatMap((root) => this.#findFilesBySuffix(family, root + suffix));
      if (files.length > 0) return files;
    }
    return [];
  }

  /** A `suffix` that starts with a slash must match the whole path. */
  #findFilesBySuffix(family: LanguageFamily, suffix: string): string[] {
    const key = `${family} ${suffix}`;
    const files =
      this.#filesBySuffix.get(key) ??
      this.#findModulesByName(family, posix.basename(suffix))
        .filter(({ module }) => `//${module}`.endsWith(`/${suffix}`))
        .map(({ path }) => path);
    this.#filesBySuffix.set(key, files);
    return files;
  }
}

function getModuleNameKey(family: LanguageFamily | undefined, name: string): string {
  return `${family} ${name.replace(/[-_]/g, "").toLowerCase()}`;
}

/** Converts `module` to a slash-separated path, which starts with a dot if it is relative. */
function normalizeSpecifier(family: LanguageFamily, module: string, importerPath: string): string {
  if (family === "python") {
    const [, dots = "", rest = ""] = /^(\.*)(.*)$/.exec(module) ?? [];
    return (dots ? `./${"../".repeat(dots.length - 1)}` : "") + rest.replaceAll(".", "/");
  }
  if (family === "java") return module.replaceAll(".", "/");
  if (family !== "rust")
    return module
      .replaceAll("\\", "/")
      .replace(SOURCE_EXTENSION_PATTERN, "")
      .replace(/\/index$/, "");
  const currentModule = `./${posix.relative(posix.dirname(importerPath), getModulePath(importerPath))}`;
  return module
    .replaceAll("::", "/")
    .replace(/^crate\b/, "src")
    .replace(/^self\b/, currentModule)
    .replace(/^super\b/, `${currentModule}/..`)
    .replace(/\bsuper\b/g, "..");
}
