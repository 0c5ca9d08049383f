import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Model } from "toolsift/chat";
import type { Plugin } from "toolsift/plugin";

import { Checkbox } from "../checkbox.tsx";
import { messageOf } from "../errors.ts";
import { FormatPicker } from "../format-picker.tsx";
import { Notice } from "../notice.tsx";
import type { Settings } from "./conversation.ts";
import { type LocalTool, TOOLS } from "./tools.ts";

/** Hands the plugins to the model, and asks which parser its template calls for. */
function useDetection(
  model: Model,
  plugins: readonly Plugin[],
): { parser?: string; error?: string } {
  const [detection, setDetection] = useState({});
  useEffect(() => {
    const detecting = model.setPlugins(plugins).then(() => model.detect());
    detecting.then(setDetection, (error: unknown) => setDetection({ error: messageOf(error) }));
  }, [model, plugins]);
  return detection;
}

interface Props {
  model: Model;
  plugins: readonly Plugin[];
  settings: Settings;
  onChange: (change: Partial<Settings>) => void;
  onUnload: () => void;
}

export function Sidebar({ model, plugins, settings, onChange, onUnload }: Props): JSX.Element {
  const detection = useDetection(model, plugins);
  const { name, device, precision, contextLength } = model.info;
  const offer = (tool: LocalTool, on: boolean) =>
    onChange({
      tools: TOOLS.filter((other) => (other === tool ? on : settings.tools.includes(other))),
    });
  return (
    <section class="panel" aria-label="Model">
      <header>
        <h2>Model</h2>
        <button class="quiet" onClick={onUnload}>
          Unload
        </button>
      </header>
      <div class="panel-body">
        <p class="model-facts">
          <strong>{name}</strong>
          <small>
            {precision} weights · {contextLength.toLocaleString("en")} tokens · {device}
          </small>
        </p>
        <FormatPicker
          value={settings.parser}
          plugins={plugins}
          automatic={`Detected: ${detection.parser ?? "…"}`}
          onChange={(parser) => onChange({ parser })}
        />
        {detection.error && <Notice tone="error">{detection.error}</Notice>}
        <label class="field">
          <span>Token limit</span>
          <input
            type="number"
            min={1}
            value={settings.maxTokens}
            onChange={({ currentTarget: input }) =>
              input.reportValidity() && input.value && onChange({ maxTokens: input.valueAsNumber })
            }
          />
        </label>
        <fieldset>
          <legend>Tools</legend>
          {TOOLS.map((tool) => (
            <Checkbox
              key={tool.label}
              label={tool.label}
              checked={settings.tools.includes(tool)}
              onChange={(on) => offer(tool, on)}
            />
          ))}
        </fieldset>
        <Checkbox
          label="Require a call first"
          checked={settings.requireCall}
          onChange={(requireCall) => onChange({ requireCall })}
        />
      </div>
    </section>
  );
}
