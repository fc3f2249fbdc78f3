import { pino } from "pino";
import { gitlab as gitlabPlugin } from "../../plugins/gitlab/index.ts";
import { locateFinding } from "../../src/agents/locate-finding.ts";
import { requiresSecondVerification } from "../../src/findings/verification.ts";
import { runReview } from "../../src/run/run.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { createFeatureBranchRepo, createOperatorConfigArgs } from "./assize.ts";
import { FakeGitLab } from "./gitlab/index.ts";
import { type FileContents, GIT_ENV } from "./repo.ts";

/**
 * A merge request that is reviewed in-process. Only OpenCode is replaced: the agents' journal events are generated
 * directly, so a test can afford many runs.
 */
export class MergeRequestFixture {
  readonly origin;
  readonly gitlab;
  readonly mr;

  constructor(after: FileContents, before?: FileContents) {
    this.origin = createFeatureBranchRepo(after, before);
    this.gitlab = new FakeGitLab(this.origin, { pageLimit: 100 });
    this.mr = this.gitlab.open("feature");
  }

  get summaries() {
    return this.mr.notes.filter(({ body }) => body.includes("assize:state"));
  }

  /**
   * The result includes `pendingWork`: the work passed to the agents, or undefined if no model would have been called.
   * Assert that case with `calledModel: false`, which a missing field cannot satisfy.
   */
  async runReview({
    executeAgents = undefined,
    request = {},
    flags = {},
    config = {},
    plugins = [],
    env = {},
    bodyLimit = 0,
    ...script
  } = {}) {
    const [, file] = createOperatorConfigArgs({
      approve: true,
      plugins: { gitlab: { backoff_seconds: 0.001 } },
      ...config,
    });
    let pendingWork: unknown;
    const options = {
      cwd: this.origin.dir,
      env: { ...GIT_ENV, ...this.mr.getPipelineEnv(), ASSIZE_BASE_URL: this.gitlab.url, ...env },
      request: { command: "review", ...request },
      flags: { config: file, ...flags },
      plugins: [gitlabPlugin, ...plugins],
      listeners: [],
      log: pino({ level: "silent" }),
      masker: new Masker(),
    };
    const review = await runReview(options, async (_context, subject, inputs, work) => {
      pendingWork = work;
      if (bodyLimit) subject.mergeRequest.dialect.bodyLimit = bodyLimit;
      const events = await (executeAgents ?? createScriptedExecutor(script))(inputs, work);
      return { journal: events.map((event) => ({ ...event, at: 0 })), duplicateHunks: new Map(), notices: [] };
    });
    return { ...review, pendingWork, calledModel: pendingWork !== undefined };
  }

  rebaseOntoNewCommit(files: FileContents) {
    this.origin.git("switch", "-q", "main");
    this.origin.commit(files);
    this.origin.git("rebase", "-q", "main", "feature");
    this.mr.push();
  }

  deleteSummary() {
    for (const note of this.summaries) this.mr.as("maintainer").delete(note);
  }

  [Symbol.dispose]() {
    this.gitlab[Symbol.dispose]();
  }
}

/**
 * Returns an executor whose reviewers cover all unreviewed hunks and report `findings`. The verifier returns each new
 * finding's `verificationResult`, and `recheckResult` (a value or a function) for each earlier finding. In `decisions`,
 * `id` and `into` are headlines. A second verification returns `secondResult`, or else agrees.
 * `duringReview` is awaited first, to simulate events that happen while the agents run.
 */
export function createScriptedExecutor({
  findings: scriptedFindings = [],
  recheckResult = undefined,
  secondResult = undefined,
  decisions = [],
  verifier: hasVerifier = true,
  finishedSteps = ["judge", "plan"],
  duringReview,
}) {
  return async ({ change, agentSelection }, { unreviewedParts, rechecks, earlierFindings }) => {
    await duringReview?.();
    const hunks = unreviewedParts.flatMap((part) => part.hunks.map(({ id }) => id));
    const locatedFindings = await Promise.all(
      scriptedFindings.map(({ reviewer = agentSelection.requiredReviewers[0], verificationResult: _, ...fields }) => {
        const defaults = { file: "a.ts", severity: "critical", category: "bug", headline: "Defect", explanation: "" };
        return locateFinding({ ...defaults, ...fields }, reviewer, { parts: [] }, change);
      }),
    );
    const findings = locatedFindings.map(({ finding }) => finding);
    const findId = (headline) => [...findings, ...earlierFindings].find((finding) => finding.headline === headline)?.id;
    const createVerificationEvent = (isEarlier, batch, getResult) => ({
      type: "rulings",
      earlier: isEarlier,
      asked: batch.map(({ id }) => id),
      rulings: batch.map(({ id }, index) => ({ id, ...createVerificationResult("unsure"), ...getResult(index) })),
    });
    const verificationEvents = [
      createVerificationEvent(false, findings, (index) => scriptedFindings[index].verificationResult),
      createVerificationEvent(true, rechecks, (index) =>
        typeof recheckResult === "function" ? recheckResult(rechecks[index]) : recheckResult,
      ),
    ];
    return [
      ...locatedFindings.map((located) => ({ type: "finding", ...located, hunks })),
      ...agentSelection.reviewers.map(({ name }) => ({ type: "covered", seat: name, hunks })),
      ...(hasVerifier ? addSecondVerifications(verificationEvents, [...findings, ...rechecks], secondResult) : []),
      {
        type: "judgement",
        summary: "",
        decisions: decisions.map((decision) => ({
          reason: "",
          ...decision,
          id: findId(decision.id),
          into: findId(decision.into),
        })),
      },
      ...finishedSteps.map((step) => ({ type: "finished", step })),
    ];
  };
}

/** Appends the second verifications that `events` require. Each repeats the first, with `overrides` applied. */
export function addSecondVerifications(events, findings, overrides = undefined) {
  const secondEvents = events.flatMap((event) => {
    const rulings = event.rulings
      .filter((result) =>
        findings.some(
          (finding) => finding.id === result.id && requiresSecondVerification(finding, result, event.earlier),
        ),
      )
      .map((result) => ({ ...result, ...overrides }));
    return rulings.length > 0
      ? { ...event, asked: rulings.map(({ id }) => id), rulings, isSecondVerification: true }
      : [];
  });
  return [...events, ...secondEvents];
}

export function createVerificationResult(verdict: string, quoted_code?: string, file_path = "a.ts") {
  const citations = quoted_code ? [{ file_path, quoted_code }] : [];
  return { verdict, reason: "Seen.", evidence: citations, mitigation: citations };
}
