import type { JSX } from "preact";

import { isEmpty, MessageView } from "../message.tsx";
import { Notice } from "../notice.tsx";
import { BLANK } from "../parse/source.ts";
import type { Example } from "../parse/workspace.ts";
import type { Answer, Turn } from "./conversation.ts";

function footnote({ cost, remark }: Answer): string {
  const speed =
    cost &&
    `${cost.tokens} tokens · ${Number((cost.tokens / cost.seconds).toPrecision(2))} tokens/s`;
  return [speed, remark].filter(Boolean).join(" · ");
}

function toExample({ tools, dialectOptions, ...output }: NonNullable<Answer["raw"]>): Example {
  const indented = (value: object | undefined) => (value ? JSON.stringify(value, null, 2) : "");
  const source = { ...BLANK, ...output, tools: indented(tools), options: indented(dialectOptions) };
  return { label: "From the chat", source };
}

interface Props {
  turn: Turn;
  onInspect: (example: Example) => void;
}

export function TurnView({ turn, onInspect }: Props): JSX.Element {
  if ("question" in turn) return <li class="question">{turn.question}</li>;
  const { message, results, finished, error, isRefused, raw } = turn;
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
        {raw && (
          <button class="quiet" onClick={() => onInspect(toExample(raw))}>
            Open in Parse
          </button>
        )}
      </div>
    </li>
  );
}
