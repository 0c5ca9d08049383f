import type { JSX } from "preact";
import type { Description } from "toolsift";
import type { Plugin } from "toolsift/plugin";

import { BUILTINS } from "./plugins.js";

interface Props {
  value: string;
  plugins: readonly Plugin[];
  /** The label of a first option, whose value is empty. */
  automatic?: string;
  onChange: (name: string) => void;
}

function group(label: string, { dialects }: Description): JSX.Element {
  return (
    <optgroup key={label} label={label}>
      {dialects.map(({ name }) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </optgroup>
  );
}

export function ParserSelect({ value, plugins, automatic, onChange }: Props): JSX.Element {
  return (
    <label class="field">
      <span>Format</span>
      <select value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {automatic && <option value="">{automatic}</option>}
        {plugins.map(({ fileName, description }) => group(fileName, description))}
        {BUILTINS.map((description) => group(description.name, description))}
      </select>
    </label>
  );
}
