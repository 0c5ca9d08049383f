import type { JSX } from "preact";
import type { Delta } from "toolsift";

import { useFollowEnd } from "../follow-end.js";
import { ROLE_OF } from "./segments.js";
import type { Step } from "./trace.js";

const MAX_ROWS = 300;

function summary(delta: Delta): string {
  switch (delta.type) {
    case "call-start":
      return delta.name;
    case "call-end":
      return delta.complete ? "complete" : "incomplete";
    case "diagnostic":
      return delta.message;
    case "finish":
      return delta.result.finish_reason;
    default:
      return delta.text.replaceAll("\n", "↵");
  }
}

/** What each step released. */
export function Deltas({ steps }: { steps: Step[] }): JSX.Element {
  const list = useFollowEnd<HTMLOListElement>();
  const rows = steps.flatMap(({ deltas }, index) =>
    deltas.map((delta) => ({ step: index + 1, delta })),
  );
  return (
    <section class="panel" aria-label="Deltas">
      <header>
        <h2>Deltas</h2>
        <small>
          {rows.length > MAX_ROWS ? `the last ${MAX_ROWS} of ${rows.length}` : rows.length}
        </small>
      </header>
      {rows.length === 0 && <p class="empty">Nothing has been released yet.</p>}
      <ol class="deltas" ref={list}>
        {rows.slice(-MAX_ROWS).map(({ step, delta }, index) => (
          <li key={index}>
            <small>{step}</small>
            <span class={ROLE_OF[delta.type]}>{delta.type}</span>
            <code>{summary(delta)}</code>
          </li>
        ))}
      </ol>
    </section>
  );
}
