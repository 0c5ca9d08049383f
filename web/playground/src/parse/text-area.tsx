import type { JSX } from "preact";
import { useRef } from "preact/hooks";

interface Props {
  label: string;
  rows: number;
  placeholder: string;
  value: string;
  /** `isReplaced` says that nothing of the old text is left. */
  onInput: (value: string, isReplaced: boolean) => void;
}

export function TextArea({ label, rows, placeholder, value, onInput }: Props): JSX.Element {
  const wasAllSelected = useRef(false);
  return (
    <label class="field">
      <span>{label}</span>
      <textarea
        rows={rows}
        spellcheck={false}
        placeholder={placeholder}
        value={value}
        onBeforeInput={({ currentTarget: { value: old, selectionStart, selectionEnd } }) => {
          wasAllSelected.current = !(old.slice(0, selectionStart) + old.slice(selectionEnd)).trim();
        }}
        onInput={({ currentTarget }) =>
          onInput(currentTarget.value, wasAllSelected.current || currentTarget.value === "")
        }
      />
    </label>
  );
}
