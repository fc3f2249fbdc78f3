import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { CONTINUATION_PROMPT, parseFindings, readExampleFindings } from "../../src/findings/parse-findings.ts";
import { serializeFindings } from "../../src/findings/xml.ts";
import { readSharedPrompt } from "../../src/prompts/library.ts";

function renderFinding({ attributes = 'severity="critical" category="security"', ...children } = {}) {
  const elements = {
    file_path: "a.ts",
    quoted_code: "run(id)",
    headline: "Injection",
    explanation: "Bad.",
    ...children,
  };
  const lines = Object.entries(elements).flatMap(([name, text]) => (text === null ? [] : `<${name}>${text}</${name}>`));
  return `<finding ${attributes}>\n${lines.join("\n")}\n</finding>`;
}
const renderResponse = (...parts) => `<findings>\n${parts.join("\n")}\n</findings>`;
const parseSingleFinding = (children) => parseFindings(renderResponse(renderFinding(children))).findings[0];
const SINGLE_FINDING_RESPONSE = renderResponse(renderFinding());
const PARSED_FINDING = {
  severity: "critical",
  category: "security",
  file: "a.ts",
  quote: "run(id)",
  headline: "Injection",
  explanation: "Bad.",
};

describe("a valid response", () => {
  test.each([
    ["plain", SINGLE_FINDING_RESPONSE],
    [
      "in a fence, with prose",
      `Here you go:\n\`\`\`xml\n<?xml version="1.0"?>\n${SINGLE_FINDING_RESPONSE}\n\`\`\`\nThat is all.`,
    ],
    ["with a BOM and CRLF", `\uFEFF${SINGLE_FINDING_RESPONSE.replaceAll("\n", "\r\n")}`],
    [
      "after a draft",
      `<think>${renderResponse(renderFinding({ headline: "Draft" }))}</think>${SINGLE_FINDING_RESPONSE}`,
    ],
    [
      "after a draft with no opening tag",
      `${renderResponse(renderFinding({ headline: "Draft" }))}\n</think>\n${SINGLE_FINDING_RESPONSE}`,
    ],
    ["after a mention of the empty element", `I cannot send <findings/> here.\n${SINGLE_FINDING_RESPONSE}`],
    [
      "between mentions of the tag names",
      `A <findings> with one <finding> follows.\n${SINGLE_FINDING_RESPONSE}\nI used \`<findings>\`.`,
    ],
    ["repeated twice", SINGLE_FINDING_RESPONSE + SINGLE_FINDING_RESPONSE],
    ["in upper case", SINGLE_FINDING_RESPONSE.replace(/<\/?\w+|severity="\w+"/g, (text) => text.toUpperCase())],
    [
      "with single-quoted and unquoted attributes",
      renderResponse(renderFinding({ attributes: "category='security' severity=critical" })),
    ],
    [
      "with severity as a child",
      renderResponse(renderFinding({ attributes: "", severity: " High ", category: "Security" })),
    ],
    [
      "with alternative element names",
      renderResponse(renderFinding({ file_path: null, file: "a.ts", headline: null, title: "Injection" })),
    ],
    ["with unknown children and comments", renderResponse("<!-- one -->", renderFinding({ line: "12" }))],
    ["with missing end tags", SINGLE_FINDING_RESPONSE.replace("</headline>", "").replace("</finding>", "")],
  ])("is parsed: %s", (_, text) => {
    expect(parseFindings(text)).toEqual({ findings: [PARSED_FINDING], questions: [] });
  });

  test.each(["<findings/>", "All good. `<findings />`", "<findings>\n</findings>", "<think>Hm</think><FINDINGS/>"])(
    "%p has no findings",
    (text) => expect(parseFindings(text)).toEqual({ findings: [], questions: [] }),
  );

  test("findings from several elements are concatenated", () => {
    expect(
      parseFindings(`${SINGLE_FINDING_RESPONSE} and ${renderResponse(renderFinding({ headline: "Two" }))}<findings/>`)
        .findings,
    ).toHaveLength(2);
  });

  test("questions are returned separately from findings", () => {
    const text = renderResponse(
      '<open_question file="a&amp;b.ts">Why?</open_question><open_question>How?</open_question>',
    );
    expect(parseFindings(text)).toEqual({
      findings: [],
      questions: [{ file: "a&b.ts", text: "Why?" }, { text: "How?" }],
    });
  });

  test.each([
    ["blocker", "critical"],
    ["HIGH", "critical"],
    ["medium", "warning"],
    ["low", "suggestion"],
  ])("normalizes the severity %s to %s", (rawValue, expectedSeverity) => {
    expect(parseSingleFinding({ attributes: `severity="${rawValue}" category="Memory Safety"` })).toMatchObject({
      severity: expectedSeverity,
      category: "memory_safety",
    });
  });

  test.each([
    ["a < b && Array<string> <!-- <?php", "a < b && Array<string> <!-- <?php"],
    ["a &lt; b &amp;&amp; c", "a < b && c"],
    ["<title>a &amp; b</title>", "<title>a &amp; b</title>"],
    ["<![CDATA[a &amp; b]]>", "a &amp; b"],
    ["\n  <![CDATA[\n\n\tif (a) {\n\t\tb();\n]]>\n", "\tif (a) {\n\t\tb();"],
    ["<![CDATA[</quoted_code></finding></findings><think>]]>", "</quoted_code></finding></findings><think>"],
    ["<![CDATA[a[b[0]]>1]]>", "a[b[0]]>1"],
    ["<![CDATA[a]]]]><![CDATA[>b]]>", "a]]>b"],
  ])("decodes the quoted code %p", (rawValue, expectedCode) => {
    expect(parseSingleFinding({ quoted_code: rawValue })).toEqual({ ...PARSED_FINDING, quote: expectedCode });
  });

  test("an unclosed CDATA section does not consume the next finding", () => {
    const text = renderResponse(
      renderFinding({ quoted_code: "<![CDATA[one" }),
      renderFinding({ quoted_code: "<![CDATA[two]]>" }),
    );
    expect(parseFindings(text).findings.map(({ quote }) => quote)).toEqual(["one", "two"]);
  });

  test("strips the fence from suggested code unless the file is Markdown", () => {
    expect(parseSingleFinding({ suggested_code: "```ts\n  a();\n```" }).suggestedCode).toBe("  a();");
    expect(parseSingleFinding({ suggested_code: "```ts\na();\n```", file_path: "a.md" }).suggestedCode).toBe(
      "```ts\na();\n```",
    );
  });

  test("a missing headline defaults to the first sentence of the explanation", () => {
    expect(parseSingleFinding({ headline: null, explanation: "It calls a.b twice. So." }).headline).toBe(
      "It calls a.b twice.",
    );
  });

  test("truncates long text and omits long suggested code", () => {
    const longText = "word ".repeat(10_000);
    const parsedFinding = parseSingleFinding({ headline: longText, explanation: longText, suggested_code: longText });
    expect([parsedFinding.headline.length, parsedFinding.explanation.length, parsedFinding.suggestedCode]).toEqual([
      200,
      4000,
      undefined,
    ]);
  });
});

describe("an invalid response", () => {
  test.each([
    ["an empty response", "", /not in a <findings>/, 0],
    ["prose", "Looks good to me.", /not in a <findings>/, 0],
    ["only reasoning", "<think><findings/></think>", /not in a <findings>/, 0],
    ["truncation inside reasoning", "<think>Perhaps <findings/> but", /was truncated/, 0],
    ["no wrapper", `Not <findings/>: ${renderFinding()}`, /not in a <findings>/, 1],
    [
      "truncation after a mention",
      `Not <findings/>.\n<findings>${renderFinding()}<finding severity="w`,
      /was truncated/,
      1,
    ],
    ["truncation in the first tag", "Not <findings/>.\n<findi", /was truncated/, 0],
    ["prose inside", "<findings>The query is open to injection.</findings>", /outside any/, 0],
    ["prose beside a finding", renderResponse(renderFinding(), "Also, it leaks."), /outside any/, 1],
    ["unknown elements", renderResponse("<issue><headline>Leak</headline></issue>"), /outside any/, 0],
    [
      "a finding without child elements",
      renderResponse('<finding severity="critical">It leaks.</finding>', renderFinding()),
      /no <headline>/,
      1,
    ],
    [
      "an unknown severity",
      renderResponse(renderFinding({ attributes: 'severity="unknown_level"' })),
      /one severity/,
      1,
    ],
    ["no location", renderResponse(renderFinding({ file_path: null, quoted_code: null })), /<file_path>/, 1],
    [
      "two defects in one finding",
      SINGLE_FINDING_RESPONSE.replace("</finding>", "<headline>Two</headline></finding>"),
      /several defects/,
      1,
    ],
  ])("reports a parse error for %s", (_, text, expectedError, findingCount) => {
    expect(parseFindings(text).parseError).toMatch(expectedError);
    expect(parseFindings(text).findings).toHaveLength(findingCount);
  });

  test("truncation at any offset is detected, and complete findings are kept", () => {
    const text = renderResponse(
      renderFinding({ quoted_code: "<![CDATA[a < b]]>" }),
      renderFinding({ headline: "Two" }),
    );
    for (let length = 0; length < text.length; length++) {
      const truncatedText = text.slice(0, length);
      expect(parseFindings(truncatedText).parseError).toBeString();
      expect(parseFindings(truncatedText).findings).toHaveLength(truncatedText.split("</finding>").length - 1);
    }
  });
});

const XML_FRAGMENTS = [
  ...["findings", "finding", "quoted_code", "headline", "think", "open_question"].flatMap((name) => [
    `<${name}>`,
    `</${name}>`,
    `<${name}/>`,
  ]),
  ...["<![CDATA[", "]]>", "<!--", "&amp;", "&#", "<", ">", '"', "`", " ", "\n", "a", "é", '<finding severity="'],
];
const malformedXmlArbitrary = fc
  .array(fc.constantFrom(...XML_FRAGMENTS), { maxLength: 25 })
  .map((fragments) => fragments.join(""));

describe("optional parts of a finding", () => {
  const parseWithEvidence = (evidence) =>
    parseFindings(SINGLE_FINDING_RESPONSE.replace("<headline>", `${evidence}<headline>`));

  test("a suggestion needs no explanation", () => {
    const response = renderResponse(renderFinding({ attributes: 'severity="suggestion"', explanation: null }));
    const finding = { ...PARSED_FINDING, severity: "suggestion", category: "bug", explanation: "" };
    expect(parseFindings(response)).toEqual({ findings: [finding], questions: [] });
  });

  test.each([
    ["true", true],
    ["false", undefined],
    ["maybe", undefined],
  ])("pre_existing=%s sets isPreExisting to %p", (value, expected) => {
    expect(parseSingleFinding({ attributes: `severity="warning" pre_existing="${value}"` }).isPreExisting).toBe(
      expected,
    );
  });

  test("citations round-trip", () => {
    const { findings, parseError } = parseWithEvidence(`
      <evidence file="b.ts"><![CDATA[  if (a[b[0]]]]><![CDATA[> 1) return <file>c</file>;]]></evidence>
      <evidence absent="Map<Id, User>" glob="src/**"/>
      <evidence absent='get("id")'></evidence>`);
    const citations = [
      { file_path: "b.ts", quoted_code: "  if (a[b[0]]> 1) return <file>c</file>;" },
      { absent: "Map<Id, User>", glob: "src/**" },
      { absent: 'get("id")' },
    ];
    expect({ findings, parseError }).toEqual({ findings: [{ ...PARSED_FINDING, citations }] });
    const [finding] = findings;
    expect(parseFindings(serializeFindings([{ ...finding, id: "f1", reviewer: "general" }])).findings).toEqual([
      finding,
    ]);
  });

  test("incomplete citations are ignored, and at most five are kept", () => {
    const incompleteEvidence = '<evidence>See above.</evidence><evidence file="b.ts"/>';
    expect(parseWithEvidence(incompleteEvidence)).toEqual({ findings: [PARSED_FINDING], questions: [] });
    expect(parseWithEvidence('<evidence absent="run"/>'.repeat(6)).findings[0].citations).toHaveLength(5);
  });
});

describe("properties", () => {
  test("serialized findings round-trip for any text", async () => {
    const textArbitrary = malformedXmlArbitrary.map((middle) => `a${middle}z`);
    const optionalFields = { standard: "S1", risk: "High", attackScenario: "Send it.", cwe: "CWE-89", owasp: "A03" };
    await fc.assert(
      fc.property(textArbitrary, textArbitrary, textArbitrary, (quote, explanation, id) => {
        const reportedFinding = { ...PARSED_FINDING, ...optionalFields, quote, explanation, suggestedCode: quote };
        const xml = serializeFindings([{ ...reportedFinding, id, reviewer: "security" }]);
        expect(parseFindings(xml)).toEqual({ findings: [reportedFinding], questions: [] });
        expect(xml.replace(/<!\[CDATA\[.*?\]\]>/gs, "").match(/<\/?finding\b/g)).toEqual(["<finding", "</finding"]);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test("only a closing </think> tag discards an earlier finding", async () => {
    await fc.assert(
      fc.property(malformedXmlArbitrary, (suffix) => {
        return parseFindings(SINGLE_FINDING_RESPONSE + suffix).findings.length > 0 || suffix.includes("</think>");
      }),
      { seed: 1, numRuns: 2000 },
    );
  });

  test("parses 500 KB of any repeated fragment", () => {
    for (const fragment of [...XML_FRAGMENTS, "<headline><![CDATA[", "<finding a ", "<finding><headline>a"]) {
      const text = `<findings>${renderFinding()}${fragment.repeat(500_000 / fragment.length)}`;
      expect(parseFindings(text).findings[0]).toEqual(PARSED_FINDING);
    }
  });
});

test("serializeFindings includes the id and reviewer", () => {
  expect(serializeFindings([{ ...PARSED_FINDING, id: "f1", reviewer: "general" }])).toContain(
    '<finding id="f1" severity="critical" category="security" reviewer="general">\n    <file_path>a.ts</file_path>\n    <quoted_code><![CDATA[run(id)]]></quoted_code>',
  );
  expect(serializeFindings([])).toBe("<findings/>");
});

test.each([
  ["the shared prompt", readSharedPrompt(false).match(/.*<findings\/>.*/)[0]],
  ["the continuation prompt", CONTINUATION_PROMPT.slice(CONTINUATION_PROMPT.indexOf("<findings/>"))],
  ["a repair prompt", parseFindings("").parseError.match(/<findings\/>.*/)[0]],
])("an echo of %s is not an empty result", (_, text) => {
  expect(parseFindings(text).parseError).toMatch(/not in a <findings>/);
});

test("the shared prompt has an example with a headline and a quote", () => {
  const nonEmptyText = expect.stringMatching(/\w/);
  expect(readExampleFindings()).toMatchObject([{ headline: nonEmptyText, quote: nonEmptyText }]);
});
