import { expect, test } from "bun:test";
import { appendFindingText } from "../../src/findings/decisions.ts";
import { decodeMarker } from "../../src/history/markers.ts";
import { EMPTY_STATE } from "../../src/history/state.ts";
import { encodeStateWithinLimit } from "../../src/history/truncate-state.ts";
import { generatePseudoRandomString } from "../secrets/fake-secrets.ts";
import fixture from "./format-1.json";

const MAX_MARKER_LENGTH = 45_000;
const { holds: finding } = fixture.markers.find(({ kind }) => kind === "finding");
const generateFindings = (count, overrides) =>
  Array.from({ length: count }, (_, index) => {
    const id = `${JSON.stringify(overrides)}${index}`;
    return { ...finding, ...overrides, id, explanation: generatePseudoRandomString(400, id) };
  });
const roundTripState = (findings) =>
  decodeMarker(
    "state",
    encodeStateWithinLimit({ ...EMPTY_STATE, readWhole: ["reviewer"], findings }, MAX_MARKER_LENGTH),
  );

test("resolved findings are removed before open ones, and coverage is kept", () => {
  const { findings, readWhole } = roundTripState([
    ...generateFindings(900, { status: "fixed" }),
    ...generateFindings(100, { severity: "warning" }),
  ]);
  expect([findings.filter(({ status }) => status === "open").length, readWhole]).toEqual([100, ["reviewer"]]);
});

test("when open findings exceed the limit, critical ones are kept and coverage is cleared", () => {
  const { findings, readWhole } = roundTripState([
    ...generateFindings(500, { severity: "warning" }),
    ...generateFindings(500, {}),
  ]);
  expect([[...new Set(findings.map(({ severity }) => severity))], readWhole]).toEqual([["critical"], undefined]);
  expect(findings.length).toBeGreaterThan(150);
});

test("a truncated critical finding keeps the start of each finding that it absorbed", () => {
  const [target, ...absorbed] = generateFindings(3, {}).map((item, index) => ({
    ...item,
    headline: `Defect ${index}`,
  }));
  for (const source of absorbed) target.explanation = appendFindingText(target, source);
  const [{ explanation }] = roundTripState([target, ...generateFindings(200, { severity: "warning" })]).findings;
  expect(explanation.length).toBeLessThan(target.explanation.length);
  for (const source of absorbed)
    expect(explanation).toContain(`${source.headline}\n\n${source.explanation.slice(0, 200)}`);
});
