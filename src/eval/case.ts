import { z } from "zod";

const evalLocationSchema = z.object({
  file: z.string(),
  side: z.enum(["new", "old"]),
  start_line: z.int(),
  end_line: z.int(),
});
export type EvalLocation = z.infer<typeof evalLocationSchema>;

export const expectedDefectSchema = z.object({
  /** A finding at any of these locations can match the defect. */
  places: z.array(evalLocationSchema),
  note: z.string(),
  category: z.string(),
  /** The scope that a reviewer must read to detect the defect: diff, file or repository. */
  context: z.string(),
  severity: z.string().optional(),
});
/** A labelled defect that a review is expected to report. */
export type ExpectedDefect = z.infer<typeof expectedDefectSchema>;

/** A defect identified by `quote`. Its line numbers are resolved when the file is read. */
export type QuotedDefect = Omit<ExpectedDefect, "places"> & Pick<EvalLocation, "file" | "side"> & { quote: string };

/** A change whose file contents are in the case file. In `after`, null deletes a file. */
export interface InlineCaseSource {
  before: Record<string, string>;
  after: Record<string, string | null>;
}

export interface RepositoryCaseSource {
  /** An absolute path, or a URL. */
  repo: string;
  /** The diff starts at the merge base of `base` and `head`. */
  base: string;
  head: string;
  /** The refs to fetch if the server does not allow fetching a commit by its id. */
  refs?: string[];
}

export interface EvalCase {
  id: string;
  language: string;
  title: string;
  description: string;
  source: InlineCaseSource | RepositoryCaseSource;
  faults: (ExpectedDefect | QuotedDefect)[];
}

export const CASE_SET_KINDS = ["shipped", "cases", "aacr", "regressions", "history"] as const;

export interface CaseSet {
  kind: (typeof CASE_SET_KINDS)[number];
  name: string;
  cases: EvalCase[];
}

export const UNSTATED_LABEL = "unstated";

export function createEvalLocation(
  file: string,
  side: EvalLocation["side"],
  startLine: number,
  endLine = startLine,
): EvalLocation {
  return { file, side, start_line: Math.min(startLine, endLine), end_line: Math.max(startLine, endLine) };
}
