// Builds the Studio in memory, and fails unless the shipped bundle has exactly those bytes.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "vite";
import config from "../vite.config.js";

const folder = config.build.outDir;
const { output } = await build({ logLevel: "warn", build: { write: false } });
const built = new Map(output.map((file) => [join(file.fileName), file.code ?? file.source]));
const shipped = (
  existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : []
)
  .filter((entry) => entry.isFile())
  .map((entry) => relative(folder, join(entry.parentPath, entry.name)));

const matches = (name) =>
  built.has(name) &&
  shipped.includes(name) &&
  readFileSync(join(folder, name)).equals(Buffer.from(built.get(name)));
const stale = [...new Set([...built.keys(), ...shipped])].filter((name) => !matches(name));

if (stale.length > 0) {
  console.error(`The shipped bundle is stale:\n  ${stale.join("\n  ")}`);
  console.error("Run `make studio` and commit src/lattice/server/static.");
  process.exit(1);
}
