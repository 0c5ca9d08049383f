/** The module with what parsing text does not need. */

import initialise from "../generated/extras.js";
import { compile, once } from "./files.ts";

export const loadExtras = once(async () => {
  const module = await compile(new URL("../generated/extras_bg.wasm", import.meta.url));
  await initialise({ module_or_path: module });
});
