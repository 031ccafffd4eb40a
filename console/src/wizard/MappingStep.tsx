import { Badge, Loader, Text, TextInput } from "@mantine/core";
import { useEffect, useState } from "react";
import type { Api } from "../api/client";
import { Panel } from "../parts/Panel";
import { Pending, Problem } from "../parts/Problem";
import { Rows } from "../parts/Rows";
import { CellInput } from "./CellInput";
import { useColumnFinder } from "./ColumnFinder";
import { type Draft, finished } from "./draft";
import { loose } from "./names";
import { useMappingPreview } from "./previews";

type Column = Api["MappedColumn"];

export function MappingStep({ draft }: { draft: Draft }) {
  const { target, setTarget } = draft;
  const { data, error, isBusy } = useMappingPreview(finished(draft.job), draft.edits, true);
  const [finder, isFound] = useColumnFinder();
  // An expression that is half typed may be refused outright, and the table must stay.
  const [shown, setShown] = useState(data);
  if (data && data !== shown) setShown(data);

  const mapping = target.mapping ?? {};
  const byName = target.pair_by_name !== false;
  const keys = new Map(Object.keys(mapping).map((name) => [loose(name), name]));
  const keyOf = ({ name }: Column) =>
    name in mapping || shown?.columns.some((other) => other.name === keys.get(loose(name)))
      ? name
      : (keys.get(loose(name)) ?? name);
  const expressionOf = (column: Column) =>
    (keyOf(column) in mapping ? mapping[keyOf(column)] : byName ? column.partner : "") ?? "";
  const words = new Set(
    shown?.columns.flatMap((column) => expressionOf(column).match(/"[^"]*"|[\p{L}\p{N}_]+/gu) ?? []).map(loose),
  );
  const unused = shown?.source_columns.filter((name) => !words.has(loose(name))) ?? [];

  // Unless the job says that these are blank on purpose, a load takes them for renamed columns, and stops.
  const unsaid = (byName && unused.length && !isBusy ? (data?.columns ?? []) : []).filter(
    (column) => !column.partner && !column.is_generated && !(keyOf(column) in mapping),
  );
  useEffect(() => {
    if (unsaid.length)
      setTarget({ mapping: { ...mapping, ...Object.fromEntries(unsaid.map(({ name }) => [name, ""])) } });
  });

  function map(column: Column, text: string) {
    const { [keyOf(column)]: _, ...others } = mapping;
    setTarget({ mapping: byName && text === column.partner ? others : { ...others, [column.name]: text } });
  }

  if (!shown) return <Pending error={error} />;
  return (
    <>
      <Problem of={error ?? shown.problems.join("\n")} mild={!error} />
      <Panel
        title="Mapping"
        note="An expression is SQL over the input columns, which the database checks as you type. A blank one is not loaded."
        actions={
          <>
            {isBusy && <Loader size="xs" aria-label="Checking" />}
            {finder}
          </>
        }
        flush
      >
        <datalist id="input-columns">
          {shown.source_columns.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        <Rows
          label="Mapping"
          dense
          rows={shown.columns.filter((column) => isFound(column.name))}
          keyOf={(column) => column.name}
          columns={[
            {
              title: "Column",
              cell: (column) => (
                <>
                  {column.name}{" "}
                  {(column.is_key || column.is_required) && (
                    <Badge size="xs" color="gray">
                      {column.is_key ? "key" : "required"}
                    </Badge>
                  )}
                </>
              ),
            },
            { title: "Type", className: "mono", cell: (column) => column.type },
            {
              title: "Expression",
              width: "34%",
              cell: (column) => (
                <CellInput
                  aria-label={`Expression for ${column.name}`}
                  aria-invalid={Boolean(column.error)}
                  list="input-columns"
                  placeholder={column.is_generated ? "generated" : "not loaded"}
                  disabled={column.is_generated}
                  whileTyping
                  value={expressionOf(column)}
                  onCommit={(text) => map(column, text)}
                />
              ),
            },
            {
              title: "On the first rows",
              width: "32%",
              className: "mono one-line",
              cell: (column) => (
                <Text
                  span
                  inherit
                  className={column.error ? "as-written" : undefined}
                  c={column.error ? "var(--mantine-color-error)" : "dimmed"}
                >
                  {column.error ?? column.values.map((value) => value ?? "NULL").join("  ·  ")}
                </Text>
              ),
            },
          ]}
        />
        {unused.length > 0 && (
          <Text c="dimmed" p="md" pt="xs">
            Input columns that no expression reads: {unused.join(", ")}
          </Text>
        )}
      </Panel>
      <Panel title="Filter">
        <TextInput
          aria-label="Load only rows where"
          placeholder="Load only rows where…, such as qty > 0"
          classNames={{ input: "mono" }}
          value={target.where ?? ""}
          onChange={(event) => setTarget({ where: event.target.value || null })}
        />
      </Panel>
    </>
  );
}
