/** The `toolsift` binary, which the browser must agree with. */

import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";

import type { ChatCompletion, ChatRequest } from "toolsift/chat";

import { setting } from "./paths.ts";

export function toolsift(flags: string[], input = ""): string {
  return execFileSync(setting("TOOLSIFT"), flags, { input, encoding: "utf8", maxBuffer: Infinity });
}

export function jsonLines<Line>(text: string): Line[] {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** Starts `toolsift serve` with `flags`, for one request. */
export async function nativeAnswer(flags: string[], request: ChatRequest): Promise<ChatCompletion> {
  const server = spawn(setting("TOOLSIFT"), ["serve", "--port", "0", ...flags]);
  try {
    let log = "";
    for await (const line of createInterface(server.stderr)) {
      log += `${line}\n`;
      const url = line.match(/listening on (\S+)/)?.[1];
      if (!url) continue;
      const headers = { "content-type": "application/json" };
      const response = await fetch(`${url}/chat/completions`, {
        method: "POST",
        headers,
        body: JSON.stringify(request),
      });
      if (!response.ok) throw new Error(await response.text());
      return await response.json();
    }
    throw new Error(`the server did not start:\n${log}`);
  } finally {
    server.kill();
  }
}
