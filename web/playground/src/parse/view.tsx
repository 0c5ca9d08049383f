import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Plugin } from "toolsift/plugin";

import { Notice } from "../notice.js";
import { Deltas } from "./deltas.js";
import { Editor } from "./editor.js";
import { Outcome } from "./outcome.js";
import { Player } from "./player.js";
import { SAMPLES } from "./samples.js";
import { ShareButton } from "./share-button.js";
import { fromFragment, type Shared, type Source } from "./source.js";
import { record, type Trace } from "./trace.js";
import { Transcript } from "./transcript.js";

function linkedState(): Shared {
  return fromFragment(location.hash) ?? { source: Object.values(SAMPLES)[0]!, step: Infinity };
}

/** The latest trace, which is of an earlier source while `busy`. */
function useTrace(source: Source, plugins: readonly Plugin[]): Trace & { busy: boolean } {
  const [latest, setLatest] = useState<Trace & { source?: Source }>({ steps: [] });
  useEffect(() => {
    const stale = new AbortController();
    void record(source, plugins, stale.signal).then((trace) => {
      if (!stale.signal.aborted) setLatest({ ...trace, source });
    });
    return () => stale.abort();
  }, [source, plugins]);
  return { ...latest, busy: latest.source !== source };
}

export function ParseView({ plugins }: { plugins: readonly Plugin[] }): JSX.Element {
  const [{ source, step: wantedStep }, setState] = useState(linkedState);
  const edit = (change: Partial<Source>) =>
    setState((state) => ({ source: { ...state.source, ...change }, step: Infinity }));

  useEffect(() => {
    const follow = () => setState(linkedState());
    window.addEventListener("hashchange", follow);
    return () => window.removeEventListener("hashchange", follow);
  }, []);

  const newestParser = plugins.at(-1)?.description.dialects[0];
  useEffect(() => {
    if (newestParser) edit({ parser: newestParser.name });
  }, [newestParser]);

  const { steps, error, busy } = useTrace(source, plugins);
  const step = Math.min(wantedStep, steps.length);
  const taken = steps.slice(0, step);
  return (
    <div class="parse-view">
      <Editor source={source} plugins={plugins} onChange={edit} />
      <div class="replay" aria-busy={busy}>
        <section class="panel wide" aria-label="Stream">
          <header>
            <h2>Stream</h2>
            {busy && <small class="delayed">Parsing…</small>}
            <ShareButton source={source} step={step} />
          </header>
          <div class="panel-body">
            <Player
              step={step}
              total={steps.length}
              onStep={(to) => setState({ source, step: to })}
            />
            {error && <Notice tone="error">{error}</Notice>}
            {source.text === "" ? (
              <p class="empty">Paste a model's output, or pick a sample.</p>
            ) : (
              steps.length > 0 && <Transcript steps={steps} count={step} />
            )}
          </div>
        </section>
        <Deltas steps={taken} />
        <Outcome steps={taken} />
      </div>
    </div>
  );
}
