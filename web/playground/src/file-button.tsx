import type { JSX } from "preact";
import { useRef } from "preact/hooks";

interface Props {
  label: string;
  /** File name extensions. */
  accept: string[];
  quiet?: boolean;
  onFile: (file: File) => void;
}

export function FileButton({ label, accept, quiet, onFile }: Props): JSX.Element {
  const picker = useRef<HTMLInputElement>(null);
  const pick = (input: HTMLInputElement) => {
    for (const file of input.files ?? []) onFile(file);
    // Otherwise picking a rebuilt file of the same name would be no change.
    input.value = "";
  };
  return (
    <>
      <button
        class={quiet ? "quiet" : undefined}
        title={`Or drop a ${accept[0]} file on the page`}
        onClick={() => picker.current?.click()}
      >
        {label}
      </button>
      <input
        ref={picker}
        type="file"
        accept={accept.join()}
        hidden
        onChange={(event) => pick(event.currentTarget)}
      />
    </>
  );
}
