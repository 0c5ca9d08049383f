/** Parses what open models generate into reasoning, content and tool calls. */

export { listParsers, loadParser, parse } from "./builtins.js";
export { toOpenAI } from "./openai.js";
export type { Parser } from "./parser.js";
export type { Stream } from "./stream.js";
export type * from "./types.js";
