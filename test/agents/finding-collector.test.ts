import { expect, test } from "bun:test";
import { FindingCollector } from "../../src/agents/finding-collector.ts";
import { FindingStore } from "../../src/agents/finding-store.ts";
import { getCurrentFindingEntries } from "../../src/protocol/journal.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { createChangeView } from "../support/repo.ts";

const DEFECTIVE_CODE = "runQuery(table + userInput);";

function renderResponse(severity, quote) {
  return `<findings><finding severity="${severity}" category="security"><file_path>a.ts</file_path>
<quoted_code>${quote}</quoted_code><headline>SQL injection</headline></finding></findings>`;
}

test.each([
  ["before", ["report", "requote"]],
  ["after", ["requote", "report"]],
])(
  "keeps an unlocated critical finding reported %s another reviewer requotes its lower-severity duplicate",
  async (_, stepNames) => {
    const view = await createChangeView({ "a.ts": "start();\n" }, { "a.ts": `${DEFECTIVE_CODE}\n` });
    const journal = [];
    const dependencies = { view, masker: new Masker(), record: (entry) => journal.push(entry) };
    const findingStore = new FindingStore(dependencies.record);
    const unit = { parts: [{ file: 0, hunks: view.files[0].hunks }] };
    const [qualityCollector, securityCollector] = ["code_quality", "security"].map(
      (reviewer) =>
        new FindingCollector(dependencies, findingStore, { reviewer, unit }, { findingIds: new Set(), questions: [] }),
    );
    function collectFinding(collector, severity, quote) {
      collector.collectFindings(renderResponse(severity, quote));
      return collector.pendingCollection;
    }
    const steps = {
      report: () => collectFinding(securityCollector, "critical", "code that is not in the file"),
      requote: () =>
        qualityCollector.requestCorrectedQuotes({
          sendPrompt: () => collectFinding(qualityCollector, "warning", DEFECTIVE_CODE),
        }),
    };

    await collectFinding(qualityCollector, "warning", "code that is not in the file");
    for (const stepName of stepNames) await steps[stepName]();

    const findings = getCurrentFindingEntries(journal).map(({ finding }) => finding);
    expect(findings.map(({ severity }) => severity)).toContain("critical");
    expect(findings.map(({ startLine }) => startLine)).toContain(1);
  },
);

test("a pre-existing mark on a corrected quote is ignored", async () => {
  const view = await createChangeView({ "a.ts": `${DEFECTIVE_CODE}\n` }, { "a.ts": `${DEFECTIVE_CODE}\nstart();\n` });
  const dependencies = { view, masker: new Masker(), record: () => {} };
  const findingStore = new FindingStore(dependencies.record);
  const assignment = { reviewer: "security", unit: { parts: [] } };
  const collector = new FindingCollector(dependencies, findingStore, assignment, {
    findingIds: new Set(),
    questions: [],
  });
  const markedResponse = renderResponse("critical", DEFECTIVE_CODE).replace(
    " category",
    ' pre_existing="true" category',
  );

  collector.collectFindings(renderResponse("critical", "code that is not in the file"));
  await collector.requestCorrectedQuotes({ sendPrompt: () => collector.collectFindings(markedResponse) });
  await collector.pendingCollection;

  const findings = [...findingStore.findings.values()];
  expect(findings.map(({ startLine, isPreExisting }) => [startLine, isPreExisting])).toEqual([[1, undefined]]);
});
