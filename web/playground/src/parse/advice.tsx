/** What the page can tell a visitor about a text: its format, and settings that it seems to need. */

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { identify } from "toolsift";
import type { Plugin } from "toolsift/plugin";

import { findFormat } from "../formats.ts";
import { Notice } from "../notice.tsx";
import { withoutEndOfTurn } from "./end-of-turn.ts";
import { optionsOf, type Source } from "./source.ts";
import type { Trace } from "./trace.ts";
import type { Workspace } from "./workspace.ts";

/** Every parser reads the text, so a long one is judged by its start and its end. */
const JUDGED_CHARACTERS = 32_000;
const MAX_OTHER_NAMES = 3;

function excerpt(text: string): string {
  if (text.length <= 2 * JUDGED_CHARACTERS) return text;
  return text.slice(0, JUDGED_CHARACTERS) + text.slice(-JUDGED_CHARACTERS);
}

async function findReaders(
  source: Source,
  plugins: readonly Plugin[],
): Promise<string[] | undefined> {
  const output = excerpt(withoutEndOfTurn(source.text));
  try {
    return output ? await identify(output, { ...optionsOf(source), plugins }) : undefined;
  } catch {
    // The parse itself reports what is wrong with the tools or the options.
    return undefined;
  }
}

/** The format stays unless another reads the text better, or as well and is no fallback. */
function formatFor({ parser }: Source, readers: string[], plugins: readonly Plugin[]): string {
  const format = findFormat(parser, plugins);
  if (readers.includes(parser) && !format?.fallback) return parser;
  return readers[0] ?? (format ? parser : "auto");
}

export interface Identified {
  /** The parsers that read `source` best. Absent if it is empty or has an error. */
  readers: string[] | undefined;
  source: Source;
  plugins: readonly Plugin[];
}

/** The latest result, which is of an earlier source while `isBusy`. It selects a parser while the format is not fixed. */
export function useIdentified(
  workspace: Workspace,
  plugins: readonly Plugin[],
): { identified?: Identified; isBusy: boolean } {
  const { source, detectsFormat, isUnchangedSample } = workspace;
  const [identified, setIdentified] = useState<Identified>();
  useEffect(() => {
    // This spares a visitor who only looks at samples the download of every family.
    if (isUnchangedSample) return setIdentified(undefined);
    let isStale = false;
    void findReaders(source, plugins).then((readers) => {
      if (isStale) return;
      const parser = formatFor(source, readers ?? [], plugins);
      if (detectsFormat && parser !== source.parser) workspace.adoptFormat(source, parser);
      else setIdentified({ readers, source, plugins });
    });
    return () => void (isStale = true);
  }, [source, plugins, detectsFormat, isUnchangedSample]);
  if (isUnchangedSample) return { isBusy: false };
  return { identified, isBusy: identified?.source !== source || identified.plugins !== plugins };
}

/** A reasoning closer that has no opener before it. */
function loneCloser(source: Source, plugins: readonly Plugin[]): string | undefined {
  const pairs = findFormat(source.parser, plugins)?.reasoning ?? [];
  return pairs.find(({ close }) => {
    const at = close ? source.text.indexOf(close) : -1;
    const before = source.text.slice(0, at);
    return at >= 0 && !pairs.some(({ open }) => before.includes(open));
  })?.close;
}

function alsoReadBy(others: string[]): string {
  if (others.length === 0) return "";
  const more = others.length - MAX_OTHER_NAMES;
  const names = others.slice(0, MAX_OTHER_NAMES).join(", ") + (more > 0 ? ` and ${more} more` : "");
  return ` So ${others.length === 1 ? "does" : "do"} ${names}.`;
}

interface Props {
  workspace: Workspace;
  identified: Identified;
  trace: Trace;
}

export function Advice({ workspace, identified, trace }: Props): JSX.Element {
  const { edit, chooseFormat } = workspace;
  const { source, plugins, readers = [] } = identified;
  const current = findFormat(source.parser, plugins)?.name ?? source.parser;
  const [first] = readers;
  const hasReasoning = Boolean(trace.result?.message.reasoning_content);
  const closer = !source.reasoningOpen && !hasReasoning && loneCloser(source, plugins);
  const endOfTurn = source.text.slice(withoutEndOfTurn(source.text).length).trim();
  return (
    <>
      {readers.includes(current) && (
        <Notice tone="info">
          <strong>{current}</strong> reads this output.
          {alsoReadBy(readers.filter((name) => name !== current))}
        </Notice>
      )}
      {first && !readers.includes(current) && (
        <Notice tone="warning" action={{ label: `Use ${first}`, run: () => chooseFormat(first) }}>
          <strong>{first}</strong> reads this output better than {current}.
        </Notice>
      )}
      {identified.readers?.length === 0 && !closer && trace.marks.length === 0 && (
        <Notice tone="info">
          No parser finds a call or reasoning in this output.
          {!source.tools.trim() && " A call in bare JSON or Python needs its tool under Tools."}
        </Notice>
      )}
      {closer && (
        <Notice
          tone="warning"
          action={{ label: "Treat as reasoning", run: () => edit({ reasoningOpen: true }) }}
        >
          <code>{closer}</code> has no opener, so the prompt probably ended inside reasoning.
        </Notice>
      )}
      {endOfTurn && (
        <small>
          <code>{endOfTurn.slice(0, 80)}</code> is taken as the end of the turn.
        </small>
      )}
    </>
  );
}
