import { expect, test } from "bun:test";
import { appendFindingText } from "../../src/findings/decisions.ts";
import { mergeSummaryStates } from "../../src/history/merge-states.ts";
import { EMPTY_STATE } from "../../src/history/state.ts";
import fixture from "./format-1.json";

const { holds: finding } = fixture.markers.find(({ kind }) => kind === "finding");
const createState = (runId, findings) => ({
  ...EMPTY_STATE,
  findings,
  runs: [{ id: runId, sequence: 1, spentUsd: 0 }],
});
const absorbFinding = (target, headline) => ({
  ...target,
  explanation: appendFindingText(target, { ...finding, headline, explanation: `Details of ${headline}.` }),
});
const listOpenExplanations = ({ findings }) =>
  findings.flatMap(({ status, explanation }) => (status === "open" ? explanation : []));

test.each([
  ["the same id", {}],
  ["the same id, lowered by one run", { severity: "warning" }],
  ["different ids", { id: "other" }],
])("concurrent runs keep the text that each absorbed into a critical finding with %s", (_name, overrides) => {
  const first = { ...absorbFinding(finding, "first"), ...overrides };
  const states = [createState("a", [first]), createState("b", [absorbFinding(finding, "second")])];
  for (const [state, other] of [states, states.toReversed()]) {
    const merged = mergeSummaryStates(state, other);
    const explanations = listOpenExplanations(merged);
    expect(explanations.map((text) => text.match(/Details of \w+/g).sort())).toEqual([
      ["Details of first", "Details of second"],
    ]);
    const mergedAgain = mergeSummaryStates(merged, createState("c", other.findings));
    expect(listOpenExplanations(mergedAgain)).toEqual(explanations);
  }
});

test("a duplicate's own text, and text absorbed into it later, move to the finding that is kept", () => {
  const duplicate = { ...finding, id: "z", headline: `${finding.headline} again`, explanation: "Other words." };
  const merged = mergeSummaryStates(createState("a", [finding]), createState("b", [duplicate]));
  const laterState = createState("c", [absorbFinding(duplicate, "later")]);
  expect(listOpenExplanations(mergeSummaryStates(merged, laterState))).toEqual([
    expect.stringMatching(/Other words\..*Details of later/s),
  ]);
});
