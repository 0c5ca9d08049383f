/** The Parse view's state in a link. It goes in the fragment, which is never sent to a server. */

import { useLayoutEffect, useState } from "preact/hooks";

import { BLANK, toEndReason } from "./source.ts";
import type { Example } from "./workspace.ts";

/** The fields, deflated and in base64url. Links of version 0.1.0 hold them as they are. */
const COMPRESSED = "z";
const MAX_FIELD_BYTES = 64 << 20;

export async function toFragment({
  source,
  step,
  pluginFile,
}: Omit<Example, "label">): Promise<string> {
  const fields = Object.entries({ ...source, step, plugin: pluginFile })
    .filter(([, value]) => value || value === 0)
    .map(([key, value]) => [key, String(value)]);
  const plain = new Blob([new URLSearchParams(fields).toString()]).stream();
  const packed = new Response(plain.pipeThrough(new CompressionStream("deflate")));
  const bytes = await packed.bytes();
  return `#${COMPRESSED}=${bytes.toBase64({ alphabet: "base64url", omitPadding: true })}`;
}

async function inflate(base64url: string): Promise<string> {
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      if ((size += chunk.length) > MAX_FIELD_BYTES) throw new RangeError();
      output.enqueue(chunk);
    },
  });
  try {
    const packed = new Blob([Uint8Array.fromBase64(base64url, { alphabet: "base64url" })]).stream();
    const plain = packed.pipeThrough(new DecompressionStream("deflate")).pipeThrough(limit);
    return await new Response(plain).text();
  } catch (cause) {
    const why =
      size > MAX_FIELD_BYTES
        ? `holds over ${MAX_FIELD_BYTES >> 20} MiB`
        : "is damaged or cut short";
    throw new Error(`this link ${why}`, { cause });
  }
}

async function fromFragment(fragment: string): Promise<Example | undefined> {
  const outer = new URLSearchParams(fragment.slice(1));
  const compressed = outer.get(COMPRESSED);
  const fields = compressed === null ? outer : new URLSearchParams(await inflate(compressed));
  const parser = fields.get("parser");
  if (!parser) return undefined;
  const text = (key: string) => fields.get(key) ?? "";
  const source = {
    parser,
    text: text("text"),
    tools: text("tools"),
    options: text("options"),
    reasoningOpen: fields.has("reasoningOpen"),
    reasoningParser: text("reasoningParser"),
    unknownTools: text("unknownTools"),
    finish: fields.has("cutOff") ? "length" : toEndReason(text("finish") || BLANK.finish),
  };
  const step = Number.parseInt(text("step"));
  return {
    label: "From a link",
    source,
    step: step >= 0 ? step : undefined,
    pluginFile: text("plugin") || undefined,
  };
}

/** Opens the link in the address bar, now and when it changes. It is true until the first is read. */
export function useLink(open: (example: Example) => void, fail: (error: unknown) => void): boolean {
  const [isOpening, setOpening] = useState(location.hash !== "");
  useLayoutEffect(() => {
    const follow = () =>
      fromFragment(location.hash)
        .then((example) => example && open(example), fail)
        .finally(() => setOpening(false));
    void follow();
    window.addEventListener("hashchange", follow);
    return () => window.removeEventListener("hashchange", follow);
  }, []);
  return isOpening;
}
