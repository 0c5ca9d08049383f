// Holds one conversation through the Vercel AI SDK, and prints what happened in each turn.
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [baseURL, modelName, turns] = process.argv.slice(2);
const model = createOpenAI({ baseURL, apiKey: "none" })(modelName);
const messages = [];
const outcomes = [];

for (const { question, maxOutputTokens } of JSON.parse(turns)) {
  const outcome = { text: "", cities: [], errors: [] };
  const getWeather = tool({
    description: "Get the current weather for a city.",
    inputSchema: z.object({ city: z.string() }),
    execute: ({ city }) => {
      outcome.cities.push(city);
      return "Sunny, 17 °C";
    },
  });
  messages.push({ role: "user", content: question });
  const result = streamText({
    model,
    messages,
    maxOutputTokens,
    tools: { get_weather: getWeather },
    stopWhen: stepCountIs(3),
    onError: ({ error }) => outcome.errors.push(error.message),
  });
  for await (const text of result.textStream) outcome.text += text;
  messages.push(...(await result.response).messages);
  outcomes.push(outcome);
}
console.log(JSON.stringify(outcomes));
