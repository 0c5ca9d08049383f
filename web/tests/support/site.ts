/** Serves the playground under a sub-path, and the package with no bundler. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";

import sirv from "sirv";

import { ROOT } from "./paths.ts";

const IMPORTS = {
  toolsift: "/package/dist/index.js",
  "toolsift/tokenizer": "/package/dist/tokenizer.js",
  "toolsift/plugin": "/package/dist/plugin/index.js",
  "toolsift/chat": "/package/dist/chat/index.js",
};

const BLANK_PAGE = `<!doctype html>
<link rel="icon" href="data:,">
<script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`;

export interface Site {
  /** An empty page that can import the package. */
  url: string;
  playground: string;
  /** The path of every request so far. */
  requests: string[];
  /** The same without the `HEAD` requests. */
  downloads: string[];
}

/** Sees each request first, and says whether it has answered it. */
export type Intercept = (request: IncomingMessage, response: ServerResponse) => boolean;

/** Serves each of `folders` under its key, too. It does not keep the process running. */
export async function serve(
  folders: Record<string, string> = {},
  intercept?: Intercept,
): Promise<Site> {
  const all = {
    package: join(ROOT, "web/package"),
    "any/path": join(ROOT, "web/playground/dist"),
    ...folders,
  };
  const mounts = Object.entries(all).map(([name, folder]) => ({
    prefix: `/${name}/`,
    send: sirv(folder, { dev: true }),
  }));
  const requests: string[] = [];
  const downloads: string[] = [];
  const server = createServer((request, response) => {
    const path = request.url!;
    requests.push(path);
    if (request.method !== "HEAD") downloads.push(path);
    if (intercept?.(request, response)) return undefined;
    if (path === "/") return response.setHeader("content-type", "text/html").end(BLANK_PAGE);
    const mount = mounts.find(({ prefix }) => path.startsWith(prefix));
    if (!mount) return response.writeHead(404).end();
    request.url = path.slice(mount.prefix.length - 1);
    return mount.send(request, response);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return { url, playground: `${url}any/path/`, requests, downloads };
}
