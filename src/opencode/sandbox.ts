import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Environment } from "../util/environment.ts";

const INHERITED_VARIABLE_PATTERN = /^((https?|all|no)_proxy|SSL_CERT_DIR)$/i;
/** Passed as absolute paths, because the subprocess has a different working directory. */
const CERTIFICATE_FILE_VARIABLES = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];
const DISABLED_FEATURES = [
  "PROJECT_CONFIG",
  "MODELS_FETCH",
  "AUTOUPDATE",
  "LSP_DOWNLOAD",
  "DEFAULT_PLUGINS",
  "CLAUDE_CODE",
  "EXTERNAL_SKILLS",
  "FFF",
];

/**
 * Most of OpenCode's code runs too briefly to repay its compilation. These options disable the top JIT tier and raise
 * the execution counts at which a function enters the other two.
 */
const JIT_VARIABLES = {
  BUN_JSC_useFTLJIT: "0",
  BUN_JSC_thresholdForJITAfterWarmUp: "2000",
  BUN_JSC_thresholdForOptimizeAfterWarmUp: "20000",
  BUN_JSC_thresholdForOptimizeAfterLongWarmUp: "20000",
  BUN_JSC_thresholdForOptimizeSoon: "20000",
};

/** These files prevent OpenCode from downloading anything at startup and from searching parent directories. */
const SANDBOX_FILES = {
  // Without a repository here, OpenCode would search parent directories and run any plugin in them.
  "cwd/.git/HEAD": "ref: refs/heads/main\n",
  "cwd/.git/objects/.keep": "",
  "cwd/.git/refs/.keep": "",
  // An empty model catalog: loading the built-in one takes 1 s and 260 MB.
  "models.json": "{}",
  // With these two entries, OpenCode skips installing its plugin package.
  "config/opencode/node_modules/.keep": "",
  "config/opencode/package-lock.json": '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}',
  "cache/opencode/bin/rg": "#!/bin/sh\nexit 1\n",
  "home/.keep": "",
  "tmp/.keep": "",
};

/** Creates a private home for OpenCode in `directory`. Returns the subprocess's `cwd` and its complete `env`. */
export function createSandbox(
  directory: string,
  config: string,
  parentEnv: Environment,
  addedEnv: Record<string, string>,
) {
  for (const [name, text] of Object.entries({ ...SANDBOX_FILES, "opencode.json": config })) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text, { mode: 0o700 });
  }
  // OpenCode logs errors unmasked, and an MCP server's error can contain its URL or token.
  const logDirectory = join(directory, "data/opencode/log");
  mkdirSync(logDirectory, { recursive: true });
  rmSync(join(logDirectory, "opencode.log"), { force: true });
  symlinkSync(devNull, join(logDirectory, "opencode.log"));
  const env: Environment = {
    ...Object.fromEntries(Object.entries(parentEnv).filter(([name]) => INHERITED_VARIABLE_PATTERN.test(name))),
    ...Object.fromEntries(
      CERTIFICATE_FILE_VARIABLES.flatMap((name) => (parentEnv[name] ? [[name, resolve(parentEnv[name])]] : [])),
    ),
    ...addedEnv,
    PATH: parentEnv.PATH,
    HOME: join(directory, "home"),
    TMPDIR: join(directory, "tmp"),
    XDG_CONFIG_HOME: join(directory, "config"),
    XDG_DATA_HOME: join(directory, "data"),
    XDG_CACHE_HOME: join(directory, "cache"),
    XDG_STATE_HOME: join(directory, "state"),
    OPENCODE_CONFIG: join(directory, "opencode.json"),
    // With the real RAM size of a large machine, the garbage collector lets a long review grow to 1 GB.
    BUN_JSC_forceRAMSize: String(256 * 2 ** 20),
    ...JIT_VARIABLES,
    OPENCODE_DB: ":memory:",
    OPENCODE_MODELS_PATH: join(directory, "models.json"),
    OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER: "1",
    ...Object.fromEntries(DISABLED_FEATURES.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
  };
  return { cwd: join(directory, "cwd"), env };
}
