import type { Delta, OpenAIDelta } from "./types.ts";

/** The `delta` of a chat completion chunk. A call's end, a diagnostic and the finish have none. */
export function toOpenAI(delta: Delta): OpenAIDelta | undefined {
  switch (delta.type) {
    case "reasoning":
      return { reasoning_content: delta.text };
    case "content":
      return { content: delta.text };
    case "call-start": {
      const { index, id, name } = delta;
      return { tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] };
    }
    case "arguments":
      return { tool_calls: [{ index: delta.index, function: { arguments: delta.text } }] };
    default:
      return undefined;
  }
}
