import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { type Shared, toFragment } from "./source.js";

const CONFIRM_MILLISECONDS = 2000;

export function ShareButton(state: Shared): JSX.Element {
  const [confirmation, setConfirmation] = useState<string>();
  const share = async () => {
    history.replaceState(null, "", toFragment(state));
    try {
      await navigator.clipboard.writeText(location.href);
      setConfirmation("Link copied");
    } catch {
      setConfirmation("Link is in the address bar");
    }
    setTimeout(() => setConfirmation(undefined), CONFIRM_MILLISECONDS);
  };
  return (
    <button class="quiet" aria-live="polite" onClick={share}>
      {confirmation ?? "Copy link"}
    </button>
  );
}
