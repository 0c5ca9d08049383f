/** One plugin on its own thread, with a watchdog over every call. */

import { modules as transpiler } from "../../generated/transpiler.js";
import { mapValues, once, readBytes } from "../files.ts";
import { Connection } from "../rpc.ts";
import type { Description } from "../types.ts";
import { startThread } from "./thread.ts";
import type { Service } from "./worker.ts";

/** Transpiling a component of some tens of megabytes takes seconds. */
const COMPILE_MILLISECONDS = 120_000;
/** If the page itself was busy, an answer may be queued behind the watchdog's timer. */
const GRACE_MILLISECONDS = 50;

export interface Settings {
  fileName: string;
  memoryBytes: number;
  callMilliseconds: number;
}

const loadTools = once(async () => {
  const [core, extras, modules] = await Promise.all([
    readBytes(new URL("../../generated/parse_bg.wasm", import.meta.url)),
    readBytes(new URL("../../generated/extras_bg.wasm", import.meta.url)),
    mapValues(transpiler, readBytes),
  ]);
  return { core, extras, transpiler: modules };
});

export class Sandbox {
  description!: Description;
  /** Why it no longer runs. */
  failure: Error | undefined;
  readonly #settings: Settings;
  readonly #connection: Connection<Service>;
  readonly #end: () => void;
  #lastCall: Promise<unknown> = Promise.resolve();

  static async start(component: Uint8Array<ArrayBuffer>, settings: Settings): Promise<Sandbox> {
    const tools = await loadTools();
    const { port1, port2 } = new MessageChannel();
    const sandbox = new Sandbox(settings, port1, await startThread(port2));
    try {
      await sandbox.#watch(COMPILE_MILLISECONDS, "compile", [
        { component, ...tools },
        settings.memoryBytes,
      ]);
      sandbox.description = await sandbox.call("describe", settings.fileName);
      return sandbox;
    } catch (error) {
      if (sandbox.failure) throw sandbox.failure;
      throw sandbox.stop(`was refused: ${(error as Error).message}`);
    }
  }

  private constructor(settings: Settings, port: MessagePort, endThread: () => void) {
    this.#settings = settings;
    this.#connection = new Connection(port);
    this.#end = () => {
      endThread();
      port.close();
    };
    // An idle plugin must not keep Node running. During a call, the watchdog's timer does.
    (port as { unref?: () => void }).unref?.();
  }

  call<Method extends keyof Service>(method: Method, ...parameters: Parameters<Service[Method]>) {
    // As natively, a call gets a second more for each MiB of input.
    const input = (parameters.at(-1) as { length?: number } | undefined)?.length ?? 0;
    const limit = this.#settings.callMilliseconds + (1000 * input) / 2 ** 20;
    // Calls take turns, so that none is charged for the time of another.
    const result = this.#lastCall.then(() => this.#watch(limit, method, parameters));
    this.#lastCall = result.catch(() => {});
    return result;
  }

  /** Ends the thread, and fails every call with the error that it returns. */
  stop(what: string): Error {
    this.failure ??= new Error(`the plugin ${this.#settings.fileName} ${what}`);
    this.#connection.fail(this.failure);
    this.#end();
    return this.failure;
  }

  async #watch<Method extends keyof Service>(
    milliseconds: number,
    method: Method,
    parameters: Parameters<Service[Method]>,
  ): Promise<Awaited<ReturnType<Service[Method]>>> {
    const expire = () =>
      this.stop(`was stopped: one call ran for over ${Math.round(milliseconds)} ms`);
    let timer = setTimeout(() => (timer = setTimeout(expire, GRACE_MILLISECONDS)), milliseconds);
    try {
      return await this.#connection.call(method, ...parameters);
    } finally {
      clearTimeout(timer);
    }
  }
}
