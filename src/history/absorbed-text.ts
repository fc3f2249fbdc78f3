// A critical finding's explanation ends with one section for each finding that it absorbed (`appendFindingText`). A
// section may be the only record of a separate defect.

import type { StoredFinding } from "./state.ts";

const SECTION_START_PATTERN = /^(?=Also, in `)/m;

interface AbsorbedSection {
  /** The first line, which names the absorbed finding's file and headline. */
  heading: string;
  details: string;
}

/** Appends to `target` each section of `source` whose heading it lacks. */
export function addMissingSections(target: StoredFinding, source: StoredFinding): StoredFinding {
  const headings = new Set(parseExplanation(target.explanation).sections.map(({ heading }) => heading));
  const sections = parseExplanation(source.explanation).sections.filter(({ heading }) => !headings.has(heading));
  return sections.length > 0 ? { ...target, explanation: formatExplanation(target.explanation, sections) } : target;
}

/** Truncates the finding's own text and the details of each section to `maxCharacters`, and keeps every heading. */
export function truncateEachSection(explanation: string, maxCharacters: number): string {
  const { ownText, sections } = parseExplanation(explanation);
  return formatExplanation(
    ownText.slice(0, maxCharacters),
    sections.map(({ heading, details }) => ({ heading, details: details.slice(0, maxCharacters) })),
  );
}

function parseExplanation(explanation: string): { ownText: string; sections: AbsorbedSection[] } {
  // Without the leading newline, `split` omits an empty `ownText`.
  const [ownText = "", ...sectionTexts] = `\n${explanation}`.split(SECTION_START_PATTERN);
  const sections = sectionTexts.map((text) => {
    const [heading = "", ...lines] = text.split("\n");
    return { heading, details: lines.join("\n").trim() };
  });
  return { ownText: ownText.trim(), sections };
}

function formatExplanation(ownText: string, sections: AbsorbedSection[]): string {
  return [ownText, ...sections.flatMap(({ heading, details }) => [heading, details])].filter(Boolean).join("\n\n");
}
