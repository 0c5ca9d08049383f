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
  unknownTools?: "forward" | "text";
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
export type EndReason = "stop" | "stop_string" | "length" | "abort";

/** UTF-8 byte offsets into a stream's whole input, a marker token counting as its text. */
export interface Span {
  start: number;
  end: number;
}

/** A parser's remark on its input. */
export interface Diagnostic {
  kind: "unknown_tool" | "mended" | "unreadable" | "other";
  message: string;
}

/** A piece of the message. None is ever taken back. The last of a stream is `finish`. */
export type Delta = (
  | { type: "reasoning"; text: string }
  | { type: "content"; text: string }
  | { type: "call-start"; index: number; id: string; name: string }
  | { type: "arguments"; index: number; text: string }
  | { type: "call-end"; index: number; complete: boolean }
  | ({ type: "diagnostic" } & Diagnostic)
  | { type: "finish"; result: Result }
) & { span?: Span };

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

/** What a component says about itself. `wit/descriptions.wit` is the reference. */
export interface Description {
  /** For a built-in component, its grammar family. */
  name: string;
  version: string;
  dialects: Dialect[];
  reasoning_styles: { name: string; aliases: string[]; markers: Frame[] }[];
}

/** One format: what users choose as a parser. */
export interface Dialect {
  name: string;
  aliases: string[];
  /** The models known to write it, for people to read. */
  models: string;
  /** It reads other formats too. */
  fallback: boolean;
  call_id: "any" | { alphanumeric: number } | { pattern: string };
  /** The markers of its reasoning blocks, the usual pair first. */
  reasoning: Frame[];
  /** Absent if calls have no fixed frame. */
  framing?: Framing;
}

/** How the model writes calls. */
export interface Framing {
  calls_open: string;
  call_open: string;
  arguments:
    | "json"
    | { members: { value: Frame; raw_string?: Frame; separator: string; nested_json: boolean } };
  call_close: string;
  call_separator: string;
  calls_close: string;
  parallel: boolean;
}

/** The text before and after something. */
export interface Frame {
  open: string;
  close: string;
}
