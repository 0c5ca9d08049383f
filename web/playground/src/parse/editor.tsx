import type { JSX } from "preact";
import type { Plugin } from "toolsift/plugin";

import { Checkbox } from "../checkbox.js";
import { ParserSelect } from "../parser-select.js";
import { SAMPLES } from "./samples.js";
import type { Source } from "./source.js";

interface Props {
  source: Source;
  plugins: readonly Plugin[];
  onChange: (change: Partial<Source>) => void;
}

export function Editor({ source, plugins, onChange }: Props): JSX.Element {
  const sample = Object.keys(SAMPLES).find((name) => SAMPLES[name]?.text === source.text);
  const textArea = (
    key: "text" | "tools" | "options",
    label: string,
    rows: number,
    placeholder: string,
  ) => (
    <label class="field">
      <span>{label}</span>
      <textarea
        rows={rows}
        spellcheck={false}
        placeholder={placeholder}
        value={source[key]}
        onInput={(event) => onChange({ [key]: event.currentTarget.value })}
      />
    </label>
  );
  return (
    <section class="panel" aria-label="Input">
      <header>
        <h2>Input</h2>
      </header>
      <div class="panel-body">
        <div class="field-row">
          <label class="field">
            <span>Sample</span>
            <select
              value={sample ?? ""}
              onChange={(event) => onChange(SAMPLES[event.currentTarget.value]!)}
            >
              <option value="" disabled>
                Your own text
              </option>
              {Object.keys(SAMPLES).map((name) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
          </label>
          <ParserSelect
            value={source.parser}
            plugins={plugins}
            onChange={(parser) => onChange({ parser })}
          />
        </div>
        {textArea("text", "Model output", 14, "Paste what a model wrote, markers included.")}
        {textArea(
          "tools",
          "Tools",
          7,
          "A JSON list of OpenAI tools. Without one, any name is accepted.",
        )}
        <Checkbox
          label="The prompt ended inside reasoning"
          checked={source.reasoningOpen}
          onChange={(reasoningOpen) => onChange({ reasoningOpen })}
        />
        <Checkbox
          label="The output was cut off"
          checked={source.cutOff}
          onChange={(cutOff) => onChange({ cutOff })}
        />
        <details open={source.options !== ""}>
          <summary>Advanced</summary>
          {textArea(
            "options",
            "Parser options",
            3,
            "A JSON object, such as a response_template for hf.",
          )}
        </details>
      </div>
    </section>
  );
}
