/** Carries a model's calls to its plugins, so that they pass the same watchdog as any other. */

import type { Plugin } from "../plugin/index.js";
import type { Sandbox } from "../plugin/sandbox.js";
import type { Reply } from "../runner.js";
import type { Description } from "../types.js";

let nextModel = 0;

export class PluginRelay {
  readonly #model = nextModel++;
  readonly #plugins: Plugin[] = [];
  /** An instance stays in the sandbox where it began, even after its plugin has been restarted. */
  readonly #homes = new Map<number, Promise<Sandbox>>();

  /** What the model's thread needs to know of `plugin`. */
  register(plugin: Plugin): { id: number; fileName: string; description: Description } {
    if (!this.#plugins.includes(plugin)) this.#plugins.push(plugin);
    return {
      id: this.#plugins.indexOf(plugin),
      fileName: plugin.fileName,
      description: plugin.description,
    };
  }

  async call(plugin: number, instance: number, request: string): Promise<Reply> {
    const home = this.#homes.get(instance) ?? this.#plugins[plugin]!.sandbox();
    this.#homes.set(instance, home);
    return (await home).call("callInstance", this.#model, instance, request);
  }

  async release(instance: number): Promise<void> {
    const home = this.#homes.get(instance);
    this.#homes.delete(instance);
    await (await home)?.call("releaseInstance", this.#model, instance);
  }
}
