import type { JSX } from "preact";
import { useState } from "preact/hooks";

import icon from "../icon.svg";
import { ChatView } from "./chat/view.tsx";
import { messageOf } from "./errors.ts";
import { FileButton } from "./file-button.tsx";
import { FileDrop } from "./file-drop.tsx";
import { Notice, type Status } from "./notice.tsx";
import { readTurns, TURN_FILES } from "./parse/case-line.ts";
import { useLink } from "./parse/link.ts";
import { ParseView } from "./parse/view.tsx";
import { type Example, useWorkspace } from "./parse/workspace.ts";
import { usePlugins } from "./plugins.ts";
import { useStored } from "./stored.ts";

const VIEWS = ["Parse", "Chat"];

export function App(): JSX.Element {
  const [view, setView] = useStored("view", "Parse");
  const [status, setStatus] = useState<Status>();
  const [turns, setTurns] = useState<Example[]>([]);
  const { plugins, add } = usePlugins(setStatus);
  const workspace = useWorkspace();

  const fail = (error: unknown) => setStatus({ tone: "error", text: messageOf(error) });
  const show = (example: Example) => {
    workspace.show(example);
    setView("Parse");
  };
  const isOpeningLink = useLink(show, fail);
  const openTurns = async (file: File) => {
    const read = await readTurns(file);
    setTurns(read.turns);
    show(read.turns.at(-1)!);
    setStatus(read.warning ? { tone: "warning", text: read.warning } : undefined);
  };
  const openFile = (file: File) => {
    const holdsTurns = TURN_FILES.some((ending) => file.name.toLowerCase().endsWith(ending));
    (holdsTurns ? openTurns(file) : add(file)).catch(fail);
  };

  return (
    <>
      <header class="masthead">
        <h1>
          <img src={icon} alt="" width="26" height="26" />
          <span>toolsift</span>
        </h1>
        <nav aria-label="Views">
          {VIEWS.map((name) => (
            <button key={name} aria-current={name === view && "page"} onClick={() => setView(name)}>
              {name}
            </button>
          ))}
        </nav>
        <FileButton label="Add parser" accept={[".wasm"]} onFile={openFile} />
      </header>
      <main>
        {status && (
          <Notice tone={status.tone} action={{ label: "Dismiss", run: () => setStatus(undefined) }}>
            {status.text}
          </Notice>
        )}
        {/* Both stay mounted, so that a loaded model survives a look at the other view. */}
        <div hidden={view === "Chat"}>
          {!isOpeningLink && (
            <ParseView workspace={workspace} turns={turns} plugins={plugins} onFile={openFile} />
          )}
        </div>
        <div hidden={view !== "Chat"}>
          <ChatView plugins={plugins} onInspect={show} />
        </div>
      </main>
      <FileDrop onFile={openFile} />
    </>
  );
}
