/** An assistant's message, as it grows. */

import type { JSX } from "preact";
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

export function isEmpty({ content, reasoning_content, tool_calls }: Message): boolean {
  return !content && !reasoning_content && !tool_calls;
}

function Call({ call, result }: { call: ToolCall; result: string | undefined }): JSX.Element {
  return (
    <div class={call.incomplete ? "call-card incomplete" : "call-card"}>
      <div class="call-head">
        <strong>{call.function.name}</strong>
        <small>{call.incomplete ? "Incomplete: must not be run" : call.id}</small>
      </div>
      <pre class="call-arguments">{call.function.arguments}</pre>
      {result !== undefined && <pre class="call-result">{result}</pre>}
    </div>
  );
}

interface Props {
  message: Message;
  showReasoning: boolean;
  /** What its calls returned, in their order. */
  results?: readonly string[];
}

export function MessageView({ message, showReasoning, results }: Props): JSX.Element {
  return (
    <div class="message">
      {message.reasoning_content && (
        <details class="message-reasoning" open={showReasoning}>
          <summary>Reasoning</summary>
          <p>{message.reasoning_content}</p>
        </details>
      )}
      {message.content && <p class="message-content">{message.content}</p>}
      {message.tool_calls?.map((call, index) => (
        <Call key={index} call={call} result={results?.[index]} />
      ))}
    </div>
  );
}
