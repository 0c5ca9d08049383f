import assert from "node:assert/strict";
import { after, test } from "node:test";

import { listParsers } from "toolsift";

import { launch } from "./support/browser.ts";
import { firstParse, gzippedBytes } from "./support/downloads.ts";
import { serve } from "./support/site.ts";

const [browser, site] = await Promise.all([launch(), serve()]);
after(() => browser.close());

for (const { name, dialects } of listParsers()) {
  // `auto` holds every family's grammars.
  const limit = name === "auto" ? 300 : 220;
  test(`parsing with ${name} downloads only that family, and under ${limit} KB gzipped`, async () => {
    const { files } = await firstParse(browser, site, dialects[0]!.name);
    const others = files.filter(
      (path) => path.endsWith(".wasm") && !path.endsWith(`/${name}.wasm`),
    );
    assert.deepEqual(others, ["/package/generated/parse_bg.wasm"]);
    assert.ok(gzippedBytes(files) < limit * 1000, `${gzippedBytes(files)} bytes`);
  });
}
