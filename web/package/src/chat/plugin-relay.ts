/** Carries a model's calls to its plugins, so that they pass the same watchdog as any other. */

import type { Plugin } from "../plugin/index.ts";
import type { Sandbox } from "../plugin/sandbox.ts";
import type { Reply, Request } from "../runner.ts";
import type { Description } from "../types.ts";

let nextModel = 0;

export class PluginRelay {
  readonly #model = nextModel++;
  readonly #plugins: Plugin[] = [];
  /** An instance stays in the sandbox where it began, even after its plugin has been restarted. */
  readonly #sandboxes = new Map<number, Promise<Sandbox>>();

  /** What the model's thread needs to know of `plugin`. */
  register(plugin: Plugin): { id: number; fileName: string; description: Description } {
    if (!this.#plugins.includes(plugin)) this.#plugins.push(plugin);
    return {
      id: this.#plugins.indexOf(plugin),
      fileName: plugin.fileName,
      description: plugin.description,
    };
  }

  async call(plugin: number, instance: number, request: Request): Promise<Reply> {
    const sandbox = this.#sandboxes.get(instance) ?? this.#plugins[plugin]!.sandbox();
    this.#sandboxes.set(instance, sandbox);
    return (await sandbox).call("callInstance", this.#model, instance, request);
  }

  async release(instance: number): Promise<void> {
    const sandbox = this.#sandboxes.get(instance);
    this.#sandboxes.delete(instance);
    await (await sandbox)?.call("releaseInstance", this.#model, instance);
  }
}
