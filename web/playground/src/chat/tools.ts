/** The tools that the model may call. They run in the page. */

import type { FunctionDefinition, ToolCall } from "toolsift";

import { messageOf } from "../errors.ts";

export interface LocalTool {
  label: string;
  definition: FunctionDefinition;
  /** Its schema is strict, so the engine guarantees the arguments' types. */
  run(values: never): object | Promise<object>;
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

/** It is large, so it is downloaded at the first call. */
const calculator = () => import("./calculator.ts");

export const TOOLS: readonly LocalTool[] = [
  {
    label: "Calculator",
    definition: define("calculate", "Evaluate an arithmetic expression.", { expression: "string" }),
    run: async ({ expression }: { expression: string }) => ({
      result: (await calculator()).calculate(expression),
    }),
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
    run: async ({ value, from, to }: { value: number; from: string; to: string }) => ({
      result: (await calculator()).convert(value, from, to),
      unit: to,
    }),
  },
];

/** The call's result as JSON. A failure is a result too, so that the model can try again. */
export async function runCall(
  { function: { name, arguments: json } }: ToolCall,
  offered: readonly LocalTool[],
): Promise<string> {
  try {
    const tool = offered.find(({ definition }) => definition.name === name);
    if (!tool) throw new Error(`there is no tool named ${name}`);
    return JSON.stringify(await tool.run(JSON.parse(json) as never));
  } catch (error) {
    return JSON.stringify({ error: messageOf(error) });
  }
}
