/** The parts of the summary comment about break glass and about failures that the author cannot fix. */

import { PERMANENT_FAILURE_MESSAGES } from "../models/failure.ts";
import { AUTHORIZED_ROLES_TEXT } from "./finding-markdown.ts";
import type { Review } from "./review.ts";
import { renderInlineCode, sanitizeInlineMarkdown } from "./safe-markdown.ts";

const ACCOUNT_REMEDIES = {
  bad_key:
    "**The model provider refused Assize's API key.** The change did not cause this. Whoever manages the CI secrets (a Maintainer, or the operator of Assize) must replace the key",
  exhausted:
    "**The model provider's account is out of credit or over its limit.** The change did not cause this. The account's owner (ask a Maintainer, or the operator of Assize) must add credit or raise the limit",
};

/** Returns one line per override, oldest first. Only the last can be in effect. */
export function renderOverrideLines({ overrides = [], verdict }: Review): string[] {
  return overrides.map(({ by, createdAt, head, reason }, index) => {
    const time = `${new Date(createdAt).toISOString().slice(0, 16).replace("T", " ")} UTC`;
    const commit = head ? ` for ${renderInlineCode(head.slice(0, 8))}` : "";
    const isLast = index === overrides.length - 1;
    const status = isLast && verdict !== "overridden" ? " It does not apply to the current diff." : "";
    const reasonText = reason ? `Reason: ${sanitizeInlineMarkdown(reason)}` : "";
    return `${renderInlineCode(by)} used break glass${commit} on ${time}.${status} ${reasonText}`.trimEnd();
  });
}

/** Returns "" unless an agent failed because of the provider account. */
export function renderAccountRemedy({ agents, exitCode }: Review, rerunHint: string): string {
  const kind = (["bad_key", "exhausted"] as const).find((candidate) =>
    agents.some(({ failure }) => failure?.includes(PERMANENT_FAILURE_MESSAGES[candidate])),
  );
  if (!kind) return "";
  const rerun = sanitizeInlineMarkdown(rerunHint);
  const workaround = ` To merge meanwhile, ${AUTHORIZED_ROLES_TEXT}, comments \`break glass\` and a reason. After either, ${rerun}.`;
  return `> ${ACCOUNT_REMEDIES[kind]}.${exitCode === 0 ? ` After that, ${rerun}.` : workaround}`;
}
