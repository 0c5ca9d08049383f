/** An assistant's message, put together from the chunks of a stream. */

import type { Message, OpenAIDelta, ToolCall } from "toolsift";

export const EMPTY_MESSAGE: Message = { role: "assistant", content: null };

export function withDelta(message: Message, delta: OpenAIDelta | undefined): Message {
  const grown = { ...message };
  if (delta?.content) grown.content = (message.content ?? "") + delta.content;
  if (delta?.reasoning_content) {
    grown.reasoning_content = (message.reasoning_content ?? "") + delta.reasoning_content;
  }
  for (const { index, id = "", function: part } of delta?.tool_calls ?? []) {
    const calls = (grown.tool_calls = [...(grown.tool_calls ?? [])]);
    const call = calls[index] ?? {
      id,
      type: "function",
      function: { name: part.name ?? "", arguments: "" },
    };
    calls[index] = {
      ...call,
      function: { ...call.function, arguments: call.function.arguments + part.arguments },
    };
  }
  return grown;
}

/** A call's arguments are whole JSON only once the call is complete. */
function markedIfCutOff(call: ToolCall): ToolCall {
  try {
    JSON.parse(call.function.arguments);
    return call;
  } catch {
    return { ...call, incomplete: true, status: "cut_off" };
  }
}

/** The message once its stream has ended. */
export function ended(message: Message): Message {
  return { ...message, tool_calls: message.tool_calls?.map(markedIfCutOff) };
}
