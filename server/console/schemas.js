// A topic's schema versions, with each field's type as its column has it.

import { element, quiet, table } from "./elements.js";

/** The column's type for each of Avro's that has another name, as docs/reference/schemas.md lists them. */
const COLUMN_TYPES = new Map([
  ["int", "long"],
  ["float", "double"],
  ["enum", "string"],
  ["bytes", "binary"],
  ["fixed", "binary"],
  ["record", "struct"],
]);

/** @param {any} type @returns {string} */
function typeName(type) {
  if (Array.isArray(type)) {
    const branches = type.filter((branch) => branch !== "null");
    return branches.length > 1 ? "struct" : typeName(branches[0] ?? "null");
  }
  if (typeof type !== "object" || !type) return COLUMN_TYPES.get(type) ?? String(type);
  const logical = String(type.logicalType);
  if (logical.includes("timestamp")) return "timestamp";
  if (logical === "decimal") return type.precision > 38 ? "string" : `decimal(${type.precision},${type.scale ?? 0})`;
  if (logical === "date") return "date";
  if (logical === "uuid") return "string";
  if (logical === "duration") return "struct";
  if (type.type === "array") return `array<${typeName(type.items)}>`;
  if (type.type === "map") return `map<string, ${typeName(type.values)}>`;
  return typeName(type.type);
}

/** @param {string} data */
function definition(data) {
  try {
    /** @type {{name: string, type: unknown}[]} */
    const fields = JSON.parse(data).fields;
    return table([], fields.map((field) => [field.name, typeName(field.type)]));
  } catch {
    return element("pre", {}, data);
  }
}

/** @param {{version: number, type: string, data: string}[]} versions @param {boolean} infersJson */
export function schemas(versions, infersJson) {
  if (!versions.length) return [quiet(infersJson ? "None: the columns of JSON objects are inferred." : "None: each message is a row with its bytes.")];
  return versions.map(({ version, type, data }, index) =>
    element("details", { open: index === 0, data: { key: String(version) } }, element("summary", {}, `Version ${version}, ${type}`), definition(data)),
  );
}
