/** Reads the package's own files, in a browser or in Node. */

/** Imports a module of Node's in a way that bundlers for browsers leave alone. */
export function importFromNode<Module>(name: string): Promise<Module> {
  return import(/* @vite-ignore */ /* webpackIgnore: true */ `node:${name}`);
}

export async function readBytes(url: URL): Promise<Uint8Array<ArrayBuffer>> {
  if (url.protocol === "file:") {
    const files = await importFromNode<typeof import("node:fs/promises")>("fs/promises");
    return files.readFile(url);
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`could not fetch ${url}: HTTP ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

export async function compile(url: URL): Promise<WebAssembly.Module> {
  return WebAssembly.compile(await readBytes(url));
}

/** Maps the values of `record`, all at once. */
export async function mapValues<From, To>(
  record: Record<string, From>,
  map: (value: From) => Promise<To>,
): Promise<Record<string, To>> {
  const entries = Object.entries(record).map(async ([key, value]) => [key, await map(value)]);
  return Object.fromEntries(await Promise.all(entries));
}

/** Runs `load` once. After a failure, such as a lost connection, the next call tries again. */
export function once<Value>(load: () => Promise<Value>): () => Promise<Value> {
  let loading: Promise<Value> | undefined;
  return () =>
    (loading ??= load().catch((error: unknown) => {
      loading = undefined;
      throw error;
    }));
}
