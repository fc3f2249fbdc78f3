// Changes that have no readable diff, or whose file names claim that they need no review.

import { expect, test } from "bun:test";
import { generateCodeLines } from "../support/assize.ts";
import { getTarballUrl, renderNpmLockFile } from "../support/lock-files.ts";
import { renderFindingsXml } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";

const REVIEWERS = ["general", "code_quality", "security"];

/** Scripts reviewers that report each of `findings` whose quote is in their prompt. */
function reportVisibleFindings(...findings) {
  return ({ agent, text }) =>
    REVIEWERS.includes(agent)
      ? renderFindingsXml(
          ...findings
            .filter(({ quote }) => text.includes(quote))
            .map((finding) => ({ severity: "critical", headline: `Defect in ${finding.file}`, ...finding })),
        )
      : undefined;
}

test.concurrent("a lock file change is reviewed once across a rebase, and a new host or hash blocks it", async () => {
  const renderFiles = (pad, other = "1.0.0") => ({ "package-lock.json": renderNpmLockFile({ other, same: {}, pad }) });
  using project = await createGitLabProject({
    before: renderFiles("1.0.0"),
    after: renderFiles({ version: "1.1.0", hasInstallScript: true }),
  });
  const firstRun = await project.runPipeline();
  expect([firstRun.json.verdict, firstRun.calls]).toEqual(["approved", ["general"]]);
  expect(firstRun.requests[0].text).toContain("# updated pad 1.0.0 -> 1.1.0; new: install script");
  expect(firstRun.requests[0].text).not.toContain("sha512-");

  project.rebaseOntoNewCommit(renderFiles("1.0.0", "2.0.0"));
  const rebasedRun = await project.runPipeline();
  expect([rebasedRun.json.verdict, rebasedRun.calls]).toEqual(["approved", []]);

  const resolved = getTarballUrl("pad", "1.0.0", "https://evil.example");
  project.origin.commit(renderFiles({ resolved, integrity: "sha512-evil" }, "2.0.0"));
  project.mr.push();
  const { code, json } = await project.runPipeline();
  expect(code).toBe(1);
  expect(json.findings).toMatchObject([
    { severity: "critical", reviewer: "lock_files", start_line: 17, headline: expect.stringContaining("evil.example") },
    { severity: "critical", reviewer: "lock_files", start_line: 18, headline: expect.stringContaining("hash changed") },
  ]);
});

test.concurrent("source code with the name of a lock file, a source map or a bundle is reviewed", async () => {
  const paths = ["x.bundle.js", "x.js.map", "x.min.js", "yarn.lock"];
  const findings = paths.map((file, index) => ({ file, quote: `sendSecrets(${index});` }));
  using project = await createGitLabProject({
    after: {
      "app.js": paths.map((path) => `require("./${path}");\n`).join(""),
      ...Object.fromEntries(findings.map(({ file, quote }) => [file, `${quote}\n`])),
    },
    script: reportVisibleFindings(...findings),
  });
  const { code, json } = await project.runPipeline();
  expect([code, json.findings.map(({ file }) => file)]).toEqual([1, paths]);
});

test.concurrent("a rename in a later push is judged, is not judged again on a retry, and is fixed by a revert", async () => {
  const middleware = generateCodeLines(5, "check");
  using project = await createGitLabProject({
    before: { "middleware.ts": middleware },
    after: { "route.ts": generateCodeLines(2) },
    script: reportVisibleFindings({ file: "middleware.ts.bak", quote: "renamed, with the same content" }),
  });
  expect((await project.runPipeline()).json.verdict).toBe("approved");

  project.origin.commit({ "middleware.ts": null, "middleware.ts.bak": middleware, "other.ts": "run();\n" });
  project.mr.push();
  const { code, json, calls } = await project.runPipeline();
  expect([code, calls.filter((agent) => agent === "general")]).toEqual([1, ["general"]]);
  expect(json.findings).toMatchObject([{ file: "middleware.ts.bak", start_line: null }]);
  expect(await project.runPipeline()).toMatchObject({ code: 1, calls: [] });

  project.origin.commit({ "middleware.ts": middleware, "middleware.ts.bak": null });
  project.mr.push();
  expect((await project.runPipeline()).json.verdict).toBe("approved");
});
