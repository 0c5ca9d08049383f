/** A plugin that misbehaves, in Chromium. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { launch, visit } from "./support/browser.ts";
import { scratchFolder } from "./support/paths.ts";
import { rogue } from "./support/plugins.ts";
import { serve } from "./support/site.ts";

const files = scratchFolder();
writeFileSync(join(files, "rogue.wasm"), rogue());
writeFileSync(join(files, "stuck.wasm"), rogue("loops-in-describe"));
writeFileSync(join(files, "short.wasm"), rogue().subarray(0, 2000));

const [browser, site] = await Promise.all([launch({ exposeGc: true }), serve({ files })]);
after(() => browser.close());
const page = await visit(browser, site.url);

async function loadInPage(name: string) {
  const { loadPlugin } = await import("toolsift/plugin");
  const bytes = await (await fetch(`/files/${name}`)).blob();
  return (await loadPlugin(bytes, { fileName: name, memoryBytes: 64 << 20 })).parser();
}

const parser = await page.evaluateHandle(loadInPage, "rogue.wasm");

function obey(order: string): Promise<string | null> {
  return parser.evaluate(async (loaded, text) => (await loaded.parse(text)).message.content, order);
}

test("its thread has no network, no storage, no DOM and no origin", async () => {
  const [worker] = page.workers();
  const reach = await worker!.evaluate(async (url) => {
    const works = async (attempt: () => unknown) =>
      Promise.resolve()
        .then(attempt)
        .then(
          () => true,
          () => false,
        );
    return {
      origin,
      network: await works(() => fetch(url, { mode: "no-cors" })),
      scripts: await works(() => import(url)),
      storage: await works(() => indexedDB.open("kept")),
      dom: await works(() => document),
    };
  }, `${site.url}from-the-sandbox`);
  assert.deepEqual(reach, {
    origin: "null",
    network: false,
    scripts: false,
    storage: false,
    dom: false,
  });
  assert.ok(!site.requests.includes("/from-the-sandbox"));
});

test("WASI gives it no file, variable or socket", async () => {
  assert.equal(await obey("!file rogue.wasm"), "None");
  assert.equal(await obey("!environment"), "(0, 0)");
  await assert.rejects(obey(`!socket ${new URL(site.url).host}`), /wasi:sockets.*may not use/);
});

test("each stream has an instance of its own", async () => {
  assert.deepEqual([await obey("!streams-opened"), await obey("!streams-opened")], ["1", "1"]);
});

const FAULTS = {
  "!loop": /rogue\.wasm was stopped: one call ran for over 2000 ms/,
  "!memory": /memory allocation of \d+ bytes failed/,
  "!stack": /stack/,
  "!panic": /boom/,
  "!error": /bad.*news/,
  "!invalid-json": /JSON/,
};

for (const [order, cause] of Object.entries(FAULTS)) {
  test(`${order} fails its stream with the cause, and the next stream works`, async () => {
    await assert.rejects(obey(order), cause);
    assert.equal(await obey("hello"), "1:hello;");
  });
}

test("a file that cannot serve is refused with the reason", async () => {
  await assert.rejects(page.evaluate(loadInPage, "stuck.wasm"), /stuck\.wasm was stopped/);
  await assert.rejects(
    page.evaluate(loadInPage, "short.wasm"),
    /short\.wasm was refused: .*end-of-file/s,
  );
  await assert.rejects(page.evaluate(loadInPage, "absent.wasm"), /not a WebAssembly component/);
});

/** Runs in the sandbox's thread, which may collect its garbage on request. */
function countInstances(): void {
  const instances: WeakRef<object>[] = [];
  WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
    construct(original, parameters) {
      const instance = Reflect.construct(original, parameters);
      instances.push(new WeakRef(instance));
      return instance;
    },
  });
  const alive = async () => {
    await gc!({ type: "major", execution: "async" });
    return instances.filter((instance) => instance.deref()).length;
  };
  Object.assign(globalThis, { alive });
}

for (const end of ["abort", "cancel"] as const) {
  test(`a piped stream frees its instance at ${end}`, async () => {
    const other = await visit(browser, site.url);
    const loaded = await other.evaluateHandle(loadInPage, "rogue.wasm");
    const [worker] = other.workers();
    await worker!.evaluate(countInstances);
    const pipe = await loaded.evaluateHandle(async (rogueParser) => {
      const { readable, writable } = rogueParser.transform();
      const [reader, writer] = [readable.getReader(), writable.getWriter()];
      await Promise.all([writer.write("hello"), reader.read()]);
      return { abort: () => writer.abort(), cancel: () => reader.cancel() };
    });
    assert.notEqual(await worker!.evaluate("alive()"), 0);

    await pipe.evaluate((ends, how) => ends[how](), end);
    // Calls take turns, so this one is answered after the stream has been closed.
    await loaded.evaluate((rogueParser) => rogueParser.open({ tools: "[{" }).catch(() => {}));
    assert.equal(await worker!.evaluate("alive()"), 0);
    await other.close();
  });
}
