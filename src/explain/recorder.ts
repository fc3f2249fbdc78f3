import type { Snapshot } from "../git/snapshot.ts";
import { EMPTY_STATE, type StoredState } from "../history/state.ts";
import type { PendingWork } from "../planning/pending-work.ts";
import type { ReviewPlan } from "../planning/plan.ts";
import { COORDINATOR_AGENT, VERIFIER_AGENT } from "../protocol/job.ts";
import type { JournalEntry } from "../protocol/journal.ts";
import type { Review } from "../report/review.ts";
import * as wording from "../report/wording.ts";
import type { ResultInputs } from "../result/run-result.ts";
import type { Masker } from "../secrets/masker.ts";
import { buildFileRecords, type GuidanceIndex, indexGuidance } from "./file-records.ts";
import { buildFindingRecords } from "./finding-records.ts";
import { maskTranscript } from "./mask-transcript.ts";
import { TaskLog } from "./task-log.ts";
import { TRANSCRIPT_TYPE, TRANSCRIPT_VERSION, type Transcript } from "./transcript.ts";

const REUSE_NOTE = "The conversations are those of this job's review of the branch, which had the same inputs.";

type RecordedInputs = Pick<ResultInputs, "change" | "revisions" | "config" | "agentSelection"> & { policy: Snapshot };

/** Collects what a run decides, and builds its transcript however far the run got. */
export class TranscriptRecorder {
  #startedAt = Date.now();
  #endedAt: number | undefined;
  #taskLog = new TaskLog(this.#startedAt);
  #journal: JournalEntry[] = [];
  #excerpts: Transcript["excerpts"] = [];
  #isExecutionReused = false;
  #url: string | undefined;
  #review: Review | undefined;
  #duplicateHunks: ReviewPlan["duplicateHunks"] = new Map();
  #earlierState = EMPTY_STATE;
  #loaded: { inputs: RecordedInputs; work: PendingWork; guidanceIndex: GuidanceIndex } | undefined;

  /** Undefined until `recordResult` is called. */
  get review(): Review | undefined {
    return this.#review;
  }

  recordMergeRequestUrl(url: string | undefined): void {
    this.#url = url;
  }

  recordResult(review: Review): void {
    this.#review = review;
    this.#endedAt ??= Date.now();
  }

  /** Adopts the conversations and decisions of `source`, with the start time to which their offsets refer. */
  recordReusedExecution(source: TranscriptRecorder): void {
    this.#startedAt = source.#startedAt;
    this.#taskLog = source.#taskLog;
    this.#journal = source.#journal;
    this.#excerpts = source.#excerpts;
    this.#duplicateHunks = source.#duplicateHunks;
    this.#isExecutionReused = true;
  }

  /** Call it before a run can end without `recordWork`. */
  recordEarlierState(state: StoredState): void {
    this.#earlierState = state;
  }

  async recordWork(inputs: RecordedInputs, work: PendingWork): Promise<void> {
    this.recordEarlierState(work.previousState);
    const paths = inputs.change.reviewable.map(({ path }) => path);
    this.#loaded = { inputs, work, guidanceIndex: await indexGuidance(paths, inputs.policy, inputs.config.rules) };
  }

  recordPlan({ job, prompt, duplicateHunks }: Pick<ReviewPlan, "job" | "prompt" | "duplicateHunks">): void {
    this.#duplicateHunks = duplicateHunks;
    this.#taskLog.addInitialPrompts({
      sharedSystem: this.#loaded?.inputs.agentSelection.sharedPrompt ?? "",
      coordinatorSystem: job.agents[COORDINATOR_AGENT]?.prompt ?? "",
      coordinator: prompt,
    });
    for (const { path, startLine, lines } of job.units.flatMap(({ excerpts }) => excerpts))
      this.#excerpts.push({ path, startLine, endLine: startLine + lines.length - 1 });
  }

  recordEntry(entry: JournalEntry): void {
    this.#taskLog.addEntry(entry);
    if (!["message", "model_call", "tool_call"].includes(entry.type)) this.#journal.push(entry);
    if (entry.type !== "reviewer_lookups" && entry.type !== "verifier_lookups") return;
    const agent = "seat" in entry ? entry.seat : VERIFIER_AGENT;
    for (const request of entry.requests)
      if (request.kind === "lines" && !request.isFromPack)
        this.#excerpts.push({ agent, path: request.name, startLine: request.startLine, endLine: request.endLine });
  }

  /** `result` is the review, or why the run has none. */
  buildTranscript(result: Review | { abortReason: string }, masker: Masker): Promise<Transcript> {
    const review = "abortReason" in result ? undefined : result;
    const { inputs, guidanceIndex } = this.#loaded ?? {};
    const taskFields = this.#taskLog.toTranscriptFields();
    const resultFields = describeResult(result, inputs);
    if (this.#isExecutionReused) resultFields.description.push(REUSE_NOTE);
    const transcript: Transcript = {
      type: TRANSCRIPT_TYPE,
      version: TRANSCRIPT_VERSION,
      startTime: new Date(this.#startedAt).toISOString(),
      durationMs: (this.#endedAt ?? Date.now()) - this.#startedAt,
      ...resultFields,
      subject: this.#url ?? (inputs && formatCommitRange(inputs.revisions)),
      head: review?.commits.head || (inputs?.revisions.head ?? ""),
      earlierRuns: listEarlierRuns(this.#earlierState),
      selection: inputs ? listSelection(inputs) : [],
      guidance: guidanceIndex?.guidance ?? [],
      files: this.#buildFileRecords(),
      excerpts: this.#excerpts,
      findings: buildFindingRecords({
        ...taskFields,
        review,
        journal: this.#journal,
        earlierFindings: this.#earlierState.findings,
        runStartedAt: this.#startedAt,
      }),
      questions: review?.questions ?? [],
      ...taskFields,
    };
    return maskTranscript(transcript, masker);
  }

  #buildFileRecords(): Transcript["files"] {
    if (!this.#loaded) return [];
    const { inputs, work, guidanceIndex } = this.#loaded;
    const earlierCoverage = work.createEarlierCoverage();
    const execution = { journal: this.#journal, duplicateHunks: this.#duplicateHunks };
    return buildFileRecords({ ...inputs, ...execution, earlierCoverage, guidanceIndex });
  }
}

function formatCommitRange({ base, head }: RecordedInputs["revisions"]): string {
  return `the commits ${base.slice(0, 8)}..${head.slice(0, 8)}`;
}

function describeResult(
  result: Review | { abortReason: string },
  inputs: RecordedInputs | undefined,
): Pick<Transcript, "outcome" | "title" | "description" | "notices"> {
  if ("abortReason" in result)
    return { outcome: "aborted", title: "Review aborted", description: [result.abortReason], notices: [] };
  return {
    outcome: result.outcome,
    title: wording.getVerdictTitle(result),
    description: [
      wording.describeOutcome(result, (username) => username),
      ...(inputs ? [`The tier is ${inputs.change.tier}: ${inputs.change.tierReason}.`] : []),
      wording.formatRunTotals({ ...result, tier: undefined }),
    ],
    notices: [...wording.listApprovalProblems(result), ...result.notices],
  };
}

function listSelection({ agentSelection: { reviewers, reasons } }: RecordedInputs): Transcript["selection"] {
  return [...reasons].map(([agent, reason]) => ({
    agent,
    isSelected: reviewers.some(({ name }) => name === agent),
    reason,
  }));
}

function listEarlierRuns({ runs = [], head }: StoredState): Transcript["earlierRuns"] {
  const reviews = runs.toSorted((a, b) => b.sequence - a.sequence).flatMap(({ review }) => review ?? []);
  // Version 0.1.0 stored only the last commit that it reviewed.
  return reviews.length === 0 && head ? [{ head }] : reviews;
}
