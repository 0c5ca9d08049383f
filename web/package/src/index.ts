/** Parses what open models generate into reasoning, content and tool calls. */

export { identify, listParsers, loadParser, parse } from "./builtins.ts";
export { toOpenAI } from "./openai.ts";
export type { Parser } from "./parser.ts";
export type { Stream } from "./stream.ts";
export type * from "./types.ts";
