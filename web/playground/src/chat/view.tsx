import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Model } from "toolsift/chat";
import type { Plugin } from "toolsift/plugin";

import { messageOf } from "../errors.ts";
import type { Example } from "../parse/workspace.ts";
import type { Settings, Turn } from "./conversation.ts";
import { Loader } from "./loader.tsx";
import { Sidebar } from "./sidebar.tsx";
import { Thread } from "./thread.tsx";
import { TOOLS } from "./tools.ts";

const DEFAULTS: Settings = { parser: "", tools: TOOLS, requireCall: false, maxTokens: 1024 };

interface Props {
  plugins: readonly Plugin[];
  /** Opens an answer in the Parse view. */
  onInspect: (example: Example) => void;
}

export function ChatView({ plugins, onInspect }: Props): JSX.Element {
  const [{ model, failure }, setLoaded] = useState<{ model?: Model; failure?: string }>({});
  const [settings, setSettings] = useState(DEFAULTS);
  // Kept here, so that the conversation goes on after a model has been loaded again.
  const [turns, setTurns] = useState<Turn[]>([]);

  const adopt = (loaded: Model) => {
    setLoaded({ model: loaded });
    void loaded.ended.then((reason) =>
      setLoaded((now) => (now.model === loaded ? { failure: messageOf(reason) } : now)),
    );
  };
  if (!model) return <Loader failure={failure} onLoad={adopt} />;

  const unload = () => {
    setLoaded({});
    model.close();
  };
  return (
    <div class="chat-view">
      <Sidebar
        model={model}
        plugins={plugins}
        settings={settings}
        onChange={(change) => setSettings((current) => ({ ...current, ...change }))}
        onUnload={unload}
      />
      <Thread
        model={model}
        settings={settings}
        turns={turns}
        onTurns={setTurns}
        onInspect={onInspect}
      />
    </div>
  );
}
