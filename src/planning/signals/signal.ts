/** Whether the file is an example, a benchmark or a mock, which neither runs in production nor defines an API. */
export function isSampleCode(path: string): boolean {
  return /(^|\/)(examples?|samples?|bench(marks?)?|mocks?)\//.test(path);
}

/** Evidence that an optional reviewer has something to read in the changed file `path`. */
export interface SelectionSignal {
  path: string;
  /** Completes a sentence whose subject is `path`. */
  description: string;
}
