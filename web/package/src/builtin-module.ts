/**
 * Calls a built-in component's core module by the canonical ABI. The bindings that jco writes, which
 * plugins use, would add a sixth to each family's download.
 */

import type { Settings } from "../generated/wit/interfaces/toolsift-parser-streams.js";
import { type Guest, INTERFACE, PACKED_INTERFACE } from "./component.ts";

/** The exports that are used. The build removes the others, and the code that only they reach. */
export const EXPORTS = {
  memory: "memory",
  initialise: "_initialize",
  allocate: "cabi_realloc",
  selectMarkers: `${INTERFACE}#select-markers`,
  afterSelectMarkers: `cabi_post_${INTERFACE}#select-markers`,
  open: `${INTERFACE}#open`,
  afterOpen: `cabi_post_${INTERFACE}#open`,
  exchange: `${PACKED_INTERFACE}#exchange`,
} as const;

type Functions = Record<keyof typeof EXPORTS, (...values: number[]) => number>;

/** The address and the length of a list or a string. */
type List = [number, number];

const WORD_BYTES = 4;
const encoder = new TextEncoder();

/** A built-in parser imports WASI only to print a panic, and the build removes that code. */
const NO_WASI = new Proxy({}, { get: () => new Proxy({}, { get: () => refuse }) });

function refuse(): never {
  throw new Error("it called WASI, which built-in parsers may not use");
}

export class BuiltinGuest implements Guest {
  readonly #call: Functions;
  readonly #memory: WebAssembly.Memory;
  #bytes = new Uint8Array();
  #words = new Uint32Array();

  constructor(module: WebAssembly.Module) {
    const { exports } = new WebAssembly.Instance(module, NO_WASI);
    const named = Object.entries(EXPORTS).map(([key, name]) => [key, exports[name]]);
    this.#call = Object.fromEntries(named);
    this.#memory = exports[EXPORTS.memory] as WebAssembly.Memory;
    this.#call.initialise();
  }

  selectMarkers(settings: Settings, addedTokens: string[]): Uint32Array {
    // With over 16 values, parameters go through memory, where neighbouring bytes share a word.
    const values = [...this.#lowerSettings(settings), ...this.#lowerTexts(addedTokens)];
    const [hasUnknownTools, unknownTools, reasoningOpen] = values.splice(5, 3);
    values.splice(5, 0, hasUnknownTools! | (unknownTools! << 8) | (reasoningOpen! << 16));
    const result = this.#call.selectMarkers(this.#lowerWords(values));
    try {
      const [address, length] = this.#liftResult(result);
      return new Uint32Array(this.#memory.buffer, address, length).slice();
    } finally {
      this.#call.afterSelectMarkers(result);
    }
  }

  open(settings: Settings): void {
    const result = this.#call.open(...this.#lowerSettings(settings));
    try {
      this.#liftResult(result);
    } finally {
      this.#call.afterOpen(result);
    }
  }

  /** The reply is a view of the module's memory, and is valid until the next call. */
  exchange(request: Uint8Array): Uint8Array {
    const reply = this.#call.exchange(this.#lowerBytes(request), request.length);
    const [address, length] = this.#listAt(reply);
    return this.#bytes.subarray(address, address + length);
  }

  #lowerSettings(settings: Settings): number[] {
    const { tools, unknownTools, reasoningStyle } = settings;
    const toolTexts = tools?.flatMap(({ name, parameters }) => [name, parameters]);
    return [
      this.#lowerText(settings.dialect),
      tools ? [1, this.#lowerTexts(toolTexts!)[0], tools.length] : [0, 0, 0],
      unknownTools ? [1, Number(unknownTools === "text")] : [0, 0],
      Number(settings.reasoningOpen),
      typeof reasoningStyle === "string" ? [1, ...this.#lowerText(reasoningStyle)] : [0, 0, 0],
      this.#lowerText(settings.options),
      this.#lowerTexts(settings.markerTokens),
      Number(settings.spans),
    ].flat();
  }

  #lowerTexts(texts: string[]): List {
    return [this.#lowerWords(texts.flatMap((text) => this.#lowerText(text))), texts.length];
  }

  #lowerText(text: string): List {
    const bytes = encoder.encode(text);
    return [this.#lowerBytes(bytes), bytes.length];
  }

  #lowerBytes(bytes: Uint8Array): number {
    const address = this.#allocate(1, bytes.length);
    this.#bytes.set(bytes, address);
    return address;
  }

  #lowerWords(words: number[]): number {
    const address = this.#allocate(WORD_BYTES, WORD_BYTES * words.length);
    this.#words.set(words, address / WORD_BYTES);
    return address;
  }

  #allocate(alignment: number, size: number): number {
    const address = this.#call.allocate(0, 0, alignment, size) >>> 0;
    this.#renewViews();
    return address;
  }

  /** The list in a `result`. An error's text is thrown, as jco's bindings do. */
  #liftResult(result: number): List {
    const [address, length] = this.#listAt(result + WORD_BYTES);
    if (this.#bytes[result] === 0) return [address, length];
    throw new TextDecoder().decode(this.#bytes.subarray(address, address + length));
  }

  #listAt(address: number): List {
    this.#renewViews();
    const word = address / WORD_BYTES;
    return [this.#words[word]!, this.#words[word + 1]!];
  }

  /** Growing the memory empties its views. */
  #renewViews(): void {
    if (this.#bytes.length > 0) return;
    this.#bytes = new Uint8Array(this.#memory.buffer);
    this.#words = new Uint32Array(this.#memory.buffer);
  }
}
