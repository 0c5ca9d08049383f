/** Starts the sandbox's script on a thread of its own. */

import script from "../../generated/sandbox-script.js";
import { importFromNode } from "../files.ts";

/** Nothing may be fetched. The scripts that it allows are all made in the sandbox itself. */
const POLICY =
  "default-src 'none'; script-src 'unsafe-inline' 'wasm-unsafe-eval' data:; worker-src blob:";

/** The frame only starts the worker, which inherits its opaque origin and its policy. */
const FRAME = `<!doctype html>
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<script>
  onmessage = ({ source, data, ports }) => {
    if (source !== parent) return;
    self.worker = new Worker(URL.createObjectURL(new Blob([data], { type: "text/javascript" })));
    self.worker.postMessage(null, ports);
  };
</script>`;

/** Serves `port` from a new thread, and returns the function that ends that thread. */
export function startThread(port: MessagePort): Promise<() => void> {
  return typeof document === "undefined" ? startInNode(port) : startInFrame(port);
}

async function startInFrame(port: MessagePort): Promise<() => void> {
  const frame = document.createElement("iframe");
  frame.sandbox.add("allow-scripts");
  frame.hidden = true;
  frame.srcdoc = FRAME;
  await new Promise((loaded) => {
    frame.addEventListener("load", loaded);
    document.documentElement.append(frame);
  });
  const program = `${script}\nonmessage = ({ ports }) => sandbox.serve(ports[0]);`;
  frame.contentWindow!.postMessage(program, "*", [port]);
  return () => frame.remove();
}

async function startInNode(port: MessagePort): Promise<() => void> {
  if (!globalThis.process?.versions?.node) {
    throw new Error(
      "plugins need a page to hold their sandbox, so they cannot be loaded in a worker",
    );
  }
  const { Worker } = await importFromNode<typeof import("node:worker_threads")>("worker_threads");
  const program = `${script}\nsandbox.serve(require("node:worker_threads").workerData);`;
  const worker = new Worker(program, {
    eval: true,
    env: {},
    execArgv: [],
    workerData: port,
    transferList: [port as never],
  });
  // If the thread dies, the watchdog reports it.
  worker.on("error", () => {}).unref();
  return () => void worker.terminate();
}
