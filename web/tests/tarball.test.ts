/** The tarball from `npm pack`, installed in a project outside the checkout. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { version as viteVersion } from "vite";

import { launch, visit } from "./support/browser.ts";
import { ROOT, scratchFolder } from "./support/paths.ts";
import { fresh } from "./support/plugins.ts";
import { serve } from "./support/site.ts";

const project = scratchFolder();

function run(command: string, ...flags: string[]): string {
  return execFileSync(command, flags, { cwd: project, encoding: "utf8" }).trim();
}

const FILES = {
  "package.json": '{ "type": "module" }',
  "fresh.wasm": fresh(),
  "calls.js": `
    import { parse } from "toolsift";
    import { loadPlugin } from "toolsift/plugin";

    export async function calls(pluginBytes) {
      const plugin = await (await loadPlugin(pluginBytes)).parser();
      const results = [
        await parse('<tool_call>{"name": "find", "arguments": {}}</tool_call>', { parser: "hermes" }),
        await plugin.parse("<call>wait {}</call>"),
      ];
      return results.map(({ message }) => message.tool_calls[0].function.name).join();
    }`,
  "node.js": `
    import { readFileSync } from "node:fs";
    import { calls } from "./calls.js";

    console.log(await calls(readFileSync("fresh.wasm")));`,
  "index.html": `
    <script type="module">
      import { calls } from "./calls.js";

      const plugin = await fetch(new URL("./fresh.wasm", import.meta.url));
      document.body.innerHTML = "<output>" + (await calls(await plugin.blob())) + "</output>";
    </script>`,
  "typed.ts": `
    import { parse } from "toolsift";
    import { loadModel } from "toolsift/chat";
    import { loadPlugin } from "toolsift/plugin";
    import { loadTokenizer } from "toolsift/tokenizer";

    const { message } = await parse([1], { tokenizer: await loadTokenizer("") });
    const model = await loadModel();
    await model.setPlugins([await loadPlugin(new Blob())]);
    await model.chat.completions.create({ messages: [message] });
    // @ts-expect-error
    await parse(true);`,
};
for (const [name, contents] of Object.entries(FILES)) writeFileSync(join(project, name), contents);

const tarball = run("npm", "pack", "--silent", join(ROOT, "web/package"));
run(
  "npm",
  "install",
  "--no-audit",
  "--no-fund",
  "--prefer-offline",
  `./${tarball}`,
  `vite@${viteVersion}`,
);
const vite: typeof import("vite") = await import(
  pathToFileURL(createRequire(join(project, "node.js")).resolve("vite")).href
);

const browser = await launch();
after(() => browser.close());

async function shownAt(url: string): Promise<string> {
  return (await visit(browser, url)).locator("output").innerText();
}

test("it holds its README and licences", () => {
  const names = readdirSync(join(project, "node_modules/toolsift")).toSorted();
  assert.deepEqual(names, [
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "README.md",
    "dist",
    "generated",
    "package.json",
  ]);
});

test("it parses in plain Node", () => {
  assert.equal(run(process.execPath, "node.js"), "find,wait");
});

test("its types check", () => {
  const tsc = join(ROOT, "web/node_modules/.bin/tsc");
  assert.equal(run(tsc, "--noEmit", "--strict", "--module", "nodenext", "typed.ts"), "");
});

test("it parses in a Vite build", async () => {
  await vite.build({ root: project, base: "./", logLevel: "error" });
  const site = await serve({ built: join(project, "dist") });
  assert.equal(await shownAt(`${site.url}built/`), "find,wait");
});

test("it parses under Vite's development server", async (context) => {
  const server = await vite.createServer({ root: project, logLevel: "error" });
  context.after(() => server.close());
  await server.listen();
  assert.equal(await shownAt(server.resolvedUrls!.local[0]!), "find,wait");
});
