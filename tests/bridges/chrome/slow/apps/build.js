// Bundles each file of src/ whose name ends in .app.js, and writes a page for it into built/.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { compile } from "svelte/compiler";

const svelte = {
  name: "svelte",
  setup(bundler) {
    bundler.onLoad({ filter: /\.svelte$/ }, ({ path }) => ({
      contents: compile(readFileSync(path, "utf8"), {}).js.code,
    }));
  },
};
const files = readdirSync("src").filter((file) => file.endsWith(".app.js"));

await build({
  entryPoints: files.map((file) => `src/${file}`),
  outdir: "built",
  bundle: true,
  splitting: true,
  format: "esm",
  external: ["/node_modules/*"],
  plugins: [svelte],
  logLevel: "error",
});
for (const file of files) {
  const page = `<!doctype html><link rel="icon" href="data:,">
    <div id="app" style="width: 300px; height: 300px"></div><script type="module" src="${file}"></script>`;
  writeFileSync(`built/${file.replace(".app.js", ".html")}`, page);
}
