/** What the Parse view reads, and its form in a link. */

export interface Source {
  parser: string;
  text: string;
  /** JSON, or empty for no list. */
  tools: string;
  /** JSON, or empty for none. */
  options: string;
  reasoningOpen: boolean;
  cutOff: boolean;
}

export const BLANK: Source = {
  parser: "auto",
  text: "",
  tools: "",
  options: "",
  reasoningOpen: false,
  cutOff: false,
};

export interface Shared {
  source: Source;
  /** How many steps of the replay are shown. */
  step: number;
}

/** The state goes in the fragment, which is never sent to a server. */
export function toFragment({ source, step }: Shared): string {
  const filled = Object.entries({ ...source, step: String(step) }).filter(([, value]) => value);
  return `#${new URLSearchParams(filled.map(([key, value]) => [key, String(value)]))}`;
}

export function fromFragment(fragment: string): Shared | undefined {
  const fields = new URLSearchParams(fragment.slice(1));
  const parser = fields.get("parser");
  if (!parser) return undefined;
  const source = {
    parser,
    text: fields.get("text") ?? "",
    tools: fields.get("tools") ?? "",
    options: fields.get("options") ?? "",
    reasoningOpen: fields.has("reasoningOpen"),
    cutOff: fields.has("cutOff"),
  };
  const step = Number.parseInt(fields.get("step") ?? "");
  return { source, step: step >= 0 ? step : Infinity };
}
