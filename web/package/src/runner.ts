/** Holds the instances of one component for the stream core. `wasm/bridge` is the other side. */

import type { Guest, Start } from "./component.js";
import type { Console } from "./wasi.js";
import { callGuest } from "./wire.js";

interface Instance {
  console: Console;
  guest?: Guest;
}

/** What a call returned, the error that the component reported, or why it trapped. */
export type Reply =
  { tag: "returned"; val: unknown } | { tag: "reported" | "trapped"; val: string };

export class Runner {
  readonly #start: Start;
  readonly #reuse: boolean;
  readonly #instances = new Map<number, Instance>();
  #idle: Instance | undefined;

  /** `reuse` trusts the component to forget one stream when it opens the next. */
  constructor(start: Start, { reuse }: { reuse: boolean }) {
    this.#start = start;
    this.#reuse = reuse;
  }

  /** Answers a request to an instance, which is made on first use. It never throws. */
  call(number: number, request: string): Reply {
    const instance = this.#instances.get(number) ?? this.#assign(number);
    try {
      instance.guest ??= this.#start(instance.console);
      return { tag: "returned", val: callGuest(instance.guest, request) };
    } catch (error) {
      this.#instances.delete(number);
      if (typeof error === "string") return { tag: "reported", val: error };
      return { tag: "trapped", val: causeOf(error, instance.console) };
    }
  }

  release(number: number): void {
    if (this.#reuse) this.#idle ??= this.#instances.get(number);
    this.#instances.delete(number);
  }

  #assign(number: number): Instance {
    const instance = this.#idle ?? { console: { text: "" } };
    this.#idle = undefined;
    this.#instances.set(number, instance);
    return instance;
  }
}

/** Says why a call trapped, with the text of the component's panic if it printed one. */
export function causeOf(error: unknown, console: Console): string {
  const cause = error instanceof Error ? error.message : String(error);
  return console.text ? `${cause}; it printed: ${console.text.trim()}` : cause;
}
