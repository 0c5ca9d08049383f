/** Completes `package/generated` after wasm-bindgen. The argument is the folder of built components. */

import { writeFamilies } from "./families.js";
import { writeSandbox } from "./sandbox.js";

await writeFamilies(process.argv[2]!);
await writeSandbox();
