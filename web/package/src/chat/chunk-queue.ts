import type { ChatCompletionChunk } from "./types.ts";

/** The chunks of one answer, kept until they are read. A failure follows the chunks before it. */
export class ChunkQueue {
  readonly #outcome: Promise<unknown>;
  readonly #stop: () => void;
  readonly #signal: AbortSignal | undefined;
  #unread: ChatCompletionChunk[] = [];
  #ended = false;
  #wake: (() => void) | undefined;

  constructor(outcome: Promise<unknown>, stop: () => void, signal: AbortSignal | undefined) {
    this.#outcome = outcome;
    this.#stop = stop;
    this.#signal = signal;
    const end = () => {
      this.#ended = true;
      this.#wake?.();
    };
    outcome.then(end, end);
  }

  add(chunk: ChatCompletionChunk): void {
    this.#unread.push(chunk);
    this.#wake?.();
  }

  /** Resolves at the next chunk or at the end. */
  arrival(): Promise<void> {
    return new Promise((wake) => (this.#wake = wake));
  }

  /** Leaving the loop early stops generation. */
  async *read(): AsyncGenerator<ChatCompletionChunk> {
    try {
      while (this.#unread.length > 0 || !this.#ended) {
        if (this.#unread.length === 0) await this.arrival();
        for (const chunk of this.#unread.splice(0)) {
          this.#signal?.throwIfAborted();
          yield chunk;
        }
      }
      await this.#outcome;
    } finally {
      this.#stop();
    }
  }
}
