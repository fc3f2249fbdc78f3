import type { Tier } from "../config/schema.ts";

/** The flags that change what a review covers. */
export interface ReviewScope {
  /** Overrides the computed tier. `full` also selects every reviewer that applies to the files. */
  tier?: Tier;
  profile?: "security";
  /** A question for the required reviewers. */
  focus?: string;
  /** Ignores the coverage that earlier runs stored. */
  full?: boolean;
  /** The files and directories to which the review is restricted, as given on the command line. */
  paths?: string[];
}
