import { coreBytes, type CoreStream } from "./core.ts";
import type { Sink } from "./sink.ts";
import type { Delta, EndReason, Input, Step } from "./types.ts";

/** The size of the buffer in `wasm/parse/src/stream.rs`. */
const BUFFER_BYTES = 64;

/**
 * One generation on its way through a parser. Every way of cutting the input gives the same message.
 *
 * If the parser fails, the stream ends with an `Error` whose `undelivered` holds the unread text.
 */
export class Stream {
  #core: CoreStream | undefined;
  readonly #sink: Sink;
  readonly #buffer: number;
  /** The first half of a surrogate pair that ended the last push. */
  #highSurrogate = "";

  /** @internal */
  constructor(core: CoreStream, sink: Sink) {
    this.#core = core;
    this.#sink = sink;
    this.#buffer = core.buffer();
  }

  /** Reads more text or token ids, and returns the deltas that they release. */
  push(input: Input): Delta[] {
    const core = this.#open();
    if (typeof input === "string") {
      this.#pushText(core, input);
    } else if (typeof input === "object" && input?.length !== undefined) {
      core.pushTokens(Uint32Array.from(input as ArrayLike<unknown>, tokenId));
    } else {
      core.pushToken(tokenId(input));
    }
    return this.#sink.take();
  }

  /** Pushes each input in turn, and says what each released and how much was left undelivered. */
  pushEach(inputs: readonly Input[]): Step[] {
    return inputs.map((input) => ({
      deltas: this.push(input),
      undeliveredBytes: this.#open().undeliveredBytes(),
    }));
  }

  /** Ends the stream and releases all that is held. The last delta has the whole result. */
  finish(reason: EndReason = "stop"): Delta[] {
    const core = this.#open();
    try {
      if (this.#highSurrogate) core.pushText(this.#highSurrogate);
      const result = JSON.parse(core.finish(String(reason)));
      return [...this.#sink.take(), { type: "finish", result }];
    } finally {
      this.close();
    }
  }

  /** The input that no delta has accounted for yet. It may begin with markup already read. */
  undelivered(): string {
    return this.#open().undelivered();
  }

  /** Abandons the stream and frees its memory at once. It does nothing after `finish`. */
  close(): void {
    this.#core?.free();
    this.#core = undefined;
  }

  #open(): CoreStream {
    if (!this.#core) throw new Error("the stream has already ended");
    return this.#core;
  }

  #pushText(core: CoreStream, text: string): void {
    if (this.#highSurrogate === "" && this.#copyToBuffer(text)) {
      this.#sink.pushed = text;
      core.pushBuffer(text.length);
      return;
    }
    const whole = this.#highSurrogate + text;
    const last = whole.charCodeAt(whole.length - 1);
    const end = last >= 0xd800 && last < 0xdc00 ? whole.length - 1 : whole.length;
    this.#highSurrogate = whole.slice(end);
    core.pushText(whole.slice(0, end));
  }

  /** Whether `text` was short and ASCII, and so is now in the core's buffer. */
  #copyToBuffer(text: string): boolean {
    if (text.length > BUFFER_BYTES) return false;
    const bytes = coreBytes();
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code >= 0x80) return false;
      bytes[this.#buffer + index] = code;
    }
    return true;
  }
}

function tokenId(value: unknown): number {
  const id = typeof value === "bigint" ? Number(value) : value;
  if (typeof id === "number" && id >>> 0 === id) return id;
  throw new TypeError(`expected text or token ids, but got ${String(value).slice(0, 80)}`);
}
