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

/** Waits until the Parse view shows the result of its current input. */
export function parsed(page: Page): Promise<void> {
  return page.locator('.replay[aria-busy="false"]').waitFor({ state: "attached" });
}

export async function paste(page: Page, text: string): Promise<void> {
  await page.getByLabel("Model output").fill(text);
  await parsed(page);
}

/** Through the clipboard. Chromium takes the text of `paste` line by line, which is slow for a long one. */
export async function pasteLong(page: Page, text: string): Promise<void> {
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.evaluate((copied) => navigator.clipboard.writeText(copied), text);
  await page.getByLabel("Model output").press("ControlOrMeta+a");
  await page.keyboard.press("ControlOrMeta+v");
  await parsed(page);
}

/** The runs of the transcript that became `role`. */
export function coloured(page: Page, role: string): Promise<string[]> {
  return page.locator(`.transcript .${role}`).allTextContents();
}

/** The names of the calls in the Parse view's message. */
export function calls(page: Page): Promise<string[]> {
  return region(page, "Message").locator(".call-head strong").allTextContents();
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
  const failure = page.locator(".loader").getByRole("alert");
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
