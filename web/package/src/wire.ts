/** Translates between the values of jco's bindings and the JSON of the stream core. */

import type { Guest } from "./component.js";

interface Settings {
  dialect: string;
  tools: object[] | null;
  unknown_tools: string | null;
  reasoning_open: boolean;
  reasoning_style: string | null;
  options: string;
  marker_tokens: string[];
  spans: boolean;
}

type Passed = { bytes: number; last_byte: number } | null;

type Request =
  | { function: "select-markers"; settings: Settings; added_tokens: string[] }
  | { function: "open"; settings: Settings }
  | { function: "push"; passed: Passed; input: object }
  | { function: "finish"; passed: Passed; input: object; reason: string };

/** Makes the call that `json` asks for. */
export function callGuest(guest: Guest, json: string): unknown {
  const request: Request = JSON.parse(json);
  switch (request.function) {
    case "select-markers":
      return guest.selectMarkers(settings(request.settings), request.added_tokens);
    case "open":
      return guest.open(settings(request.settings));
    case "push":
      return guest.push(passed(request.passed), request.input);
    case "finish":
      return guest.finish(passed(request.passed), request.input, request.reason.replace("_", "-"));
  }
}

/** The component's description as JSON. */
export function describe(guest: Guest): string {
  return JSON.stringify(guest.describe(), (_, value) => {
    if (typeof value !== "object" || Array.isArray(value)) return value;
    if ("tag" in value) return "val" in value ? { [value.tag]: value.val } : value.tag;
    const snakeCase = (key: string) => key.replace(/[A-Z]/g, "_$&").toLowerCase();
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [snakeCase(key), item]));
  });
}

function settings(from: Settings): object {
  return {
    dialect: from.dialect,
    tools: from.tools,
    unknownTools: from.unknown_tools,
    reasoningOpen: from.reasoning_open,
    reasoningStyle: from.reasoning_style,
    options: from.options,
    markerTokens: from.marker_tokens,
    spans: from.spans,
  };
}

function passed(from: Passed): object | undefined {
  return from ? { bytes: BigInt(from.bytes), lastByte: from.last_byte } : undefined;
}
