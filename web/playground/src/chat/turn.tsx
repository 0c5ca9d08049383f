import type { JSX } from "preact";

import { isEmpty, MessageView } from "../message.js";
import { Notice } from "../notice.js";
import type { Answer, Turn } from "./conversation.js";

function footnote({ cost, remark }: Answer): string {
  const speed =
    cost &&
    `${cost.tokens} tokens · ${Number((cost.tokens / cost.seconds).toPrecision(2))} tokens/s`;
  return [speed, remark].filter(Boolean).join(" · ");
}

export function TurnView({ turn }: { turn: Turn }): JSX.Element {
  if ("question" in turn) return <li class="question">{turn.question}</li>;
  const { message, results, finished, error } = turn;
  const isReasoning = !finished && !message.content && !message.tool_calls;
  return (
    <li class="answer" aria-busy={!finished}>
      {!finished && isEmpty(message) && <Notice tone="busy">Reading the prompt…</Notice>}
      <MessageView message={message} results={results} showReasoning={isReasoning} />
      {error && <Notice tone="error">{error}</Notice>}
      <small class="footnote" title="The rate includes the time to read the prompt">
        {footnote(turn)}
      </small>
    </li>
  );
}
