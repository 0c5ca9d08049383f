import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { DEFAULT_MODEL, loadModel, type Model, type Progress, whyUnsupported } from "toolsift/chat";

import { Checkbox } from "../checkbox.tsx";
import { messageOf } from "../errors.ts";
import { Notice } from "../notice.tsx";
import { useStored } from "../stored.ts";
import { StoredModels, SuggestedModels } from "./models.tsx";

interface Loading {
  cancel: AbortController;
  progress?: Progress;
}

function describe(progress: Progress | undefined): string {
  if (!progress) return "Starting the engine…";
  const megabytes = (bytes: number) => Math.round(bytes / 1e6);
  const total = progress.total ? ` of ${megabytes(progress.total)}` : "";
  return `Loading weights: ${megabytes(progress.loaded)}${total} MB`;
}

interface Props {
  /** Why the last model stopped working. */
  failure: string | undefined;
  onLoad: (model: Model) => void;
}

export function Loader({ failure, onLoad }: Props): JSX.Element {
  const [name, setName] = useStored("model", DEFAULT_MODEL);
  const [quantise, setQuantise] = useStored("quantise", true);
  const [token, setToken] = useState("");
  const [unsupported, setUnsupported] = useState<string>();
  const [loading, setLoading] = useState<Loading>();
  const [error, setError] = useState(failure);
  useEffect(() => void whyUnsupported().then(setUnsupported), []);

  const load = async (event: Event) => {
    event.preventDefault();
    const cancel = new AbortController();
    setError(undefined);
    setLoading({ cancel });
    try {
      const model = await loadModel(name.trim(), {
        precision: quantise ? "int8" : "full",
        token: token.trim() || undefined,
        signal: cancel.signal,
        onProgress: (progress) => setLoading({ cancel, progress }),
      });
      onLoad(model);
    } catch (cause) {
      if (!cancel.signal.aborted) setError(messageOf(cause));
    }
    setLoading(undefined);
  };

  const progress = loading?.progress;
  return (
    <form class="panel loader" onSubmit={load}>
      <h2>Run a model in this tab</h2>
      <p>
        It generates on your GPU and calls a calculator, a clock and a unit converter. What you type
        stays on this device. The browser keeps the download.
      </p>
      {(unsupported ?? error) && <Notice tone="error">{unsupported ?? error}</Notice>}
      <fieldset disabled={Boolean(loading ?? unsupported)}>
        <label class="field">
          <span>Hugging Face id or page, or the URL of a folder</span>
          <input
            required
            spellcheck={false}
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <SuggestedModels onPick={setName} />
        <label class="field">
          <span>Access token</span>
          <input
            type="password"
            autocomplete="off"
            placeholder="For gated models. It is not stored."
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </label>
        <Checkbox
          label="Quantise the weights to 8 bits"
          checked={quantise}
          onChange={setQuantise}
        />
        {!loading && <button class="primary">Load model</button>}
      </fieldset>
      {loading && (
        <div class="loading">
          <progress
            aria-label="Loading"
            max={progress?.total}
            value={progress?.total && progress.loaded}
          />
          <small>{describe(progress)}</small>
          <button type="button" onClick={() => loading.cancel.abort()}>
            Cancel
          </button>
        </div>
      )}
      {!loading && <StoredModels onPick={setName} />}
    </form>
  );
}
