/** Finds tools whose schema the parser would not see, and so would guess their arguments' types. */

import { findNodeAtLocation, type Node, type ParseError, parseTree } from "jsonc-parser";

import { lineAt } from "./position.ts";

const SCHEMA_KEYS = ["parameters", "input_schema", "inputSchema"];
/** Other members of a tool that hold objects. */
const OTHER_KEYS = [
  "function",
  "annotations",
  "cache_control",
  "outputSchema",
  "output_schema",
  "_meta",
];
/** Any of these makes an object a schema of arguments. */
const SCHEMA_KEYWORDS = [
  "properties",
  "$ref",
  "anyOf",
  "oneOf",
  "allOf",
  "additionalProperties",
  "patternProperties",
  "$defs",
];

export interface ToolProblem {
  message: string;
  /** The parser refuses the list. */
  isFatal: boolean;
}

interface Member {
  key: string;
  keyNode: Node;
  value: Node;
}

function membersOf(node: Node): Member[] {
  if (node.type !== "object") return [];
  return node.children!.map(({ children }) => {
    const [keyNode, value] = children as [Node, Node];
    return { key: keyNode.value, keyNode, value };
  });
}

function problemOf(tool: Node): { at: Node; what: string; isFatal?: true } | undefined {
  const nested = findNodeAtLocation(tool, ["function"]);
  const members = membersOf(nested ?? tool);
  const schema = members.find(
    ({ key, value }) => SCHEMA_KEYS.includes(key) && value.type !== "null",
  );
  if (schema) {
    const { key, keyNode: at, value } = schema;
    if (value.type !== "object")
      return { at, what: `has a \`${key}\` that is not a JSON Schema object`, isFatal: true };
    const inside = membersOf(value);
    if (inside.some((member) => SCHEMA_KEYWORDS.includes(member.key))) return undefined;
    const stray = inside.find((member) => member.value.type === "object");
    return (
      stray && {
        at: stray.keyNode,
        what: `has \`${stray.key}\` in its \`${key}\`, where the arguments belong under \`properties\``,
      }
    );
  }

  const mayBeSchema = ({ key, value }: Member) =>
    value.type === "object" && !OTHER_KEYS.includes(key);
  const inner = members.find(mayBeSchema);
  if (inner) {
    const advice = inner.key === "properties" ? "put it inside" : "rename it to";
    return {
      at: inner.keyNode,
      what: `has \`${inner.key}\`, which is ignored: ${advice} \`parameters\``,
    };
  }
  const outer = nested && membersOf(tool).find(mayBeSchema);
  return (
    outer && {
      at: outer.keyNode,
      what: `has \`${outer.key}\` beside \`function\`, where it is ignored: put \`parameters\` inside \`function\``,
    }
  );
}

/** `json` is a list of tools or a chat request. The parser itself reports what is not JSON. */
export function toolProblems(json: string): ToolProblem[] {
  const errors: ParseError[] = [];
  const root = parseTree(json.replace(/^\uFEFF/, " "), errors);
  const list = root?.type === "object" ? findNodeAtLocation(root, ["tools"]) : root;
  if (errors.length > 0 || list?.type !== "array") return [];
  return list.children!.flatMap((tool, index) => {
    const problem = problemOf(tool);
    if (!problem) return [];
    const name =
      findNodeAtLocation(tool, ["function", "name"]) ?? findNodeAtLocation(tool, ["name"]);
    const which = name?.value ? `the tool \`${name.value}\`` : `tool ${index + 1}`;
    const message = `Line ${lineAt(json, problem.at.offset)}: ${which} ${problem.what}.`;
    return { message, isFatal: problem.isFatal ?? false };
  });
}
