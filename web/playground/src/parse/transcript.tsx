import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

import { type Mark, type Progress, type Role, ROLES, type Run, type Trace } from "./trace.ts";

/** The text is drawn in blocks, so that a step redraws little of it. */
const BLOCK_CHARACTERS = 2000;

interface Block {
  start: number;
  end: number;
  runs: Run[];
  marks: Mark[];
}

/** A block ends after a line if one ends soon enough, else after a word, else between characters. */
function blockEnd(text: string, start: number): number {
  const from = start + BLOCK_CHARACTERS;
  const ahead = text.slice(from, from + 4 * BLOCK_CHARACTERS);
  const found = ahead.indexOf("\n") + 1 || ahead.indexOf(" ") + 1;
  const splitsPair = text.codePointAt(from - 1)! > 0xffff;
  return Math.min(text.length, from + (found || Number(splitsPair)));
}

function toBlocks({ text, runs, marks }: Trace): Block[] {
  const unplaced = marks.toSorted((one, other) => other.index - one.index);
  const blocks: Block[] = [];
  let run = 0;
  for (let start = 0, end; start < text.length; start = end) {
    end = blockEnd(text, start);
    const first = run;
    while (run < runs.length && runs[run]!.end < end) run++;
    const own = [];
    while (unplaced.length > 0 && (unplaced.at(-1)!.index < end || end === text.length))
      own.push(unplaced.pop()!);
    blocks.push({ start, end, runs: runs.slice(first, run + 1), marks: own });
  }
  return blocks;
}

interface BlockProps {
  text: string;
  block: Block;
  progress: Progress;
  step: number;
  onMark: (mark: Mark, element: HTMLElement | null) => void;
}

function drawBlock({ text, block, progress, step, onMark }: BlockProps): JSX.Element {
  const marks = block.marks.filter((mark) => mark.step <= step);
  const parts: JSX.Element[] = [];
  let position = block.start;
  const drawText = (role: string, end: number) => {
    if (end > position) parts.push(<span class={role}>{text.slice(position, end)}</span>);
    position = Math.max(position, end);
  };
  const draw = (role: Role | "unread", until: number) => {
    const end = Math.min(until, block.end);
    while (marks[0] && marks[0].index <= end) {
      const mark = marks.shift()!;
      drawText(role, mark.index);
      // The note is generated content, so that the text can still be copied as the model wrote it.
      parts.push(
        <mark
          class={mark.kind}
          data-note={mark.message}
          ref={(element) => onMark(mark, element)}
        />,
      );
    }
    drawText(role, end);
  };
  for (const { role, end } of block.runs) draw(role, Math.min(end, progress.coloured));
  draw("markup", progress.held);
  draw("held", progress.read);
  if (block.start < progress.read && progress.read <= block.end) parts.push(<i class="cursor" />);
  draw("unread", block.end);
  return <span class="block">{parts}</span>;
}

function BlockView(props: BlockProps): JSX.Element {
  const { block, progress, step } = props;
  // Outside the block, any place looks like any other.
  const seen = (place: number) => Math.max(block.start, Math.min(block.end + 1, place));
  const markCount = block.marks.filter((mark) => mark.step <= step).length;
  return useMemo(
    () => drawBlock(props),
    [block, seen(progress.coloured), seen(progress.held), seen(progress.read), markCount],
  );
}

/** Scrolls the box, and not the page, so that `target` is seen. */
function reveal(box: HTMLElement, target: Element): void {
  const [outer, inner] = [box, target].map((element) => element.getBoundingClientRect()) as [
    DOMRect,
    DOMRect,
  ];
  const margin = outer.height / 8;
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    box.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}

interface Props {
  trace: Trace;
  step: number;
  /** A mark that the visitor has asked to see. */
  sought: { mark: Mark } | undefined;
}

/** The raw text, coloured by what it became, with each diagnostic in its place. */
export function Transcript({ trace, step, sought }: Props): JSX.Element {
  const box = useRef<HTMLPreElement>(null);
  const blocks = useMemo(() => toBlocks(trace), [trace]);
  const elements = useRef(new WeakMap<Mark, HTMLElement>()).current;
  const show = (target: Element | null | undefined) => target && reveal(box.current!, target);

  const followed = useRef<Trace>(undefined);
  useLayoutEffect(() => {
    const isNew = followed.current !== trace;
    followed.current = trace;
    const mark = trace.marks.find(({ kind }) => kind === "unreadable") ?? trace.marks[0];
    if (step === 0) box.current!.scrollTop = 0;
    else if (isNew && step === trace.steps) show(mark && elements.get(mark));
    else show(box.current!.querySelector(".cursor"));
  }, [trace, step]);

  useLayoutEffect(() => {
    if (sought) elements.get(sought.mark)?.scrollIntoView({ block: "center" });
  }, [sought]);

  return (
    <>
      <pre class="transcript" ref={box}>
        {blocks.map((block, index) => (
          <BlockView
            key={index}
            text={trace.text}
            block={block}
            progress={trace.progress[step]!}
            step={step}
            onMark={(mark, element) => element && elements.set(mark, element)}
          />
        ))}
      </pre>
      <ul class="legend" aria-label="Colours">
        {ROLES.map((role) => (
          <li key={role} class={role}>
            {role}
          </li>
        ))}
      </ul>
    </>
  );
}
