import { expect, test } from "bun:test";
import { generateCodeLines } from "../support/assize.ts";
import { createVerifierReply, renderFindingsXml } from "../support/model/index.ts";
import { createGitLabProject } from "../support/project.ts";

const DEFECTIVE_LINE = 'return db.query("select * from orders where id = " + id);';
const FIXED_LINE = 'return db.query("select * from orders where id = $1", [id]);';
const renderOrdersFile = (body: string, header = "") => `${header}export function order(id) {\n  ${body}\n}\n`;

test.concurrent("a finding keeps its id and thread through a retry, rebase, manual resolution, push, fix and regression", async () => {
  let headline = "SQL injection through the id";
  using app = await createGitLabProject({
    before: { ".assize.yml": "approve: true\n", "src/orders.ts": renderOrdersFile("return null;") },
    after: { "src/orders.ts": renderOrdersFile(DEFECTIVE_LINE) },
    script(call) {
      if (call.agent === "general" && call.text.includes(`+  ${DEFECTIVE_LINE}`)) {
        return renderFindingsXml({
          severity: "critical",
          category: "security",
          file: "src/orders.ts",
          quote: DEFECTIVE_LINE,
          headline,
          suggested_code: FIXED_LINE,
        });
      }
      if (call.agent !== "verifier" || !call.text.includes(`+  ${FIXED_LINE}`)) return undefined;
      return createVerifierReply(call, () => ({
        verdict: "fixed",
        mitigation: [{ file_path: "src/orders.ts", quoted_code: FIXED_LINE }],
      }));
    },
  });
  let findingId: string;
  async function expectStep(
    expected: { code: number; calls: string[]; resolved: boolean; replies: RegExp[]; line?: number },
    type = "detached",
  ) {
    const { code, calls, json, requests } = await app.runPipeline({ type });
    expect({ code, calls }).toEqual({ code: expected.code, calls: expected.calls });
    findingId ??= json.findings[0].id;
    expect(json.findings.map((finding) => [finding.id, finding.start_line])).toEqual(
      code === 1 ? [[findingId, expected.line ?? 2]] : [],
    );
    expect(app.mr.comments).toHaveLength(1);
    expect(app.mr.comments[0].body).toContain(app.mr.head.slice(0, 8));
    expect(app.mr.threads).toHaveLength(1);
    expect(app.mr.threads[0].resolved).toBe(expected.resolved);
    expect(app.mr.threads[0].notes.slice(1).map(({ body }) => body)).toEqual(
      expected.replies.map((reply) => expect.stringMatching(reply)),
    );
    expect(app.mr).toMatchObject({
      effects: [],
      approvedBy: code === 0 ? ["bot"] : [],
      changesRequestedBy: code === 0 ? [] : ["bot"],
    });
    return requests;
  }
  const blocked = { code: 1, calls: [], resolved: false, replies: [] };

  await expectStep({ ...blocked, calls: ["general", "verifier"] });
  expect(app.mr.threads[0]).toMatchObject({
    position: { new_path: "src/orders.ts", new_line: 2 },
    suggestions: [{ result: renderOrdersFile(FIXED_LINE) }],
  });
  expect(app.mr.threads[0].body).toMatch(/Maintainer.*false positive.*retry the `assize` job/s);

  await expectStep(blocked);
  app.rebaseOntoNewCommit(
    Object.fromEntries(
      Array.from({ length: 50 }, (_, index) => [`other/${index}.ts`, generateCodeLines(5, `other${index}`)]),
    ),
  );
  await expectStep(blocked, "merge_train");

  app.mr.as("author").resolve(app.mr.threads[0]);
  const replies = [/resolving a thread does not dismiss/];
  await expectStep({ ...blocked, replies });

  app.mr.commit({ "src/unrelated.ts": generateCodeLines(2) });
  const [reviewerRequest] = (await expectStep({ ...blocked, replies, calls: ["general"] })).filter(
    ({ agent }) => agent === "general",
  );
  expect(reviewerRequest.text).not.toContain(DEFECTIVE_LINE);

  app.mr.commit({ "src/orders.ts": renderOrdersFile(FIXED_LINE) });
  replies.push(/^Fixed as of/);
  await expectStep({ code: 0, calls: ["general", "verifier", "verifier"], resolved: true, replies });

  headline = "The order number is joined into a query";
  app.mr.commit({ "src/orders.ts": renderOrdersFile(DEFECTIVE_LINE, "// Orders\n\n") });
  replies.push(/^Reopened: this defect is present again/);
  await expectStep({ ...blocked, replies, line: 4, calls: ["general", "review_coordinator", "verifier", "verifier"] });
});
