import type { JSX } from "preact";
import type { Delta } from "toolsift";

import { useFollowEnd } from "../follow-end.ts";
import { describeEnding } from "./ending.ts";
import { ROLE_OF, type Trace } from "./trace.ts";

const MAX_ROWS = 300;
const MAX_ROW_CHARACTERS = 500;

function summary(delta: Delta): string {
  switch (delta.type) {
    case "call-start":
      return delta.name;
    case "call-end":
      return delta.status.replace("_", " ");
    case "diagnostic":
      return delta.message;
    case "finish":
      return describeEnding(delta.result);
    default: {
      const start = delta.text.slice(0, MAX_ROW_CHARACTERS);
      return start.replaceAll("\n", "↵") + (start === delta.text ? "" : "…");
    }
  }
}

/** What each step released. */
export function Deltas({ trace, step }: { trace: Trace; step: number }): JSX.Element {
  const list = useFollowEnd<HTMLOListElement>();
  const count = trace.progress[step]!.deltas;
  const first = Math.max(0, count - MAX_ROWS);
  return (
    <section class="panel deltas-panel" aria-label="Deltas">
      <header>
        <h2>Deltas</h2>
        <small>{first > 0 ? `the last ${MAX_ROWS} of ${count}` : count}</small>
      </header>
      {count === 0 && <p class="empty">Nothing has been released yet.</p>}
      <ol class="deltas" ref={list}>
        {trace.deltas.slice(first, count).map(({ step: releasedAt, delta }, index) => (
          <li key={first + index}>
            <small>{releasedAt}</small>
            <span class={ROLE_OF[delta.type]}>{delta.type}</span>
            <code>{summary(delta)}</code>
          </li>
        ))}
      </ol>
    </section>
  );
}
