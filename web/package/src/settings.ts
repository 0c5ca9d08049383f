/** From the stream core's JSON to the settings that jco's bindings take. */

import type { Settings } from "../generated/wit/interfaces/toolsift-parser-streams.js";
import type { AsJson } from "./wit-json.ts";

export function toSettings(json: AsJson<Settings>): Settings {
  return {
    dialect: json.dialect,
    tools: json.tools,
    unknownTools: json.unknown_tools,
    reasoningOpen: json.reasoning_open,
    reasoningStyle: json.reasoning_style,
    options: json.options,
    markerTokens: json.marker_tokens,
    spans: json.spans,
  };
}
