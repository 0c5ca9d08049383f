/**
 * All the WASI that a component gets: an empty world, a console, coarse clocks and random numbers.
 * Any other function may be imported, and traps when called.
 */

const MAX_CONSOLE_CHARACTERS = 4096;

/** What a component wrote to stdout and stderr. */
export interface Console {
  text: string;
}

const randomBytes = (length: bigint) => crypto.getRandomValues(new Uint8Array(Number(length)));
const randomU64 = () => crypto.getRandomValues(new BigUint64Array(1))[0];
const nothing = () => undefined;

/** The import object of one instance, in the shape that jco asks for. */
export function wasiImports(console: Console): object {
  const write = (bytes: Uint8Array) => {
    const room = Math.max(0, MAX_CONSOLE_CHARACTERS - console.text.length);
    console.text += new TextDecoder().decode(bytes.subarray(0, room));
  };
  const closed = () => {
    throw { tag: "closed" };
  };
  // One class stands for every kind of resource, since none has any state.
  function Resource() {}
  const open = () => Object.create(Resource.prototype);
  Object.assign(Resource.prototype, {
    read: closed,
    blockingRead: closed,
    checkWrite: () => BigInt(MAX_CONSOLE_CHARACTERS),
    write,
    blockingWriteAndFlush: write,
    flush: nothing,
    blockingFlush: nothing,
    subscribe: open,
    ready: () => true,
    block: nothing,
  });

  const interfaces: Record<string, Record<string, unknown>> = {
    "wasi:cli/environment": {
      getEnvironment: () => [],
      getArguments: () => [],
      initialCwd: nothing,
    },
    "wasi:cli/stdin": { getStdin: open },
    "wasi:cli/stdout": { getStdout: open },
    "wasi:cli/stderr": { getStderr: open },
    "wasi:cli/terminal-stdin": { getTerminalStdin: nothing },
    "wasi:cli/terminal-stdout": { getTerminalStdout: nothing },
    "wasi:cli/terminal-stderr": { getTerminalStderr: nothing },
    "wasi:filesystem/preopens": { getDirectories: () => [] },
    "wasi:clocks/monotonic-clock": {
      now: () => BigInt(Math.floor(performance.now())) * 1_000_000n,
      resolution: () => 1_000_000n,
    },
    "wasi:clocks/wall-clock": {
      now: () => datetime(Date.now()),
      resolution: () => datetime(1),
    },
    "wasi:random/random": { getRandomBytes: randomBytes, getRandomU64: randomU64 },
    "wasi:random/insecure": {
      getInsecureRandomBytes: randomBytes,
      getInsecureRandomU64: randomU64,
    },
    "wasi:random/insecure-seed": { insecureSeed: () => [randomU64(), randomU64()] },
  };
  const member = (name: string, item: string) => {
    if (/^[A-Z]/.test(item)) return Resource;
    const refuse = () => {
      throw new Error(`it called \`${name}#${item}\`, which parsers may not use`);
    };
    return interfaces[name]?.[item] ?? refuse;
  };
  return lookUp((name) => lookUp((item) => member(name, item)));
}

function lookUp(find: (name: string) => unknown): object {
  return new Proxy({}, { get: (_, name) => find(String(name)) });
}

function datetime(milliseconds: number): { seconds: bigint; nanoseconds: number } {
  return {
    seconds: BigInt(Math.floor(milliseconds / 1000)),
    nanoseconds: (milliseconds % 1000) * 1_000_000,
  };
}
