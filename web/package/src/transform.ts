/** Whole and piped parsing, over a stream on this thread or in a sandbox. */

import type { Delta, EndReason, Input, Result } from "./types.js";

type Eventually<Value> = Value | Promise<Value>;

interface AnyStream {
  push(input: Input): Eventually<Delta[]>;
  finish(reason?: EndReason): Eventually<Delta[]>;
  close(): void;
}

/** Why generation ended, or a function that is asked when the input closes. */
export type Ending = EndReason | (() => EndReason);

export function transform(
  open: () => Eventually<AnyStream>,
  ending: Ending,
): TransformStream<Input, Delta> {
  let stream: AnyStream;
  return new TransformStream({
    async start() {
      stream = await open();
    },
    async transform(input, output) {
      for (const delta of await stream.push(input)) output.enqueue(delta);
    },
    async flush(output) {
      const reason = typeof ending === "function" ? ending() : ending;
      for (const delta of await stream.finish(reason)) output.enqueue(delta);
    },
  });
}

/** The result in the deltas that `finish` returned. */
export function resultOf(deltas: Delta[]): Result {
  return (deltas.at(-1) as Delta & { type: "finish" }).result;
}
