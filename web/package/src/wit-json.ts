/** The JSON form of the interface's values, which is the one that the command line prints. */

type SnakeCase<Name> = Name extends `${infer First}${infer Rest}`
  ? `${First extends "-" ? "_" : First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${SnakeCase<Rest>}`
  : Name;

/** A type of jco's bindings with its names in snake case, and a variant as `"tag"` or `{ tag: value }`. */
export type AsJson<Value> = Value extends { tag: infer Tag extends string }
  ? Value extends { val: infer Payload }
    ? { [Key in Tag]: AsJson<Payload> }
    : Tag
  : Value extends (infer Item)[]
    ? AsJson<Item>[]
    : Value extends object
      ? { [Key in keyof Value as SnakeCase<Key>]: AsJson<Value[Key]> }
      : SnakeCase<Value>;

const snakeCase = (key: string) => key.replace(/[A-Z]/g, "_$&").toLowerCase();

/** Writes a record that holds no enum as the JSON of its `AsJson` type. */
export function toJson(record: object): string {
  return JSON.stringify(record, (_, value) => {
    if (typeof value !== "object" || Array.isArray(value)) return value;
    if ("tag" in value) return "val" in value ? { [value.tag]: value.val } : value.tag;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [snakeCase(key), item]));
  });
}
