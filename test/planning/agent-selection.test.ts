import { expect, test } from "bun:test";
import { loadChange } from "../../src/change/load.ts";
import { DEFAULT_CONFIG } from "../../src/config/schema.ts";
import { createSnapshot } from "../../src/git/snapshot.ts";
import { listReviewerCandidates, selectAgents } from "../../src/planning/agent-selection.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { createFeatureBranchRepo, generateCodeLines } from "../support/assize.ts";

async function selectReviewers(files, { before = undefined, config = {}, scope = {}, pluginReviewers = [] } = {}) {
  const repo = createFeatureBranchRepo(files, before);
  const { repository } = await repo.openWorkspace();
  const [base, head] = ["main", "feature"].map((ref) => repo.git("rev-parse", ref));
  const policy = createSnapshot(repository, base);
  const { change } = await loadChange({ repository, base, head, policy }, DEFAULT_CONFIG, new Masker());
  const sources = {
    change,
    policy,
    registry: { reviewers: pluginReviewers, promptSections: [] },
    config: { ...DEFAULT_CONFIG, ...config },
    scope,
  };
  const { reviewers, reasons } = await selectAgents(await listReviewerCandidates(sources), sources);
  return {
    names: reviewers.map(({ name }) => name),
    files: Object.fromEntries(reviewers.map(({ name, files }) => [name, files])),
    reasons: Object.fromEntries(reasons),
  };
}

const REQUIRED = ["code_quality", "security"];
const [LITE, FULL] = [11, 101].map((count) => ({ "a.ts": generateCodeLines(count) }));
const QUERY_LOOP = { "load.ts": "for (const id of ids) {\n  await load(id);\n}\n" };

test.each([
  ["a trivial change", { "a.ts": generateCodeLines(1), "CHANGELOG.md": "a\n" }, {}, ["general"]],
  ["a trivial change with thorough", { "a.ts": "a\n" }, { config: { thorough: true } }, ["general"]],
  ["a lite change", { ...LITE, ...QUERY_LOOP, "package.json": '{"name": "a"}\n' }, {}, REQUIRED],
  ["a new version", { ...LITE, "package.json": '{\n  "version": "2.0.0"\n}\n' }, {}, [...REQUIRED, "release"]],
  ["a full change", FULL, {}, REQUIRED],
  ["--tier full", FULL, { scope: { tier: "full" } }, [...REQUIRED, "performance", "documentation"]],
  ["thorough", LITE, { config: { thorough: true } }, [...REQUIRED, "performance", "documentation"]],
  [
    "enabled: true",
    LITE,
    { config: { reviewers: { performance: { enabled: true }, general: { enabled: true } } } },
    [...REQUIRED, "performance"],
  ],
  [
    "enabled: false with thorough",
    LITE,
    { config: { thorough: true, reviewers: { performance: { enabled: false } } } },
    [...REQUIRED, "documentation"],
  ],
  ["--profile security with --tier full", FULL, { scope: { tier: "full", profile: "security" } }, ["security"]],
])("selects the built-in reviewers for %s", async (_, files, options, expectedNames) => {
  expect((await selectReviewers(files, options)).names).toEqual(expectedNames);
});

test("an optional reviewer gets only the files with a signal, and every reviewer has a reason", async () => {
  const { files, reasons } = await selectReviewers(
    { ...FULL, ...QUERY_LOOP, "docs/use.md": "Use it.\n" },
    {
      before: { ".assize/reviewers/sql.md": "---\nfiles: ['*.sql']\n---\nCheck SQL.\n" },
      config: { reviewers: { release: { enabled: false } } },
      pluginReviewers: [{ name: "custom", modelClass: "light", prompt: "Check.", files: ["a.ts"] }],
    },
  );
  expect(files).toMatchObject({
    security: ["a.ts", "docs/use.md", "load.ts"],
    performance: ["load.ts"],
    documentation: ["docs/use.md"],
  });
  expect(reasons).toEqual({
    general: "not used on the full tier",
    code_quality: "required on the full tier",
    security: "required on the full tier",
    performance: "load.ts has I/O or an await in a loop, at line 2",
    documentation: "docs/use.md is documentation",
    release: "reviewers.release.enabled is false",
    custom: "its plugin selected 1 file",
    sql: "no changed file matches *.sql",
  });
});
