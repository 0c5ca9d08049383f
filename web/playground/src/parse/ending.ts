import type { Result } from "toolsift";

/** How a turn ended. OpenAI's `finish_reason` has only `length` for a call that must not be run. */
export function describeEnding({ message, finish_reason }: Result): string {
  const has = (status: string) => message.tool_calls?.some((call) => call.status === status);
  if (has("unreadable")) return "a call is unreadable";
  return has("cut_off") ? "a call was cut off" : `finish reason: ${finish_reason}`;
}
