import { defineConfig } from "vite";

export default defineConfig({
  // Relative URLs let the site work under any path.
  base: "./",
  // Inlined, small modules would be downloaded by visitors who never use them.
  // The calculator is a large chunk, which is downloaded only when a model calls it.
  build: { assetsInlineLimit: 0, chunkSizeWarningLimit: 1000 },
  worker: { format: "es" },
});
