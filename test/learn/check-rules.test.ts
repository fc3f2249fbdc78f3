import { expect, test } from "bun:test";
import { checkRuleCandidates } from "../../src/learn/check-rules.ts";
import { parseRuleCandidates } from "../../src/learn/request-rules.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { generateGitHubToken } from "../secrets/fake-secrets.ts";

function checkCandidates(...candidates) {
  return checkRuleCandidates(
    candidates.map((candidate) => ({ check: "Close each file.", files: [], threads: [1, 3], ...candidate })),
    {
      feedback: [7, 7, 8].map((mergeRequestNumber, index) => ({ mergeRequestNumber, url: `url-${index + 1}` })),
      existingRules: [{ files: ["**"], check: "Every HTTP request sets a timeout." }],
      paths: ["src/a.ts"],
      masker: new Masker(),
    },
  );
}

test.each([
  [{ threads: [1, 2] }, "two merge requests"],
  [{ threads: [1, 0, -1, 4, Number.NaN] }, "two merge requests"],
  [{ check: "every http request sets a time-out" }, "already a rule"],
  [{ check: " " }, "empty"],
  [{ check: `Use ${generateGitHubToken("rule")}.` }, "a secret"],
  [{ files: ["lib/**"] }, "match no file"],
])("%j is rejected", async (candidate, reason) => {
  expect(await checkCandidates(candidate)).toMatchObject({
    rules: [],
    rejections: [{ reason: expect.stringContaining(reason) }],
  });
});

test("a rule is one visible line, links only to real threads, and is proposed once", async () => {
  const { rules } = await checkCandidates(
    { check: "Close\n each\u{E0041}\u202E file.\x1b[0m", threads: [3, 9, 1, 1] },
    {},
  );
  expect(rules).toMatchObject([
    { check: "Close each file.", files: ["**"], threads: [{ url: "url-1" }, { url: "url-3" }] },
  ]);
});

test("a response is parsed inside prose, and an invalid one is not an empty list", () => {
  const json = '{ "rules": [{"check": "Use a[0]}.", "files": "src/", "threads": ["1", 2]}] }';
  expect(parseRuleCandidates(`Not {"rules": []} but:\n\`\`\`json\n${json}\n\`\`\`\nSee {x}.`)).toEqual([
    { check: "Use a[0]}.", files: ["src/"], threads: [1, 2] },
  ]);
  for (const text of ["Nothing recurs.", json.slice(0, -3), '{"rules": [{"threads": [1]}]}'])
    expect(parseRuleCandidates(text)).toBeUndefined();
});
