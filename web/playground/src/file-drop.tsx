import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

/** Takes files that are dropped anywhere on the page, or picked with its button. */
export function FileDrop({ onFile }: { onFile: (file: File) => void }): JSX.Element {
  const [dragging, setDragging] = useState(false);
  const picker = useRef<HTMLInputElement>(null);

  useEffect(() => {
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

  const pick = (input: HTMLInputElement) => {
    for (const file of input.files ?? []) onFile(file);
    // Otherwise picking a rebuilt file of the same name would be no change.
    input.value = "";
  };
  return (
    <>
      <button title="Or drop a .wasm file on the page" onClick={() => picker.current?.click()}>
        Add parser
      </button>
      <input
        ref={picker}
        type="file"
        accept=".wasm"
        hidden
        onChange={(event) => pick(event.currentTarget)}
      />
      {dragging && <div class="drop-zone">Drop a .wasm component to use it as a parser</div>}
    </>
  );
}
