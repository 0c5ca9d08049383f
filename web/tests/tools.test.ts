/** The playground's local tools. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { runCall, TOOLS } from "../playground/src/chat/tools.js";

function run(name: string, values: object): { result?: number; error?: string } {
  const call = {
    id: "1",
    type: "function",
    function: { name, arguments: JSON.stringify(values) },
  } as const;
  return JSON.parse(runCall(call, TOOLS));
}

test("the calculator follows the rules of arithmetic", () => {
  const sums = {
    "1 + 2 * 3": 7,
    "2^3^2": 512,
    "-2^2": -4,
    "(-2)**2": 4,
    "max(1, sqrt(16)) / -8": -0.5,
    "0.1 + 0.2": 0.3,
  };
  for (const [expression, result] of Object.entries(sums)) {
    assert.deepEqual(run("calculate", { expression }), { result }, expression);
  }
});

test("the calculator runs nothing but arithmetic", () => {
  assert.match(run("calculate", { expression: "alert(1)" }).error!, /Unknown operation: alert/);
  assert.match(run("calculate", { expression: "Math.PI" }).error!, /not arithmetic/);
  assert.match(run("calculate", { expression: "1 / 0" }).error!, /not a finite number/);
});

test("units convert within one measure only", () => {
  assert.equal(run("convert_units", { value: 3, from: "miles", to: "km" }).result, 4.828032);
  assert.equal(run("convert_units", { value: 100, from: "celsius", to: "fahrenheit" }).result, 212);
  assert.match(run("convert_units", { value: 1, from: "kg", to: "km" }).error!, /measure/);
});
