/** Whole and piped parsing, over a stream on this thread or in a sandbox. */

import type { Delta, EndReason, Input, Result } from "./types.ts";

type Awaitable<Value> = Value | Promise<Value>;

interface AnyStream {
  push(input: Input): Awaitable<Delta[]>;
  finish(reason?: EndReason): Awaitable<Delta[]>;
  close(): void;
}

/** Why generation ended, or a function that is asked when the input closes. */
export type Ending = EndReason | (() => EndReason);

/** The stream that `open` makes is closed however the pipe ends. */
export function transform(
  open: () => Awaitable<AnyStream>,
  ending: Ending,
): TransformStream<Input, Delta> {
  const opening = (async () => open())();
  let stream: AnyStream;
  const { readable, writable } = new TransformStream<Input, Delta>({
    async start() {
      stream = await opening;
    },
    async transform(input, output) {
      for (const delta of await stream.push(input)) output.enqueue(delta);
    },
    async flush(output) {
      const reason = typeof ending === "function" ? ending() : ending;
      for (const delta of await stream.finish(reason)) output.enqueue(delta);
    },
  });
  const close = () => void opening.then((opened) => opened.close()).catch(() => {});
  return { readable, writable: onFailure(writable, close) };
}

/**
 * A way into `writable` that calls `listener` when it is aborted or fails, as it does when its
 * reader cancels. A transformer's own `cancel` would do, but not every browser calls it.
 */
function onFailure(writable: WritableStream<Input>, listener: () => void): WritableStream<Input> {
  const writer = writable.getWriter();
  return new WritableStream({
    start(controller) {
      controller.signal.addEventListener("abort", listener);
      writer.closed.catch((error: unknown) => {
        listener();
        controller.error(error);
      });
    },
    write: (input) => writer.write(input),
    close: () => writer.close(),
    abort: (reason) => writer.abort(reason),
  });
}

/** The result in the deltas that `finish` returned. */
export function resultOf(deltas: Delta[]): Result {
  return (deltas.at(-1) as Delta & { type: "finish" }).result;
}
