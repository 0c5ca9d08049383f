import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Model } from "toolsift/chat";

import { useFollowEnd } from "../follow-end.ts";
import type { Example } from "../parse/workspace.ts";
import { useStored } from "../stored.ts";
import { converse, type Settings, type Turn } from "./conversation.ts";
import { TurnView } from "./turn.tsx";

const SUGGESTIONS = ["What is 1234 * 5678?", "What time is it?", "Convert 42 km to miles."];

interface Props {
  model: Model;
  settings: Settings;
  turns: Turn[];
  onTurns: (turns: Turn[]) => void;
  onInspect: (example: Example) => void;
}

/** The conversation, and the box to add to it. */
export function Thread({ model, settings, turns, onTurns, onInspect }: Props): JSX.Element {
  const [draft, setDraft] = useStored("draft", "");
  const [running, setRunning] = useState<AbortController>();
  const scroller = useFollowEnd<HTMLDivElement>(turns.findLast((turn) => "question" in turn));

  const ask = async (question: string) => {
    if (running || question === "") return;
    const stop = new AbortController();
    setRunning(stop);
    if (question === draft.trim()) setDraft("");
    for await (const next of converse(model, [...turns, { question }], settings, stop.signal))
      onTurns(next);
    setRunning(undefined);
  };
  const sendOrStop = ({ detail: clicks }: MouseEvent) => {
    // The second click of a double click on Send would land on Stop.
    if (clicks > 1) return;
    if (running) running.abort();
    else void ask(draft.trim());
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") running?.abort();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    void ask(draft.trim());
  };

  return (
    <section class="panel thread" aria-label="Conversation">
      <header>
        <h2>Conversation</h2>
        <button
          class="quiet"
          disabled={Boolean(running) || turns.length === 0}
          onClick={() => onTurns([])}
        >
          Clear
        </button>
      </header>
      <div class="turns" ref={scroller}>
        {turns.length === 0 && (
          <div class="suggestions">
            <p class="empty">Ask something that needs a tool.</p>
            {SUGGESTIONS.map((question) => (
              <button key={question} onClick={() => ask(question)}>
                {question}
              </button>
            ))}
          </div>
        )}
        <ol aria-live="polite">
          {turns.map((turn, index) => (
            <TurnView key={index} turn={turn} onInspect={onInspect} />
          ))}
        </ol>
      </div>
      <div class="composer">
        <textarea
          rows={2}
          aria-label="Your message"
          placeholder="Write a message, and press Enter"
          value={draft}
          onInput={(event) => setDraft(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
        <button class="primary" onClick={sendOrStop}>
          {running ? "Stop" : "Send"}
        </button>
      </div>
    </section>
  );
}
