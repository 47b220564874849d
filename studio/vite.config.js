import { defineConfig } from "vite";

export default defineConfig({
  build: {
    outDir: "../src/lattice/server/static",
    emptyOutDir: true,
    license: { fileName: "LICENSES.md" },
    // The content security policy allows nothing inline.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    // The first versions with `light-dark()`, which the colours are written in.
    target: ["chrome123", "firefox120", "safari17.5"],
    reportCompressedSize: false,
    rolldownOptions: {
      // Libraries mark modules "use client", which matters only to rendering on a server.
      onLog: (level, log, show) => log.code === "MODULE_LEVEL_DIRECTIVE" || show(level, log),
    },
  },
});
