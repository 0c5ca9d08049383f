/** Requests to the host of a model's files. */

import { type FileInfo, fileInfo, isPage } from "./store.ts";

/** Hosts that hide which files they have answer 401 or 403 for those that they lack. */
const ABSENT = [401, 403, 404, 410];
const NO_HEAD = [405, 501];
const PARTIAL_CONTENT = 206;

export class Remote {
  readonly #headers: Record<string, string>;

  constructor(token: string | undefined) {
    this.#headers = token ? { authorization: `Bearer ${token}` } : {};
  }

  /** What the host says of a file, or the status with which it says that it has none. */
  async describe(url: string): Promise<FileInfo | number> {
    let response = await this.#request(url, "HEAD");
    if (NO_HEAD.includes(response.status)) {
      response = await this.#request(url, "GET");
      await response.body?.cancel();
    }
    if (ABSENT.includes(response.status)) return response.status;
    if (isPage(response) && response.status < 429) return 404;
    if (!response.ok) throw httpError(url, response.status);
    return fileInfo(response.headers);
  }

  /** The file's bytes from `offset` on, as they arrive. */
  async *download(url: string, offset: number): AsyncGenerator<Uint8Array<ArrayBuffer>> {
    const response = await this.#request(url, "GET", offset ? { range: `bytes=${offset}-` } : {});
    if (!response.ok) throw httpError(url, response.status);
    // A host that knows no ranges sends the whole file.
    let unwanted = response.status === PARTIAL_CONTENT ? 0 : offset;
    for await (const bytes of chunksOf(response.body!)) {
      if (bytes.length > unwanted) yield bytes.subarray(unwanted);
      unwanted = Math.max(0, unwanted - bytes.length);
    }
  }

  async #request(url: string, method: string, headers = {}): Promise<Response> {
    try {
      // The HTTP cache would keep a second copy, and could hide a change.
      const cache = "no-store";
      return await fetch(url, { method, cache, headers: { ...this.#headers, ...headers } });
    } catch (cause) {
      const why = "the server is out of reach or forbids this origin";
      throw new Error(`could not fetch ${url}: ${why}`, { cause });
    }
  }
}

export function httpError(url: string, status: number): Error {
  const isDenied = status === 401 || status === 403;
  const hint = isDenied ? "; the model does not exist, or needs a token that may read it" : "";
  return new Error(`could not fetch ${url}: HTTP ${status}${hint}`);
}

/** Not every browser can iterate over a stream. */
export async function* chunksOf<Chunk>(stream: ReadableStream<Chunk>): AsyncGenerator<Chunk> {
  const reader = stream.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}
