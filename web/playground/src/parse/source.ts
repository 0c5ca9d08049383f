/** What the Parse view reads. */

import type { EndReason, Options } from "toolsift";

import { messageOf } from "../errors.ts";

export interface Source {
  parser: string;
  text: string;
  /** JSON, or empty for no list. */
  tools: string;
  /** JSON, or empty for none. */
  options: string;
  reasoningOpen: boolean;
  /** Empty for the format's own. */
  reasoningParser: string;
  /** Empty for the format's default. */
  unknownTools: string;
  finish: EndReason;
}

export const BLANK: Source = {
  parser: "auto",
  text: "",
  tools: "",
  options: "",
  reasoningOpen: false,
  reasoningParser: "",
  unknownTools: "",
  finish: "stop",
};

export const ENDINGS: Record<EndReason, string> = {
  stop: "when the model ended its turn",
  length: "at max_tokens",
  stop_string: "at a stop string",
  abort: "when it was aborted",
};

export function toEndReason(name: unknown): EndReason {
  if (typeof name === "string" && Object.hasOwn(ENDINGS, name)) return name as EndReason;
  throw new Error(`\`finish\` must be one of ${Object.keys(ENDINGS).join(", ")}`);
}

/** The options that a stream of `source` is opened with. */
export function optionsOf(source: Source): Options {
  return {
    tools: source.tools.trim() ? source.tools : undefined,
    dialectOptions: readOptions(source.options),
    reasoningOpen: source.reasoningOpen,
    reasoningParser: source.reasoningParser || undefined,
    unknownTools: (source.unknownTools || undefined) as Options["unknownTools"],
  };
}

function readOptions(json: string): object | undefined {
  try {
    return json.trim() ? JSON.parse(json) : undefined;
  } catch (error) {
    throw new Error(`the options are not valid: ${messageOf(error)}`, { cause: error });
  }
}
