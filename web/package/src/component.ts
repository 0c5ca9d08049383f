/** A parser component, as JavaScript sees it. */

import type { PackedParser } from "../generated/wit/parser.js";
import type { Console } from "./wasi.ts";

export const INTERFACE = "toolsift:parser/tool-parser@1.0.0";
export const PACKED_INTERFACE = "toolsift:parser/packed-streams@1.0.0";

/** The `tool-parser` interface. An error that the component returns is thrown as a string. */
export type TypedGuest = PackedParser[typeof INTERFACE];

/** The functions that the stream core calls. */
export type Guest = Pick<TypedGuest, "selectMarkers" | "open"> &
  PackedParser[typeof PACKED_INTERFACE];

/** Makes an instance that writes to `console`. */
export type Start<Instance = Guest> = (console: Console) => Instance;
