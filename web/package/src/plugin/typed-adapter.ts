/**
 * Answers the requests of `wit/packed.wit` for a plugin that has only the typed `push` and `finish`.
 * The stream core has such an adapter too, but every page that parses would have to download it.
 */

import type * as promises from "../../generated/wit/interfaces/toolsift-parser-promises.js";
import type * as streams from "../../generated/wit/interfaces/toolsift-parser-streams.js";
import type { Guest, TypedGuest } from "../component.ts";

const HEADER_BYTES = 15;
const MARKER_BYTES = 8;
const WITH_SPAN = 128;

// The cases of each enum, in the order of their numbers.
const ENDINGS = [undefined, "stop", "stop-string", "length", "abort"] as const;
const RECORDS = [
  "reasoning",
  "content",
  "call-start",
  "arguments",
  "call-end",
  "diagnostic",
  "pass",
  "hold",
] as const;
const CALL_ENDS: streams.CallEnd[] = ["complete", "incomplete"];
const DIAGNOSTIC_KINDS: streams.DiagnosticKind[] = [
  "unknown-tool",
  "mended",
  "unreadable",
  "other",
];
const TARGETS: promises.Target[] = ["reasoning", "content", "raw-argument", "json-argument"];

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** A `u8`, a `u64` or a text. */
type Field = number | bigint | string;

/** A plugin's instance serves one stream, so it is never asked to restart. */
export function adapt(typed: TypedGuest): Pick<Guest, "open" | "exchange"> {
  let last: streams.Settings; // TEMP
  let markerLengths: number[] = [];
  return {
    open(settings) {
      markerLengths = settings.markerTokens.map((token) => encoder.encode(token).length);
      typed.open(settings);
      last = settings; // TEMP
    },
    exchange(request) {
      if (request[1]) typed.open(last); // TEMP
      const view = new DataView(request.buffer, request.byteOffset, request.length);
      const reason = ENDINGS[view.getUint8(0)];
      const bytes = view.getBigUint64(2, true);
      const passed = bytes ? { bytes, lastByte: view.getUint8(10) } : undefined;
      const input = readInput(request, view, markerLengths);
      const { events, promise }: streams.Output = reason
        ? { events: typed.finish(passed, input, reason) }
        : typed.push(passed, input);
      return pack([...events.flatMap(eventFields), ...(promise ? promiseFields(promise) : [])]);
    },
  };
}

function readInput(request: Uint8Array, view: DataView, markerLengths: number[]): streams.Input {
  const textStart = HEADER_BYTES + MARKER_BYTES * view.getUint32(11, true);
  const text = (start: number, end?: number) =>
    ({
      tag: "text",
      val: decoder.decode(request.subarray(textStart).subarray(start, end)),
    }) as const;
  if (textStart === HEADER_BYTES) return text(0);

  const pieces: streams.Piece[] = [];
  let position = 0;
  for (let at = HEADER_BYTES; at < textStart; at += MARKER_BYTES) {
    const offset = view.getUint32(at, true);
    const marker = view.getUint32(at + 4, true);
    pieces.push(text(position, offset), { tag: "marker", val: marker });
    position = offset + markerLengths[marker]!;
  }
  return { tag: "pieces", val: [...pieces, text(position)].filter(({ val }) => val !== "") };
}

function eventFields({ kind, span }: streams.Event): Field[] {
  const number = RECORDS.indexOf(kind.tag);
  const head = span ? [number + WITH_SPAN, span.start, span.end] : [number];
  switch (kind.tag) {
    case "call-start":
      return [...head, kind.val.name, kind.val.id ?? ""];
    case "call-end":
      return [...head, CALL_ENDS.indexOf(kind.val)];
    case "diagnostic":
      return [...head, DIAGNOSTIC_KINDS.indexOf(kind.val.kind), kind.val.message];
    default:
      return [...head, kind.val];
  }
}

function promiseFields({ tag, val }: promises.Promise): Field[] {
  const number = RECORDS.indexOf(tag);
  if (tag === "hold") return [number, ...val.stopBytes, val.expected];
  return [
    number,
    TARGETS.indexOf(val.target),
    ...val.stopBytes,
    ...val.withheldBytes,
    ...val.secondBytes,
  ];
}

function pack(fields: Field[]): Uint8Array {
  const mostBytes = (field: Field) => (typeof field === "string" ? 4 + 3 * field.length : 8);
  const bytes = new Uint8Array(fields.reduce((sum: number, field) => sum + mostBytes(field), 0));
  const view = new DataView(bytes.buffer);
  let end = 0;
  for (const field of fields) {
    if (typeof field === "number") {
      bytes[end++] = field;
    } else if (typeof field === "bigint") {
      view.setBigUint64(end, field, true);
      end += 8;
    } else {
      const { written } = encoder.encodeInto(field, bytes.subarray(end + 4));
      view.setUint32(end, written, true);
      end += 4 + written;
    }
  }
  return bytes.subarray(0, end);
}
