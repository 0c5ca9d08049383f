/** What a visitor does in the playground. */

import type { Locator, Page } from "playwright-core";

export function button(page: Page, name: string): Locator {
  return page.getByRole("button", { name, exact: true });
}

export function region(page: Page, name: string): Locator {
  return page.getByRole("region", { name, exact: true });
}

export function select(page: Page, name: string): Locator {
  return page.getByRole("combobox", { name });
}

export async function drop(page: Page, name: string, bytes: Buffer): Promise<void> {
  await page.evaluate(
    async ([fileName, base64]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(
        new File([await (await fetch(`data:;base64,${base64}`)).blob()], fileName),
      );
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    },
    [name, bytes.toString("base64")] as const,
  );
}

export async function loadModel(
  page: Page,
  model: string,
  { quantise = true } = {},
): Promise<void> {
  await button(page, "Chat").click();
  await page.getByLabel("Hugging Face id").fill(model);
  await page.getByLabel("Quantise").setChecked(quantise);
  await button(page, "Load model").click();
  const failure = page.getByRole("alert");
  await region(page, "Conversation").or(failure).waitFor();
  if (await failure.isVisible()) throw new Error(await failure.innerText());
}

export async function offerTools(page: Page, labels: string[]): Promise<void> {
  for (const label of await page.getByRole("group", { name: "Tools" }).locator("label").all()) {
    await label.setChecked(labels.includes(await label.innerText()));
  }
}

export async function send(page: Page, question: string): Promise<void> {
  await page.getByLabel("Your message").fill(question);
  await page.keyboard.press("Enter");
  await page.locator(".question", { hasText: question }).waitFor();
}

/** Sends `question`, and waits until the model has finished with it. */
export async function ask(page: Page, question: string): Promise<void> {
  await send(page, question);
  await button(page, "Send").waitFor();
}
