/** Arithmetic and units, in decimal numbers of 64 digits. What a model wrote never reaches `eval`. */

import { all, type BigNumber, create, type MathNode } from "mathjs";

const MAX_CHARACTERS = 500;
const SHOWN_DIGITS = 15;

const math = create(all!, { number: "BigNumber", predictable: true });

/** By mathjs' names. The rest of mathjs has matrices, assignments and work without a bound. */
const OPERATORS = [
  "add",
  "subtract",
  "multiply",
  "divide",
  "mod",
  "pow",
  "unaryMinus",
  "unaryPlus",
];
const TRIGONOMETRY = ["sin", "cos", "tan"];
const FUNCTIONS = [
  ...TRIGONOMETRY,
  "asin",
  "acos",
  "atan",
  "sqrt",
  "cbrt",
  "pow",
  "abs",
  "round",
  "floor",
  "ceil",
  "exp",
  "log",
  "log2",
  "log10",
  "min",
  "max",
];
const CONSTANTS = ["pi", "e"];

/** Everyday spellings that mathjs lacks, or reads as other units. */
const UNIT_ALIASES = new Map([
  ["c", "degC"],
  ["°c", "degC"],
  ["f", "degF"],
  ["°f", "degF"],
  ["mph", "mi/h"],
  ["kph", "km/h"],
  ["pound", "lb"],
  ["pounds", "lb"],
]);

function apply(name: string, allowed: string[], operands: MathNode[]): unknown {
  if (!allowed.includes(name)) throw new Error(`unknown operation: ${name}`);
  const value = Reflect.get(math, name)(...operands.map(evaluate));
  // The last digits of pi are inexact, and sin(pi) is still 0.
  return TRIGONOMETRY.includes(name) ? math.round(value, 50) : value;
}

function valueOf(node: MathNode): unknown {
  if (math.isConstantNode(node) && math.isBigNumber(node.value)) return node.value;
  if (math.isSymbolNode(node) && CONSTANTS.includes(node.name)) return Reflect.get(math, node.name);
  if (math.isParenthesisNode(node)) return evaluate(node.content);
  if (math.isOperatorNode(node)) return apply(node.fn, OPERATORS, node.args);
  if (math.isFunctionNode(node)) return apply(node.fn.name, FUNCTIONS, node.args);
  throw new Error("the expression is not arithmetic");
}

/** Every step stays within the range of a double, which bounds the time that it takes. */
function evaluate(node: MathNode): BigNumber {
  const value = valueOf(node);
  if (!math.isBigNumber(value) || !Number.isFinite(value.toNumber())) {
    throw new Error("the result is not a finite number");
  }
  if (value.toNumber() === 0 && !value.isZero()) throw new Error("the result is too close to 0");
  return value;
}

/** An integer that a double would round is given as its digits. */
function shown(value: BigNumber): number | string {
  const rounded = value.toSignificantDigits(60);
  if (!rounded.isInteger() || rounded.abs().gte(1e60))
    return value.toSignificantDigits(SHOWN_DIGITS).toNumber();
  return Number.isSafeInteger(rounded.toNumber()) ? rounded.toNumber() + 0 : rounded.toFixed();
}

export function calculate(expression: string): number | string {
  if (expression.length > MAX_CHARACTERS)
    throw new Error(`the expression is over ${MAX_CHARACTERS} characters`);
  return shown(evaluate(math.parse(expression.replaceAll("**", "^"))));
}

function unitName(written: string): string {
  const name = written
    .trim()
    .replace(/^degrees? (?=\w)/i, "")
    .replace("metre", "meter");
  // Letter case tells short symbols apart, such as MB and Mb, but not words.
  return (
    UNIT_ALIASES.get(name.toLowerCase()) ??
    (/^[A-Z][a-z]{3,}$/.test(name) ? name.toLowerCase() : name)
  );
}

export function convert(value: number, from: string, to: string): number | string {
  const source = math.unit(math.bignumber(value), unitName(from));
  const target = math.unit(unitName(to));
  if (!source.equalBase(target)) throw new Error(`${from} and ${to} are not of the same measure`);
  const result = math.bignumber(source.toNumeric(unitName(to)) as BigNumber);
  // Scales with an offset leave a remainder in the last digits where the result is 0.
  return shown(result.toDecimalPlaces(50));
}
