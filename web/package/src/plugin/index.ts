/** Loads third-party parser components at run time, each into a sandbox. */

import type { Candidate } from "../candidates.ts";
import { type Ending, resultOf, transform } from "../transform.ts";
import type {
  Delta,
  Description,
  Dialect,
  EndReason,
  Input,
  Options,
  Result,
  Step,
} from "../types.ts";
import { Sandbox, type Settings } from "./sandbox.ts";

const MAX_FILE_BYTES = 64 << 20;
/** `\0asm`, then the version and the layer that mark a component. */
const COMPONENT_HEADER = [0x00, 0x61, 0x73, 0x6d, 0x0d, 0x00, 0x01, 0x00];

export interface PluginOptions {
  /** What errors call it. The default is the name of a `File`, else `plugin.wasm`. */
  fileName?: string;
  /** The most bytes in one stream's linear memories together. The default is 256 MiB. */
  memoryBytes?: number;
  /** How long one call may run, besides a second for each MiB of input. The default is 2,000. */
  callMilliseconds?: number;
}

/** Loads any `tool-parser` component. The error says why one is refused. */
export async function loadPlugin(
  file: BufferSource | Blob,
  options: PluginOptions = {},
): Promise<Plugin> {
  const {
    fileName = (file as File).name ?? "plugin.wasm",
    memoryBytes = 256 << 20,
    callMilliseconds = 2000,
  } = options;
  const refusal = (why: string) => new Error(`the plugin ${fileName} was refused: ${why}`);

  const blob = new Blob([file]);
  if (blob.size > MAX_FILE_BYTES) throw refusal(`it is over ${MAX_FILE_BYTES >> 20} MiB`);
  const bytes = new Uint8Array(await blob.arrayBuffer());
  if (!COMPONENT_HEADER.every((byte, index) => bytes[index] === byte)) {
    throw refusal("it is not a WebAssembly component");
  }
  const settings = { fileName, memoryBytes, callMilliseconds };
  return new Plugin(bytes, settings, await Sandbox.start(bytes, settings));
}

/** A loaded component. If the watchdog stops it, its open streams fail and new ones start afresh. */
class Plugin {
  readonly description: Description;
  readonly fileName: string;
  readonly #restart: () => Promise<Sandbox>;
  #sandbox: Promise<Sandbox>;
  #closed = false;

  /** @internal */
  constructor(bytes: Uint8Array<ArrayBuffer>, settings: Settings, sandbox: Sandbox) {
    this.description = sandbox.description;
    this.fileName = settings.fileName;
    this.#restart = () => Sandbox.start(bytes, settings);
    this.#sandbox = Promise.resolve(sandbox);
  }

  /** Its parser of this name or alias, by default the first. */
  async parser(name?: string): Promise<PluginParser> {
    const { dialects } = this.description;
    const own = name === undefined ? name : await (await this.sandbox()).call("resolve", name);
    return new PluginParser(this, dialects.find((dialect) => dialect.name === own) ?? dialects[0]!);
  }

  /** Ends its thread, and with it every open stream. */
  close(): void {
    this.#closed = true;
    this.#sandbox.then((sandbox) => sandbox.stop("was closed")).catch(() => {});
  }

  /**
   * Its best parsers for `output`. If it has to be stopped, it has none.
   * @internal
   */
  async candidates(output: string, options: Options): Promise<Candidate[]> {
    const sandbox = await this.sandbox();
    if (sandbox.failure) throw sandbox.failure;
    return sandbox.call("identify", options, output).catch((error: unknown) => {
      if (error !== sandbox.failure) throw error;
      return [];
    });
  }

  /** @internal */
  sandbox(): Promise<Sandbox> {
    if (this.#closed) return this.#sandbox;
    const restartIfStopped = (sandbox: Sandbox) => (sandbox.failure ? this.#restart() : sandbox);
    return (this.#sandbox = this.#sandbox.then(restartIfStopped, this.#restart));
  }
}

let nextStream = 0;

/** Like a built-in `Parser`, but on another thread, so its methods return promises. */
class PluginParser {
  readonly dialect: Dialect;
  readonly #plugin: Plugin;

  /** @internal */
  constructor(plugin: Plugin, dialect: Dialect) {
    this.#plugin = plugin;
    this.dialect = dialect;
  }

  /** Parses a whole generation. */
  async parse(input: Input, options: Options = {}, reason: EndReason = "stop"): Promise<Result> {
    const stream = await this.open(options);
    try {
      await stream.push(input);
      return resultOf(await stream.finish(reason));
    } finally {
      stream.close();
    }
  }

  /** Starts a stream, which holds memory in the sandbox until it is finished or closed. */
  async open(options: Options = {}): Promise<PluginStream> {
    const sandbox = await this.#plugin.sandbox();
    const id = nextStream++;
    await sandbox.call("open", id, this.dialect.name, options);
    return {
      push: (input) => sandbox.call("push", id, input),
      pushEach: (inputs) => sandbox.call("pushEach", id, inputs),
      finish: (reason = "stop") => sandbox.call("finish", id, reason),
      undelivered: () => sandbox.call("undelivered", id),
      close: () => void sandbox.call("close", id).catch(() => {}),
    };
  }

  /** Starts a stream that text or token ids are piped through. */
  transform(options: Options = {}, ending: Ending = "stop"): TransformStream<Input, Delta> {
    return transform(() => this.open(options), ending);
  }
}

/** Like a built-in parser's `Stream`. */
export interface PluginStream {
  push(input: Input): Promise<Delta[]>;
  /** Makes one trip to the sandbox for all of the inputs. */
  pushEach(inputs: readonly Input[]): Promise<Step[]>;
  finish(reason?: EndReason): Promise<Delta[]>;
  undelivered(): Promise<string>;
  close(): void;
}

export type { Plugin, PluginParser };
