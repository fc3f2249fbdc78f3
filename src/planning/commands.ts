import type { Change, IdentifiedHunk } from "../change/change.ts";
import type { Config } from "../config/schema.ts";
import { serializeFindings } from "../findings/xml.ts";
import { hasAnyMarker, stripMarker } from "../history/markers.ts";
import { selectParticipantIds } from "../history/participants.ts";
import type { ReviewHistory } from "../history/record.ts";
import type { StoredFinding } from "../history/state.ts";
import { isModelCommand, type PendingCommand } from "../history/user-commands.ts";
import type { Comment } from "../host/host.ts";
import { createRuleRenderer } from "../prompts/guidance.ts";
import { readBuiltInPrompt } from "../prompts/library.ts";
import { renderSection } from "../prompts/sections.ts";
import { renderDiff, renderUnitPrompt } from "../prompts/unit-prompt.ts";
import type { CommandTask } from "../protocol/job.ts";
import { maskAndTruncate } from "../secrets/mask-comment.ts";
import type { Masker } from "../secrets/masker.ts";
import { joinParagraphs } from "../util/text.ts";
import { estimateTokens } from "../util/tokens.ts";
import type { PendingWork } from "./pending-work.ts";

const QUESTION_LIMITS = { characters: 3000, earlierCommentCount: 6, charactersPerComment: 1500, findingCount: 20 };
/** The token limit of the diff, as a fraction of `maxUnitTokens`. The model can read the rest with tools. */
const DIFF_TOKEN_FRACTION = 0.6;
/** An estimate for the tags around a file's diff. */
const SECTION_OVERHEAD_TOKENS = 30;

interface CommandSources {
  change: Change;
  masker: Masker;
  maxUnitTokens: number;
  rules: Config["rules"];
  /** The description and the outline of the change, as prompt sections. */
  promptPreamble: string;
}

/** Builds the prompt of each `ask` and `describe` command. */
export async function planCommandTasks(work: PendingWork, sources: CommandSources): Promise<CommandTask[]> {
  const { history, commands, earlierFindings } = work;
  if (!history) return [];
  return Promise.all(
    commands.filter(isModelCommand).map((command) =>
      command.name === "ask"
        ? planQuestion(command, history, earlierFindings, sources)
        : {
            name: "describe" as const,
            commentId: command.comment.id,
            prefix: renderChangePrompt(sources, () => false),
            prompt: renderSection("your_task", readBuiltInPrompt("describe")),
          },
    ),
  );
}

async function planQuestion(
  command: PendingCommand,
  history: ReviewHistory,
  earlierFindings: StoredFinding[],
  sources: CommandSources,
): Promise<CommandTask> {
  const { thread, comment } = command;
  const question = await maskAndTruncate(sources.masker, command.question, QUESTION_LIMITS.characters);
  const isThreadFinding = ({ id }: StoredFinding) =>
    history.record.findingThreads.get(id)?.some((findingThread) => findingThread.id === thread.id);
  const namedFindings = earlierFindings.filter((finding) => isThreadFinding(finding) || question.includes(finding.id));
  const findings = [...new Set([...namedFindings, ...earlierFindings.filter(({ status }) => status === "open")])].slice(
    0,
    QUESTION_LIMITS.findingCount,
  );
  const threadFinding = namedFindings.find(isThreadFinding);
  const isNamedPath = (path: string) =>
    path === thread.path ||
    question.includes(path.slice(path.lastIndexOf("/") + 1)) ||
    namedFindings.some(({ file }) => file === path);
  return {
    name: "ask",
    commentId: comment.id,
    prefix: renderChangePrompt(sources, isNamedPath),
    prompt: joinParagraphs(
      await renderEarlierComments(command, history, sources.masker),
      renderSection("user_question", question, { author: comment.author.username, on_file: thread.path }),
      renderSection(
        "your_task",
        joinParagraphs(
          readBuiltInPrompt("ask"),
          findings.length > 0 && `The findings of earlier runs:\n${serializeFindings(findings)}`,
          ...findings.map(({ id, status }) => status !== "open" && `The finding ${id} is ${status}.`),
          threadFinding && `The question is in the thread of the finding ${threadFinding.id}.`,
        ),
      ),
    ),
  };
}

async function renderEarlierComments(
  { thread, comment }: PendingCommand,
  { mergeRequest, record }: ReviewHistory,
  masker: Masker,
): Promise<string> {
  const comments = thread.comments.slice(0, thread.comments.indexOf(comment)).filter(({ isInternal }) => !isInternal);
  const participantIds = await selectParticipantIds(mergeRequest, comments);
  const isOwnComment = ({ author, body }: Comment) => record.isBotUser(author) && hasAnyMarker(body);
  const rows = comments
    .filter((earlier) => isOwnComment(earlier) || participantIds.has(earlier.author.id))
    .slice(-QUESTION_LIMITS.earlierCommentCount)
    .map(async (earlier) => {
      const text = await maskAndTruncate(masker, stripMarker(earlier.body), QUESTION_LIMITS.charactersPerComment);
      return `${isOwnComment(earlier) ? "you" : earlier.author.username}: ${JSON.stringify(text)}`;
    });
  return renderSection("thread_replies", (await Promise.all(rows)).join("\n"));
}

/** Includes the hunks that fit: those of the files that `isPreferred` selects, then each file's first, and so on. */
function renderChangePrompt(
  { change, maxUnitTokens, promptPreamble, rules }: CommandSources,
  isPreferred: (path: string) => boolean,
): string {
  const files = change.reviewable;
  const rankedHunks = files
    .flatMap(({ path, hunks }) => hunks.map((hunk, index) => ({ hunk, rank: isPreferred(path) ? -1 : index })))
    .sort((a, b) => a.rank - b.rank);
  const selectedHunks = new Set<IdentifiedHunk>();
  const guidance = renderSection("house_rules", createRuleRenderer(rules)(files.map(({ path }) => path)));
  let remainingTokens = maxUnitTokens * DIFF_TOKEN_FRACTION - estimateTokens(guidance);
  for (const { hunk } of rankedHunks) {
    const tokenCount = estimateTokens(renderDiff([hunk])) + SECTION_OVERHEAD_TOKENS;
    if (tokenCount > remainingTokens) continue;
    remainingTokens -= tokenCount;
    selectedHunks.add(hunk);
  }
  const parts = files
    .map(({ hunks }, file) => ({ file, hunks: hunks.filter((hunk) => selectedHunks.has(hunk)) }))
    .filter(({ hunks }) => hunks.length > 0);
  return renderUnitPrompt({ promptPreamble, files }, { parts, excerpts: [], guidance });
}
