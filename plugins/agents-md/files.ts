import { type ChangedFile, globMatcher } from "assize/plugin";

export const isInstructionFile = createCaseInsensitiveMatcher([
  "{agents,claude,gemini,agent_reviewer}.md",
  "/review.md",
  ".github/copilot-instructions.md",
]);

const isToolFile = createCaseInsensitiveMatcher([
  "{package,deno,composer,turbo,nx,lerna,biome}.{json,jsonc}",
  "{tsconfig.json,pnpm-workspace.yaml,bunfig.toml,.mocharc*,.eslintrc*,karma.conf.*}",
  "{vite,vitest,jest,playwright,cypress,webpack,rollup,esbuild,babel,eslint}.config.*",
  "{pyproject.toml,setup.py,setup.cfg,tox.ini,pytest.ini,noxfile.py,pipfile,ruff.toml}",
  "{go.mod,go.work,.golangci.*,cargo.toml,rust-toolchain,rust-toolchain.toml}",
  "{pom.xml,build.sbt,mix.exs,package.swift,pubspec.yaml}",
  "{build,settings}.{gradle,gradle.kts}",
  "{*.csproj,*.sln,*.slnx,global.json,directory.build.props}",
  "{gemfile,rakefile,.rspec,phpunit.xml,phpunit.xml.dist}",
  "{makefile,gnumakefile,justfile,taskfile.yml,taskfile.yaml,cmakelists.txt,meson.build,configure.ac}",
  "{*.bazel,.bazelrc,.nvmrc,.python-version,.tool-versions,mise.toml,flake.nix,.pre-commit-config.yaml}",
]);

/** Matches files that state the toolchain versions or the variables that a developer needs. */
export const isPrerequisiteFile = createCaseInsensitiveMatcher([
  "{.nvmrc,.python-version,.tool-versions,mise.toml,rust-toolchain,rust-toolchain.toml,global.json}",
  ".env.{example,sample,template}",
]);

const isLockFile = createCaseInsensitiveMatcher(["*.{lock,lockb}", "{package-lock.json,pnpm-lock.yaml}"]);

/** Matches files that define how a project is run, other than build and test tool configuration. */
export const isSetupFile = createCaseInsensitiveMatcher([
  "{.gitlab-ci.yml,jenkinsfile,dockerfile,contributing.md}",
  ".github/workflows/*",
  "{compose,docker-compose}.{yml,yaml}",
  ".env.{example,sample,template}",
  "/scripts/*",
]);

/** A lock file changes with every upgrade, so it counts only if added, deleted or renamed (a new package manager). */
export function isToolingChange({ path, oldPath, status }: ChangedFile): boolean {
  return isToolFile(path) || isToolFile(oldPath) || (isLockFile(path) && status !== "modified");
}

function createCaseInsensitiveMatcher(globs: string[]): (path: string) => boolean {
  const matchesGlob = globMatcher(globs);
  return (path) => matchesGlob(path.toLowerCase());
}
