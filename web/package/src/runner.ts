/** Holds the instances of one component for the stream core. `wasm/bridge` is the other side. */

import type { Guest, Start } from "./component.ts";
import { toSettings } from "./settings.ts";
import type { Console } from "./wasi.ts";

interface Instance {
  console: Console;
  guest?: Guest;
}

/** The bytes of `wit/packed.wit`, or the JSON of a call to `open` or `select-markers`. */
export type Request = Uint8Array | string;

/** What a call returned, the error that the component reported, or why it trapped. */
export type Reply = { value: ArrayLike<number> } | { reported: string } | { trapped: string };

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
  call(number: number, request: Request): Reply {
    const instance = this.#instances.get(number) ?? this.#assign(number);
    try {
      instance.guest ??= this.#start(instance.console);
      return { value: callGuest(instance.guest, request) };
    } catch (error) {
      this.#instances.delete(number);
      if (typeof error === "string") return { reported: error };
      return { trapped: causeOf(error, instance.console) };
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

function callGuest(guest: Guest, request: Request): ArrayLike<number> {
  if (typeof request !== "string") return guest.exchange(request);
  const { settings, added_tokens } = JSON.parse(request);
  if (added_tokens) return guest.selectMarkers(toSettings(settings), added_tokens);
  guest.open(toSettings(settings));
  return [];
}

/** Says why a call trapped, with the text of the component's panic if it printed one. */
export function causeOf(error: unknown, console: Console): string {
  const cause = error instanceof Error ? error.message : String(error);
  return console.text ? `${cause}; it printed: ${console.text.trim()}` : cause;
}
