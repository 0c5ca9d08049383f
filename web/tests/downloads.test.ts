import assert from "node:assert/strict";
import { after, test } from "node:test";

import { listParsers } from "toolsift";

import { launch } from "./support/browser.js";
import { firstParse, gzippedBytes } from "./support/downloads.js";
import { serve } from "./support/site.js";

const [browser, site] = await Promise.all([launch(), serve()]);
after(() => browser.close());

for (const { name, dialects } of listParsers()) {
  test(`parsing with ${name} downloads only that family, and under 200 KB gzipped`, async () => {
    const { files } = await firstParse(browser, site, dialects[0]!.name);
    const others = files.filter((path) => path.endsWith(".wasm") && !path.includes(`/${name}/`));
    assert.deepEqual(others, ["/package/generated/parse_bg.wasm"]);
    assert.ok(gzippedBytes(files) < 200_000, `${gzippedBytes(files)} bytes`);
  });
}
