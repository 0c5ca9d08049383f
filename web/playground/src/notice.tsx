import type { ComponentChildren, JSX } from "preact";

export type Tone = "info" | "busy" | "warning" | "error";

export interface Status {
  tone: Tone;
  text: string;
}

interface Props {
  tone: Tone;
  children: ComponentChildren;
  action?: { label: string; run(): void };
}

export function Notice({ tone, children, action }: Props): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === "error" ? "alert" : "status"}>
      <p>{children}</p>
      {action && (
        <button type="button" class="quiet" onClick={action.run}>
          {action.label}
        </button>
      )}
    </div>
  );
}
