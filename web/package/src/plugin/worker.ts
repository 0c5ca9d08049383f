/** The program in the sandbox. It can fetch nothing, so the build bundles it into one script. */

import initialiseExtras, { checkDescription } from "../../generated/extras.js";
import type { Guest, Start, TypedGuest } from "../component.ts";
import { Parsers, startCore } from "../core.ts";
import { candidates } from "../candidates.ts";
import { Parser } from "../parser.ts";
import { Connection } from "../rpc.ts";
import { causeOf, type Reply, type Request, Runner } from "../runner.ts";
import type { Stream } from "../stream.ts";
import type { Description, EndReason, Input, Options } from "../types.ts";
import { toJson } from "../wit-json.ts";
import { transpile } from "./transpile.ts";

export interface Files {
  component: Uint8Array<ArrayBuffer>;
  transpiler: Record<string, Uint8Array<ArrayBuffer>>;
  core: Uint8Array<ArrayBuffer>;
  extras: Uint8Array<ArrayBuffer>;
}

let start: Start<Guest & TypedGuest>;
let description: Description;
let pluginFile: string;
let parsers: Parsers;
/** For a model's thread, which has a stream core of its own and numbers its instances itself. */
const runners = new Map<number, Runner>();
const streams = new Map<number, Stream>();

const service = {
  /** Runs none of the plugin's code. */
  async compile(
    { component, transpiler, core, extras }: Files,
    memoryBytes: number,
  ): Promise<void> {
    await startCore(await WebAssembly.compile(core));
    await initialiseExtras({ module_or_path: await WebAssembly.compile(extras) });
    start = await transpile(component, transpiler, memoryBytes);
  },

  describe(fileName: string): Description {
    const console = { text: "" };
    let json;
    try {
      json = toJson(start(console).describe());
    } catch (error) {
      throw new Error(causeOf(error, console), { cause: error });
    }
    checkDescription(json);
    description = JSON.parse(json);
    pluginFile = fileName;
    parsers = new Parsers();
    parsers.add(new Runner(start, { reuse: false }), description, fileName);
    return description;
  },

  resolve: (name: string) => parsers.resolve(name),

  identify(options: Options, output: string) {
    const runner = new Runner(start, { reuse: false });
    return candidates({ runner, description, fileName: pluginFile }, output, options);
  },

  open(id: number, name: string, options: Options): void {
    const dialect = description.dialects.find((known) => known.name === name)!;
    streams.set(id, new Parser(parsers, dialect).open(options));
  },

  push: (id: number, input: Input) => stream(id).push(input),

  pushEach: (id: number, inputs: readonly Input[]) => stream(id).pushEach(inputs),

  undelivered: (id: number) => stream(id).undelivered(),

  finish(id: number, reason: EndReason) {
    const ending = stream(id);
    streams.delete(id);
    return ending.finish(reason);
  },

  close(id: number): void {
    streams.get(id)?.close();
    streams.delete(id);
  },

  callInstance(model: number, instance: number, request: Request): Reply {
    if (!runners.has(model)) runners.set(model, new Runner(start, { reuse: false }));
    return runners.get(model)!.call(instance, request);
  },

  releaseInstance: (model: number, instance: number) => runners.get(model)?.release(instance),
};

export type Service = typeof service;

function stream(id: number): Stream {
  const found = streams.get(id);
  if (!found) throw new Error("the stream has already ended");
  return found;
}

/** Answers the calls that come through `port`. */
export function serve(port: MessagePort): Connection<object> {
  return new Connection(port, service);
}
