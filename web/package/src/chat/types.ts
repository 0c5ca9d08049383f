import type {
  EndReason,
  FunctionDefinition,
  Message,
  OpenAIDelta,
  Options,
  Result,
  ToolCall,
} from "../types.ts";

export interface ModelOptions {
  /** How weights are held on the GPU. The default is `int8`. */
  precision?: "int8" | "full";
  /** The most tokens of prompt and answer together. The default is what the model and GPU allow. */
  contextLength?: number;
  /** A branch, tag or commit on the hub. The default is `main`. */
  revision?: string;
  /** Sent as a bearer token with every download, for gated models. */
  token?: string;
  /** Whether files are read from and kept in the browser's cache. The default is true. */
  cache?: boolean;
  onProgress?: (progress: Progress) => void;
  /** Cancels the loading. */
  signal?: AbortSignal;
}

/** How much of the weights has reached the GPU. */
export interface Progress {
  file: string;
  loaded: number;
  /** Absent if the server does not tell. */
  total?: number;
}

/** A model whose files are in the browser's cache. */
export interface StoredModel {
  /** What `loadModel` and `removeStoredModel` take. */
  name: string;
  bytes: number;
}

export interface ModelInfo {
  name: string;
  architecture: string;
  /** Where it runs, in words. */
  device: string;
  precision: "int8" | "full";
  contextLength: number;
}

/** The parser for a model's chat template, and the evidence, as `toolsift detect --json` gives it. */
export interface Detection {
  parser: string;
  reasoning_parser: string | null;
  basis: "calls" | "response_template" | "instructions" | "no_match" | "no_calls";
  round_trip: boolean;
  template_writes_tools: boolean;
  rendered_calls: string | null;
  also_matched: string[];
}

type Content = string | { type: "text"; text: string }[];

export type ChatMessage =
  | { role: "system" | "developer" | "user"; content: Content }
  | {
      role: "assistant";
      content?: Content | null;
      reasoning_content?: string;
      tool_calls?: ToolCall[];
    }
  | { role: "tool"; content: Content; tool_call_id: string };

/** The body of a request to `/v1/chat/completions`. */
export interface ChatRequest {
  messages: readonly ChatMessage[];
  /** Ignored, since one model is loaded. */
  model?: string;
  tools?: readonly { type: "function"; function: FunctionDefinition }[];
  tool_choice?: "auto" | "none" | "required" | { type: "function"; function: { name: string } };
  parallel_tool_calls?: boolean;
  /** A parser to use in place of the detected one. */
  tool_call_parser?: string;
  response_format?:
    | { type: "text" | "json_object" }
    | { type: "json_schema"; json_schema: { name?: string; schema: object; strict?: boolean } };
  max_tokens?: number;
  max_completion_tokens?: number;
  temperature?: number;
  top_p?: number;
  top_k?: number;
  presence_penalty?: number;
  frequency_penalty?: number;
  seed?: number;
  stop?: string | string[];
  reasoning_effort?: string;
  chat_template_kwargs?: Record<string, unknown>;
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
}

export interface RequestOptions {
  /** Stops generation. The call, or the loop over its chunks, throws the signal's reason. */
  signal?: AbortSignal;
  /** Gets what the model wrote, once generation has ended. After an abort, that is a moment later. */
  onRawOutput?: (output: RawOutput) => void;
}

/** An answer before parsing, and how its parser was set up. */
export interface RawOutput extends Pick<
  Options,
  "reasoningOpen" | "reasoningParser" | "dialectOptions"
> {
  text: string;
  parser: string;
  finish: EndReason;
}

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
  prompt_tokens_details: { cached_tokens: number };
}

interface Answer {
  id: string;
  created: number;
  model: string;
}

export interface ChatCompletion extends Answer {
  object: "chat.completion";
  choices: [
    {
      index: 0;
      /** Calls that were cut off or unreadable are listed apart, and must not be run. */
      message: Message & { incomplete_tool_calls?: ToolCall[] };
      finish_reason: Result["finish_reason"];
    },
  ];
  usage: Usage;
}

export interface ChatCompletionChunk extends Answer {
  object: "chat.completion.chunk";
  /** Empty in the chunk that has the usage. */
  choices: { index: 0; delta: OpenAIDelta; finish_reason: Result["finish_reason"] | null }[];
  usage?: Usage;
}
