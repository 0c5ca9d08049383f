/** Builds real components to load as plugins. */

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { toolsift } from "./native.ts";
import { ROOT, scratchFolder, setting } from "./paths.ts";

const IDENTITY_BYTES = 48;

/** A component that has been built, by the name of its crate. */
export function component(crate: string): Buffer {
  return readFileSync(join(setting("CARGO_TARGET_DIR"), "wasm32-wasip2/release", `${crate}.wasm`));
}

function build(folder: string, crate: string): Buffer {
  execFileSync("cargo", ["build", "--quiet", "--release", "--target", "wasm32-wasip2"], {
    cwd: folder,
  });
  return component(crate);
}

/** The parser `rogue`, which misbehaves as its input orders. See `tests/guests/rogue`. */
export function rogue(version = "1"): Buffer {
  const bytes = build(join(ROOT, "tests/guests/rogue"), "rogue");
  bytes.write(`rogue ${version}`.padEnd(IDENTITY_BYTES), bytes.indexOf("<<name and version>>"));
  return bytes;
}

/** The parser `fresh`, as `toolsift plugin new` writes it. It reads `<call>name {…}</call>`. */
export function fresh(): Buffer {
  const folder = join(scratchFolder(), "fresh");
  toolsift(["plugin", "new", folder]);
  return build(folder, "fresh");
}
