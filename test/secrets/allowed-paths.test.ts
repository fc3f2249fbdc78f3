import { expect, test } from "bun:test";
import { createScriptedExecutor, MergeRequestFixture } from "../support/merge-request-fixture.ts";
import { generateGitHubToken, generatePrivateKey } from "./fake-secrets.ts";

const POLICY = { ".assize.yml": "allow_secrets: [testdata/]\n" };
const PRIVATE_KEY = generatePrivateKey();

function listSecretFiles({ findings }) {
  return findings.flatMap(({ reviewer, file }) => (reviewer === "secrets" ? file : [])).sort();
}

test("a secret in an allowed path is masked and not reported, in the diff and in earlier commits", async () => {
  const [removedToken, otherToken] = [generateGitHubToken("removed"), generateGitHubToken("other")];
  using fixture = new MergeRequestFixture(
    { "testdata/server.pem": PRIVATE_KEY, "testdata/old.txt": removedToken },
    POLICY,
  );
  fixture.mr.commit({ "testdata/old.txt": null, "a.ts": `login("${otherToken}");\n` });
  let modelInput = "";
  const review = await fixture.runReview({
    async executeAgents(inputs, work) {
      modelInput = JSON.stringify([inputs.change.files, await inputs.change.head.read("testdata/server.pem")]);
      const findings = [{ severity: "warning", quote: "login(", explanation: `It was ${removedToken}.` }];
      return createScriptedExecutor({ findings })(inputs, work);
    },
  });
  expect(listSecretFiles(review)).toEqual(["a.ts"]);
  expect(review.findings.map(({ explanation }) => explanation)).toContain("It was [MASKED].");
  expect(modelInput).toContain("[MASKED]");
  expect(modelInput).not.toContain(PRIVATE_KEY.split("\n")[1]);
});

test("only the trusted branch allows a path, unless the operator locks the list", async () => {
  using fixture = new MergeRequestFixture({ "testdata/server.pem": PRIVATE_KEY, ...POLICY });
  expect(listSecretFiles(await fixture.runReview())).toEqual(["testdata/server.pem"]);

  fixture.rebaseOntoNewCommit(POLICY);
  expect(await fixture.runReview()).toMatchObject({ exitCode: 0, findings: [] });
  expect(await fixture.runReview({ config: { locked: ["allow_secrets"] } })).toMatchObject({
    exitCode: 1,
    notices: [expect.stringContaining("sets allow_secrets, which the operator has locked")],
  });
});

test("an allowed secret is reported when it is moved or copied out, or was first committed elsewhere", async () => {
  const [copiedToken, movedInToken] = [generateGitHubToken("copied"), generateGitHubToken("moved in")];
  using fixture = new MergeRequestFixture(
    { "old.ts": `login("${movedInToken}");\n` },
    { ...POLICY, "testdata/server.pem": PRIVATE_KEY, "testdata/token.txt": copiedToken },
  );
  fixture.mr.commit({
    "old.ts": null,
    "testdata/new.txt": movedInToken,
    "testdata/server.pem": null,
    "deploy/server.pem": PRIVATE_KEY,
    "a.ts": `connect("${copiedToken}");\n`,
  });
  expect(listSecretFiles(await fixture.runReview())).toEqual(["a.ts", "deploy/server.pem", "old.ts"]);
});
