import { expect, test } from "bun:test";
import { parseAllDocuments } from "yaml";
import { evaluateExpression } from "../../plugins/gitlab/ci-expression.ts";
import { planInstallation } from "../../plugins/gitlab/install.ts";

const INCLUDE_ENTRY = { component: "$CI_SERVER_FQDN/group/assize/review@main" };
const BUILD_JOB = "build:\n  script: make # the usual\n";

function planCiFileEdit(text: string | undefined, source = {}, files = {}) {
  const read = (path: string) => (path === ".gitlab-ci.yml" ? text : files[path]);
  const checkout = { remote: { hostname: "git.example.com", path: "group/sub/app" }, read, list: () => [] };
  return planInstallation({ env: {}, checkout, source });
}

const parseLastDocument = (text: string) =>
  parseAllDocuments(text, { merge: true, uniqueKeys: false, logLevel: "error" }).at(-1)?.toJS();

const CI_FILES = {
  "no include": [`# About\n${BUILD_JOB}# The end\n`, []],
  "no trailing newline": [BUILD_JOB.trimEnd(), []],
  "a block scalar at the end": ["build:\n  script: |\n    make", []],
  "only comments": ["# Nothing yet\n", []],
  "a spec header": [`spec:\n  inputs:\n    a:\n---\n${BUILD_JOB}`, []],
  "an end marker": [`${BUILD_JOB}...\n`, []],
  "anchors and references": [
    `.base: &base\n  script: [make]\n.more: &more {tags: [a]}\nbuild:\n  <<: *base\n  <<: *more\n  after_script:\n    - !reference [.base, script]\n`,
    [],
  ],
  "an empty include": [`include: # later\n${BUILD_JOB}`, []],
  "a string": [`include: 'a.yml' # why\n${BUILD_JOB}`, ["a.yml"]],
  "a string on the next line": [`include:\n    a.yml\n${BUILD_JOB}`, ["a.yml"]],
  "a map": [
    `include:\n  # why\n  project: a/b # this\n  file:\n    - c.yml\n\n# Jobs\n${BUILD_JOB}`,
    [{ project: "a/b", file: ["c.yml"] }],
  ],
  "a flow map": [`include: { local: a.yml }\n${BUILD_JOB}`, [{ local: "a.yml" }]],
  "a list": [`${BUILD_JOB}include:\n  - a.yml\n  # why\n  - local: b.yml # this`, ["a.yml", { local: "b.yml" }]],
  "an unindented list": [
    `include:\n- local: a.yml\n  inputs:\n    b: |\n      c\n${BUILD_JOB}`,
    [{ local: "a.yml", inputs: { b: "c\n" } }],
  ],
  "a flow list": [`include: [\n  a.yml, # why\n]\n${BUILD_JOB}`, ["a.yml"]],
  "an empty list": [`include: []\n${BUILD_JOB}`, []],
};

test.each(Object.keys(CI_FILES))("adds the include to a pipeline with %s and preserves its content", (name) => {
  const [originalText, existingIncludes] = CI_FILES[name];
  for (const before of [originalText, `\uFEFF${originalText.replaceAll("\n", "\r\n")}`]) {
    const { text } = planCiFileEdit(before);
    const { include, ...rest } = parseLastDocument(text);
    expect(include).toEqual([...existingIncludes, expect.objectContaining(INCLUDE_ENTRY)]);
    expect(rest).toEqual({ ...parseLastDocument(before), include: undefined });
    for (const word of before.slice(1).split(/\s+/)) expect(text).toContain(word.replace("[]", "").replace(/,$/, ""));
    expect(text.lastIndexOf("\uFEFF")).toBe(before.lastIndexOf("\uFEFF"));
    expect(text).not.toMatch(before === originalText ? /\r/ : /[^\r]\n|\r[^\n]/);
    expect(planCiFileEdit(text).text).toBe(text);
  }
});

test.each([
  "build: [unclosed\n",
  "- a list\n",
  `.all: &all [a.yml]\ninclude: *all\n${BUILD_JOB}`,
  `include: &all\n  - a.yml\nchild:\n  trigger:\n    include: *all\n`,
  "include: !reference [.all, files]\n",
  '{ "build": { "script": "make" } }\n',
])("returns manual instructions for a file that cannot be edited safely: %j", (before) => {
  const { text, byHand } = planCiFileEdit(before);
  expect(text).toBeUndefined();
  expect(parseLastDocument(byHand.slice(byHand.indexOf("\n")))).toMatchObject({ include: [INCLUDE_ENTRY] });
});

const JOIN_INPUTS = { pipelines: "all", stage: ".post" };
const SWITCH_WORKFLOW = `workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - { if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS, when: never }
    - if: $CI_COMMIT_BRANCH
`;
const INCLUDED_FILES = { "ci/tests.yml": "unit: { script: make, only: [merge_requests, main] }\n" };

test.each([
  ["no jobs", "", undefined],
  ["a job without rules", BUILD_JOB, JOIN_INPUTS],
  ["a job for branches", `${BUILD_JOB}  only: [branches]\n`, JOIN_INPUTS],
  ["a job that excludes tags", `${BUILD_JOB}  except: [tags]\n`, JOIN_INPUTS],
  ["a workflow for branches", `workflow: { rules: [{ if: $CI_COMMIT_BRANCH }] }\n${BUILD_JOB}`, JOIN_INPUTS],
  ["jobs in both pipelines", `${BUILD_JOB}lint: { script: lint, only: [merge_requests] }\n`, JOIN_INPUTS],
  ["a remote include", "include: { template: Jobs/SAST.gitlab-ci.yml }\n", JOIN_INPUTS],
  ["a local include for merge requests", "include: /ci/tests.yml\n", undefined],
  ["a workflow that switches pipelines", SWITCH_WORKFLOW + BUILD_JOB, undefined],
  ["a job for the default branch", `${BUILD_JOB}  stage: deploy\n  only: [master]\n`, { stage: "deploy" }],
  [
    "inherited and referenced rules",
    `stages: [lint, ship, .post]\n.mr: { rules: [{ if: $CI_MERGE_REQUEST_IID }] }\n.job: { stage: lint, rules: [!reference [.mr, rules]] }\n${BUILD_JOB}  extends: .job\n`,
    { stage: "lint" },
  ],
  [
    "a workflow for branches, and no job for feature branches",
    `workflow: { rules: [{ if: $CI_COMMIT_BRANCH }] }\n${BUILD_JOB}  only: [tags]\n`,
    { pipelines: "all" },
  ],
])("with %s, only the include is added, with the inputs that fit", (_name, before, expectedInputs) => {
  const { text, steps } = planCiFileEdit(before, {}, INCLUDED_FILES);
  const { include, ...rest } = parseLastDocument(text);
  expect(include.at(-1).inputs).toEqual(expectedInputs);
  expect(rest).toEqual({ ...parseLastDocument(before), include: undefined });
  expect(steps[0]).toStartWith("Push a copy");
});

const DEFAULT_BRANCH_WORKFLOW = "workflow:\n  rules:\n  - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH\n";

test("allows merge request pipelines in a workflow that excludes feature branches, and keeps other jobs out", () => {
  const before = `${DEFAULT_BRANCH_WORKFLOW}plain:
  # A comment
  script: deploy
variable: { script: deploy, rules: [{ if: $DEPLOY }] }
excepted: { script: deploy, except: [tags] }
tag: { script: deploy, rules: [{ if: $CI_COMMIT_TAG }] }
named: { script: deploy, only: [main] }
`;
  const { text } = planCiFileEdit(before);
  const rule = { if: '$CI_PIPELINE_SOURCE == "merge_request_event"' };
  expect(parseLastDocument(text)).toEqual({
    ...parseLastDocument(before),
    include: [INCLUDE_ENTRY],
    workflow: { rules: [rule, { if: "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH" }] },
    plain: { script: "deploy", except: ["merge_requests"] },
    variable: { script: "deploy", rules: [{ ...rule, when: "never" }, { if: "$DEPLOY" }] },
    excepted: { script: "deploy", except: ["merge_requests", "tags"] },
  });
  expect(text).toContain("# A comment");
});

test.each([
  "include: { template: Jobs/Deploy.gitlab-ci.yml }\n",
  "include: ci/tests.yml\n",
  ".base: { rules: [{ if: $DEPLOY }] }\ndeploy: { extends: .base, script: deploy }\n",
])("leaves such a workflow to the user if a job cannot be edited: %j", (jobs) => {
  const { text, steps } = planCiFileEdit(DEFAULT_BRANCH_WORKFLOW + jobs, {}, INCLUDED_FILES);
  expect(text).toStartWith(DEFAULT_BRANCH_WORKFLOW);
  expect(steps[0]).toContain("workflow:rules");
});

test.each([
  ["$A", true],
  ["$EMPTY || $UNSET", false],
  ['$UNSET == null && $EMPTY != null && $EMPTY == ""', true],
  ["$A == 'a/b' || $UNSET && $EMPTY", true],
  ["($A == 'a/b' || $UNSET) && $EMPTY", false],
  ["$A =~ /^A\\/B$/i && $A !~ /&&|c/", true],
  ["$A =~ $PATTERN && !$UNSET", true],
  ["$A =~ /(/", false],
])("evaluates the expression %s as %p", (expression, expected) => {
  expect(evaluateExpression(expression, { A: "a/b", EMPTY: "", PATTERN: "/^a/" })).toBe(expected);
});

test("the include uses the project and ref from --source", () => {
  const { text } = planCiFileEdit(undefined, { project: "platform/reviewer", ref: "1.0" });
  expect(parseLastDocument(text).include).toEqual([
    {
      component: "$CI_SERVER_FQDN/platform/reviewer/review@1.0",
      inputs: { source: "$CI_SERVER_URL/platform/reviewer.git", ref: "1.0" },
    },
  ]);
  expect(planCiFileEdit(text).text).toBe(text);
});

test("recognizes a manually written include", () => {
  const before = "include: [{ project: tools/assize, file: templates/review.yml }]\n";
  expect(planCiFileEdit(before).text).toBe(before);
  expect(planCiFileEdit("include: [{ component: $CI_SERVER_FQDN/apps/deploy/review@1 }]\n").text).toContain(
    INCLUDE_ENTRY.component,
  );
});
