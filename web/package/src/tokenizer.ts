/** Lets parsers read token ids. */

import initialise, { readTokenizer } from "../generated/extras.js";
import { compile, once } from "./files.js";
import type { Tokenizer } from "./types.js";

const start = once(async () => {
  const module = await compile(new URL("../generated/extras_bg.wasm", import.meta.url));
  await initialise({ module_or_path: module });
});

/** Reads a Hugging Face `tokenizer.json`, given as its text, its bytes or a response with it. */
export async function loadTokenizer(
  file: string | BufferSource | Blob | Response | Promise<Response>,
): Promise<Tokenizer> {
  const [body] = await Promise.all([file, start()]);
  const response = body instanceof Response ? body : new Response(body);
  if (!response.ok) throw new Error(`could not fetch ${response.url}: HTTP ${response.status}`);
  return { table: readTokenizer(await response.text()) };
}
