/** Arithmetic on what a model wrote, which must never reach `eval`. */

import jsep from "jsep";

const POWER_PRECEDENCE = 11;
const MAX_CHARACTERS = 500;

jsep.addBinaryOp("^", POWER_PRECEDENCE, true);
jsep.addBinaryOp("**", POWER_PRECEDENCE, true);

type Operation = (...operands: number[]) => number;

const OPERATIONS = new Map<unknown, Operation>([
  ["+", (left, right) => left + right],
  ["-", (left, right) => left - right],
  ["*", (left, right) => left * right],
  ["/", (left, right) => left / right],
  ["%", (left, right) => left % right],
  ["^", Math.pow],
  ["**", Math.pow],
  ...(
    [
      "sqrt",
      "abs",
      "round",
      "floor",
      "ceil",
      "exp",
      "log",
      "sin",
      "cos",
      "tan",
      "min",
      "max",
    ] as const
  ).map((name): [string, Operation] => [name, Math[name]]),
]);

const CONSTANTS = new Map([
  ["pi", Math.PI],
  ["e", Math.E],
]);

function apply(name: unknown, operands: number[]): number {
  const operation = OPERATIONS.get(name);
  if (!operation) throw new Error(`unknown operation: ${String(name)}`);
  return operation(...operands);
}

function evaluate(expression: jsep.Expression): number {
  const node = expression as jsep.CoreExpression;
  if (node.type === "Literal" && typeof node.value === "number") return node.value;
  if (node.type === "Identifier" && CONSTANTS.has(node.name)) return CONSTANTS.get(node.name)!;
  if (node.type === "UnaryExpression") return apply(node.operator, [0, evaluate(node.argument)]);
  if (node.type === "CallExpression") return apply(node.callee.name, node.arguments.map(evaluate));
  if (node.type === "BinaryExpression")
    return apply(node.operator, [node.left, node.right].map(evaluate));
  throw new Error("the expression is not arithmetic");
}

export function calculate(expression: string): number {
  if (expression.length > MAX_CHARACTERS)
    throw new Error(`the expression is over ${MAX_CHARACTERS} characters`);
  // jsep would read a leading -2^2 as (-2)^2.
  const value = evaluate(jsep(expression.replace(/(?<=^|[(,])\s*-/g, "0-")));
  if (!Number.isFinite(value)) throw new Error("the result is not a finite number");
  return value;
}
