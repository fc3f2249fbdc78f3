import { BenchRepo, type CommitRange } from "./repository.ts";

/**
 * A change to a generated TypeScript project, whose modules call each other. In each changed module it
 * rewrites calls of a function in another file, and renames a constant that a configuration file still uses.
 */
export interface ChangeSize {
  moduleCount: number;
  /** Per module. */
  functionCount: number;
  changedModuleCount: number;
  /** Per changed module: the number of functions with two rewritten lines, and the number of new functions. */
  editedFunctionCount: number;
  addedFunctionCount: number;
  /** The number of changed modules that also get new tests. */
  testedModuleCount: number;
}

const MODULES_PER_AREA = 6;
/** One module in this many imports through a re-export, which hides the path of the function that it calls. */
const REEXPORT_INTERVAL = 4;
const PROJECT_SIZE = { moduleCount: 60, functionCount: 8 };
export const CHANGE_SIZES = {
  trivial: {
    ...PROJECT_SIZE,
    changedModuleCount: 1,
    editedFunctionCount: 1,
    addedFunctionCount: 0,
    testedModuleCount: 0,
  },
  lite: { ...PROJECT_SIZE, changedModuleCount: 4, editedFunctionCount: 3, addedFunctionCount: 0, testedModuleCount: 0 },
  full: {
    ...PROJECT_SIZE,
    changedModuleCount: 18,
    editedFunctionCount: 4,
    addedFunctionCount: 1,
    testedModuleCount: 6,
  },
} satisfies Record<string, ChangeSize>;

export async function generateChange(changeSize: ChangeSize): Promise<{ repo: BenchRepo } & CommitRange> {
  const { moduleCount, functionCount, changedModuleCount, editedFunctionCount, addedFunctionCount, testedModuleCount } =
    changeSize;
  const areas = [
    ...Map.groupBy(
      createArray(moduleCount, (id) => id),
      getAreaIndex,
    ),
  ];
  const before = [
    ...createArray(moduleCount, (id) => [
      getModulePath(id),
      generateModule(id, functionCount, editedFunctionCount, false),
    ]),
    ...areas.flatMap(([area, ids]) => [
      [`src/rates/rates${area}.ts`, ids.map(generateConversionFunction).join("\n")],
      [`config/area${area}.yml`, ids.map((id) => `ledger${id}: { override: SAFETY_MARGIN_${id} }\n`).join("")],
    ]),
    ["src/shared.ts", areas.map(([area]) => `export * from "./rates/rates${area}.ts";\n`).join("")],
  ];
  const after = [
    ...createArray(changedModuleCount, (id) => [
      getModulePath(id),
      generateModule(id, functionCount + addedFunctionCount, editedFunctionCount, true),
    ]),
    ...createArray(testedModuleCount, (id) => [
      getModulePath(id).replace(/ts$/, "test.ts"),
      generateTestFile(id, functionCount + addedFunctionCount),
    ]),
  ];
  const repo = await BenchRepo.create();
  const base = await repo.commit("Start the ledger", Object.fromEntries(before));
  return { repo, base, head: await repo.commit("Apply discounts when settling", Object.fromEntries(after), base) };
}

function createArray<Item>(count: number, createItem: (index: number) => Item): Item[] {
  return Array.from({ length: count }, (_, index) => createItem(index));
}

function getAreaIndex(id: number): number {
  return Math.floor(id / MODULES_PER_AREA);
}

function getModulePath(id: number): string {
  return `src/area${getAreaIndex(id)}/ledger${id}.ts`;
}

/** Modules form a tree, in which each calls its parent. The first `editedFunctionCount` functions use the constant. */
function generateModule(id: number, functionCount: number, editedFunctionCount: number, isChanged: boolean): string {
  const parent = Math.floor((id - 1) / 3);
  const ratesPath = (id + 1) % REEXPORT_INTERVAL === 0 ? "../shared.ts" : `../rates/rates${getAreaIndex(id)}.ts`;
  const imports = [
    `import { convertAmount${id} } from "${ratesPath}";\n`,
    id > 0 ? `import { settle${parent}Step0 } from "${getModulePath(parent).replace("src", "..")}";\n` : "",
  ];
  const constantName = `${isChanged ? "HELD_RESERVE" : "SAFETY_MARGIN"}_${id}`;
  const entryInterface = `export interface Entry${id} {\n  account: string;\n  amount: number;\n  discount: number;\n  closed: boolean;\n}\n`;
  const functions = createArray(functionCount, (step) =>
    generateFunction(id, step, {
      amount: isChanged && step < editedFunctionCount ? "entry.amount * (1 - entry.discount)" : "entry.amount",
      limit: step < editedFunctionCount ? `limit - ${constantName} * ${step + 2}` : "limit",
      carried:
        step > 0
          ? `settle${id}Step${step - 1}(open, limit).length`
          : id > 0
            ? `settle${parent}Step0(open, limit).length`
            : "0",
    }),
  );
  return [imports.join(""), `export const ${constantName} = 5;\n`, entryInterface, ...functions].join("\n");
}

function generateConversionFunction(id: number): string {
  return `/** Converts an amount to the ledger's currency, in whole cents. */
export function convertAmount${id}(amount: number): number {
  if (!Number.isFinite(amount)) {
    throw new RangeError(\`The amount must be finite, but is \${amount}\`);
  }
  return Math.round(amount * ${100 + id});
}
`;
}

function generateFunction(
  id: number,
  step: number,
  expressions: Record<"amount" | "limit" | "carried", string>,
): string {
  return `/** Settles the open entries of each account, up to a limit. */
export function settle${id}Step${step}(entries: Entry${id}[], limit: number): Entry${id}[] {
  const open = entries.filter((entry) => !entry.closed);
  if (limit <= 0) {
    throw new RangeError(\`The limit must be positive, but is \${limit}\`);
  }
  const totals = new Map<string, number>();
  const settled: Entry${id}[] = [];
  for (const entry of open) {
    const before = totals.get(entry.account) ?? 0;
    const amount = convertAmount${id}(${expressions.amount}) + ${id * 100 + step};
    if (before + amount > ${expressions.limit}) {
      continue;
    }
    totals.set(entry.account, before + amount);
    settled.push({ ...entry, amount, closed: true });
  }
  const carried = ${expressions.carried};
  settled.sort((a, b) => a.account.localeCompare(b.account) || a.amount - b.amount);
  return settled.slice(0, Math.max(1, open.length - carried));
}
`;
}

function generateTestFile(id: number, functionCount: number): string {
  const tests = createArray(
    functionCount,
    (step) => `test("step ${step} leaves a closed entry alone", () => {
  const entries = [{ account: "cash", amount: ${step + 10}, discount: 0.5, closed: true }];
  expect(ledger.settle${id}Step${step}(entries, 1000)).toEqual([]);
});
`,
  );
  return [`import { expect, test } from "bun:test";\nimport * as ledger from "./ledger${id}.ts";\n`, ...tests].join(
    "\n",
  );
}
