/** The playground's local tools. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { runCall, TOOLS } from "../playground/src/chat/tools.ts";

async function run(name: string, values: object): Promise<{ result?: number; error?: string }> {
  const call = {
    id: "1",
    type: "function",
    function: { name, arguments: JSON.stringify(values) },
  } as const;
  return JSON.parse(await runCall(call, TOOLS));
}

test("the calculator follows the rules of arithmetic", async () => {
  const sums = {
    "1 + 2 * 3": 7,
    "2^3^2": 512,
    "-2^2": -4,
    "(-2)**2": 4,
    "max(1, sqrt(16)) / -8": -0.5,
    "0.1 + 0.2": 0.3,
    "0.1 + 0.2 - 0.3": 0,
    "round(2.567, 2)": 2.57,
    "2*-3^2": -18,
    "2^-1": 0.5,
    "log(8, 2)": 3,
    "sin(pi)": 0,
    "1 / 3 * 3": 1,
    "10 % 3": 1,
    "2^64": "18446744073709551616",
  };
  for (const [expression, result] of Object.entries(sums)) {
    assert.deepEqual(await run("calculate", { expression }), { result }, expression);
  }
});

test("the calculator runs nothing but arithmetic", async () => {
  assert.match(
    (await run("calculate", { expression: "alert(1)" })).error!,
    /Unknown operation: alert/,
  );
  assert.match((await run("calculate", { expression: "Math.PI" })).error!, /not arithmetic/);
  assert.match((await run("calculate", { expression: "1 / 0" })).error!, /not a finite number/);
});

test("units convert within one measure only", async () => {
  assert.equal(
    (await run("convert_units", { value: 3, from: "miles", to: "km" })).result,
    4.828032,
  );
  assert.equal(
    (await run("convert_units", { value: 100, from: "celsius", to: "fahrenheit" })).result,
    212,
  );
  assert.match((await run("convert_units", { value: 1, from: "kg", to: "km" })).error!, /measure/);
});

test("the calculator refuses what it would get wrong, and what would take long", async () => {
  for (const expression of [
    "sqrt(4, 9)",
    "sqrt(-1)",
    "9^9^9 % 7",
    "1e9!",
    "ones(1e5, 1e5)",
    "1e-999",
    "1,000 * 2",
  ]) {
    assert.deepEqual(Object.keys(await run("calculate", { expression })), ["error"], expression);
  }
});

test("units have their everyday names, and exact results", async () => {
  const conversions = [
    [32, "°F", "°C", 0],
    [32, "Fahrenheit", "C", 0],
    [-40, "degrees Celsius", "F", -40],
    [0, "celsius", "kelvin", 273.15],
    [1, "kilometres", "m", 1000],
    [60, "mph", "km/h", 96.56064],
    [2, "pounds", "kg", 0.90718474],
  ] as const;
  for (const [value, from, to, result] of conversions) {
    assert.deepEqual(await run("convert_units", { value, from, to }), { result, unit: to }, from);
  }
});
