/** The model's response to `/assize describe`. `rows` are in reading order, and their paths are unchecked. */
export interface ChangeDescription {
  overview: string;
  rows: { path: string; text: string }[];
  checks: string[];
}
