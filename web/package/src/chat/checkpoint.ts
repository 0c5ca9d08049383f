/** A model's files: from the store where they are still current, else from their host. */

import { chunksOf, httpError, Remote } from "./remote.ts";
import { type FileInfo, Store } from "./store.ts";
import type { ModelOptions, Progress } from "./types.ts";

const CONFIG = "config.json";
const WEIGHTS = "model.safetensors";
const PART_BYTES = 16 << 20;

export type Source = Pick<ModelOptions, "token" | "cache"> & { folder: string };

type Bytes = Uint8Array<ArrayBuffer>;

interface OpenFile {
  size: number | undefined;
  chunks: AsyncIterable<Bytes>;
}

export class Checkpoint {
  readonly #folder: string;
  readonly #store: Store;
  readonly #remote: Remote;
  /** Why the host cannot serve the model, in which case only stored files are used. */
  #unavailable: unknown;

  static async open({ folder, token, cache = true }: Source): Promise<Checkpoint> {
    const checkpoint = new Checkpoint(folder, await Store.open(cache), new Remote(token));
    await checkpoint.#reachHost().catch((error: unknown) => (checkpoint.#unavailable = error));
    return checkpoint;
  }

  private constructor(folder: string, store: Store, remote: Remote) {
    this.#folder = folder;
    this.#store = store;
    this.#remote = remote;
  }

  /** The text of those of `names` that exist. */
  async texts(names: string[]): Promise<Record<string, string>> {
    const read = async (name: string) => [name, await this.#text(name)];
    const found = Object.fromEntries(await Promise.all(names.map(read)));
    if (found[CONFIG] === undefined) throw this.#missing(CONFIG);
    return found;
  }

  /** Hands `push` the bytes of every weights file as they arrive. */
  async weights(
    push: (bytes: Uint8Array) => void,
    report: (progress: Progress) => void,
  ): Promise<void> {
    const index = JSON.parse((await this.#text(`${WEIGHTS}.index.json`)) ?? "null");
    const names = index ? new Set<string>(Object.values(index.weight_map)) : [WEIGHTS];
    let loaded = 0;
    for (const name of names) {
      const file = await this.#open(name);
      if (!file) throw this.#missing(name);
      const total = Number(index ? index.metadata?.total_size : file.size);
      for await (const bytes of file.chunks) {
        push(bytes);
        loaded += bytes.length;
        report({ file: name, loaded, total: total ? Math.max(total, loaded) : undefined });
      }
    }
  }

  async #reachHost(): Promise<void> {
    const url = this.#folder + CONFIG;
    const answer = await this.#remote.describe(url);
    if (answer === 404) throw this.#missing(CONFIG);
    if (typeof answer === "number") throw httpError(url, answer);
  }

  async #text(name: string): Promise<string | undefined> {
    const file = await this.#open(name);
    if (!file) return undefined;
    const text = await new Blob(await Array.fromAsync(file.chunks)).text();
    // A host may send its page under the type that the file's name suggests.
    return /^\s*<(!doctype html|html)/i.test(text) ? undefined : text;
  }

  async #open(name: string): Promise<OpenFile | undefined> {
    const url = this.#folder + name.split("/").map(encodeURIComponent).join("/");
    const stored = await this.#store.read(url, 0);
    const info = this.#unavailable ? stored : await this.#remote.describe(url);
    if (typeof info !== "object") {
      await this.#store.remove(url);
      return undefined;
    }
    const isCurrent = this.#unavailable || (info.version && info.version === stored?.version);
    if (!isCurrent) await this.#store.remove(url);
    return { size: info.size, chunks: this.#read(url, info) };
  }

  /** The stored parts, and then the rest from the host. */
  async *#read(url: string, info: FileInfo): AsyncGenerator<Bytes> {
    let offset = 0;
    for (let part; (part = await this.#store.read(url, offset)); offset += part.bytes.size) {
      yield* chunksOf(part.bytes.stream());
      if (part.isLast) return;
    }
    if (this.#unavailable) throw this.#unavailable;
    yield* this.#download(url, info, offset);
  }

  /** Stores the bytes as they pass. A cut connection is opened again as long as that gains any. */
  async *#download(url: string, info: FileInfo, start: number): AsyncGenerator<Bytes> {
    let stored = start;
    let received = start;
    const unstored: Bytes[] = [];
    const store = async (isLast: boolean) => {
      if (received === stored && !isLast) return;
      const bytes = new Blob(unstored.splice(0));
      await this.#store.write(url, stored, { ...info, bytes, isLast });
      stored = received;
    };

    for (;;) {
      const resumedAt = received;
      try {
        for await (const bytes of this.#remote.download(url, received)) {
          // Storing before more is added means that a part is never the last without saying so.
          if (received - stored >= PART_BYTES) await store(false);
          unstored.push(bytes);
          received += bytes.length;
          yield bytes;
        }
        if (received < (info.size ?? 0)) throw new Error(`${url} ended early`);
        return await store(true);
      } catch (cause) {
        if (received === info.size) return await store(true);
        await store(false);
        if (received === 0) throw cause;
        if (received > resumedAt) continue;
        throw new Error(`the download of ${url} was cut; load the model again to go on`, { cause });
      }
    }
  }

  #missing(name: string): unknown {
    return this.#unavailable ?? new Error(`there is no ${name} in ${this.#folder}`);
  }
}
