import type { JSX } from "preact";
import { toOpenAI } from "toolsift";

import { EMPTY_MESSAGE, isEmpty, MessageView, withDelta } from "../message.js";
import { Notice } from "../notice.js";
import type { Step } from "./trace.js";

/** The message that the steps add up to. */
export function Outcome({ steps }: { steps: Step[] }): JSX.Element {
  const deltas = steps.flatMap((step) => step.deltas);
  const result = deltas.find((delta) => delta.type === "finish")?.result;
  const message = result?.message ?? deltas.map(toOpenAI).reduce(withDelta, EMPTY_MESSAGE);
  return (
    <section class="panel" aria-label="Message">
      <header>
        <h2>Message</h2>
        <small>{result ? `finish reason: ${result.finish_reason}` : "so far"}</small>
      </header>
      <div class="panel-body">
        {isEmpty(message) && <p class="empty">The message is empty.</p>}
        <MessageView message={message} showReasoning />
        {result?.diagnostics.map((diagnostic, index) => (
          <Notice key={index} tone="info">
            {diagnostic.message}
          </Notice>
        ))}
        {result && (
          <details class="result-json">
            <summary>JSON</summary>
            <pre>{JSON.stringify(result, null, 2)}</pre>
          </details>
        )}
      </div>
    </section>
  );
}
