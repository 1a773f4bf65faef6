import type { Bag } from "./errors.ts";
import { host } from "./host.ts";
import { format, inspect, type Options } from "./inspect.ts";
import { width } from "./layout.ts";

let indent = "";
const counts = new Map<string, number>();
const stopwatches = new Map<string, number>();

function print(fd: number, text: string): void {
  host.write(fd, (indent ? indent + text.replaceAll("\n", "\n" + indent) : text) + "\n");
}

const log = (...values: unknown[]) => print(1, format(...values));
const error = (...values: unknown[]) => print(2, format(...values));

function tableCell(value: unknown): string {
  const large = typeof value === "object" && value !== null && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: large ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** Returns the columns of a table, each under its heading. A cell may be missing. */
function tableColumns(data: object, wanted?: string[]): string[][] {
  if (data instanceof Map || data instanceof Set) {
    const column = (heading: string, values: Iterable<unknown>) => [heading, ...Array.from(values, tableCell)];
    const indexes = column("(iteration index)", Array(data.size).keys());
    return [indexes, ...(data instanceof Map ? [column("Key", data.keys())] : []), column("Values", data.values())];
  }
  const columns: Record<string, string[]> = Object.create(null);
  const values = ["Values"];
  Object.values(data).forEach((row: unknown, n) => {
    if (Object(row) !== row && !wanted) return void (values[n + 1] = tableCell(row));
    for (const key of wanted ?? Object.keys(row as object)) {
      (columns[key] ??= [key])[n + 1] = Object(row) === row && Object.hasOwn(row as object, key) ? tableCell((row as Bag)[key]) : "";
    }
  });
  return [["(index)", ...Object.keys(data)], ...Object.values(columns), ...(values.length > 1 ? [values] : [])];
}

function table(data: unknown, wanted?: string[]): void {
  if (typeof data !== "object" || data === null) return log(data);
  const columns = tableColumns(data, wanted);
  const widths = columns.map((cells) => cells.reduce((most, cell) => Math.max(most, width(cell)), 0));
  const rule = ([left, middle, right]: string) => left + widths.map((each) => "─".repeat(each + 2)).join(middle) + right;
  const [heading, ...rows] = columns[0].map((_, row) => {
    const cells = columns.map((column, n) => (column[row] ?? "") + " ".repeat(widths[n] - width(column[row] ?? "")));
    return `│ ${cells.join(" │ ")} │`;
  });
  print(1, [rule("┌┬┐"), heading, rule("├┼┤"), ...rows, rule("└┴┘")].join("\n"));
}

function timeLog(label = "default", ...values: unknown[]): void {
  const start = stopwatches.get(String(label));
  if (start === undefined) return print(2, `Warning: No such label '${label}'`);
  const taken = host.now() - start;
  log("%s: %s", label, taken < 1000 ? `${Number(taken.toFixed(3))}ms` : `${(taken / 1000).toFixed(3)}s`, ...values);
}

function group(...values: unknown[]): void {
  if (values.length > 0) log(...values);
  indent += "  ";
}

export const console = {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  table,
  group,
  groupCollapsed: group,
  groupEnd: () => void (indent = indent.slice(2)),
  dir: (value: unknown, options?: Options) => print(1, inspect(value, { customInspect: false, ...options })),
  clear() {},
  trace: (...values: unknown[]) => print(2, Object.assign(new Error(format(...values)), { name: "Trace" }).stack!),
  assert(condition?: unknown, ...values: unknown[]) {
    if (!condition) error(values.length > 0 ? `Assertion failed: ${String(values[0])}` : "Assertion failed", ...values.slice(1));
  },
  count(label = "default") {
    const count = (counts.get(String(label)) ?? 0) + 1;
    counts.set(String(label), count);
    print(1, `${label}: ${count}`);
  },
  countReset: (label = "default") => void counts.delete(String(label)),
  time: (label = "default") => void stopwatches.set(String(label), host.now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    stopwatches.delete(String(label));
  },
};
