/** Every line of `tests/cases` in Chromium, beside the native host. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { listParsers } from "toolsift";

import { inChromium, launch } from "./support/browser.ts";
import { assertHostsAgree, byCharacter, caseFiles } from "./support/cases.ts";
import { ROOT, setting } from "./support/paths.ts";
import { component } from "./support/plugins.ts";

const browser = await launch();
after(() => browser.close());

for (const [file, cases] of caseFiles(join(ROOT, "tests/cases"))) {
  test(`${file} gives the native host's messages and deltas`, async () => {
    await assertHostsAgree(inChromium(browser), [...cases, ...cases.map(byCharacter)]);
  });
}

test("the package is made of the very components that the binary embeds", () => {
  const binary = readFileSync(setting("TOOLSIFT"));
  for (const { name } of listParsers()) {
    assert.ok(binary.includes(component(`toolsift_${name.replaceAll("-", "_")}`)), name);
  }
});
