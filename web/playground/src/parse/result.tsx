import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Diagnostic, Message, Result } from "toolsift";

import { isEmpty, MessageView } from "../message.tsx";
import { Notice, type Tone } from "../notice.tsx";
import { describeEnding } from "./ending.ts";
import { lineAt } from "./position.ts";
import type { Mark, Trace } from "./trace.ts";

/** A growing message is redrawn at every step, so only its end is shown. */
const GROWING = { characters: 3000, calls: 10 };
const WHOLE = { characters: Infinity, calls: 500 };
const MAX_DIAGNOSTICS = 50;

const LOOKS: Record<Diagnostic["kind"], [string, Tone]> = {
  mended: ["Mended", "warning"],
  unreadable: ["Unreadable", "error"],
  unknown_tool: ["Unknown tool", "info"],
  other: ["Note", "info"],
};

function shortened(message: Message, { characters, calls }: typeof WHOLE): Message {
  const end = (text: string) => (text.length > characters ? `…${text.slice(-characters)}` : text);
  return {
    ...message,
    reasoning_content: end(message.reasoning_content ?? ""),
    content: end(message.content ?? ""),
    tool_calls: message.tool_calls?.slice(-calls).map((call) => ({
      ...call,
      function: { ...call.function, arguments: end(call.function.arguments) },
    })),
  };
}

function ResultJson({ result }: { result: Result }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="result-json" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>JSON</summary>
      {isOpen && <pre>{JSON.stringify(result, null, 2)}</pre>}
    </details>
  );
}

interface Props {
  trace: Trace;
  step: number;
  onSeekMark: (mark: Mark) => void;
}

/** The message that the steps add up to. */
export function ResultPanel({ trace, step, onSeekMark }: Props): JSX.Element {
  const result = step === trace.steps ? trace.result : undefined;
  const message = trace.messageAfter(step);
  const limits = result ? WHOLE : GROWING;
  const hiddenCalls = (message.tool_calls?.length ?? 0) - limits.calls;
  const listed = useMemo(
    () =>
      trace.marks
        .slice(0, MAX_DIAGNOSTICS)
        .map((mark) => ({ mark, line: lineAt(trace.text, mark.index) })),
    [trace],
  );
  const hiddenMarks = result ? trace.marks.length - listed.length : 0;
  return (
    <section class="panel result-panel" aria-label="Message">
      <header>
        <h2>Message</h2>
        <small>{result ? describeEnding(result) : "so far"}</small>
      </header>
      <div class="panel-body">
        {trace.error && <Notice tone="error">{trace.error}</Notice>}
        {listed
          .filter(({ mark }) => mark.step <= step)
          .map(({ mark, line }, index) => (
            <Notice
              key={index}
              tone={LOOKS[mark.kind][1]}
              action={{ label: `Line ${line}`, run: () => onSeekMark(mark) }}
            >
              <strong>{LOOKS[mark.kind][0]}:</strong> {mark.message}
            </Notice>
          ))}
        {hiddenMarks > 0 && <small>{hiddenMarks} more diagnostics are marked in the text.</small>}
        {isEmpty(message) && !trace.error && <p class="empty">The message is empty.</p>}
        {hiddenCalls > 0 && <small>{hiddenCalls} earlier calls are not shown.</small>}
        <MessageView message={shortened(message, limits)} showReasoning />
        {result && <ResultJson result={result} />}
      </div>
    </section>
  );
}
