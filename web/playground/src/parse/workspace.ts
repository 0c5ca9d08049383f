/** The visitor's own input, and an example that is shown in front of it without replacing it. */

import { useMemo, useState } from "preact/hooks";

import { useStored } from "../stored.ts";
import { SAMPLES } from "./samples.ts";
import { BLANK, type Source } from "./source.ts";

/** A sample, a link's state, a recorded turn or an answer from the chat. */
export interface Example {
  label: string;
  source: Source;
  /** How many steps of the replay are shown. The default is all. */
  step?: number;
  /** The file that its parser came from, if that is a plugin. */
  pluginFile?: string;
}

export interface Position {
  step: number;
  isPlaying: boolean;
}

export const AT_END: Position = { step: Infinity, isPlaying: false };

interface State {
  own: Source;
  /** As it was opened, and what the visitor has changed in it since. */
  example: (Example & { edits: Partial<Source> }) | null;
  /** Whether the format follows the text. It does from a paste until the visitor picks one. */
  detectsFormat: boolean;
}

export interface Workspace {
  source: Source;
  example: Example | null;
  detectsFormat: boolean;
  isUnchangedSample: boolean;
  /** False if the browser refuses to store it. */
  isKept: boolean;
  position: Position;
  setPosition(update: (position: Position) => Position): void;
  /** With `null`, it goes back to the visitor's own input. */
  show(example: Example | null): void;
  edit(change: Partial<Source>): void;
  chooseFormat(parser: string): void;
  /** Sets the format that was detected for `source`, unless that has changed since. */
  adoptFormat(source: Source, parser: string): void;
  /** Takes a whole new text as the visitor's own. */
  replaceText(text: string): void;
}

const [label, source] = Object.entries(SAMPLES)[0]!;
const FIRST_VISIT: State = {
  own: BLANK,
  example: { label, source, edits: {} },
  detectsFormat: true,
};

function edited(state: State, change: Partial<Source>): State {
  const { own, example } = state;
  if (!example) return { ...state, own: { ...own, ...change } };
  return { ...state, example: { ...example, edits: { ...example.edits, ...change } } };
}

/** What the visitor set in the example comes along, and the example's own settings do not. */
function withOwnText({ own, example }: State, text: string): State {
  return { own: { ...own, ...example?.edits, text }, example: null, detectsFormat: true };
}

export function useWorkspace(): Workspace {
  const [state, setState, isKept] = useStored("parse", FIRST_VISIT);
  const [position, setPosition] = useState(AT_END);
  const change = (update: (state: State) => State) => {
    setState(update);
    setPosition(AT_END);
    // A reload would otherwise open the link again, over what has been changed since.
    if (location.hash) history.replaceState(null, "", location.pathname + location.search);
  };

  const { own, example } = state;
  return {
    source: useMemo(
      () => (example ? { ...example.source, ...example.edits } : own),
      [own, example],
    ),
    example,
    detectsFormat: !example && state.detectsFormat,
    isUnchangedSample: example !== null && example.label in SAMPLES && !("text" in example.edits),
    isKept,
    position,
    setPosition,
    show(shown) {
      change((old) => ({ ...old, example: shown && { ...shown, edits: {} } }));
      setPosition({ step: shown?.step ?? Infinity, isPlaying: false });
    },
    edit: (edits) => change((old) => edited(old, edits)),
    chooseFormat: (parser) =>
      change((old) => ({ ...edited(old, { parser }), detectsFormat: false })),
    adoptFormat: (judged, parser) =>
      setState((old) =>
        old.own === judged && old.detectsFormat ? { ...old, own: { ...judged, parser } } : old,
      ),
    replaceText: (text) => change((old) => withOwnText(old, text)),
  };
}
