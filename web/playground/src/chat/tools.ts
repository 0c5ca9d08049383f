/** The tools that the model may call. They run in the page. */

import { convert, type Length } from "convert";
import type { FunctionDefinition, ToolCall } from "toolsift";

import { messageOf } from "../errors.js";
import { calculate } from "./calculator.js";

export interface LocalTool {
  label: string;
  definition: FunctionDefinition;
  /** Its schema is strict, so the engine guarantees the arguments' types. */
  run(values: never): object;
}

function define(
  name: string,
  description: string,
  types: Record<string, string>,
): FunctionDefinition {
  const properties = Object.fromEntries(
    Object.entries(types).map(([key, type]) => [key, { type }]),
  );
  const parameters = {
    type: "object",
    properties,
    required: Object.keys(types),
    additionalProperties: false,
  };
  return { name, description, parameters, strict: true };
}

/** Drops the noise of binary floats. */
function rounded(value: number): number {
  return Number(value.toPrecision(15));
}

export const TOOLS: readonly LocalTool[] = [
  {
    label: "Calculator",
    definition: define("calculate", "Evaluate an arithmetic expression.", { expression: "string" }),
    run: ({ expression }: { expression: string }) => ({ result: rounded(calculate(expression)) }),
  },
  {
    label: "Clock",
    definition: define("get_time", "Get the user's current date and time.", {}),
    run: () => ({ now: new Date().toLocaleString("en", { dateStyle: "full", timeStyle: "long" }) }),
  },
  {
    label: "Unit conversion",
    definition: define(
      "convert_units",
      "Convert a value from one unit to another, such as km to miles.",
      {
        value: "number",
        from: "string",
        to: "string",
      },
    ),
    // The library checks units as it runs, so one measure's type can stand for all.
    run: ({ value, from, to }: { value: number; from: Length; to: Length }) => ({
      result: rounded(convert(value, from).to(to)),
      unit: to,
    }),
  },
];

/** The call's result as JSON. A failure is a result too, so that the model can try again. */
export function runCall(
  { function: { name, arguments: json } }: ToolCall,
  offered: readonly LocalTool[],
): string {
  try {
    const tool = offered.find(({ definition }) => definition.name === name);
    if (!tool) throw new Error(`there is no tool named ${name}`);
    return JSON.stringify(tool.run(JSON.parse(json) as never));
  } catch (error) {
    return JSON.stringify({ error: messageOf(error) });
  }
}
