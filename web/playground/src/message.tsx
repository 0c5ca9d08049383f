/** An assistant's message, as it grows. */

import type { JSX } from "preact";
import type { CallStatus, Message, ToolCall } from "toolsift";

const STATUS_LABELS: Record<CallStatus, string | undefined> = {
  complete: undefined,
  mended: "Mended",
  cut_off: "Cut off: must not be run",
  unreadable: "Unreadable: must not be run",
};

export function isEmpty({ content, reasoning_content, tool_calls }: Message): boolean {
  return !content && !reasoning_content && !tool_calls?.length;
}

function Call({ call, result }: { call: ToolCall; result: string | undefined }): JSX.Element {
  const status = call.status ?? "complete";
  return (
    <div class={`call-card ${status}`}>
      <div class="call-head">
        <strong>{call.function.name}</strong>
        <small>{STATUS_LABELS[status] ?? call.id}</small>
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
