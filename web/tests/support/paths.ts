import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "../../..");

export const GRANITE = "ibm-granite/granite-4.0-350m";

/** A setting that the recipes in `web.just` make. */
export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run this through its just recipe`);
  return value;
}

/** A new folder outside the checkout, which is removed when the process ends. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "toolsift-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Where the native binary has put the files of a model that it downloaded. */
export function cachedModel(id: string): string {
  const { HF_HUB_CACHE, HF_HOME, XDG_CACHE_HOME } = process.env;
  const home = HF_HOME || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface");
  const model = join(HF_HUB_CACHE || join(home, "hub"), `models--${id.replace("/", "--")}`);
  if (!existsSync(model)) throw new Error(`${id} has not been downloaded to ${model}`);
  return join(model, "snapshots", readFileSync(join(model, "refs/main"), "utf8").trim());
}
