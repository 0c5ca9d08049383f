/** Asks the model, runs its calls and feeds their results back. */

import type { Message } from "toolsift";
import type { ChatMessage, ChatRequest, Model, RawOutput } from "toolsift/chat";

import { messageOf } from "../errors.ts";
import { EMPTY_MESSAGE, ended, withDelta } from "./growing-message.ts";
import { type LocalTool, runCall } from "./tools.ts";

const MAX_ROUNDS = 5;

export interface Settings {
  /** Empty for the detected one. */
  parser: string;
  tools: readonly LocalTool[];
  requireCall: boolean;
  maxTokens: number;
}

export interface Answer {
  message: Message;
  /** What its calls returned. Empty if they were not run. */
  results: string[];
  finished: boolean;
  /** The time includes reading the prompt. */
  cost?: { tokens: number; seconds: number };
  /** Why it ended early. */
  remark?: string;
  error?: string;
  /** The request failed before any answer, for instance because it was too long. */
  isRefused?: boolean;
  /** What the model wrote, and the tools that it was offered. */
  raw?: RawOutput & Pick<ChatRequest, "tools">;
}

export type Turn = { question: string } | Answer;

function toMessages(turn: Turn): ChatMessage[] {
  if ("question" in turn) return [{ role: "user", content: turn.question }];
  const { message, results } = turn;
  // A call with no result was cut off, and templates expect a result after every call.
  if (results.length === 0) return [{ role: "assistant", content: message.content ?? "" }];
  const replies = results.map((content, index): ChatMessage => ({
    role: "tool",
    content,
    tool_call_id: message.tool_calls![index]!.id,
  }));
  return [message, ...replies];
}

/** An exchange that ended in a refusal is left out, or every later request would be refused too. */
function withoutRefused(turns: Turn[]): Turn[] {
  const kept: Turn[] = [];
  for (const turn of turns) {
    if ("question" in turn || !turn.isRefused) kept.push(turn);
    else kept.splice(kept.findLastIndex((earlier) => "question" in earlier));
  }
  return kept;
}

function toRequest(
  turns: Turn[],
  { parser, tools, requireCall, maxTokens }: Settings,
): ChatRequest {
  const request = {
    messages: withoutRefused(turns).flatMap(toMessages),
    max_tokens: maxTokens,
    tool_call_parser: parser || undefined,
  };
  if (tools.length === 0) return request;
  // After a result, the model must be free to answer.
  const isRequired = requireCall && "question" in turns.at(-1)!;
  return {
    ...request,
    tools: tools.map(({ definition }) => ({ type: "function", function: definition })),
    tool_choice: isRequired ? "required" : "auto",
    // A small model that is made to call may not stop.
    parallel_tool_calls: !isRequired,
  };
}

/** Yields the answer each time that it grows. */
async function* generate(
  model: Model,
  request: ChatRequest,
  signal: AbortSignal,
): AsyncGenerator<Answer> {
  let answer: Answer = { message: EMPTY_MESSAGE, results: [], finished: false };
  yield answer;
  const began = performance.now();
  const written = Promise.withResolvers<RawOutput>();
  let isAccepted = false;
  try {
    const chunks = await model.chat.completions.create(
      { ...request, stream: true, stream_options: { include_usage: true } },
      { signal, onRawOutput: written.resolve },
    );
    isAccepted = true;
    for await (const { choices, usage } of chunks) {
      answer = { ...answer, message: withDelta(answer.message, choices[0]?.delta) };
      if (choices[0]?.finish_reason === "length") answer.remark = "Reached the token limit";
      if (usage)
        answer.cost = {
          tokens: usage.completion_tokens,
          seconds: (performance.now() - began) / 1000,
        };
      yield answer;
    }
  } catch (error) {
    answer = signal.aborted
      ? { ...answer, remark: "Stopped" }
      : { ...answer, error: messageOf(error), isRefused: !isAccepted };
  }
  const output = isAccepted && (await Promise.race([written.promise, model.ended.then(() => {})]));
  const raw = output ? { ...output, tools: request.tools } : undefined;
  yield { ...answer, message: ended(answer.message), raw, finished: true };
}

/** Goes on from `turns` until the model answers without a call, and yields each new state. */
export async function* converse(
  model: Model,
  turns: Turn[],
  settings: Settings,
  signal: AbortSignal,
): AsyncGenerator<Turn[]> {
  for (let round = 1; round <= MAX_ROUNDS; round++) {
    let answer!: Answer;
    for await (answer of generate(model, toRequest(turns, settings), signal))
      yield [...turns, answer];
    const calls = answer.message.tool_calls;
    if (!calls || answer.error || answer.remark) return;

    const results = await Promise.all(calls.map((call) => runCall(call, settings.tools)));
    const remark = round === MAX_ROUNDS ? `Stopped after ${MAX_ROUNDS} rounds of calls` : undefined;
    yield (turns = [...turns, { ...answer, results, remark }]);
  }
}
