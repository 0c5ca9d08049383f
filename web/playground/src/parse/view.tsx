import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Plugin } from "toolsift/plugin";

import { findFormat } from "../formats.ts";
import { Advice, useIdentified } from "./advice.tsx";
import { Deltas } from "./deltas.tsx";
import { InputPanel } from "./input.tsx";
import { Player } from "./player.tsx";
import { record } from "./record.ts";
import { ResultPanel } from "./result.tsx";
import { SettingsPanel } from "./settings.tsx";
import { Sharing } from "./sharing.tsx";
import type { Source } from "./source.ts";
import { type Mark, Trace } from "./trace.ts";
import { Transcript } from "./transcript.tsx";
import type { Example, Workspace } from "./workspace.ts";

const NO_TRACE = new Trace("");

function missingPlugin({ source, example }: Workspace): Trace {
  const file =
    example?.pluginFile && example.source.parser === source.parser ? ` ${example.pluginFile}` : "";
  const trace = new Trace("");
  trace.error = `The format ${source.parser} is not built in: it needs the plugin${file || " that provides it"}. Add that file with “Add parser”, or pick another format.`;
  return trace;
}

/** The latest trace, which is of an earlier source while `isBusy`. */
function useTrace(
  workspace: Workspace,
  plugins: readonly Plugin[],
): { trace: Trace; isBusy: boolean } {
  const { source } = workspace;
  const [latest, setLatest] = useState<{
    trace: Trace;
    source: Source;
    plugins: readonly Plugin[];
  }>();
  useEffect(() => {
    const stale = new AbortController();
    const keep = (trace: Trace) => stale.signal.aborted || setLatest({ trace, source, plugins });
    if (findFormat(source.parser, plugins)) void record(source, plugins, stale.signal).then(keep);
    else keep(missingPlugin(workspace));
    return () => stale.abort();
  }, [source, plugins]);
  return {
    trace: latest?.trace ?? NO_TRACE,
    isBusy: latest?.source !== source || latest.plugins !== plugins,
  };
}

interface Props {
  workspace: Workspace;
  turns: Example[];
  plugins: readonly Plugin[];
  onFile: (file: File) => void;
}

export function ParseView({ workspace, turns, plugins, onFile }: Props): JSX.Element {
  const { source, position } = workspace;
  const [sought, setSought] = useState<{ mark: Mark }>();
  const { identified, isBusy: isIdentifying } = useIdentified(workspace, plugins);
  const { trace, isBusy } = useTrace(workspace, plugins);
  const step = Math.min(position.step, trace.steps);

  // A new plugin is selected, unless the input was waiting for one of its formats.
  const newest = plugins.at(-1);
  useEffect(() => {
    if (newest && !findFormat(source.parser, [newest])?.plugin) {
      workspace.chooseFormat(newest.description.dialects[0]!.name);
    }
  }, [newest]);

  return (
    <div class="parse-view">
      <p class="purpose">
        Paste what a model wrote, and see how it becomes reasoning, content and tool calls, or why
        it does not.
      </p>
      <div class="inputs">
        <InputPanel workspace={workspace} turns={turns} plugins={plugins} onFile={onFile}>
          {identified && <Advice workspace={workspace} identified={identified} trace={trace} />}
        </InputPanel>
        <SettingsPanel source={source} onChange={workspace.edit} />
      </div>
      <div class="replay" aria-busy={isBusy || isIdentifying}>
        <section class="panel stream-panel" aria-label="Stream">
          <header>
            <h2>Stream</h2>
            {isBusy && <small class="delayed">Parsing…</small>}
            <Sharing
              source={source}
              step={position.step < Infinity ? step : undefined}
              pluginFile={
                findFormat(source.parser, plugins)?.plugin?.fileName ??
                workspace.example?.pluginFile
              }
              result={isBusy ? undefined : trace.result}
            />
          </header>
          <div class="panel-body">
            <Player position={position} total={trace.steps} onChange={workspace.setPosition} />
            {source.text === "" && <p class="empty">Paste a model's output, or pick a sample.</p>}
            {trace.text !== "" && <Transcript trace={trace} step={step} sought={sought} />}
          </div>
        </section>
        <Deltas trace={trace} step={step} />
        <ResultPanel trace={trace} step={step} onSeekMark={(mark) => setSought({ mark })} />
      </div>
    </div>
  );
}
