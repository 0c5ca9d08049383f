/** Fetches a model's files from the hub or any folder on the web, through the browser's cache. */

import type { ModelOptions, Progress } from "./types.js";

const HUB = "https://huggingface.co";
const CACHE_NAME = "toolsift-models";
const WEIGHTS = "model.safetensors";

export type Source = Pick<ModelOptions, "token" | "cache"> & { folder: string };

/** The folder of a hub id such as `owner/name`, or of a URL, which may start with `./` or `/`. */
export function locate(model: string, revision: string = "main"): string {
  if (/^\w[\w.-]*\/\w[\w.-]*$/.test(model))
    return `${HUB}/${model}/resolve/${encodeURIComponent(revision)}/`;
  if (!/^(https?:|\.{0,2}\/)/.test(model)) {
    throw new Error(`${JSON.stringify(model)} is neither a hub id such as "owner/name" nor a URL`);
  }
  const url = new URL(model, globalThis.document?.baseURI ?? location.href);
  return url.origin + url.pathname.replace(/\/?$/, "/");
}

export class Checkpoint {
  readonly #source: Source;
  readonly #cache: Cache | undefined;
  readonly #writes: Promise<void>[] = [];
  readonly #added: string[] = [];

  static async open(source: Source): Promise<Checkpoint> {
    // Private windows may have no cache, which costs only time.
    const opening = source.cache === false ? undefined : globalThis.caches?.open(CACHE_NAME);
    return new Checkpoint(source, await opening?.catch(() => undefined));
  }

  private constructor(source: Source, cache: Cache | undefined) {
    this.#source = source;
    this.#cache = cache;
  }

  /** The text of those of `names` that exist. */
  async texts(names: string[]): Promise<Record<string, string>> {
    const read = async (name: string) => [name, await (await this.#fetch(name))?.text()];
    const found = Object.fromEntries(await Promise.all(names.map(read)));
    if (found["config.json"] === undefined) throw this.#missing("config.json");
    return found;
  }

  /** Hands `push` the bytes of every weights file as they arrive. */
  async weights(
    push: (bytes: Uint8Array) => void,
    report: (progress: Progress) => void,
  ): Promise<void> {
    const index = await (await this.#fetch(`${WEIGHTS}.index.json`))?.json();
    const names = index ? new Set<string>(Object.values(index.weight_map)) : [WEIGHTS];
    let loaded = 0;
    for (const name of names) {
      const response = await this.#fetch(name);
      if (!response?.body) throw this.#missing(name);
      const total = Number(
        index ? index.metadata?.total_size : response.headers.get("content-length"),
      );
      const reader = response.body.getReader();
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        push(next.value);
        loaded += next.value.length;
        report({ file: name, loaded, total: total ? Math.max(total, loaded) : undefined });
      }
    }
    await Promise.all(this.#writes);
  }

  /** Takes back what this load added to the cache, so that a file that was mended is seen. */
  async forget(): Promise<void> {
    await Promise.all(this.#added.map((url) => this.#cache?.delete(url)));
  }

  async #fetch(name: string): Promise<Response | undefined> {
    const { folder, token } = this.#source;
    const url = folder + name.split("/").map(encodeURIComponent).join("/");
    const response = (await this.#cache?.match(url)) ?? (await this.#download(url, token));
    // A server for single-page apps answers with its page where it has no file.
    const isPage = response.headers.get("content-type")?.startsWith("text/html");
    return response.ok && !isPage ? response : undefined;
  }

  async #download(url: string, token: string | undefined): Promise<Response> {
    const headers = token ? { authorization: `Bearer ${token}` } : undefined;
    const response = await fetch(url, { headers }).catch((cause: unknown) => {
      throw new Error(`could not fetch ${url}: the server is out of reach or forbids this origin`, {
        cause,
      });
    });
    if (!response.ok && response.status !== 404) {
      const hint = response.status === 401 ? "; the model does not exist, or needs a token" : "";
      throw new Error(`could not fetch ${url}: HTTP ${response.status}${hint}`);
    }
    // Absence is kept too, so that a cached model loads offline. A full disk fails only the write.
    const write = this.#cache?.put(url, response.clone());
    if (write) this.#writes.push(write.catch(() => {}));
    this.#added.push(url);
    return response;
  }

  #missing(name: string): Error {
    return new Error(`there is no ${name} in ${this.#source.folder}`);
  }
}
