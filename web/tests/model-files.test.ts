/** How `toolsift/chat` gets and keeps a model's files, from hosts that misbehave in the usual ways. */

import assert from "node:assert/strict";
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, beforeEach, test } from "node:test";

import type { Page } from "playwright-core";
import type { ModelInfo, ModelOptions } from "toolsift/chat";

import { locate } from "../package/src/chat/location.ts";
import { launch, visit } from "./support/browser.ts";
import { type Intercept, serve, type Site } from "./support/site.ts";
import { CALLS, tinyModel } from "./support/tiny-model.ts";

const WEIGHTS = "/tiny/model.safetensors";

const browser = await launch({ webGpu: true });
after(() => browser.close());

let folder: string;
let intercept: Intercept | undefined;
let site: Site;
let page: Page;
beforeEach(async () => {
  folder = tinyModel(CALLS.hermes);
  intercept = undefined;
  site = await serve(
    { tiny: folder },
    (request, response) =>
      request.url!.startsWith("/tiny/") && (intercept?.(request, response) ?? false),
  );
  page = await visit(browser, site.url);
});
afterEach(() => page.close());

function load(options: ModelOptions = {}): Promise<ModelInfo> {
  return page.evaluate(async (settings) => {
    const model = await (await import("toolsift/chat")).loadModel("/tiny", settings);
    model.close();
    return model.info;
  }, options);
}

/** Loads the model and has it write a few tokens, which depend on its weights. */
function answer(options: ModelOptions = {}): Promise<string | null> {
  return page.evaluate(async (settings) => {
    const model = await (await import("toolsift/chat")).loadModel("/tiny", settings);
    const request = {
      messages: [{ role: "user", content: "Hi." }],
      max_tokens: 4,
      temperature: 0,
    } as const;
    const { choices } = await model.chat.completions.create(request);
    model.close();
    return choices[0].message.content;
  }, options);
}

function editJson(name: string, change: object): void {
  const path = join(folder, name);
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), ...change }));
}

test("a file that was missing is seen once it is there, and a changed one is fetched again", async () => {
  renameSync(join(folder, "model.safetensors"), join(folder, "later"));
  await assert.rejects(load(), /there is no model\.safetensors/);
  renameSync(join(folder, "later"), join(folder, "model.safetensors"));
  await load();

  const earlier = site.downloads.length;
  editJson("config.json", { max_position_embeddings: 256 });
  writeFileSync(join(folder, "generation_config.json"), "{ }");
  assert.equal((await load()).contextLength, 256);
  const fetched = site.downloads.slice(earlier).filter((path) => path.startsWith("/tiny"));
  assert.deepEqual(fetched.toSorted(), ["/tiny/config.json", "/tiny/generation_config.json"]);
});

test("a host may answer 403 or a page for absent files, may lack HEAD, and may go away", async () => {
  intercept = ({ url, method }, response) => {
    if (method === "HEAD") return Boolean(response.writeHead(405).end());
    if (existsSync(join(folder, url!.slice("/tiny/".length)))) return false;
    if (url!.endsWith(".jinja")) response.writeHead(403).end();
    else if (url!.includes("index")) response.end("<!DOCTYPE html><p>Welcome");
    else response.setHeader("content-type", "text/html").end("<p>Not found");
    return true;
  };
  const online = await load();
  intercept = (_, response) => Boolean(response.destroy());
  assert.deepEqual(await load(), online);
});

test("a cut download goes on from where it was, in the same load or the next", async () => {
  const whole = await answer({ cache: false });
  const weights = readFileSync(join(folder, "model.safetensors"));
  const ranges: (string | undefined)[] = [];
  let cuts = [1000, 3000, 3000];
  intercept = ({ url, method, headers }, response) => {
    if (url !== WEIGHTS || method !== "GET") return false;
    ranges.push(headers.range);
    const [cut, ...later] = cuts;
    if (cut === undefined) return false;
    cuts = later;
    // The whole file, as from a host that knows no ranges. It ends early, but in good order.
    response.end(weights.subarray(0, cut));
    return true;
  };
  await assert.rejects(load(), /was cut; load the model again/);
  assert.equal(await answer(), whole);
  assert.deepEqual(ranges, [undefined, "bytes=1000-", "bytes=3000-", "bytes=3000-"]);

  const stored = await page.evaluate(async () =>
    (await import("toolsift/chat")).listStoredModels(),
  );
  assert.deepEqual(
    stored.map(({ name }) => name),
    [`${site.url}tiny/`],
  );
  const sizes = [...new Set(site.downloads)]
    .filter((path) => path.startsWith("/tiny/"))
    .map((path) => statSync(join(folder, path.slice("/tiny/".length))).size);
  assert.equal(
    stored[0]!.bytes,
    sizes.reduce((sum, size) => sum + size),
  );
});

test("a gated model needs its token, and no error names a flag", async () => {
  intercept = ({ headers }, response) =>
    headers.authorization !== "Bearer open" && Boolean(response.writeHead(401).end());
  await assert.rejects(load(), /HTTP 401.*needs a token/);
  await load({ token: "open" });

  editJson("tokenizer_config.json", { chat_template: undefined });
  await assert.rejects(
    load({ token: "open" }),
    ({ message }: Error) => /chat template/.test(message) && !/--\w/.test(message),
  );
});

test("a hub page's address names its model and revision", () => {
  const main = "https://huggingface.co/owner/name/resolve/main/";
  for (const model of [
    "owner/name",
    "hf.co/owner/name",
    "https://huggingface.co/owner/name?library=x",
    "https://huggingface.co/owner/name/blob/main/config.json",
    main,
  ]) {
    assert.equal(locate(model), main, model);
  }
  assert.equal(locate("https://huggingface.co/owner/name/tree/v2"), main.replace("main", "v2"));
});
