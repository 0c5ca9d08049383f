/** A generator drops the token that ends a turn, but text that is copied from a log often has it. */

const END_OF_TURN_TOKENS = [
  "</s>",
  "<|im_end|>",
  "<|endoftext|>",
  "<|end_of_text|>",
  "<|eot_id|>",
  "<|eom_id|>",
  "<|eot|>",
  "<|eom|>",
  "<|eos|>",
  "<|end|>",
  "<|return|>",
  "<|call|>",
  "<|user|>",
  "<|observation|>",
  "<|role_end|>",
  "<|assistant_end|>",
  "<|endofturn|>",
  "<|END_OF_TURN_TOKEN|>",
  "<｜end▁of▁sentence｜>",
  "<end_of_turn>",
  "<turn|>",
  "<|tool_response>",
  "<eos>",
  "<seed:eos>",
  "[e~[",
];

/** The text before any end-of-turn tokens that it ends with. */
export function withoutEndOfTurn(text: string): string {
  for (;;) {
    const trimmed = text.trimEnd();
    const token = END_OF_TURN_TOKENS.find((known) => trimmed.endsWith(known));
    if (!token) return text;
    text = trimmed.slice(0, -token.length);
  }
}
