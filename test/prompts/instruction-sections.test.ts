import { expect, test } from "bun:test";
import { createGuidanceRenderer } from "../../src/prompts/guidance.ts";

const PADDING = "Names are lowercase. ".repeat(7);
const COMMANDS = `\`\`\`sh\n# Not a heading\n${"make all\n".repeat(15)}\`\`\``.replace("Not a", "A false");
const SECTIONS = {
  "## Contents": "- [Style](#style)\n".repeat(8),
  "## Build commands": COMMANDS,
  "## Release process": `Every change must have a changelog entry.\n${COMMANDS}`,
  "## Setup": `Handlers register themselves at startup. ${PADDING}`,
  "## Python style": PADDING,
  "### Typing": PADDING,
  "### Models": `The TypeScript types have the same fields. ${PADDING}`,
  "## Rust bindings": PADDING,
  "## Frontend (`web/`)": PADDING,
  "## `db/`": `Other packages query through this one. ${PADDING}`,
  "## Input/output": PADDING,
  "## Style": PADDING.repeat(10),
};
const LONG_TEXT = `# Go guide\n\n${Object.entries(SECTIONS).flat().join("\n\n")}`;

async function renderGuidance(text: string, paths: string[]) {
  const files = { "AGENTS.md": text, "web/a.ts": "", "db/a.go": "" };
  const render = await createGuidanceRenderer({
    policy: { paths: async () => Object.keys(files), read: async (path) => files[path] },
    rules: [],
    knownFindings: [],
    masker: { maskAllSecrets: async (value) => value },
    maxTokens: 8000,
    onTruncate() {},
  });
  return render(paths);
}

test.each([
  [["api/a.go"], ["Contents", "Build commands", "Python style", "Typing", "Models", "Frontend (`web/`)"]],
  [["web/a.ts"], ["Contents", "Build commands", "Python style", "Typing"]],
  [
    ["web/a.ts", "api/a.py"],
    ["Contents", "Build commands"],
  ],
  [["Makefile"], ["Contents", "Frontend (`web/`)"]],
  [["AGENTS.md"], []],
])("for %j, omits and lists the sections %j", async (paths, expectedHeadings) => {
  const guidance = await renderGuidance(LONG_TEXT, paths);
  const omittedHeadings = Object.keys(SECTIONS).filter((heading) => !guidance.includes(`\n${heading}\n`));
  expect(omittedHeadings.map((heading) => heading.replace(/^#+ /, ""))).toEqual(expectedHeadings);
  expect(JSON.parse(`[${/read AGENTS.md if you need one: (.*)\]/.exec(guidance)?.[1] ?? ""}]`)).toEqual(
    expectedHeadings,
  );
});

test("a short file is sent whole", async () => {
  const text = `## Python style\n\n${PADDING}\n\n## Build\n\n${COMMANDS}`;
  expect(await renderGuidance(text, ["api/a.go"])).toContain(text);
});
