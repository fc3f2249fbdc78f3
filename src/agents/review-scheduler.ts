import pLimit, { type LimitFunction } from "p-limit";
import type { FocusRequest } from "../findings/decision-schemas.ts";
import { compareFindings, type Finding, type OpenQuestion } from "../findings/finding.ts";
import { escapeLineBreaks } from "../prompts/sections.ts";
import type { ReviewJob, ReviewUnit } from "../protocol/job.ts";
import type { JournalWriter } from "../protocol/journal-file.ts";
import { joinParagraphs } from "../util/text.ts";
import { type CollectorDependencies, FindingCollector } from "./finding-collector.ts";
import { FindingStore, listUnitHunkIds } from "./finding-store.ts";
import { type FocusAssignment, planFocusAssignments } from "./focus.ts";
import { listLookupRequests, listPackRequests } from "./lookup-requests.ts";
import { renderLookups, renderVerifierLookups } from "./lookups.ts";
import { type ReviewAssignment, type ReviewerDependencies, type ReviewerOutput, runReviewer } from "./reviewer.ts";
import type { TaskRunner } from "./task-runner.ts";
import { VerificationQueue } from "./verification-queue.ts";
import { answerDispute, type VerifierDependencies, verifyFindings } from "./verifier.ts";

const MAX_KNOWN_FINDINGS_IN_PROMPT = 50;
/** How long a reviewer's findings wait for the unit's other reviewers, so that they can share one verifier. */
const VERIFICATION_BATCH_WAIT_MS = 1000;

export interface SchedulerDependencies extends CollectorDependencies {
  job: ReviewJob;
  taskRunner: TaskRunner;
}

interface CompletedReview extends ReviewerOutput {
  unit: ReviewUnit;
  isSentToVerifier?: boolean;
}

/** Runs the reviewers of both passes, and starts verifying each reviewer's findings when it finishes. */
export class ReviewScheduler {
  /** Resolves when the first pass's reviewers have finished. It does not wait for verifiers. */
  readonly firstPassDone: Promise<unknown>;
  readonly #job: ReviewJob;
  readonly #record: JournalWriter;
  readonly #reviewerDependencies: ReviewerDependencies;
  readonly #verificationQueue: VerificationQueue;
  readonly #findingStore: FindingStore;
  /** Limits concurrent sessions, and therefore memory use. Model calls have a separate limit. */
  readonly #limitSessions: LimitFunction;
  readonly #completedReviews: CompletedReview[] = [];
  readonly #backgroundTasks: Promise<unknown>[] = [];

  /** Starts the first pass, the rechecks and the replies. */
  constructor({ job, taskRunner, view, record, masker }: SchedulerDependencies) {
    this.#job = job;
    this.#record = record;
    this.#findingStore = new FindingStore(record);
    this.#reviewerDependencies = {
      job,
      taskRunner,
      createCollector: (assignment, output) =>
        new FindingCollector({ view, record, masker }, this.#findingStore, assignment, output),
    };
    const verifierDependencies: VerifierDependencies = { job, taskRunner, record };
    this.#verificationQueue = new VerificationQueue(verifierDependencies);
    this.#limitSessions = pLimit(job.limits.concurrency);

    const reviews = job.assignments.map(({ unit: unitIndex, reviewer }) => {
      const subject = `unit ${unitIndex + 1} of ${job.units.length}`;
      const unit = this.#getUnit(unitIndex);
      return { unit, subject, done: this.#runFirstPassAssignment({ reviewer, unit, subject }) };
    });
    this.firstPassDone = Promise.all(
      [...Map.groupBy(reviews, ({ unit }) => unit).values()].flatMap((unitReviews) => {
        const unitDone = Promise.all(unitReviews.map(({ done }) => done));
        return unitReviews.map(async ({ unit, subject, done }) => {
          if ((await done).findingIds.size === 0) return;
          await Promise.race([unitDone, Bun.sleep(VERIFICATION_BATCH_WAIT_MS)]);
          this.#startVerification(unit, subject);
        });
      }),
    );
    for (const { unitIndex, findings, code } of job.rechecks) {
      const request = { findings, subject: "earlier findings", context: code, isRecheck: true };
      this.#backgroundTasks.push(verifyFindings(verifierDependencies, this.#getUnit(unitIndex), request));
    }
    for (const dispute of job.disputes)
      this.#backgroundTasks.push(answerDispute(verifierDependencies, this.#getUnit(dispute.unitIndex), dispute));
  }

  /** Runs the accepted `focus` units after the first pass. Returns a message for each rejected one. */
  async runSecondPass(focus: FocusRequest[]): Promise<string[]> {
    const { assignments, rejections } = planFocusAssignments(this.#job, focus);
    const questions = this.listQuestions();
    await Promise.all(assignments.map((assignment) => this.#runFocusAssignment(assignment, questions)));
    return rejections;
  }

  /** Returns this run's findings, except evident duplicates, grouped by the conversation that reported them. */
  listFindingGroups(): Finding[][] {
    const { duplicateIds } = this.#verificationQueue;
    return this.#completedReviews.map(({ findingIds }) => this.#getFindings(findingIds.difference(duplicateIds)));
  }

  listFindings(): Finding[] {
    return [...new Set(this.listFindingGroups().flat())].sort(compareFindings);
  }

  listQuestions(): OpenQuestion[] {
    return [...this.#job.earlierQuestions, ...this.#completedReviews.flatMap(({ questions }) => questions)];
  }

  /** Waits for the verifiers and the replies. Call it after both passes have finished. */
  async waitForBackgroundTasks(): Promise<void> {
    await Promise.all(this.#backgroundTasks);
  }

  async #runReviewer(assignment: ReviewAssignment) {
    const review: CompletedReview = { unit: assignment.unit, findingIds: new Set(), questions: [], lookups: [] };
    const missed = await this.#limitSessions(() => runReviewer(this.#reviewerDependencies, assignment, review));
    const hunks = listUnitHunkIds(assignment.unit);
    const requests = [...listPackRequests(assignment.unit), ...listLookupRequests(review.lookups)];
    this.#record({ type: "reviewer_lookups", seat: assignment.reviewer, hunks, requests });
    this.#completedReviews.push(review);
    return { review, missed };
  }

  async #runFirstPassAssignment(assignment: ReviewAssignment): Promise<ReviewerOutput> {
    const { reviewer, unit } = assignment;
    const { review, missed } = await this.#runReviewer(assignment);
    const missedHunkIds = new Set(missed.flatMap(({ hunks }) => hunks));
    this.#record({
      type: "covered",
      seat: reviewer,
      hunks: listUnitHunkIds(unit).filter((id) => !missedHunkIds.has(id)),
    });
    for (const gap of missed) this.#record({ type: "missed", seat: reviewer, ...gap });
    return review;
  }

  async #runFocusAssignment(assignment: FocusAssignment, questions: OpenQuestion[]): Promise<void> {
    const { unit, subject, firstPassUnits, questionIndex } = assignment;
    const firstPassLookups = this.#listReviews(firstPassUnits).flatMap(({ lookups }) => lookups);
    const { review, missed } = await this.#runReviewer({
      ...assignment,
      context: renderLookups(firstPassLookups, assignment.extraInstructions ?? "", this.#job.limits.maxUnitTokens),
      extraInstructions: joinParagraphs(assignment.extraInstructions, this.#formatKnownFindings()),
    });
    review.lookups.unshift(...firstPassLookups);
    const answeredQuestion = questions[questionIndex ?? -1];
    if (missed.length > 0) this.#record({ type: "unfinished", step: "plan" });
    else if (answeredQuestion && review.questions.length === 0)
      this.#record({ type: "question_answered", text: answeredQuestion.text });
    this.#startVerification(unit, subject);
  }

  /** Verifies the findings of the completed reviews of `unit` that no verifier has received yet. */
  #startVerification(unit: ReviewUnit, subject: string): void {
    const unitReviews = this.#listReviews([unit]);
    const reviews = unitReviews.filter(({ isSentToVerifier, findingIds }) => !isSentToVerifier && findingIds.size > 0);
    for (const review of reviews) review.isSentToVerifier = true;
    const findings = this.#getFindings(new Set(reviews.flatMap(({ findingIds }) => [...findingIds])));
    const severeFindings = findings.filter(({ severity }) => severity !== "suggestion");
    const lookups = reviews.flatMap((review) => review.lookups);
    this.#backgroundTasks.push(
      this.#verificationQueue.verifyFindings(unit, {
        subject,
        findings,
        context: renderVerifierLookups(lookups, severeFindings, this.#job.limits.maxUnitTokens),
        questions: unitReviews.flatMap(({ questions }) => questions),
      }),
    );
  }

  #listReviews(units: ReviewUnit[]): CompletedReview[] {
    return this.#completedReviews.filter(({ unit }) => units.includes(unit));
  }

  /** Omits pre-existing findings: no agent receives one, so none can absorb or suppress an ordinary finding. */
  #getFindings(ids: Set<string>): Finding[] {
    const findings = [...ids].flatMap((id) => this.#findingStore.findings.get(id) ?? []);
    return findings.filter(({ isPreExisting }) => !isPreExisting);
  }

  #formatKnownFindings(): string {
    const knownFindings = [...this.listFindings(), ...this.#job.earlierFindings].slice(0, MAX_KNOWN_FINDINGS_IN_PROMPT);
    const rows = knownFindings.map((finding) => escapeLineBreaks(`- ${finding.file}: ${finding.headline}`));
    return rows.length > 0 ? `Found so far:\n${rows.join("\n")}` : "Nothing has been found so far.";
  }

  #getUnit(index: number): ReviewUnit {
    return this.#job.units[index] ?? { parts: [], excerpts: [], guidance: "" };
  }
}
