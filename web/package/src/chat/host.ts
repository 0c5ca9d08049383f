/** What the chat module imports. `wasm/chat/src/fiber.rs` explains the suspending. */

import type { Reply } from "../runner.ts";

interface PromiseIntegration {
  Suspending?: new (wait: () => Promise<void>) => unknown;
  promising?: (poll: () => void) => () => Promise<void>;
}

const { Suspending, promising } = WebAssembly as PromiseIntegration;

/** Whether this browser can wait for a plugin in the middle of a turn. */
export const canSuspend = Suspending !== undefined;

let poll: () => unknown;
let crash: (message: string) => void;
let polls: Promise<unknown> = Promise.resolve();
let pollIsDue = false;
let comingReply: Promise<Reply>;
let reply: Reply;

export function connect(pollTasks: () => void, onCrash: (message: string) => void): void {
  poll = promising?.(pollTasks) ?? pollTasks;
  crash = onCrash;
}

export function schedulePoll(): void {
  if (pollIsDue) return;
  pollIsDue = true;
  polls = polls.then(() => {
    pollIsDue = false;
    return poll();
  });
}

/** Names the reply that the next suspension waits for. */
export function expectReply(coming: Promise<Reply>): void {
  comingReply = coming;
}

async function awaitReply(): Promise<void> {
  reply = await comingReply;
}

export const suspendUntilReply = Suspending ? new Suspending(awaitReply) : awaitReply;

export function takeReply(): Reply {
  return reply;
}

export function reportPanic(message: string): void {
  crash(message);
}
