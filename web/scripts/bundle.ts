/** Joins the main entry point into one file, since each level of imports costs a round trip. */

import { build } from "rolldown";

const ENTRY = "package/dist/index.js";

await build({
  input: ENTRY,
  // It is downloaded when it is first used.
  external: ["./identify.js"],
  // Compressing would drop the comments that keep a user's bundler away from Node's modules.
  output: {
    file: ENTRY,
    comments: { annotation: true, jsdoc: false },
    minify: { compress: false, mangle: true, codegen: { removeWhitespace: true } },
  },
});
