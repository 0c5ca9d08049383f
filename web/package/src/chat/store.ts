/**
 * Models' files in the browser's cache.
 *
 * A file is kept in parts, so that a download can go on where it was cut. The first part is under
 * the file's URL, and each later one under that URL with its offset as the query.
 */

import { locate, nameOf } from "./location.ts";
import type { StoredModel } from "./types.ts";

const CACHE_NAME = "toolsift-models";
const VERSION = "x-toolsift-version";
/** Present on every part but the last. */
const MORE = "x-toolsift-more";

/** What a host says of a file. Its version is empty if the host gives nothing to tell one by. */
export interface FileInfo {
  version: string;
  size: number | undefined;
}

export interface Part extends FileInfo {
  bytes: Blob;
  isLast: boolean;
}

/** Reads the headers of a host's response or of a stored part. */
export function fileInfo(headers: Headers): FileInfo {
  const validators = ["etag", "last-modified", "content-length"].map((name) => headers.get(name));
  const size = headers.get("content-length");
  return {
    version: headers.get(VERSION) ?? validators.join(" ").trim(),
    size: size && !headers.has("content-encoding") ? Number(size) : undefined,
  };
}

/** Private windows may have no cache, which costs only time. */
async function openCache(): Promise<Cache | undefined> {
  return globalThis.caches?.open(CACHE_NAME).catch(() => undefined);
}

function key(url: string, offset: number): string {
  return offset === 0 ? url : `${url}?from=${offset}`;
}

export class Store {
  readonly #cache: Cache | undefined;

  /** A store that is not `enabled` keeps nothing. */
  static async open(enabled: boolean): Promise<Store> {
    return new Store(enabled ? await openCache() : undefined);
  }

  private constructor(cache: Cache | undefined) {
    this.#cache = cache;
  }

  async read(url: string, offset: number): Promise<Part | undefined> {
    const response = await this.#cache?.match(key(url, offset));
    // Version 0.1.0 also stored the answers for files that were missing.
    if (!response?.ok || isPage(response)) return undefined;
    const { headers } = response;
    return { ...fileInfo(headers), bytes: await response.blob(), isLast: !headers.has(MORE) };
  }

  /** On a full disk the part is not kept, and is downloaded again next time. */
  async write(url: string, offset: number, { version, size, bytes, isLast }: Part): Promise<void> {
    const headers = new Headers({ [VERSION]: version });
    if (size !== undefined) headers.set("content-length", String(size));
    if (!isLast) headers.set(MORE, "true");
    await this.#cache?.put(key(url, offset), new Response(bytes, { headers })).catch(() => {});
  }

  async remove(url: string): Promise<void> {
    await this.#cache?.delete(url, { ignoreSearch: true });
  }
}

/** Many hosts answer with a page where they have no file. */
export function isPage(response: Response): boolean {
  return /html/i.test(response.headers.get("content-type") ?? "");
}

/** The cache's entries by the folder of their model, which is the nearest with a `config.json`. */
async function entriesByFolder(cache: Cache): Promise<Map<string, Request[]>> {
  const entries = await cache.keys();
  const folders = entries
    .flatMap(({ url }) => url.match(/^(.*\/)config\.json$/)?.[1] ?? [])
    .toSorted((one, other) => other.length - one.length);
  return Map.groupBy(
    entries,
    ({ url }) => folders.find((known) => url.startsWith(known)) ?? new URL(".", url).href,
  );
}

/** The models whose files this origin keeps, including those whose download was cut. */
export async function listStoredModels(): Promise<StoredModel[]> {
  const cache = await openCache();
  if (!cache) return [];
  const sizeOf = async (entry: Request) => (await (await cache.match(entry))?.blob())?.size ?? 0;
  const models = Array.from(await entriesByFolder(cache), async ([folder, entries]) => {
    const sizes = await Promise.all(entries.map(sizeOf));
    return { name: nameOf(folder), bytes: sizes.reduce((sum, size) => sum + size, 0) };
  });
  return (await Promise.all(models)).toSorted((one, other) => one.name.localeCompare(other.name));
}

/** Deletes a model's files, and says whether there were any. A loaded model goes on working. */
export async function removeStoredModel(model: string): Promise<boolean> {
  const cache = await openCache();
  if (!cache) return false;
  const entries = (await entriesByFolder(cache)).get(locate(model)) ?? [];
  await Promise.all(entries.map((entry) => cache.delete(entry)));
  return entries.length > 0;
}
