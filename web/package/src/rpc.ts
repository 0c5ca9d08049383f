/** Calls between two threads. Each side may serve the other. */

type Functions<Service> = Record<keyof Service, (...parameters: never[]) => unknown>;

type Envelope =
  | { id: number; method: string; parameters: unknown[] }
  | { id: number; value: unknown }
  | { id: number; error: object };

interface Port {
  postMessage(message: unknown): void;
  onmessage: ((event: MessageEvent) => void) | null;
}

export class Connection<Remote extends Functions<Remote>> {
  readonly #port: Port;
  readonly #waiting = new Map<
    number,
    { resolve(value: unknown): void; reject(error: Error): void }
  >();
  #nextId = 0;
  #failure: Error | undefined;

  constructor(port: Port, service: object = {}) {
    this.#port = port;
    const functions = new Map(Object.entries(service));
    port.onmessage = async ({ data }: MessageEvent<Envelope>) => {
      if (!("method" in data)) return this.#settle(data);
      try {
        port.postMessage({
          id: data.id,
          value: await functions.get(data.method)(...data.parameters),
        });
      } catch (error) {
        // Cloning an error would drop its own properties.
        const copy =
          error instanceof Error ? { ...error, name: error.name, message: error.message } : {};
        port.postMessage({ id: data.id, error: { message: String(error), ...copy } });
      }
    };
  }

  call<Method extends keyof Remote>(
    method: Method,
    ...parameters: Parameters<Remote[Method]>
  ): Promise<Awaited<ReturnType<Remote[Method]>>> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      const id = this.#nextId++;
      this.#port.postMessage({ id, method, parameters });
      this.#waiting.set(id, { resolve, reject });
    });
  }

  /** Calls without caring for the outcome. */
  tell<Method extends keyof Remote>(
    method: Method,
    ...parameters: Parameters<Remote[Method]>
  ): void {
    this.call(method, ...parameters).catch(() => {});
  }

  /** Fails every call that is waiting, and all later ones. */
  fail(error: Error): void {
    this.#failure ??= error;
    for (const { reject } of this.#waiting.values()) reject(error);
    this.#waiting.clear();
  }

  #settle(reply: Exclude<Envelope, { method: string }>): void {
    const waiting = this.#waiting.get(reply.id);
    this.#waiting.delete(reply.id);
    if ("error" in reply) waiting?.reject(Object.assign(new Error(), reply.error));
    else waiting?.resolve(reply.value);
  }
}
