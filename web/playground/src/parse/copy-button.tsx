import type { JSX } from "preact";
import { useState } from "preact/hooks";

const CONFIRM_MILLISECONDS = 2000;

interface Props {
  label: string;
  title: string;
  text: () => string | Promise<string>;
  /** Hands the text over another way, where the clipboard may not be used, and says how. */
  fallback: (text: string) => string;
}

export function CopyButton({ label, title, text, fallback }: Props): JSX.Element {
  const [confirmation, setConfirmation] = useState<string>();
  const copy = async () => {
    const copied = await text();
    try {
      await navigator.clipboard.writeText(copied);
      setConfirmation("Copied");
    } catch {
      setConfirmation(fallback(copied));
    }
    setTimeout(() => setConfirmation(undefined), CONFIRM_MILLISECONDS);
  };
  return (
    <button class="quiet" title={title} aria-live="polite" onClick={copy}>
      {confirmation ?? label}
    </button>
  );
}
