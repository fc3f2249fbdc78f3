import { explainTarget } from "../../src/explain/explain.ts";
import { renderExplanationText } from "../../src/explain/text.ts";
import { createFinding } from "../report/fixtures.ts";

export function createTranscript(fields = {}) {
  return {
    type: "assize-transcript",
    version: 1,
    startTime: "2027-01-07T14:00:00.000Z",
    durationMs: 1000,
    outcome: "reviewed",
    title: "No issues found",
    description: [],
    notices: [],
    head: "4f2a9c1e".padEnd(40, "0"),
    earlierRuns: [],
    selection: [],
    guidance: [],
    files: [],
    excerpts: [],
    findings: [],
    questions: [],
    tasks: [],
    texts: [],
    ...fields,
  };
}

export function createFindingRecord(fields = {}) {
  return createFinding({ status: "open", steps: [], taskIds: [], ...fields });
}

export function createFileRecord(path: string, reviews = [{ agent: "general", status: "reviewed" }], fields = {}) {
  const hunks = [{ id: `hunk of ${path}`, range: { startLine: 10, endLine: 20 }, reviews }];
  return { path, status: "reviewed", guidanceIndexes: [], hunks, ...fields };
}

export function renderText(transcript, target?: string) {
  return renderExplanationText(explainTarget(transcript, target), { color: false, excerpts: false, width: 120 });
}
