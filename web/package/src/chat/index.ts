/** Generates on WebGPU, in a worker, in the shape of OpenAI's chat completions. */

import type { Plugin } from "../plugin/index.ts";
import { Connection } from "../rpc.ts";
import { ChunkQueue } from "./chunk-queue.ts";
import { locate } from "./location.ts";
import { PluginRelay } from "./plugin-relay.ts";
import type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatRequest,
  Detection,
  ModelInfo,
  ModelOptions,
  Progress,
  RequestOptions,
} from "./types.ts";
import type { Page, Service, Settings } from "./worker.ts";

export { listStoredModels, removeStoredModel } from "./store.ts";
export type * from "./types.ts";
export type { Model };

export const DEFAULT_MODEL = "ibm-granite/granite-4.0-350m";

const DEVICE_LOST =
  "the browser lost its connection to the GPU. Load the model again; if this repeats, close other tabs or choose a smaller model";

/** Why models cannot run here and what to do about it, or nothing if they can. */
export async function whyUnsupported(): Promise<string | undefined> {
  if (globalThis.isSecureContext === false)
    return "WebGPU needs a secure page. Open this one over HTTPS, or from localhost.";
  const gpu = globalThis.navigator?.gpu;
  if (!gpu)
    return "Generation needs WebGPU, which this browser or runtime lacks. Use a current Chrome, Edge or Safari. Parsing works without it.";
  if (await gpu.requestAdapter()) return undefined;
  return "WebGPU found no graphics adapter. Turn on graphics acceleration in the browser's settings, update the graphics driver, or try another browser.";
}

/** Loads a model from a hub id, a hub page's address, or the URL of a folder that holds a checkpoint's files. */
export async function loadModel(
  model: string = DEFAULT_MODEL,
  options: ModelOptions = {},
): Promise<Model> {
  const { onProgress, signal, revision, ...settings } = options;
  const problem = await whyUnsupported();
  if (problem) throw new Error(problem);
  return Model.load(
    { ...settings, name: model, folder: locate(model, revision) },
    onProgress,
    signal,
  );
}

export interface Completions {
  create(
    request: ChatRequest & { stream: true },
    options?: RequestOptions,
  ): Promise<AsyncIterable<ChatCompletionChunk>>;
  create(
    request: ChatRequest & { stream?: false },
    options?: RequestOptions,
  ): Promise<ChatCompletion>;
}

/** A model on the GPU. Concurrent requests share its forward passes. */
class Model {
  readonly #ending = Promise.withResolvers<Error>();
  /** An error has OpenAI's `code` and `param`. A stream with a cut-off call ends with one. */
  readonly chat = { completions: { create: this.#create.bind(this) } as Completions };
  /** Resolves with the reason once the model is closed or has failed, as on a lost GPU. */
  readonly ended = this.#ending.promise;
  #info!: ModelInfo;
  readonly #worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  readonly #connection: Connection<Service>;
  readonly #plugins = new PluginRelay();
  readonly #listeners = new Map<number, (chunk: ChatCompletionChunk) => void>();
  readonly #outputListeners = new Map<number, RequestOptions["onRawOutput"]>();
  #nextAnswer = 0;

  /** @internal */
  static async load(
    settings: Settings,
    onProgress?: (progress: Progress) => void,
    signal?: AbortSignal,
  ) {
    const model = new Model(onProgress);
    try {
      model.#info = await untilAborted(model.#connection.call("load", settings), signal);
      return model;
    } catch (error) {
      model.close();
      throw error;
    }
  }

  private constructor(onProgress?: (progress: Progress) => void) {
    const page: Page = {
      progress: (progress) => onProgress?.(progress),
      chunk: (answer, json) => this.#listeners.get(answer)?.(JSON.parse(json)),
      rawOutput: (answer, json) => this.#outputListeners.get(answer)?.(JSON.parse(json)),
      crash: (message) => this.#end(`the engine failed: ${message}. Load the model again`),
      deviceLost: () => this.#end(DEVICE_LOST),
      callPlugin: (plugin, instance, request) => this.#plugins.call(plugin, instance, request),
      releasePlugin: (instance) => this.#plugins.release(instance),
    };
    this.#connection = new Connection(this.#worker, page);
    this.#worker.addEventListener("error", ({ message }) =>
      page.crash(message ?? "its script did not load"),
    );
  }

  get info(): ModelInfo {
    return this.#info;
  }

  /** The parser that requests use unless they name one in `tool_call_parser`. */
  detect(): Promise<Detection> {
    return this.#connection.call("detect");
  }

  /** Offers these plugins to detection and to requests. None may have another parser's name. */
  setPlugins(plugins: readonly Plugin[]): Promise<void> {
    return this.#connection.call(
      "setPlugins",
      plugins.map((plugin) => this.#plugins.register(plugin)),
    );
  }

  /** Frees the GPU. Unfinished answers fail. */
  close(): void {
    this.#end("the model was closed");
  }

  #end(why: string): void {
    const reason = new Error(why);
    this.#connection.fail(reason);
    this.#ending.resolve(reason);
    this.#worker.terminate();
  }

  async #create(
    request: ChatRequest,
    { signal, onRawOutput }: RequestOptions = {},
  ): Promise<unknown> {
    signal?.throwIfAborted();
    const id = this.#nextAnswer++;
    const stop = () => {
      this.#listeners.delete(id);
      this.#connection.tell("stop", id);
    };
    const answering = this.#connection
      .call("answer", id, JSON.stringify(request))
      .finally(() => this.#outputListeners.delete(id));
    this.#outputListeners.set(id, onRawOutput);
    const outcome = untilAborted(answering, signal).finally(stop);
    if (!request.stream) return outcome;

    const chunks = new ChunkQueue(outcome, stop, signal);
    this.#listeners.set(id, (chunk) => chunks.add(chunk));
    // A refused request fails here, as it does over HTTP.
    await Promise.race([chunks.arrival(), outcome]);
    return chunks.read();
  }
}

/** Settles like `promise`, unless `signal` aborts first. */
function untilAborted<Value>(
  promise: Promise<Value>,
  signal: AbortSignal | undefined,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}
