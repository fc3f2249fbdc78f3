import { Command, Option } from "commander";
import { stringifySafeJson } from "../report/plain-text.ts";
import { type ReviewPreview, renderPreview, renderPrompts, toPreviewJson } from "../report/preview.ts";
import { addChangeFlags, type ChangeFlags, createRunOptions, getLocalStateDirectory } from "./change-flags.ts";
import { masker } from "./masker.ts";
import { writeStdout } from "./output.ts";

interface PlanFlags extends ChangeFlags {
  format: "text" | "json";
  opencodeConfig?: boolean;
  prompts?: boolean;
}

const HELP_TEXT = `
Examples:
  assize plan --base main
  assize plan --opencode-config`;

export function createCommand(): Command {
  return addChangeFlags(
    new Command("plan").description("show what a review would read, with which models, at what cost; calls no model"),
  )
    .addOption(new Option("--format <format>", "the output format").choices(["text", "json"]).default("text"))
    .addOption(
      new Option("--opencode-config", "show the assembled opencode.json instead, with secrets masked").conflicts(
        "prompts",
      ),
    )
    .option("--prompts", "show what the coordinator and each unit's reviewers would be sent instead")
    .addHelpText("after", HELP_TEXT)
    .action(async (paths: string[], flags: PlanFlags) => {
      const [options, { previewReview }] = await Promise.all([
        createRunOptions("plan", { ...flags, paths }),
        import("../run/preview.ts"),
      ]);
      // An earlier review would leave `--prompts` nothing to show.
      const localStateDirectory = flags.prompts ? undefined : getLocalStateDirectory(options.env);
      const preview = await previewReview({ ...options, localStateDirectory });
      await writeStdout(masker.maskKnownSecrets(renderPlanOutput(preview, flags)));
    });
}

function renderPlanOutput(preview: ReviewPreview, { prompts, opencodeConfig, format }: PlanFlags): string {
  if (prompts) return renderPrompts(preview);
  if (opencodeConfig) return stringifySafeJson(preview.opencodeConfig);
  return format === "json" ? stringifySafeJson(toPreviewJson(preview)) : renderPreview(preview);
}
