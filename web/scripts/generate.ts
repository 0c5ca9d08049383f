/** Completes `package/generated` after wasm-bindgen. The argument is the folder of built components. */

import { readFileSync } from "node:fs";

import { writeFamilies } from "./families.ts";
import { write } from "./output.ts";
import { writeSandbox } from "./sandbox.ts";
import { shrink } from "./shrink.ts";
import { writeWitTypes } from "./wit-types.ts";

await write("parse_bg.wasm", shrink(readFileSync("package/generated/parse_bg.wasm")));
await writeWitTypes();
await writeFamilies(process.argv[2]!);
await writeSandbox();
