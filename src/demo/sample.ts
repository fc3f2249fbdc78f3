// The demo's fixtures: a small shop service, a change to it, and the scripted findings on that change.

export const BASE_FILES = {
  "AGENTS.md": "# Shop\n\nRun the tests with `npm test`. All SQL goes through `db.query` with parameters.\n",
  "README.md": "# Shop\n\n`GET /orders` lists the signed-in customer's orders.\n",
  "src/db.ts": `import { Pool } from "pg";

const pool = new Pool();

export const db = {
  async query(sql: string, values: unknown[] = []) {
    return (await pool.query(sql, values)).rows;
  },
};
`,
  "src/auth/session.ts": `export function customerOf(request) {
  if (!request.session) throw new Error("Not signed in");
  return request.session.customerId;
}
`,
  "src/orders.ts": `import { db } from "./db";

export async function listOrders(customerId: string) {
  return db.query("select * from orders where customer_id = $1", [customerId]);
}
`,
  "src/routes.ts": `import { customerOf } from "./auth/session";
import { listOrders } from "./orders";

export function routes(app) {
  app.get("/orders", (request) => listOrders(customerOf(request)));
}
`,
};

export const COMMIT_MESSAGE = "Let customers search their orders, a page at a time";

export const CHANGED_FILES = {
  "package-lock.json": '{ "lockfileVersion": 3 }\n',
  "src/auth/session.ts": `export function customerOf(request) {
  if (!request.session?.customerId) throw new Error("Not signed in");
  return request.session.customerId;
}
`,
  "src/orders.ts": `${BASE_FILES["src/orders.ts"]}
const PAGE_SIZE = 20;

export async function searchOrders(customerId: string, status: string, page: number) {
  const orders = await db.query(
    \`select * from orders where customer_id = $1 and status = '\${status}'\`,
    [customerId],
  );
  const pages = Math.floor(orders.length / PAGE_SIZE);
  return { pages, orders: orders.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE) };
}
`,
  "src/routes.ts": `import { customerOf } from "./auth/session";
import { listOrders, searchOrders } from "./orders";

export function routes(app) {
  app.get("/orders", (request) => listOrders(customerOf(request)));
  app.get("/orders/search", (request) =>
    searchOrders(customerOf(request), request.query.status, Number(request.query.page ?? 0)),
  );
}
`,
};

const QUERY_QUOTE = `\`select * from orders where customer_id = $1 and status = '\${status}'\`,`;
const ROUTE_CITATION = {
  file_path: "src/routes.ts",
  quoted_code: "searchOrders(customerOf(request), request.query.status",
};
const PAGE_COUNT_QUOTE = "const pages = Math.floor(orders.length / PAGE_SIZE);";

export const SCRIPTED_SUMMARY =
  "Adds a paged search of a customer's orders. The main risk is how the status filter reaches the query.";

export const SCRIPTED_FINDINGS = [
  {
    reviewer: "security",
    severity: "critical",
    category: "security",
    quote: `${QUERY_QUOTE}\n    [customerId],`,
    headline: "SQL injection through the status filter",
    explanation:
      "`status` comes from the query string and is written into the SQL, so any customer can read every order. Pass it as a parameter.",
    suggestion: `"select * from orders where customer_id = $1 and status = $2",\n[customerId, status],`,
    verification: {
      verdict: "confirmed",
      reason: "The route passes the query string on unchecked.",
      evidence: [ROUTE_CITATION, { file_path: "src/orders.ts", quoted_code: QUERY_QUOTE }],
    },
  },
  {
    reviewer: "code_quality",
    severity: "warning",
    category: "bug",
    quote: PAGE_COUNT_QUOTE,
    headline: "The last partial page is not counted",
    explanation: "With 25 orders this gives one page, so five can never be reached. Round up.",
    suggestion: PAGE_COUNT_QUOTE.replace("floor", "ceil"),
    verification: {
      verdict: "confirmed",
      reason: "Nothing else accounts for the remainder.",
      evidence: [{ file_path: "src/orders.ts", quoted_code: PAGE_COUNT_QUOTE }],
    },
  },
  {
    reviewer: "security",
    severity: "warning",
    category: "security",
    quote: "export async function searchOrders(customerId: string, status: string, page: number) {",
    headline: "The search needs no sign-in",
    explanation: "Nothing here checks that the caller is signed in.",
    verification: {
      verdict: "refuted",
      reason: "The route calls customerOf, which throws without a session.",
      mitigation: [{ file_path: "src/auth/session.ts", quoted_code: 'throw new Error("Not signed in");' }],
    },
  },
  {
    reviewer: "code_quality",
    severity: "suggestion",
    category: "performance",
    quote: "orders.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)",
    headline: "Every matching order is loaded to show twenty",
    explanation: "The cost grows with the customer's history. Use `limit` and `offset`, and count in SQL.",
  },
];
