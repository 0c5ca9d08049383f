import type { JSX } from "preact";

import { ROLES, segmentsAfter } from "./segments.js";
import type { Step } from "./trace.js";

/** The raw text, coloured by what it became. */
export function Transcript({ steps, count }: { steps: Step[]; count: number }): JSX.Element {
  return (
    <>
      <pre class="transcript">
        {segmentsAfter(steps, count).map(({ role, text }, index) => (
          <span key={index} class={role}>
            {text}
          </span>
        ))}
      </pre>
      <ul class="legend" aria-label="Colours">
        {ROLES.map((role) => (
          <li key={role} class={role}>
            {role}
          </li>
        ))}
      </ul>
    </>
  );
}
