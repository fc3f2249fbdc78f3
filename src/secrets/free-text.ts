import type { Masker } from "./masker.ts";

/**
 * Fields whose strings the program compares or looks up. Masking one would let a change that declares
 * `password = "critical"` rewrite a severity. A string in any other field is masked.
 */
const STRUCTURAL_FIELDS = new Set([
  // Enumerations
  ...["type", "kind", "severity", "category", "side", "verification", "verdict", "action", "status", "gate", "tier"],
  ...["step", "unfinished", "outcome"],
  // Names of agents, models, tools and users
  ...[
    "agent",
    "reviewer",
    "otherReviewers",
    "seat",
    "model",
    "models",
    "from",
    "to",
    "tool",
    "by",
    "overriddenBy",
    "username",
  ],
  // Paths
  ...["file", "file_path", "files", "path", "originFiles"],
  // Ids of findings, comments and hunks
  ...[
    "id",
    "asked",
    "into",
    "mergedInto",
    "findingId",
    "findingIds",
    "comment",
    "commentId",
    "fullReviewCommentIds",
    "threadId",
    "hunks",
    "origin",
    "fixedBy",
  ],
  // Commits and digests
  ...["base", "head", "overridden", "raisedAt", "blob", "patch", "raisedOn", "checkedOn", "lines", "readWhole"],
  ...["inputs", "digest", "dependencyDigest", "guards", "treeDigest", "baseDigest", "pathHashes"],
  // Host notices, which are compared verbatim so that each is posted once
  "told",
  // The copy of the remote config, which has no credentials
  "layersJson",
]);

/** Records whose keys are data, and whose string values are paths, hunk ids or digests. */
const STRUCTURAL_RECORDS = new Set(["coverage", "renamedFrom", "hunks", "reviewers"]);

/** Returns a deep copy of `value` with known secrets masked in every string that is not structural. */
export function maskFreeText<Value>(value: Value, masker: Masker): Value {
  return mapFreeText(value, (text) => masker.maskKnownSecrets(text));
}

/** Returns a deep copy of `value` with `transform` applied to every string that is not structural. */
export function mapFreeText<Value>(value: Value, transform: (text: string) => string): Value {
  function mapValue(item: unknown, key: string, isStructural: boolean): unknown {
    if (typeof item === "string") return isStructural ? item : transform(item);
    if (Array.isArray(item)) return item.map((element) => mapValue(element, key, isStructural));
    if (typeof item !== "object" || item === null) return item;
    return Object.fromEntries(
      Object.entries(item).map(([name, fieldValue]) => [
        name,
        mapValue(fieldValue, name, STRUCTURAL_RECORDS.has(key) || STRUCTURAL_FIELDS.has(name)),
      ]),
    );
  }
  return mapValue(value, "", false) as Value;
}
