/** What users made with release 0.1.0 goes on working. */

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { loadPlugin } from "toolsift/plugin";

import { inChromium, launch, visit } from "./support/browser.ts";
import { assertHostsAgree, byCharacter, caseFiles } from "./support/cases.ts";
import { ROOT, scratchFolder } from "./support/paths.ts";
import { calls, coloured, parsed, select } from "./support/playground.ts";
import { serve } from "./support/site.ts";

const browser = await launch();
after(() => browser.close());

const words = (text?: string | null) => (text ?? "").trim().split(/\s+/);

async function assertPassesItsCases(release: string, name: string): Promise<void> {
  const allCases = caseFiles(join(release, "tests/cases")).flatMap(([, cases]) => cases);
  const file = join(scratchFolder(), name);
  copyFileSync(join(release, "components", name), file);
  const plugin = await loadPlugin(readFileSync(file));
  const names = plugin.description.dialects.flatMap((dialect) => [
    dialect.name,
    ...dialect.aliases,
  ]);
  plugin.close();
  const own = allCases.filter(({ parser }) => names.includes(parser));
  assert.ok(own.length > 100, `${own.length} cases`);

  const cases = own.map(byCharacter);
  const answers = await assertHostsAgree(inChromium(browser), cases, file);
  for (const [index, { id, expect }] of cases.entries()) {
    const { content, reasoning_content, tool_calls = [] } = answers[index]!.message;
    const read = tool_calls.map(({ function: call, incomplete }) =>
      incomplete
        ? { name: call.name, incomplete }
        : { ...call, arguments: JSON.parse(call.arguments) },
    );
    assert.deepEqual(
      [words(reasoning_content), words(content), read],
      [words(expect.reasoning), words(expect.content), expect.tool_calls],
      id,
    );
  }
}

const hasHistory = spawnSync(join(ROOT, "tests/released/fetch.sh")).status === 0;
const skip = !hasHistory && !process.env.CI && "this checkout has no history to build them from";

test(
  "components pass their own cases as plugins, natively and in Chromium",
  { skip },
  async (context) => {
    const release = execFileSync(join(ROOT, "tests/released/build.sh"), {
      encoding: "utf8",
    }).trim();
    const names = readdirSync(join(release, "components"));
    assert.equal(names.length, 2);
    for (const name of names) await context.test(name, () => assertPassesItsCases(release, name));
  },
);

test("a link opens with its text, its settings and its moment", async () => {
  const fragment = readFileSync(join(ROOT, "tests/released/link.txt"), "utf8").trim();
  const page = await visit(browser, (await serve()).playground + fragment);
  await parsed(page);
  assert.equal(
    await page.getByLabel("Model output").inputValue(),
    'Chá & 茶?</think>On it.<tool_call>{"name": "find", "arguments": {"q": "te',
  );
  assert.equal(
    await page.getByRole("textbox", { name: "Tools" }).inputValue(),
    '[{"name": "find"}]',
  );
  assert.equal(await page.getByLabel("Parser options").inputValue(), "{}");
  assert.equal(await select(page, "Format").inputValue(), "hermes");
  assert.equal(await select(page, "Generation stopped").inputValue(), "length");
  assert.deepEqual(await coloured(page, "reasoning"), ["Chá & 茶?"]);
  assert.deepEqual(await coloured(page, "held"), ["<tool"]);

  await page.getByLabel("Position").press("End");
  assert.deepEqual(await calls(page), ["find"]);
});
