import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Model } from "toolsift/chat";
import type { Plugin } from "toolsift/plugin";

import type { Settings } from "./conversation.js";
import { Loader } from "./loader.js";
import { Sidebar } from "./sidebar.js";
import { Thread } from "./thread.js";
import { TOOLS } from "./tools.js";

const DEFAULTS: Settings = { parser: "", tools: TOOLS, requireCall: false, maxTokens: 1024 };

export function ChatView({ plugins }: { plugins: readonly Plugin[] }): JSX.Element {
  const [model, setModel] = useState<Model>();
  const [settings, setSettings] = useState(DEFAULTS);
  if (!model) return <Loader onLoad={setModel} />;

  const unload = () => {
    model.close();
    setModel(undefined);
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
      <Thread model={model} settings={settings} />
    </div>
  );
}
