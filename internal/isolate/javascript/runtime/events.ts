// Node's emitter, as far as process and its streams need one, and the web's AbortController.
import { type Callback, checkFunction } from "./errors.ts";
import { nextTick, timers } from "./loop.ts";

export class Emitter {
  #listeners = new Map<unknown, { listener: Callback; once: boolean }[]>();

  #add(event: unknown, listener: unknown, once: boolean): this {
    this.#listeners.set(event, [...(this.#listeners.get(event) ?? []), { listener: checkFunction(listener, "listener"), once }]);
    this.listening?.(event);
    return this;
  }

  protected listening?(event: unknown): void;

  on(event: unknown, listener: unknown): this {
    return this.#add(event, listener, false);
  }

  addListener(event: unknown, listener: unknown): this {
    return this.on(event, listener);
  }

  once(event: unknown, listener: unknown): this {
    return this.#add(event, listener, true);
  }

  off(event: unknown, listener: unknown): this {
    const all = this.#listeners.get(event) ?? [];
    const last = all.findLast((entry) => entry.listener === listener);
    this.#listeners.set(event, all.filter((entry) => entry !== last));
    return this;
  }

  removeListener(event: unknown, listener: unknown): this {
    return this.off(event, listener);
  }

  listenerCount(event: unknown): number {
    return this.#listeners.get(event)?.length ?? 0;
  }

  emit(event: unknown, ...args: unknown[]): boolean {
    const all = this.#listeners.get(event);
    if (!all?.length) return false;
    this.#listeners.set(event, all.filter((entry) => !entry.once));
    for (const { listener } of all) listener.apply(this, args);
    return true;
  }
}

let abort: (signal: AbortSignal, reason: unknown) => AbortSignal;

export class AbortSignal {
  onabort: Callback | null = null;
  #listeners = new Set<Callback>();
  #ending?: { reason: unknown };

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.#ending) return signal;
      signal.#ending = { reason };
      for (const listener of [signal.onabort, ...signal.#listeners]) {
        try {
          listener?.call(signal, { type: "abort", target: signal, currentTarget: signal });
        } catch (error) {
          nextTick(() => {
            throw error;
          });
        }
      }
      return signal;
    };
  }

  static abort(reason?: unknown): AbortSignal {
    return abort(new AbortSignal(), reason);
  }

  static timeout(delay: number): AbortSignal {
    const signal = new AbortSignal();
    timers.setTimeout(() => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")), delay).unref();
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const first = new AbortSignal();
    for (const signal of signals) {
      if (signal.aborted) return abort(first, signal.reason);
      signal.addEventListener("abort", () => abort(first, signal.reason));
    }
    return first;
  }

  get aborted(): boolean {
    return this.#ending !== undefined;
  }

  get reason(): unknown {
    return this.#ending?.reason;
  }

  throwIfAborted(): void {
    if (this.#ending) throw this.#ending.reason;
  }

  addEventListener(type: string, listener: Callback): void {
    if (type === "abort") this.#listeners.add(checkFunction(listener, "listener"));
  }

  removeEventListener(type: string, listener: Callback): void {
    if (type === "abort") this.#listeners.delete(listener);
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    abort(this.signal, reason);
  }
}

/** Is what Node's own functions fail with when their signal aborts. */
export function abortError(signal: AbortSignal): Error {
  return Object.assign(new Error("The operation was aborted", { cause: signal.reason }), { code: "ABORT_ERR", name: "AbortError" });
}
