/** Divides the text by what each part of it became. */

import type { Delta } from "toolsift";

import type { Step } from "./trace.js";

export const ROLES = ["reasoning", "content", "call", "arguments", "markup", "held"] as const;
export type Role = (typeof ROLES)[number];

export interface Segment {
  role: Role | "unread";
  text: string;
}

export const ROLE_OF: Record<Delta["type"], Role> = {
  reasoning: "reasoning",
  content: "content",
  "call-start": "call",
  arguments: "arguments",
  "call-end": "call",
  diagnostic: "markup",
  finish: "markup",
};

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function textOf(steps: Step[]): string {
  return steps.map(({ token }) => token).join("");
}

/** The whole text as it stands after the first `count` steps. */
export function segmentsAfter(steps: Step[], count: number): Segment[] {
  const taken = steps.slice(0, count);
  const bytes = encoder.encode(textOf(taken));
  const segments: Segment[] = [];
  let position = 0;
  const advance = (role: Role, end: number) => {
    if (end <= position) return;
    const text = decoder.decode(bytes.subarray(position, end));
    const last = segments.at(-1);
    if (last?.role === role) last.text += text;
    else segments.push({ role, text });
    position = end;
  };

  for (const { type, span } of taken.flatMap(({ deltas }) => deltas)) {
    if (!span || type === "diagnostic") continue;
    advance("markup", span.start);
    advance(ROLE_OF[type], span.end);
  }
  advance("markup", bytes.length - encoder.encode(taken.at(-1)?.held).length);
  advance("held", bytes.length);
  return [...segments, { role: "unread", text: textOf(steps.slice(count)) }];
}
