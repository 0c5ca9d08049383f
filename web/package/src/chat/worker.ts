/** The thread of one model: downloads, the engine, templates and the built-in parsers. */

import { families } from "../../generated/families.js";
import initialise, {
  type Answer,
  Components,
  Loading,
  type Session,
} from "../../generated/chat.js";
import { BuiltinGuest } from "../builtin-module.ts";
import { compile } from "../files.ts";
import { Connection } from "../rpc.ts";
import { type Reply, type Request, Runner } from "../runner.ts";
import type { Description } from "../types.ts";
import { Checkpoint, type Source } from "./checkpoint.ts";
import { deviceName, onDeviceLost } from "./device.ts";
import * as host from "./host.ts";
import type { ChatCompletion, Detection, ModelInfo, ModelOptions, Progress } from "./types.ts";

/** What the page does for this thread. */
export interface Page {
  progress(progress: Progress): void;
  chunk(answer: number, json: string): void;
  rawOutput(answer: number, json: string): void;
  crash(message: string): void;
  deviceLost(): void;
  callPlugin(plugin: number, instance: number, request: Request): Promise<Reply>;
  releasePlugin(instance: number): void;
}

export type Settings = Source &
  Pick<ModelOptions, "precision" | "contextLength"> & { name: string };

const PROGRESS_MILLISECONDS = 50;

let session: Session;
const answers = new Map<number, Answer>();

const service = {
  async load({ name, precision = "int8", contextLength, ...source }: Settings): Promise<ModelInfo> {
    const [checkpoint, components] = await Promise.all([
      Checkpoint.open(source),
      startModule().then(builtins),
    ]);
    const files = await checkpoint.texts(Loading.fileNames());
    const loading = await Loading.start(JSON.stringify(files), precision, contextLength);
    await checkpoint.weights((bytes) => loading.push(bytes), progressReporter());
    session = loading.finish(name, components);
    return { ...JSON.parse(session.info()), device: await deviceName() };
  },

  setPlugins(plugins: { id: number; fileName: string; description: Description }[]): void {
    if (plugins.length > 0 && !host.canSuspend) {
      throw new Error(
        "plugins in a chat need WebAssembly's JavaScript Promise Integration, which this browser lacks",
      );
    }
    const components = new Components();
    for (const { id, fileName, description } of plugins) {
      components.add(pluginRunner(id), JSON.stringify(description), fileName);
    }
    session.setPlugins(components);
  },

  detect: async (): Promise<Detection> => JSON.parse(await session.detect()),

  async answer(id: number, body: string): Promise<ChatCompletion> {
    const answer = session.answer(body, {
      chunk: (json: string) => page.tell("chunk", id, json),
      rawOutput: (json: string) => page.tell("rawOutput", id, json),
    });
    answers.set(id, answer);
    try {
      return JSON.parse(await answer.outcome());
    } catch (failure) {
      throw typeof failure === "string" ? Object.assign(new Error(), JSON.parse(failure)) : failure;
    } finally {
      service.stop(id);
    }
  },

  stop(id: number): void {
    answers.get(id)?.free();
    answers.delete(id);
  },
};

export type Service = typeof service;

const page = new Connection<Page>(self, service);

/** The page gets the cause in one line. The rest, such as a place in the source, is for the console. */
function crash(cause: unknown): void {
  console.error(cause);
  const report = cause instanceof Error ? cause.message : String(cause);
  const [summary] = report.replace(/^panicked at .*\n/, "").split("\n");
  page.tell("crash", summary!.replace(/[.:]$/, ""));
}

self.addEventListener("unhandledrejection", ({ reason }) => crash(reason));
onDeviceLost(() => page.tell("deviceLost"));

async function startModule(): Promise<void> {
  const module = await compile(new URL("../../generated/chat_bg.wasm", import.meta.url));
  host.connect((await initialise({ module_or_path: module })).poll_tasks, crash);
}

/** Detection tries every parser, so all are loaded. */
async function builtins(): Promise<Components> {
  const modules = await Promise.all(families.map(({ url }) => compile(url)));
  const components = new Components();
  for (const [index, { description }] of families.entries()) {
    const start = () => new BuiltinGuest(modules[index]!);
    components.add(new Runner(start, { reuse: true }), JSON.stringify(description));
  }
  return components;
}

function pluginRunner(id: number): object {
  return {
    call(instance: number, request: Request): undefined {
      // Bytes are a view of the whole module's memory, all of which would be posted.
      const reply = page.call("callPlugin", id, instance, request.slice());
      host.expectReply(reply.catch((error: Error) => ({ trapped: error.message })));
    },
    release: (instance: number) => page.tell("releasePlugin", instance),
  };
}

function progressReporter(): (progress: Progress) => void {
  let due = 0;
  return (progress) => {
    if (performance.now() < due && progress.loaded !== progress.total) return;
    due = performance.now() + PROGRESS_MILLISECONDS;
    page.tell("progress", progress);
  };
}
