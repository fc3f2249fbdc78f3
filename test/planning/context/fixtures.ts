import { buildContextPacks } from "../../../src/planning/context/pack.ts";
import { createChangeView, type FileContents } from "../../support/repo.ts";

/** Builds the context pack for the change from `before` to `after`, treated as a single unit. */
export async function buildSingleUnitPack(before: FileContents, after: FileContents, maxTokens = 4_000) {
  const view = await createChangeView(before, after);
  const [pack] = await buildContextPacks([view.files.map((file) => ({ file, hunks: file.hunks }))], view, maxTokens);
  return pack.excerpts;
}
