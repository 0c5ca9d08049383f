import type { JSX } from "preact";

import { isEmpty, MessageView } from "../message.tsx";
import { Notice } from "../notice.tsx";
import type { Answer, Turn } from "./conversation.ts";

function footnote({ cost, remark }: Answer): string {
  const speed =
    cost &&
    `${cost.tokens} tokens · ${Number((cost.tokens / cost.seconds).toPrecision(2))} tokens/s`;
  return [speed, remark].filter(Boolean).join(" · ");
}

interface Props {
  turn: Turn;
}

export function TurnView({ turn }: Props): JSX.Element {
  if ("question" in turn) return <li class="question">{turn.question}</li>;
  const { message, results, finished, error, isRefused } = turn;
  const isReasoning = !finished && !message.content && !message.tool_calls;
  return (
    <li class="answer" aria-busy={!finished}>
      {!finished && isEmpty(message) && <Notice tone="busy">Reading the prompt…</Notice>}
      <MessageView message={message} results={results} showReasoning={isReasoning} />
      {error && <Notice tone="error">{error}</Notice>}
      {isRefused && <small>This message is left out of the conversation from now on.</small>}
      <div class="answer-foot">
        <small class="footnote" title="The rate includes the time to read the prompt">
          {footnote(turn)}
        </small>
      </div>
    </li>
  );
}
