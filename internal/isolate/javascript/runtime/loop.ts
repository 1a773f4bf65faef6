// The event loop: ticks, microtasks, timers, the host's tasks, and immediates, in Node's order.
import { type Callback, checkFunction } from "./errors.ts";
import { host } from "./host.ts";

let ticks: (() => unknown)[] = [];
let immediates: Immediate[] = [];
/** A heap, soonest first. A timer that was cleared or set again leaves a stale alarm in it. */
const alarms: Alarm[] = [];
/** The timers and immediates that keep the job alive. */
const holding = new Set<Handle>();
const timersByID = new Map<number, Timeout>();
const tasks = new Map<number, () => void>();
const rejections = new Map<Promise<unknown>, unknown>();
let lastID = 0;

interface Alarm {
  due: number;
  order: number;
  timer: Timeout;
}

const sooner = (a: Alarm, b: Alarm) => a.due < b.due || (a.due === b.due && a.order < b.order);

function pushAlarm(alarm: Alarm): void {
  let at = alarms.length;
  for (; at > 0 && sooner(alarm, alarms[(at - 1) >> 1]); at = (at - 1) >> 1) alarms[at] = alarms[(at - 1) >> 1];
  alarms[at] = alarm;
}

function popAlarm(): Alarm {
  const [first, last] = [alarms[0], alarms.pop()!];
  let at = 0;
  for (let child = 1; child < alarms.length; at = child, child = 2 * at + 1) {
    if (child + 1 < alarms.length && sooner(alarms[child + 1], alarms[child])) child++;
    if (!sooner(alarms[child], last)) break;
    alarms[at] = alarms[child];
  }
  if (alarms.length > 0) alarms[at] = last;
  return first;
}

class Handle {
  #referenced = true;
  #waiting = false;

  protected get waiting(): boolean {
    return this.#waiting;
  }

  protected set waiting(waiting: boolean) {
    this.#waiting = waiting;
    if (waiting && this.#referenced) holding.add(this);
    else holding.delete(this);
  }

  #reference(referenced: boolean): this {
    [this.#referenced, this.waiting] = [referenced, this.#waiting];
    return this;
  }

  ref(): this {
    return this.#reference(true);
  }

  unref(): this {
    return this.#reference(false);
  }

  hasRef(): boolean {
    return this.#referenced;
  }
}

class Immediate extends Handle {
  #callback: () => unknown;

  constructor(callback: () => unknown) {
    super();
    [this.#callback, this.waiting] = [callback, true];
    immediates.push(this);
  }

  close(): void {
    this.waiting = false;
  }

  run(): void {
    if (!this.waiting) return;
    this.close();
    this.#callback();
  }
}

class Timeout extends Handle {
  #id = ++lastID;
  #alarm?: Alarm;
  #callback?: () => unknown;
  #delay: number;
  #repeats: boolean;

  constructor(callback: Callback, delay: unknown, args: unknown[], repeats: boolean) {
    super();
    this.#callback = () => callback.apply(this, args);
    this.#delay = Number(delay) >= 1 && Number(delay) < 2 ** 31 ? Math.trunc(Number(delay)) : 1;
    this.#repeats = repeats;
    this.refresh();
  }

  refresh(): this {
    if (!this.#callback) return this;
    this.waiting = true;
    pushAlarm((this.#alarm = { due: host.now() + this.#delay, order: ++lastID, timer: this }));
    return this;
  }

  close(): this {
    [this.#alarm, this.#callback, this.waiting] = [undefined, undefined, false];
    timersByID.delete(this.#id);
    return this;
  }

  ring(alarm: Alarm): void {
    if (alarm !== this.#alarm) return;
    if (this.#repeats) this.refresh();
    else [this.waiting] = [false, timersByID.delete(this.#id)];
    this.#callback!();
  }

  [Symbol.toPrimitive](): number {
    if (this.waiting) timersByID.set(this.#id, this);
    return this.#id;
  }
}

function clear(handle: unknown): void {
  if (handle instanceof Timeout || handle instanceof Immediate) handle.close();
  else if (typeof handle === "number" || typeof handle === "string") timersByID.get(Number(handle))?.close();
}

export const timers = {
  setTimeout: (callback: unknown, delay?: unknown, ...args: unknown[]) => new Timeout(checkFunction(callback, "callback"), delay, args, false),
  setInterval: (callback: unknown, delay?: unknown, ...args: unknown[]) => new Timeout(checkFunction(callback, "callback"), delay, args, true),
  setImmediate: (callback: unknown, ...args: unknown[]) => new Immediate(checkFunction(callback, "callback").bind(undefined, ...args)),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};

export function nextTick(callback: unknown, ...args: unknown[]): void {
  ticks.push(checkFunction(callback, "callback").bind(undefined, ...args));
}

/** Runs a callback in a later turn, as the end of Node's own input and output does. */
export function later(callback: () => unknown): void {
  new Immediate(callback);
}

export interface Task<T> {
  done: Promise<{ value: T; body: Uint8Array }>;
  /** Leaves done pending for good. */
  cancel(): void;
}

/** Has the host do something beside the script. */
export function startTask<T>(start: (id: number) => void): Task<T> {
  const id = ++lastID;
  const done: Task<T>["done"] = new Promise((resolve, reject) => {
    start(id);
    tasks.set(id, () => {
      try {
        resolve({ value: host.taskValue() as T, body: host.taskBody() });
      } catch (error) {
        reject(error);
      }
    });
  });
  return { done, cancel: () => void (tasks.delete(id) && host.cancel(id)) };
}

/** Is the engine's hook. */
export function trackRejection(promise: Promise<unknown>, reason: unknown, handled: boolean): void {
  if (handled) rejections.delete(promise);
  else rejections.set(promise, reason);
}

export interface Faults {
  thrown(error: unknown): void;
  rejected(reason: unknown, promise: Promise<unknown>): void;
}

/** Runs a callback, and then all that it has queued to run before the next. */
function turn(callback: () => unknown, faults: Faults): void {
  const completes = (work: () => unknown) => {
    try {
      work();
      return true;
    } catch (error) {
      faults.thrown(error);
      return false;
    }
  };
  completes(callback);
  for (let drained = false; !drained || ticks.length > 0 || rejections.size > 0; ) {
    while (ticks.length > 0) {
      const due = ticks;
      ticks = [];
      due.forEach(completes);
    }
    drained = completes(host.drain);
    if (!drained || ticks.length > 0 || rejections.size === 0) continue;
    const [promise, reason] = rejections.entries().next().value!;
    rejections.delete(promise);
    completes(() => faults.rejected(reason, promise));
    drained = false;
  }
}

export const isIdle = () => holding.size === 0 && tasks.size === 0;

/** Runs first, and then the loop until nothing is left to wait for. */
export function runLoop(first: () => unknown, faults: Faults): void {
  turn(first, faults);
  while (!isIdle()) {
    for (const now = alarms.length > 0 ? host.now() : 0; alarms.length > 0 && alarms[0].due <= now; ) {
      const alarm = popAlarm();
      turn(() => alarm.timer.ring(alarm), faults);
    }
    if (tasks.size > 0 || (immediates.length === 0 && !isIdle())) {
      const id = host.wait(immediates.length > 0 ? 0 : alarms.length > 0 ? alarms[0].due - host.now() : undefined);
      const finish = tasks.get(id);
      if (tasks.delete(id)) turn(finish!, faults);
    }
    const due = immediates;
    immediates = [];
    for (const immediate of due) turn(() => immediate.run(), faults);
  }
}
