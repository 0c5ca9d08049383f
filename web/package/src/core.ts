/** The stream core's WebAssembly instance, of which a thread has one. */

import initialise from "../generated/parse.js";

export { Parsers, Tokens, type Stream as CoreStream } from "../generated/parse.js";

let memory: WebAssembly.Memory;
let view = new Uint8Array();

export async function startCore(module: WebAssembly.Module): Promise<void> {
  ({ memory } = await initialise({ module_or_path: module }));
}

/** The core's memory. Growing it empties earlier views, so none may be kept across a call. */
export function coreBytes(): Uint8Array {
  if (view.length === 0) view = new Uint8Array(memory.buffer);
  return view;
}
