import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** Takes files that are dropped anywhere on the page. */
export function FileDrop({ onFile }: { onFile: (file: File) => void }): JSX.Element | null {
  const [dragging, setDragging] = useState(false);

  useLayoutEffect(() => {
    const follow = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      const leftPage = event.type === "dragleave" && !event.relatedTarget;
      setDragging(event.type !== "drop" && !leftPage);
      if (event.type === "drop") for (const file of event.dataTransfer.files) onFile(file);
    };
    const mounted = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      window.addEventListener(type, follow, { signal: mounted.signal });
    }
    return () => mounted.abort();
  }, [onFile]);

  if (!dragging) return null;
  return <div class="drop-zone">Drop a .wasm parser, or a .jsonl file of turns</div>;
}
