import type { Logger } from "pino";
import type { JobRecorder } from "../explain/job-recorder.ts";
import type { TranscriptRecorder } from "../explain/recorder.ts";
import type { Gate } from "../findings/verdict.ts";
import type { Host } from "../host/host.ts";
import type { BudgetAmount } from "../models/budget.ts";
import type { ReviewScope } from "../planning/scope.ts";
import type { Listener, ReviewPlugin, ReviewRequest } from "../plugin/plugin.ts";
import type { Masker } from "../secrets/masker.ts";
import type { Environment } from "../util/environment.ts";

export interface ReviewFlags extends ReviewScope {
  /** The operator's config file. */
  config?: string;
  gate?: Gate;
  /** SARIF files. */
  lint?: string[];
}

/** All inputs of a run. A run reads no global state, so several runs can share a process. */
export interface RunOptions {
  cwd: string;
  env: Environment;
  request: ReviewRequest;
  flags: ReviewFlags;
  plugins: ReviewPlugin[];
  listeners: Listener[];
  log: Logger;
  /** Must be the instance that masks the output of `log`. */
  masker: Masker;
  /** A limit in addition to the configured budget, for a caller that divides one budget among several runs. */
  budgetLimit?: BudgetAmount;
  /** Set if the job is to be recorded for `assize explain`. */
  jobRecorder?: JobRecorder;
  /** The recorder that `jobRecorder` has started for the current subject. */
  transcript?: TranscriptRecorder;
  /** Where a local review keeps its state. If absent, it neither reads nor stores one. */
  localStateDirectory?: string;
  /** Returns the host to use instead of the one that the plugins registered. */
  selectHost?(registeredHost: Host): Host;
}
