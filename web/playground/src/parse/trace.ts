/** Every step of one parse, kept so that the replay can show any moment at once. */

import type { Delta, Diagnostic, Message, Result, Step as StreamStep, ToolCall } from "toolsift";

import { indexesOfBytes } from "./position.ts";

export const ROLES = ["reasoning", "content", "call", "arguments", "markup", "held"] as const;
export type Role = (typeof ROLES)[number];

export const ROLE_OF: Record<Delta["type"], Role> = {
  reasoning: "reasoning",
  content: "content",
  "call-start": "call",
  arguments: "arguments",
  "call-end": "call",
  diagnostic: "markup",
  finish: "markup",
};

/** Text that became one thing. It starts where the run before it ends. */
export interface Run {
  role: Role;
  end: number;
}

/** A diagnostic, at the character that it is about. */
export interface Mark extends Diagnostic {
  index: number;
  /** The step that released it, from 1. */
  step: number;
}

/** How far things had come after a step. Places are indexes into the text. */
export interface Progress {
  /** The end of the text that runs cover. Markup follows. */
  coloured: number;
  /** The start of the text that no delta has accounted for yet. */
  held: number;
  read: number;
  deltas: number;
  reasoningLength: number;
  contentLength: number;
  calls: number;
  /** Of the last call. */
  argumentsLength: number;
}

export class Trace {
  readonly text: string;
  /** The progress before the first step, and after each. */
  readonly progress: Progress[] = [
    {
      coloured: 0,
      held: 0,
      read: 0,
      deltas: 0,
      reasoningLength: 0,
      contentLength: 0,
      calls: 0,
      argumentsLength: 0,
    },
  ];
  readonly deltas: { step: number; delta: Delta }[] = [];
  readonly runs: Run[] = [];
  readonly marks: Mark[] = [];
  result: Result | undefined;
  /** Why the steps end early. */
  error: string | undefined;

  readonly #indexes: Uint32Array;
  #bytesRead = 0;
  #reasoning = "";
  #content = "";
  readonly #calls: ToolCall[] = [];

  constructor(text: string) {
    this.text = text;
    this.#indexes = indexesOfBytes(text);
  }

  get steps(): number {
    return this.progress.length - 1;
  }

  /** Adds the step that pushed the next `length` characters. */
  add(length: number, { deltas, undeliveredBytes }: StreamStep): void {
    const step = this.progress.length;
    const read = this.progress.at(-1)!.read + length;
    while (this.#indexes[this.#bytesRead]! < read) this.#bytesRead++;
    for (const [position, delta] of deltas.entries()) {
      this.deltas.push({ step, delta });
      this.#colour(delta, read, deltas[position + 1]);
      this.#accumulate(delta, step, read);
    }
    const coloured = this.#coloured;
    this.progress.push({
      coloured,
      held: Math.max(coloured, this.#indexOf(this.#bytesRead - undeliveredBytes, read)),
      read,
      deltas: this.deltas.length,
      reasoningLength: this.#reasoning.length,
      contentLength: this.#content.length,
      calls: this.#calls.length,
      argumentsLength: this.#calls.at(-1)?.function.arguments.length ?? 0,
    });
  }

  /** The message after `step` steps. */
  messageAfter(step: number): Message {
    if (this.result && step === this.steps) return this.result.message;
    const { reasoningLength, contentLength, calls, argumentsLength } = this.progress[step]!;
    const started = this.#calls.slice(0, calls);
    const last = started.pop();
    if (last) {
      const soFar = last.function.arguments.slice(0, argumentsLength);
      started.push({ ...last, function: { ...last.function, arguments: soFar } });
    }
    return {
      role: "assistant",
      reasoning_content: this.#reasoning.slice(0, reasoningLength),
      content: this.#content.slice(0, contentLength),
      tool_calls: started,
    };
  }

  get #coloured(): number {
    return this.runs.at(-1)?.end ?? 0;
  }

  /** A plugin may name any offset, so none is taken to be past what was read. */
  #indexOf(offset: number, read: number): number {
    return Math.min(read, this.#indexes[Math.max(0, offset)] ?? read);
  }

  #colour(delta: Delta, read: number, next: Delta | undefined): void {
    if (delta.type === "diagnostic" || delta.type === "finish") return;
    const [start, end] = delta.span
      ? [this.#indexOf(delta.span.start, read), this.#indexOf(delta.span.end, read)]
      : this.#guessSpan(delta, read, next);
    this.#extend("markup", start);
    this.#extend(ROLE_OF[delta.type], end);
  }

  /** For a parser that gives no spans: where the delta's text stands, else all that was read. */
  #guessSpan(delta: Delta, read: number, next: Delta | undefined): [number, number] {
    const from = this.#coloured;
    const wanted = "text" in delta ? delta.text : "name" in delta ? delta.name : "";
    const found = this.text.slice(from, read).indexOf(wanted);
    if (found >= 0) return [from + found, from + found + wanted.length];
    return [from, next && "text" in next ? from : read];
  }

  #extend(role: Role, end: number): void {
    if (end <= this.#coloured) return;
    const last = this.runs.at(-1);
    if (last?.role === role) last.end = end;
    else this.runs.push({ role, end });
  }

  #accumulate(delta: Delta, step: number, read: number): void {
    switch (delta.type) {
      case "reasoning":
        this.#reasoning += delta.text;
        break;
      case "content":
        this.#content += delta.text;
        break;
      case "call-start":
        this.#calls.push({
          id: delta.id,
          type: "function",
          function: { name: delta.name, arguments: "" },
        });
        break;
      case "arguments":
        this.#calls[delta.index]!.function.arguments += delta.text;
        break;
      case "diagnostic":
        this.marks.push({ ...delta, step, index: this.#indexOf(delta.offset ?? Infinity, read) });
        break;
      case "finish":
        this.result = delta.result;
    }
  }
}
