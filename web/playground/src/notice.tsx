import type { ComponentChildren, JSX } from "preact";

export type Tone = "info" | "busy" | "error";

interface Props {
  tone: Tone;
  children: ComponentChildren;
  onDismiss?: () => void;
}

export function Notice({ tone, children, onDismiss }: Props): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === "error" ? "alert" : "status"}>
      <p>{children}</p>
      {onDismiss && (
        <button class="quiet" onClick={onDismiss}>
          Dismiss
        </button>
      )}
    </div>
  );
}
