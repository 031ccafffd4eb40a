/** The part of JSON Schema that the steps' models use, and reading a value as loosely as YAML lets it be written. */

import { ordered } from "../api/ordered";
import type { Settings } from "../canvas/graph";
import { capital } from "../parts/format";

export type Schema = {
  type?: string;
  format?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  items?: Schema;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  propertyNames?: Schema;
  $ref?: string;
  $defs?: Record<string, Schema>;
  /** What kind of thing it names. */
  pick?: string;
  rare?: boolean;
  /** The property that a lone value stands for. */
  short?: string;
  isNullable?: boolean;
};

export type FieldProps<Value = unknown> = {
  label: string;
  schema: Schema;
  value: Value;
  /** Undefined leaves it to its default. */
  onChange: (value: unknown) => void;
  /** In a row of a list, where its heading stands for its label and its help. */
  isCell?: boolean;
  isRequired?: boolean;
  /** While it has one, its form cannot be submitted. */
  error?: string;
  /** Its own key, and all the settings of the object that holds it. */
  siblings?: [string, Settings];
};

const ACRONYMS = /\b(sql|url|html|cc|bcc)\b/g;

/** With references followed, and a choice between a type and null made that type. */
export function resolved(schema: Schema, definitions = schema.$defs ?? {}): Schema {
  const { $ref, anyOf, ...own } = schema;
  const chosen = $ref ? definitions[$ref.split("/").pop() ?? ""] : anyOf?.find(({ type }) => type !== "null");
  if (chosen)
    return { ...resolved(chosen, definitions), ...own, isNullable: anyOf?.some(({ type }) => type === "null") };
  const { items, properties, additionalProperties: values } = own;
  const entries = Object.entries(properties ?? {}).map(([key, each]) => [key, resolved(each, definitions)]);
  return {
    ...own,
    items: items && resolved(items, definitions),
    properties: properties && Object.fromEntries(entries),
    additionalProperties: typeof values === "object" ? resolved(values, definitions) : undefined,
  };
}

/** A key such as `to_from` names the column that has a value, and "To from" would not say so. */
export function labelOf(key: string, schema?: Schema): string {
  const words = schema?.pick === "column" ? key.replace(/_from$/, " (from a column)") : key;
  return capital(words.replaceAll("_", " ").replace(ACRONYMS, (word) => word.toUpperCase()));
}

export function helpOf({ description }: Schema): string | undefined {
  return description?.replace(/`([^`]*)`/g, "“$1”");
}

export function asText(value: unknown): string {
  return value == null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value);
}

export function asList(value: unknown): unknown[] {
  return value == null ? [] : Array.isArray(value) ? value : [value];
}

export function asObject(value: unknown, schema: Schema): Settings {
  if (value == null) return {};
  if (typeof value === "object" && !Array.isArray(value)) return value as Settings;
  if (schema.short) return { [schema.short]: value };
  return Array.isArray(value) ? ordered(value.map((key) => [String(key), null])) : { "*": value };
}

export function placeholderOf(schema: Schema): string | undefined {
  const fallback = schema.default;
  if (schema.format !== "seconds" || typeof fallback !== "number")
    return typeof fallback === "object" ? undefined : asText(fallback);
  const [size, unit] = (
    [
      [3600, "h"],
      [60, "m"],
      [1, "s"],
    ] as const
  ).find(([each]) => fallback % each === 0) ?? [1, "s"];
  return `${fallback / size}${unit}`;
}
