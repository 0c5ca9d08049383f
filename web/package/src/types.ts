import type * as wit from "../generated/wit/interfaces/toolsift-parser-descriptions.js";
import type * as streams from "../generated/wit/interfaces/toolsift-parser-streams.js";
import type { AsJson } from "./wit-json.ts";

/** A tool in OpenAI's nested form, or flat with `name` beside its schema. */
export type Tool =
  | { type: "function"; function: FunctionDefinition }
  | (FunctionDefinition & { input_schema?: object });

export interface FunctionDefinition {
  name: string;
  description?: string;
  /** The JSON Schema of its arguments. */
  parameters?: object;
  strict?: boolean | null;
}

/** A model's vocabulary. `loadTokenizer` in `toolsift/tokenizer` makes one. */
export interface Tokenizer {
  /** The bytes of every token, packed. The layout is private. */
  readonly table: Uint8Array;
}

/** What a stream is opened with. The default reads plain text and accepts any tool's name. */
export interface Options {
  /** A list, or the JSON of a list or of a chat request. With an empty list nothing is a call. */
  tools?: readonly Tool[] | string;
  /** Needed for token ids. With it, a marker that is one added token is matched only as that id. */
  tokenizer?: Tokenizer;
  /** The prompt ended inside a reasoning block. */
  reasoningOpen?: boolean;
  /** A reasoning style to use in place of the format's own. */
  reasoningParser?: string;
  /** What becomes of a marked call to a tool that was not offered. The default is the format's. */
  unknownTools?: streams.UnknownTools;
  /** Settings that the format defines, such as `response_template` for `hf`. */
  dialectOptions?: object;
  /** The number of calls earlier in the conversation, for formats whose ids count them. */
  earlierCalls?: number;
  /** Whether deltas carry the span of input that they came from. It is several times slower. */
  spans?: boolean;
}

/** Text, one token id, or several. */
export type Input = string | number | bigint | ArrayLike<number> | ArrayLike<bigint>;

/** Why generation ended. Only `stop`, the model's own end of turn, completes or promotes a call. */
export type EndReason = AsJson<streams.FinishReason>;

/** UTF-8 byte offsets into a stream's whole input, a marker token counting as its text. */
export interface Span {
  start: number;
  end: number;
}

/** A parser's remark on its input. */
export interface Diagnostic {
  kind: AsJson<streams.DiagnosticKind>;
  message: string;
  /** The place that it is about, in UTF-8 bytes from the start of the stream's input. */
  offset: number;
}

/** How a call ended. Only a `complete` or a `mended` one may be run. */
export type CallStatus = "complete" | "mended" | "cut_off" | "unreadable";

/** A piece of the message. None is ever taken back. The last of a stream is `finish`. */
export type Delta = (
  | { type: "reasoning"; text: string }
  | { type: "content"; text: string }
  | { type: "call-start"; index: number; id: string; name: string }
  | { type: "arguments"; index: number; text: string }
  | { type: "call-end"; index: number; complete: boolean; status: CallStatus }
  | ({ type: "diagnostic" } & Diagnostic)
  | { type: "finish"; result: Result }
) & { span?: Span };

/** What one push did. */
export interface Step {
  deltas: Delta[];
  /** The length in UTF-8 of what `undelivered` would return after it. */
  undeliveredBytes: number;
}

/** What a generation adds up to. */
export interface Result {
  message: Message;
  /** `length` if generation or a call was cut off. */
  finish_reason: "stop" | "tool_calls" | "length";
  diagnostics: Diagnostic[];
}

/** The `message` of a chat completion. */
export interface Message {
  role: "assistant";
  content: string | null;
  reasoning_content?: string;
  tool_calls?: ToolCall[];
}

export interface ToolCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
  /** It was cut off or unreadable, and must not be run. */
  incomplete?: true;
  /** A parser's result always has it. A chat completion's message does not. */
  status?: CallStatus;
}

/** The `delta` of a chat completion chunk. */
export interface OpenAIDelta {
  role?: "assistant";
  content?: string;
  reasoning_content?: string;
  tool_calls?: {
    index: number;
    id?: string;
    type?: "function";
    function: { name?: string; arguments: string };
  }[];
}

/** What a component says about itself. For a built-in one, `name` is its grammar family. */
export type Description = AsJson<wit.Description>;

/** One format: what users choose as a parser. */
export type Dialect = AsJson<wit.Dialect>;

/** The exact text that a model writes around its calls. */
export type Framing = AsJson<wit.Framing>;

/** The text before and after something. */
export type Frame = AsJson<wit.Frame>;
