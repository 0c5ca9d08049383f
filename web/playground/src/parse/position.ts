/** Places in a text. */

/** For each UTF-8 byte offset into `text`, the index of the character that holds it. */
export function indexesOfBytes(text: string): Uint32Array {
  const indexes = new Uint32Array(text.length * 3 + 1);
  let offset = 0;
  let index = 0;
  for (const character of text) {
    const code = character.codePointAt(0)!;
    const end = offset + (code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4);
    while (offset < end) indexes[offset++] = index;
    index += character.length;
  }
  indexes[offset] = index;
  return indexes.subarray(0, offset + 1);
}

/** The number of the line that holds the character at `index`, from 1. */
export function lineAt(text: string, index: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < index; at = text.indexOf("\n", at + 1)) line++;
  return line;
}
