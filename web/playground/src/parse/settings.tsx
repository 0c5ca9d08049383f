import type { JSX } from "preact";
import { useMemo } from "preact/hooks";

import { Checkbox } from "../checkbox.tsx";
import { BUILTINS } from "../formats.ts";
import { Notice } from "../notice.tsx";
import { ENDINGS, type Source } from "./source.ts";
import { TextArea } from "./text-area.tsx";
import { toolProblems } from "./tool-problems.ts";

const MAX_PROBLEMS = 5;

const STYLE_NAMES = BUILTINS.flatMap(({ reasoning_styles }) =>
  reasoning_styles.map(({ name }) => name),
);
const REASONING_STYLES = {
  "": "The format's own",
  ...Object.fromEntries(STYLE_NAMES.map((name) => [name, name])),
};
const UNKNOWN_TOOLS = {
  "": "The format's default",
  forward: "Stays a call",
  text: "Becomes content",
};

interface Props {
  source: Source;
  onChange: (change: Partial<Source>) => void;
}

/** What the parser is told besides the text. */
export function SettingsPanel({ source, onChange }: Props): JSX.Element {
  const problems = useMemo(
    () => toolProblems(source.tools).filter(({ isFatal }) => !isFatal),
    [source.tools],
  );
  const choice = (
    key: "finish" | "reasoningParser" | "unknownTools",
    label: string,
    labels: Record<string, string>,
  ) => (
    <label class="field">
      <span>{label}</span>
      <select
        value={source[key]}
        onChange={(event) => onChange({ [key]: event.currentTarget.value })}
      >
        {Object.keys({ ...labels, [source[key]]: "" }).map((value) => (
          <option key={value} value={value}>
            {labels[value] ?? value}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <section class="panel settings-panel" aria-label="Request">
      <header>
        <h2>Request</h2>
      </header>
      <div class="panel-body">
        <TextArea
          label="Tools"
          rows={7}
          placeholder="A JSON list of tools, or a chat request."
          value={source.tools}
          onInput={(tools) => onChange({ tools })}
        />
        {source.tools.trim() === "" && (
          <small>
            Without tools, any name is a call after a marker such as &lt;tool_call&gt;, but calls in
            bare JSON or Python stay content.
          </small>
        )}
        {problems.slice(0, MAX_PROBLEMS).map(({ message }) => (
          <Notice key={message} tone="warning">
            {message}
          </Notice>
        ))}
        <Checkbox
          label="The prompt ended inside reasoning"
          checked={source.reasoningOpen}
          onChange={(reasoningOpen) => onChange({ reasoningOpen })}
        />
        {choice("finish", "Generation stopped", ENDINGS)}
        <details
          open={
            Boolean(source.options || source.reasoningParser || source.unknownTools) || undefined
          }
        >
          <summary>Advanced</summary>
          <fieldset>
            {choice("reasoningParser", "Reasoning style", REASONING_STYLES)}
            {choice("unknownTools", "A call to a tool that was not offered", UNKNOWN_TOOLS)}
            <TextArea
              label="Parser options"
              rows={3}
              placeholder="A JSON object, such as a response_template for hf."
              value={source.options}
              onInput={(options) => onChange({ options })}
            />
          </fieldset>
        </details>
      </div>
    </section>
  );
}
