import { expect, test } from "bun:test";
import { renderVerifierLookups } from "../../src/agents/lookups.ts";

const FINDING = { quote: "chargeCard(order);", headline: "Charged twice", explanation: "`retryPayment` repeats it." };
const createRead = (file_path: string, lines: string[]) => ({
  tool: "read_file",
  args: { file_path },
  output: lines.map((line, index) => `${index + 1}: ${line}`).join("\n"),
});
const generateLines = (name: string) => Array.from({ length: 2000 }, (_, index) => `const ${name}${index} = order;`);

test("lookups within the limit are rendered whole and once", () => {
  const lookup = createRead("a.ts", ["unrelated();"]);
  expect(renderVerifierLookups([lookup, { ...lookup }], [FINDING], 32_000)).toBe(
    '<earlier_lookups>\n> read_file {"file_path":"a.ts"}\n1: unrelated();\n</earlier_lookups>',
  );
});

test("beyond the limit, the lines that a finding names and empty results are kept, and omissions are marked", () => {
  const lookups = [
    createRead("first.ts", generateLines("first")),
    createRead("retry.ts", [...generateLines("second"), "function retryPayment() {}"]),
    { tool: "search", args: { pattern: "idempotencyKey" }, output: "No match." },
  ];
  const text = renderVerifierLookups(lookups, [FINDING], 32_000);
  expect(text).toContain("[omitted]\n2001: function retryPayment() {}");
  expect(text).toContain('{"pattern":"idempotencyKey"}\nNo match.');
  expect(text).not.toContain("second1000");
});
