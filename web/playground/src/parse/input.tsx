import type { ComponentChildren, JSX } from "preact";
import type { Plugin } from "toolsift/plugin";

import { FileButton } from "../file-button.tsx";
import { FormatPicker } from "../format-picker.tsx";
import { Notice } from "../notice.tsx";
import { pastedTurn, TURN_FILES } from "./case-line.ts";
import { SAMPLES } from "./samples.ts";
import { TextArea } from "./text-area.tsx";
import type { Example, Workspace } from "./workspace.ts";

const EXAMPLES: Example[] = Object.entries(SAMPLES).map(([label, source]) => ({ label, source }));

interface Props {
  workspace: Workspace;
  /** From a file that the visitor opened. */
  turns: Example[];
  plugins: readonly Plugin[];
  onFile: (file: File) => void;
  /** What there is to say about the text. */
  children: ComponentChildren;
}

function group(label: string, examples: Example[]): JSX.Element | false {
  return (
    examples.length > 0 && (
      <optgroup label={label}>
        {examples.map((example) => (
          <option key={example.label} value={example.label}>
            {example.label}
          </option>
        ))}
      </optgroup>
    )
  );
}

/** The model's output, and the format to read it in. */
export function InputPanel({ workspace, turns, plugins, onFile, children }: Props): JSX.Element {
  const { source, example } = workspace;
  const find = (label: string) => [...turns, ...EXAMPLES].find((known) => known.label === label);
  const onText = (text: string, isReplaced: boolean) => {
    const turn = isReplaced && pastedTurn(text);
    if (turn) workspace.show(turn);
    else if (isReplaced) workspace.replaceText(text);
    else workspace.edit({ text });
  };
  return (
    <section class="panel input-panel" aria-label="Input">
      <header>
        <h2>Input</h2>
        <FileButton label="Open turns" accept={TURN_FILES} quiet onFile={onFile} />
      </header>
      <div class="panel-body">
        <div class="field-row">
          <label class="field">
            <span>Sample</span>
            <select
              value={example?.label ?? ""}
              onChange={(event) => workspace.show(find(event.currentTarget.value) ?? null)}
            >
              <option value="">Your own text</option>
              {group("Opened", example && !find(example.label) ? [example, ...turns] : turns)}
              {group("Samples", EXAMPLES)}
            </select>
          </label>
          <FormatPicker value={source.parser} plugins={plugins} onChange={workspace.chooseFormat} />
        </div>
        <TextArea
          label="Model output"
          rows={14}
          placeholder="Paste what a model wrote, markers included, or a recorded turn."
          value={source.text}
          onInput={onText}
        />
        {children}
        {!workspace.isKept && (
          <Notice tone="warning">The browser will not keep this input over a reload.</Notice>
        )}
      </div>
    </section>
  );
}
