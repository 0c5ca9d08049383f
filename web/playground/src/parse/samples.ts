import { BLANK, type Source } from "./source.ts";

function tool(name: string, types: Record<string, string>): object {
  const properties = Object.fromEntries(
    Object.entries(types).map(([key, type]) => [key, { type }]),
  );
  return { type: "function", function: { name, parameters: { type: "object", properties } } };
}

const TOOLS = [
  tool("get_weather", { city: "string", days: "integer" }),
  tool("find_trains", { from: "string", to: "string", direct: "boolean" }),
  tool("write_file", { path: "string", content: "string" }),
];

function sample(parser: string, lines: string[], settings: Partial<Source> = {}): Source {
  return {
    ...BLANK,
    parser,
    text: lines.join("\n"),
    tools: JSON.stringify(TOOLS, null, 2),
    ...settings,
  };
}

export const SAMPLES: Record<string, Source> = {
  "Qwen3: reasoning and two calls": sample("hermes", [
    "<think>",
    "A weekend in Porto. I need the forecast, and a way to get there from Lisbon.",
    "</think>",
    "",
    "Let me check the weather and the trains.",
    "<tool_call>",
    '{"name": "get_weather", "arguments": {"city": "Porto", "days": 3}}',
    "</tool_call>",
    "<tool_call>",
    '{"name": "find_trains", "arguments": {"from": "Lisbon", "to": "Porto", "direct": true}}',
    "</tool_call>",
  ]),
  "Qwen3-Coder: a file as an argument": sample("qwen3_coder", [
    "I will write the page.",
    "<tool_call>",
    "<function=write_file>",
    "<parameter=path>",
    "index.html",
    "</parameter>",
    "<parameter=content>",
    '<h1 class="title">Olá, Porto</h1>',
    "<p>Rain until Sunday.</p>",
    "</parameter>",
    "</function>",
    "</tool_call>",
  ]),
  "GLM: values typed by the schema": sample(
    "glm47",
    [
      "The days must be a number.</think><tool_call>get_weather<arg_key>city</arg_key><arg_value>Kyoto</arg_value><arg_key>days</arg_key><arg_value>5</arg_value></tool_call>",
    ],
    { reasoningOpen: true },
  ),
  "gpt-oss: channels": sample("openai", [
    '<|channel|>analysis<|message|>They want tomorrow in Oslo.<|end|><|start|>assistant<|channel|>commentary to=functions.get_weather <|constrain|>json<|message|>{"city": "Oslo", "days": 1}',
  ]),
  "Gemma 4: its own quoting": sample("gemma4", [
    "<|channel>thought",
    'Only direct trains will do.<channel|><|tool_call>call:find_trains{direct:true,from:<|"|>Basel<|"|>,to:<|"|>Milan<|"|>}<tool_call|>',
  ]),
  "Kimi K2: the model's call ids": sample("kimi_k2", [
    'Checking now.<|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0<|tool_call_argument_begin|>{"city": "北京"}<|tool_call_end|><|tool_calls_section_end|>',
  ]),
  "Llama: calls in Python": sample("pythonic", [
    `[get_weather(city='Lima', days=2), find_trains(to="Cusco", direct=False)]`,
  ]),
  "A marker that is only mentioned": sample("hermes", [
    "Qwen starts a call with <tool_call> and a JSON object. Since 1 < 2, this is all prose.",
  ]),
  "A call that was cut off": sample(
    "hermes",
    [
      "<tool_call>",
      '{"name": "write_file", "arguments": {"path": "notes.txt", "content": "Pack an umbr',
    ],
    { finish: "length" },
  ),
  "A slip that is mended": sample("hermes", [
    "<tool_call>",
    '{"name": "get_weather", "arguments": {"city": "Porto", "days": 3,}}',
    "</tool_call>",
  ]),
  "A call that cannot be read": sample("hermes", [
    "<tool_call>",
    '{"name": "get_weather", "arguments": {"city": "Porto", "days": 3 or 4 ???}}',
    "</tool_call>",
  ]),
};
