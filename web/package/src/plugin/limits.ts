/** Writes limits into core modules, since a browser has no other way to cap their memory. */

const PAGE_BYTES = 65_536;
const MAX_TABLE_ELEMENTS = 100_000;
const MAX_TABLES = 16;

const HEADER_BYTES = 8;
const Section = { type: 1, table: 4, memory: 5 } as const;
const FUNCTION_TYPE = 0x60;
const TABLE_ELEMENT_TYPES = [0x70, 0x6f];
/** Reference types that a heap type follows. */
const TYPED_REFERENCES = [0x63, 0x64];

type Bytes = Uint8Array<ArrayBuffer>;

class ModuleReader {
  readonly bytes: Bytes;
  position = 0;

  constructor(bytes: Bytes) {
    this.bytes = bytes;
  }

  take(length: number): Bytes {
    if (this.position + length > this.bytes.length) throw new Error("a core module is cut short");
    return this.bytes.subarray(this.position, (this.position += length));
  }

  byte(): number {
    return this.take(1)[0]!;
  }

  /** An unsigned LEB128 number. */
  number(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  }

  list<Item>(read: () => Item): Item[] {
    const items = [];
    for (let left = this.number(); left > 0; left--) items.push(read());
    return items;
  }
}

function leb128(value: number): number[] {
  return value < 128 ? [value] : [128 + (value % 128), ...leb128(Math.floor(value / 128))];
}

function* sections(module: Bytes): Generator<{ id: number; body: Bytes }> {
  const reader = new ModuleReader(module.subarray(HEADER_BYTES));
  while (reader.position < reader.bytes.length) {
    yield { id: reader.byte(), body: reader.take(reader.number()) };
  }
}

function count(modules: Bytes[], section: number): number {
  const found = modules.flatMap((module) =>
    [...sections(module)].filter(({ id }) => id === section),
  );
  return found.reduce((sum, { body }) => sum + new ModuleReader(body).number(), 0);
}

/**
 * Rewrites a component's core modules so that their memories share `memoryBytes` equally. The caller
 * must instantiate each module at most once for each instance of the component.
 */
export function limitModules(
  modules: Record<string, Bytes>,
  memoryBytes: number,
): Record<string, Blob> {
  const all = Object.values(modules);
  if (count(all, Section.table) > MAX_TABLES) throw new Error(`it has over ${MAX_TABLES} tables`);
  const pages = Math.min(
    PAGE_BYTES,
    Math.floor(memoryBytes / PAGE_BYTES / count(all, Section.memory)),
  );

  const limit = (module: Bytes) => {
    const parts = [...sections(module)].flatMap(({ id, body }) => {
      const limited = limitSection(id, body, pages);
      return [Uint8Array.of(id, ...leb128(limited.length)), limited];
    });
    return new Blob([module.subarray(0, HEADER_BYTES), ...parts]);
  };
  return Object.fromEntries(Object.entries(modules).map(([name, module]) => [name, limit(module)]));
}

function limitSection(id: number, body: Bytes, pages: number): Bytes {
  const reader = new ModuleReader(body);
  const rewrite = (read: () => number[]) => {
    const items = reader.list(read);
    return Uint8Array.of(...leb128(items.length), ...items.flat());
  };
  switch (id) {
    case Section.memory:
      return rewrite(() => limits(reader, pages, "memory"));
    case Section.table:
      return rewrite(() => {
        const type = reader.byte();
        if (!TABLE_ELEMENT_TYPES.includes(type))
          throw new Error("it has a table of an unusual type");
        return [type, ...limits(reader, MAX_TABLE_ELEMENTS, "table")];
      });
    case Section.type:
      reader.list(() => skipFunctionType(reader));
      return body;
    default:
      return body;
  }
}

function limits(reader: ModuleReader, cap: number, what: string): number[] {
  const flags = reader.byte();
  if (flags > 1) throw new Error(`it has a shared or 64-bit ${what}`);
  const minimum = reader.number();
  const maximum = flags === 1 ? reader.number() : cap;
  if (minimum > cap) throw new Error(`its ${what} starts above the limit`);
  return [1, ...leb128(minimum), ...leb128(Math.min(maximum, cap))];
}

function skipFunctionType(reader: ModuleReader): void {
  // Structs and arrays live on the browser's heap, where no limit reaches them.
  if (reader.byte() !== FUNCTION_TYPE) throw new Error("it uses garbage-collected types");
  const valueType = () => TYPED_REFERENCES.includes(reader.byte()) && reader.number();
  reader.list(valueType);
  reader.list(valueType);
}
