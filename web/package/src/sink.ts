/** Makes objects of the deltas that the stream core releases. `wasm/parse` calls these methods. */

import { coreBytes } from "./core.ts";
import type { CallStatus, Delta } from "./types.ts";

/** Up to this many bytes, a loop is quicker than `TextDecoder`. */
const SHORT_TEXT = 12;

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export class Sink {
  /** The text of the last push. A delta with the address 0 has this text, which saves decoding it. */
  pushed = "";
  #deltas: Delta[] | undefined;

  /** The deltas since the last call. */
  take(): Delta[] {
    const deltas = this.#deltas ?? [];
    this.#deltas = undefined;
    return deltas;
  }

  reasoning(address: number, length: number): void {
    this.#add({ type: "reasoning", text: this.#text(address, length) });
  }

  content(address: number, length: number): void {
    this.#add({ type: "content", text: this.#text(address, length) });
  }

  callStart(index: number, id: string, name: string): void {
    this.#add({ type: "call-start", index, id, name });
  }

  callArguments(index: number, address: number, length: number): void {
    this.#add({ type: "arguments", index, text: this.#text(address, length) });
  }

  callEnd(index: number, complete: boolean, status: CallStatus): void {
    this.#add({ type: "call-end", index, complete, status });
  }

  diagnostic(json: string): void {
    this.#add({ type: "diagnostic", ...JSON.parse(json) });
  }

  span(start: number, end: number): void {
    this.#deltas!.at(-1)!.span = { start, end };
  }

  #add(delta: Delta): void {
    // Most pushes release one delta, and a literal allocates room for just that.
    if (this.#deltas) this.#deltas.push(delta);
    else this.#deltas = [delta];
  }

  #text(address: number, length: number): string {
    if (address === 0) return this.pushed;
    const bytes = coreBytes();
    const end = address + length;
    let text = "";
    if (length <= SHORT_TEXT) {
      while (address < end && bytes[address]! < 0x80)
        text += String.fromCharCode(bytes[address++]!);
    }
    return address === end ? text : text + decoder.decode(bytes.subarray(address, end));
  }
}
