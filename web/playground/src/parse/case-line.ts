/** The lines that `toolsift parse --jsonl` reads: cases and recorded turns. */

import type { Result, ToolCall } from "toolsift";

import { messageOf } from "../errors.ts";
import { withoutEndOfTurn } from "./end-of-turn.ts";
import { BLANK, type Source, toEndReason } from "./source.ts";
import type { Example } from "./workspace.ts";

export const TURN_FILES = [".jsonl", ".ndjson", ".json"];

const MAX_FILE_BYTES = 256 << 20;
const MAX_TURNS = 2000;
/** The newest version of the lines that `toolsift serve --record` writes. */
const RECORD_VERSION = 1;

type Line = Record<string, unknown>;

function textOf({ text, chunks, token_ids }: Line): string {
  if (typeof text === "string") return text;
  if (Array.isArray(chunks)) return chunks.join("");
  if (token_ids) throw new Error("it has only token ids, which need the model's tokenizer");
  throw new Error("it has no `text` or `chunks`");
}

function toExample(line: Line, place: string): Example {
  if (Number(line.record) > RECORD_VERSION)
    throw new Error(`it is a record of version ${line.record}, which needs a newer playground`);
  const indented = (value: unknown) => (value ? JSON.stringify(value, null, 2) : "");
  const source = {
    parser: String(line.parser ?? BLANK.parser),
    text: textOf(line),
    tools: typeof line.tools === "string" ? line.tools : indented(line.tools),
    options: typeof line.options === "string" ? line.options : indented(line.options),
    reasoningOpen: line.reasoning_open === true,
    reasoningParser: String(line.reasoning_parser ?? ""),
    unknownTools: String(line.unknown_tools ?? ""),
    finish: toEndReason(line.finish ?? BLANK.finish),
  };
  const id = typeof line.id === "object" ? undefined : line.id;
  return { label: id === undefined ? place : `${place}: ${String(id).slice(0, 80)}`, source };
}

function parsed(json: string): Line | undefined {
  try {
    return JSON.parse(json) ?? undefined;
  } catch {
    return undefined;
  }
}

/** The turn in `text`, if that is one line that names its parser and so is no model's output. */
export function pastedTurn(text: string): Example | undefined {
  const line = parsed(text);
  try {
    return typeof line?.parser === "string" ? toExample(line, "Pasted turn") : undefined;
  } catch {
    return undefined;
  }
}

/** The last turns of a file, of which there is at least one, and a warning if any are left out. */
export async function readTurns(file: File): Promise<{ turns: Example[]; warning?: string }> {
  if (file.size > MAX_FILE_BYTES)
    throw new Error(`the file ${file.name} is over ${MAX_FILE_BYTES >> 20} MiB`);
  const text = await file.text();
  const turns: Example[] = [];
  const faults: string[] = [];
  for (const [index, json] of (parsed(text) ? [text] : text.split("\n")).entries()) {
    if (!json.trim()) continue;
    try {
      turns.push(toExample(JSON.parse(json) ?? {}, `Line ${index + 1}`));
    } catch (error) {
      faults.push(`Line ${index + 1} cannot be opened. ${messageOf(error)}.`);
    }
  }
  if (turns.length === 0)
    throw new Error(`the file ${file.name} holds no turn. ${faults[0] ?? ""}`);
  const warnings = [
    faults[0],
    faults.length > 1 && `In all, ${faults.length} lines are left out.`,
    turns.length > MAX_TURNS && `Only the last ${MAX_TURNS} of ${turns.length} turns are listed.`,
  ];
  return { turns: turns.slice(-MAX_TURNS), warning: warnings.filter(Boolean).join(" ") };
}

/** An object of members that are JSON already. Parsing them again could round their numbers. */
function jsonObject(members: Record<string, string | undefined>): string {
  const present = Object.entries(members).filter(([, json]) => json !== undefined);
  return `{${present.map(([key, json]) => `"${key}": ${json}`).join(", ")}}`;
}

function expectedCall({ function: { name, arguments: json }, incomplete }: ToolCall): string {
  const rest = incomplete ? { incomplete: "true" } : { arguments: json.replace(/[\r\n]/g, " ") };
  return jsonObject({ name: JSON.stringify(name), ...rest });
}

/** A field's JSON on one line. What is not JSON is kept as a string, since it may be the bug. */
function field(json: string, member?: string): string | undefined {
  if (!json.trim()) return undefined;
  const value = parsed(json) ?? json;
  const isRequest = member && typeof value === "object" && !Array.isArray(value);
  return JSON.stringify(isRequest ? value[member] : value);
}

/** A case whose `expect` is what the parser gave, for the reporter to correct. */
export function toCaseLine(source: Source, result: Result | undefined): string {
  const unlessEmpty = (value: unknown) => (value ? JSON.stringify(value) : undefined);
  const message = result?.message;
  return jsonObject({
    id: '"playground"',
    parser: JSON.stringify(source.parser),
    reasoning_parser: unlessEmpty(source.reasoningParser),
    reasoning_open: unlessEmpty(source.reasoningOpen),
    unknown_tools: unlessEmpty(source.unknownTools),
    finish: unlessEmpty(source.finish !== BLANK.finish && source.finish),
    options: field(source.options),
    tools: field(source.tools, "tools"),
    text: JSON.stringify(withoutEndOfTurn(source.text)),
    expect:
      message &&
      jsonObject({
        reasoning: JSON.stringify(message.reasoning_content ?? ""),
        content: JSON.stringify(message.content ?? ""),
        tool_calls: `[${(message.tool_calls ?? []).map(expectedCall).join(", ")}]`,
      }),
  });
}
