// Stack traces in V8's form, with the places of the original source and none of the runtime's own frames.
import { define } from "./errors.ts";

/** How the text that the engine saw differs from a file. */
interface Rewriting {
  /** The length of what was put before the first line. */
  prefix: number;
  mappings?: string;
}

export const rewritten = new Map<string, Rewriting>();

const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

function decodeSegment(segment: string): number[] {
  const numbers = [];
  let number = 0;
  let shift = 0;
  for (const character of segment) {
    const digit = digits.indexOf(character);
    number |= (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      numbers.push(number & 1 ? -(number >>> 1) : number >>> 1);
      number = shift = 0;
    }
  }
  return numbers;
}

/** Follows a source map to the last place that is not past the given one. All count from 1. */
function original(mappings: string, line: number, column: number): [number, number] {
  let found: [number, number] = [line, column];
  let [sourceLine, sourceColumn] = [1, 1];
  for (const [index, segments] of mappings.split(";", line).entries()) {
    let at = 1;
    for (const [n, segment] of segments.split(",").entries()) {
      const steps = decodeSegment(segment);
      if (steps.length < 4) continue;
      at += steps[0];
      if (index === line - 1 && at > column && n > 0) return found;
      found = [(sourceLine += steps[2]), (sourceColumn += steps[3])];
    }
  }
  return found;
}

function translate(frame: string): string {
  for (const [file, { prefix, mappings }] of rewritten) {
    const start = frame.lastIndexOf(file + ":");
    const place = start < 0 || !" (".includes(frame[start - 1]) ? null : /^:(\d+):(\d+)(\)?)$/.exec(frame.slice(start + file.length));
    if (!place) continue;
    let [line, column] = [Number(place[1]), Number(place[2])];
    if (line === 1) column = Math.max(1, column - prefix);
    if (mappings) [line, column] = original(mappings, line, column);
    return `${frame.slice(0, start)}${file}:${line}:${column}${place[3]}`;
  }
  return frame;
}

function present(error: object, frames: string): string {
  const shown = frames.split("\n").filter((frame) => frame !== "" && !/berth:runtime|\(native\)$|^ *at <input>/.test(frame));
  return [Error.prototype.toString.call(error), ...shown.map(translate)].join("\n");
}

/** Gives an error that is about a place in a source that place as its trace. */
export function located<E extends Error>(error: E, file: string, line: number, column: number): E {
  define(error, { stack: `${String(error)}\n    at ${file}${line > 0 ? `:${line}:${column}` : ""}` });
  return error;
}

export function installStacks(): void {
  const engine = Object.getOwnPropertyDescriptor(Error.prototype, "stack")!;
  Object.defineProperty(Error.prototype, "stack", {
    get(this: Error) {
      const frames: unknown = engine.get!.call(this);
      return typeof frames === "string" && !("prepareStackTrace" in Error && Error.prepareStackTrace) ? present(this, frames) : frames;
    },
    set(this: Error, stack: unknown) {
      define(this, { stack });
    },
  });
  const capture = Error.captureStackTrace;
  define(Error, {
    captureStackTrace(target: { stack?: unknown }, above?: unknown) {
      capture(target, above);
      if (typeof target.stack === "string") define(target, { stack: present(target, target.stack) });
    },
  });
  Error.stackTraceLimit = 16; // Some of them are the runtime's.
}
