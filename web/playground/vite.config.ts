import { defineConfig } from "vite";

export default defineConfig({
  // Relative URLs let the site work under any path.
  base: "./",
  // Inlined, small modules would be downloaded by visitors who never use them.
  build: { assetsInlineLimit: 0 },
  worker: { format: "es" },
});
