// Keeps one merge request with the proposed rules.

import { runGit } from "../git/command.ts";
import type { Repository } from "../git/repository.ts";
import type { HostedProject } from "../host/project.ts";
import { renderCodeLink, renderInlineCode, sanitizeInlineMarkdown } from "../report/safe-markdown.ts";
import { UsageError } from "../util/errors.ts";
import { computeShortHash } from "../util/hash.ts";
import { joinParagraphs } from "../util/text.ts";
import type { ProposedRule } from "./check-rules.ts";
import { type ConfigFile, readConfigFile } from "./config-file.ts";

export const PROPOSAL_BRANCH = "assize-learn";
const PROPOSAL_TITLE = "Add review rules proposed by Assize";

export interface Proposal {
  /** The tip of the default branch, and its config file. */
  parent: string;
  file: ConfigFile;
  editedText: string;
  rules: ProposedRule[];
}

export interface PublishedProposal {
  /** `edited`: a person has changed the branch, so it was not overwritten. */
  outcome: "opened" | "updated" | "unchanged" | "edited";
  url: string;
}

export async function publishProposal(
  project: HostedProject,
  repository: Repository,
  { parent, file, editedText, rules }: Proposal,
): Promise<PublishedProposal> {
  const [tip, mergeRequests] = await Promise.all([
    project.fetchBranch(PROPOSAL_BRANCH),
    project.listBranchMergeRequests(PROPOSAL_BRANCH),
  ]);
  const openMergeRequest = mergeRequests.find(({ isOpen }) => isOpen);
  const generatedText = tip && (await readGeneratedText(repository, tip));
  if (tip && generatedText === undefined) {
    if (openMergeRequest) return { outcome: "edited", url: openMergeRequest.url };
    // A merged or closed merge request keeps its commits.
    if (!mergeRequests.some(({ head }) => head === tip))
      throw new UsageError(
        `The branch ${PROPOSAL_BRANCH} has commits that assize learn did not write. Rename or delete that branch.`,
      );
  }

  const hasSameText = openMergeRequest !== undefined && generatedText === editedText;
  if (!hasSameText)
    await project.replaceBranch({
      branch: PROPOSAL_BRANCH,
      hasBranch: tip !== undefined,
      parent,
      message: joinParagraphs(PROPOSAL_TITLE, formatDigestTrailer(editedText)),
      path: file.path,
      hasFile: file.text !== undefined,
      text: editedText,
    });
  const description = renderDescription(rules);
  if (!openMergeRequest) {
    const url = await project.openMergeRequest({ branch: PROPOSAL_BRANCH, title: PROPOSAL_TITLE, description });
    return { outcome: "opened", url };
  }
  if (openMergeRequest.description !== description)
    await project.updateDescription(openMergeRequest.number, description);
  return { outcome: hasSameText ? "unchanged" : "updated", url: openMergeRequest.url };
}

/** An amended commit keeps its message, so the trailer identifies the content and not only the author. */
function formatDigestTrailer(text: string): string {
  return `Assize-Digest: ${computeShortHash(16, text)}`;
}

/** Returns the config file of `commit`, or undefined unless it is exactly what this command committed. */
async function readGeneratedText(repository: Repository, commit: string): Promise<string | undefined> {
  const { text = "" } = await readConfigFile(repository, commit);
  const commitObject = await runGit(["cat-file", "commit", commit], repository.options);
  return commitObject.includes(formatDigestTrailer(text)) ? text : undefined;
}

function renderDescription(rules: ProposedRule[]): string {
  const ruleSections = rules.map(({ check, files, threads }, index) => {
    const links = threads.map(({ mergeRequestNumber, isDismissal, url }) =>
      renderCodeLink(`${isDismissal ? "dismissal" : "comment"} in merge request ${mergeRequestNumber}`, url),
    );
    return joinParagraphs(
      `**Rule ${index + 1}.** ${sanitizeInlineMarkdown(check)}`,
      `- Files: ${files.join() === "**" ? "all" : files.map(renderInlineCode).join(", ")}\n- Threads: ${links.join(", ")}`,
    );
  });
  return joinParagraphs(
    "A model wrote these rules from points that recur in merged merge requests. Check each against its threads, and edit or delete any that is wrong. None applies until this is merged.",
    ...ruleSections,
    "`assize learn --open-mr` updates this merge request until someone else changes its branch.",
  );
}
