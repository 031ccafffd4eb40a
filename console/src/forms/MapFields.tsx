/** Fields for a mapping whose keys the user names. Its order is kept, since columns and cases go by position. */

import { useState } from "react";
import { ordered, withKey } from "../api/ordered";
import type { Settings } from "../canvas/graph";
import { FieldTable } from "./FieldTable";
import { Scalar } from "./Scalar";
import { asList, asObject, asText, type FieldProps, labelOf, type Schema } from "./schema";

/** For a column of Fixed rows, `cells` has its value in each row, so that they move and go with it. */
type Entry = { name: string; value: unknown; cells?: unknown[] };

const HEADINGS: Record<string, [string, string]> = {
  columns: ["Name", "Type"],
  column: ["Column", "Value"],
  replacements: ["From", "To"],
  cases: ["Case", "Condition"],
  "column pairs": ["Table column", "Incoming column"],
  "column values": ["Name", "Incoming column"],
};
const TEXT: Schema = { type: "string" };

const valuesOf = (schema: Schema) => (schema.additionalProperties || TEXT) as Schema;

const hasIncomingColumns = ({ pick }: Schema) => pick === "column pairs" || pick === "column values";

function entriesOf(value: unknown, schema: Schema): Entry[] {
  // A lone name is short for a list of one.
  if (schema.pick === "column pairs" && typeof value === "string") return [{ name: value, value: undefined }];
  return Object.entries(asObject(value, schema)).map(([name, own]) => ({ name, value: own }));
}

/** A row that is being typed may have no name yet, or an earlier row's. The mapping cannot hold those. */
function storable(entries: Entry[], schema: Schema): Entry[] {
  // Empty text can be replaced like any other.
  const isNamed = ({ name, value }: Entry) => name !== "" || (schema.pick === "replacements" && value !== undefined);
  return [...Map.groupBy(entries.filter(isNamed), ({ name }) => name).values()].map(([first]) => first as Entry);
}

function mappingOf(entries: Entry[], schema: Schema) {
  const emptyFor = (name: string) => (hasIncomingColumns(schema) ? name : valuesOf(schema).isNullable ? null : "");
  return entries.length ? ordered(entries.map(({ name, value }) => [name, value ?? emptyFor(name)])) : undefined;
}

/** The entries as they are typed, for as long as the setting has the value that they gave it. */
function useEntries(stored: Entry[], value: unknown) {
  const [typed, setTyped] = useState<{ entries: Entry[]; value: unknown }>();
  return [typed && typed.value === value ? typed.entries : stored, setTyped] as const;
}

export function MapField(props: FieldProps) {
  const { schema, value, onChange } = props;
  const [entries, setTyped] = useEntries(entriesOf(value, schema), value);

  function set(changed: Entry[]) {
    const mapping = mappingOf(storable(changed, schema), schema);
    setTyped({ entries: changed, value: mapping });
    onChange(mapping);
  }

  return <EntryTable {...props} entries={entries} onEntries={set} />;
}

type GridProps = { schema: Schema; value: Settings; onChange: (value: Settings) => void };

/** The settings `columns` and `rows` together: rows of values, under the names of the columns. */
export function ColumnsAndRows({ schema: { properties = {} }, value: settings, onChange }: GridProps) {
  const [columnsSchema = {}, rowsSchema = {}] = [properties.columns, properties.rows];
  const stored = asList(settings.rows).map(asList);
  const [columns, setTyped] = useEntries(
    entriesOf(settings.columns, columnsSchema).map((each, at) => ({ ...each, cells: stored.map((row) => row[at]) })),
    settings.columns,
  );
  const rows = stored.map((_, index) => columns.map(({ cells }) => cells?.[index]));

  function set(changed: Entry[], count = rows.length) {
    const kept = storable(changed, columnsSchema);
    const mapping = mappingOf(kept, columnsSchema);
    const values = Array.from({ length: count }, (_, index) => kept.map(({ cells }) => cells?.[index] ?? null));
    setTyped({ entries: changed, value: mapping });
    onChange(
      withKey<unknown>(
        withKey<unknown>(settings, "columns", mapping),
        "rows",
        count || rows.length ? values : settings.rows,
      ),
    );
  }

  const setRows = (changed: unknown[][]) =>
    set(
      columns.map((column, at) => ({ ...column, cells: changed.map((row) => row[at]) })),
      changed.length,
    );
  const row = (index: number) =>
    columns.map(({ name }, at) => (
      <Scalar
        // biome-ignore lint/suspicious/noArrayIndexKey: a column's name changes as it is typed
        key={at}
        isCell
        label={`${labelOf("rows")} ${index + 1} ${name}`}
        schema={TEXT}
        value={rows[index]?.[at]}
        onChange={(changed) => setRows(rows.with(index, rows[index]?.with(at, changed) ?? []))}
      />
    ));
  return (
    <>
      <EntryTable label={labelOf("columns")} schema={columnsSchema} entries={columns} onEntries={set} />
      <FieldTable
        label={labelOf("rows")}
        schema={rowsSchema}
        headings={columns.map(({ name }) => ({ text: name, width: "1fr" }))}
        items={rows}
        blank={[]}
        row={row}
        onItems={setRows}
      />
    </>
  );
}

type TableProps = Pick<FieldProps, "label" | "schema" | "isRequired"> & {
  entries: Entry[];
  onEntries: (entries: Entry[]) => void;
};

function EntryTable({ entries, onEntries, ...field }: TableProps) {
  const { label, schema } = field;
  const isTypes = schema.pick === "columns";
  const [nameTitle, valueTitle] = HEADINGS[schema.pick ?? ""] ?? ["Name", "Value"];
  const names = { ...TEXT, enum: schema.propertyNames?.enum, pick: isTypes ? undefined : schema.pick };
  const kept = new Set(storable(entries, schema));

  function errorOf(entry: Entry) {
    if (kept.has(entry)) return undefined;
    if (entry.name) return `${entry.name} is here twice. Change or remove one.`;
    return [entry.value, ...(entry.cells ?? [])].some(asText) ? "Fill this in, or remove the row." : undefined;
  }

  const row = (index: number) => {
    const entry = entries[index] as Entry;
    const change = (changes: Partial<Entry>) => onEntries(entries.with(index, { ...entry, ...changes }));
    return [
      <Scalar
        key="name"
        isCell
        label={`${label} ${index + 1} ${nameTitle.toLowerCase()}`}
        schema={names}
        value={entry.name}
        error={errorOf(entry)}
        onChange={(name) => change({ name: asText(name) })}
      />,
      <Scalar
        key="value"
        isCell
        label={`${label} ${index + 1} ${valueTitle.toLowerCase()}`}
        schema={
          isTypes
            ? { ...TEXT, pick: "type" }
            : hasIncomingColumns(schema)
              ? { ...TEXT, pick: "column", default: entry.name }
              : valuesOf(schema)
        }
        value={entry.value}
        onChange={(value) => change({ value })}
      />,
    ];
  };
  const headings = [
    { text: nameTitle, width: "1fr" },
    { text: valueTitle, width: isTypes ? "1fr" : "1.6fr" },
  ];
  const blank: Entry = { name: "", value: undefined };
  return <FieldTable {...{ ...field, headings, blank, row }} items={entries} onItems={onEntries} />;
}
