import { expect, test } from "bun:test";
import { renderIntentSection } from "../../src/prompts/brief.ts";

const renderCommits = (commits: string[]) =>
  renderIntentSection({ title: "", description: "", commits, issues: [] }, 1);

test("a long commit message gets the part of the total limit that the others do not use", () => {
  expect(renderCommits(["Fix", "x".repeat(3900)])).toContain(`- Fix\n- ${"x".repeat(3900)}\n</`);
});

test("each of many long commit messages gets an equal share", () => {
  const text = renderCommits(Array(20).fill("x".repeat(1000)));
  expect(text.match(/^- x{200}\n\[800 more characters/gm)).toHaveLength(20);
});
