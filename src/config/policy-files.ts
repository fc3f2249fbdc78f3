// The repository's policy as a set of files, and the errors that its loaders report for them.

import { resolveLinkPath, type Snapshot } from "../git/snapshot.ts";
import { UsageError } from "../util/errors.ts";

export const CONFIG_FILE_NAMES = [".assize.yml", ".assize.yaml"] as const;
/** Each invalid file costs one more call of the loader. */
const MAX_INVALID_FILES = 20;

export interface PolicyProblem {
  file: string;
  line?: number;
  /** The cause and the remedy. */
  message: string;
}

/** The trusted branch's policy is invalid. Unlike other usage errors, it is published on the merge request. */
export class InvalidPolicyError extends UsageError {}

export function isPolicyPath(path: string): boolean {
  return /^\.assize(\.ya?ml$|\/)/i.test(path);
}

/** Returns the policy files of `snapshot`, and the files that they link to. */
export async function listPolicySources(snapshot: Snapshot): Promise<string[]> {
  const paths = (await snapshot.paths()).filter(isPolicyPath);
  return [...paths, ...(await Promise.all(paths.map((path) => resolveLinkPath(snapshot, path))))];
}

/** Omits paths from `paths()`, through which loaders discover files. A link to an omitted file still resolves. */
export function hidePaths(snapshot: Snapshot, isHidden: (path: string) => boolean): Snapshot {
  return { ...snapshot, paths: async () => (await snapshot.paths()).filter((path) => !isHidden(path)) };
}

/**
 * Calls `load` until it succeeds, each time without the files that it has rejected. Rethrows an error whose message
 * does not start with the path of a policy file.
 */
export async function collectPolicyProblems(
  policy: Snapshot,
  load: (policy: Snapshot) => Promise<unknown>,
): Promise<PolicyProblem[]> {
  const paths = (await policy.paths()).filter(isPolicyPath);
  const problems: PolicyProblem[] = [];
  const invalidPaths = new Set<string>();
  while (invalidPaths.size < MAX_INVALID_FILES) {
    try {
      await load(hidePaths(policy, (path) => invalidPaths.has(path)));
      break;
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      const file = paths.find((path) => !invalidPaths.has(path) && error.message.startsWith(`${path}:`));
      if (file === undefined) throw error;
      invalidPaths.add(file);
      problems.push(...parseProblems(file, error.message));
    }
  }
  return problems;
}

/** `errorMessage` has one `file:line: message` or `file: message` entry for each problem. */
function parseProblems(file: string, errorMessage: string): PolicyProblem[] {
  return `\n${errorMessage}`
    .split(`\n${file}:`)
    .slice(1)
    .map((entry) => {
      const [, line, message = ""] = /^(?:(\d+):)?\s*(.*)$/s.exec(entry) ?? [];
      return { file, line: line ? Number(line) : undefined, message };
    });
}

export function formatPolicyProblem({ file, line, message }: PolicyProblem): string {
  return `${file}${line ? `:${line}` : ""}: ${message}`;
}
