import type { JSX } from "preact";
import { useState } from "preact/hooks";

import icon from "../icon.svg";
import { ChatView } from "./chat/view.js";
import { FileDrop } from "./file-drop.js";
import { Notice } from "./notice.js";
import { ParseView } from "./parse/view.js";
import { usePlugins } from "./plugins.js";

const VIEWS = ["Parse", "Chat"] as const;

export function App(): JSX.Element {
  const [view, setView] = useState<(typeof VIEWS)[number]>("Parse");
  const { plugins, news, add, dismiss } = usePlugins();
  return (
    <>
      <header class="masthead">
        <h1>
          <img src={icon} alt="" width="26" height="26" />
          toolsift
        </h1>
        <nav aria-label="Views">
          {VIEWS.map((name) => (
            <button key={name} aria-current={name === view && "page"} onClick={() => setView(name)}>
              {name}
            </button>
          ))}
        </nav>
        <FileDrop onFile={add} />
      </header>
      <main>
        {news && (
          <Notice tone={news.tone} onDismiss={dismiss}>
            {news.text}
          </Notice>
        )}
        {/* Both stay mounted, so that a loaded model survives a look at the other view. */}
        <div hidden={view !== "Parse"}>
          <ParseView plugins={plugins} />
        </div>
        <div hidden={view !== "Chat"}>
          <ChatView plugins={plugins} />
        </div>
      </main>
    </>
  );
}
