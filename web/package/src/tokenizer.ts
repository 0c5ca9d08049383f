/** Lets parsers read token ids. */

import { readTokenizer } from "../generated/extras.js";
import { loadExtras } from "./extras.ts";
import type { Tokenizer } from "./types.ts";

/** A JSON file: its text, its bytes or a response with it. */
export type JsonFile = string | BufferSource | Blob | Response | Promise<Response>;

async function textOf(file: JsonFile): Promise<string> {
  const body = await file;
  const response = body instanceof Response ? body : new Response(body);
  if (!response.ok) throw new Error(`could not fetch ${response.url}: HTTP ${response.status}`);
  return response.text();
}

/**
 * Reads a Hugging Face `tokenizer.json`. If `configs`, such as `tokenizer_config.json` and
 * `generation_config.json`, name end-of-turn tokens, a stream drops those where they end its input.
 */
export async function loadTokenizer(file: JsonFile, ...configs: JsonFile[]): Promise<Tokenizer> {
  const [[tokenizer, ...settings]] = await Promise.all([
    Promise.all([file, ...configs].map(textOf)),
    loadExtras(),
  ]);
  return { table: readTokenizer(tokenizer!, settings) };
}
