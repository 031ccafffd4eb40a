import { Badge, Button, Loader, MultiSelect, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import type { Api } from "../api/client";
import { ordered, withKey } from "../api/ordered";
import { labelOf } from "../parts/Fixes";
import { listed } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Pending, Problem, TryAgain } from "../parts/Problem";
import { Rows } from "../parts/Rows";
import { CellInput } from "./CellInput";
import { useColumnFinder } from "./ColumnFinder";
import type { Draft } from "./draft";
import { useLoadFixes } from "./fixes";
import { LoadChecks } from "./LoadChecks";
import { loose } from "./names";
import { useMappingPreview } from "./previews";
import { RowChecks } from "./RowChecks";

type Column = Api["MappedColumn"];

type Preview = Api["MappingPreview"];

export function MappingProblems({ draft, index, preview }: { draft: Draft; index: number; preview: Preview }) {
  const fixActions = useLoadFixes("Apply", [{ table: "", index }], (edit) => draft.setJob(edit(draft.job)));
  if (!preview.problems.length) return null;
  return <Problem mild of={{ message: preview.problems.join("\n"), fixes: preview.fixes }} fixActions={fixActions} />;
}

/** The draft gets only what the user types. A column that is left alone pairs by name when the job runs. */
export function MappingStep({ draft }: { draft: Draft }) {
  const { target, setTarget } = draft;
  const { data, error, isBusy } = useMappingPreview(draft, target);
  const fixActions = useLoadFixes("Apply", [{ table: "", index: draft.targetIndex }], (edit) =>
    draft.setJob(edit(draft.job)),
  );
  const [finder, isFound] = useColumnFinder();
  // An expression that is half typed may be refused outright, and the table must stay.
  const [shown, setShown] = useState(data);
  if (data && data !== shown) setShown(data);

  const mapping = ordered(Object.entries(target.mapping ?? {}));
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

  const known = new Set(shown?.columns.map(keyOf));
  // They were typed for another table, or for a column that has since been dropped.
  const stale = shown && !target.create ? Object.keys(mapping).filter((name) => !known.has(name)) : [];

  function map(column: Column, text: string) {
    const isDefault = text === ((byName && column.partner) || "");
    setTarget({ mapping: withKey(mapping, keyOf(column), isDefault ? undefined : text) });
  }

  const failure = (
    <Problem of={error} fixActions={fixActions}>
      <TryAgain after={error} />
    </Problem>
  );
  if (!shown) return error ? failure : <Pending error={null} />;
  const inputs = shown.source_columns.map((name) => name.replace(/^"(.*)"$/s, "$1").replaceAll('""', '"'));
  return (
    <>
      {error ? (
        failure
      ) : stale.length > 0 ? (
        <Problem mild of={`The mapping has expressions for ${listed(stale)}, which ${target.table} lacks.`}>
          <Button
            size="xs"
            mt="xs"
            onClick={() => setTarget({ mapping: ordered(Object.entries(mapping).filter(([name]) => known.has(name))) })}
          >
            Remove them
          </Button>
        </Problem>
      ) : (
        <MappingProblems draft={draft} index={draft.targetIndex} preview={shown} />
      )}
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
                  {(column.is_key || (column.is_required && !column.is_set_by_history)) && (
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
              cell: (column) =>
                column.is_set_by_history && !(keyOf(column) in mapping) ? (
                  <Text c="dimmed" size="xs" px={10} py={6}>
                    Set by the history mode
                  </Text>
                ) : (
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
      <Panel title="Rows and columns to leave out">
        <TextInput
          label="Load only rows where"
          placeholder="SQL, such as qty > 0"
          classNames={{ input: "mono" }}
          value={target.where ?? ""}
          onChange={(event) => setTarget({ where: event.target.value || null })}
        />
        <MultiSelect
          label={labelOf("ignore")}
          placeholder={target.ignore?.length ? "" : "None"}
          searchable
          limit={200}
          data={[...new Set([...inputs, ...(target.ignore ?? [])])]}
          value={target.ignore ?? []}
          onChange={(ignore) => setTarget({ ignore })}
        />
      </Panel>
      <RowChecks draft={draft} />
      <LoadChecks draft={draft} inputColumns={inputs} tableColumns={shown.columns.map((column) => column.name)} />
    </>
  );
}
