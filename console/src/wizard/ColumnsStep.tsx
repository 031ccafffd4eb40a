import { Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { counted } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Pending, Problem } from "../parts/Problem";
import { Rows } from "../parts/Rows";
import { SQL_TYPES } from "../parts/sqlTypes";
import { CellInput } from "./CellInput";
import { useColumnFinder } from "./ColumnFinder";
import type { Draft } from "./draft";
import { useSourcePreview } from "./previews";

export function ColumnsStep({ draft }: { draft: Draft }) {
  const { data, error } = useSourcePreview(draft);
  const [finder, isFound] = useColumnFinder();
  const { source } = draft.job;
  const declared = source.columns ?? {};
  const stated = Object.keys(declared);
  const isByPosition = source.header === false || (source.sniff === false && !source.header);
  const names = isByPosition && stated.length ? stated : data?.columns.map((column) => column.source);
  if (!names) return <Pending error={error} />;
  const hasOwnNames = data?.format === "jsonl" || data?.format === "parquet";

  function declare(all: string[]) {
    // A browser would move a key of only digits to the front.
    return Object.fromEntries(
      all.map((name, index) => [/^\d+$/.test(name) ? `_${name}` : name, declared[names?.[index] ?? ""] ?? null]),
    );
  }
  function rename(index: number, name: string) {
    if (!names || !name || names.includes(name)) {
      notifications.show({ color: "red", message: "Each column needs a name of its own." });
      return;
    }
    const header = isByPosition ? {} : { header: false, skip: data?.header_line };
    draft.setSource({ columns: declare(names.with(index, name)), ...header });
  }
  function retype(name: string, type: string) {
    const { [name]: _, ...others } = declared;
    if (isByPosition) draft.setSource({ columns: { ...declare(names ?? []), [name]: type || null } });
    else draft.setSource({ columns: type ? { ...others, [name]: type } : others });
  }

  return (
    <>
      <Problem of={error} />
      <Panel
        title={counted(names.length, "input column")}
        note="Types are from the first rows; one that you set is checked in every row. After a renaming, columns go by position."
        actions={finder}
        flush
      >
        <datalist id="sql-types">
          {SQL_TYPES.map((type) => (
            <option key={type} value={type} />
          ))}
        </datalist>
        <Rows
          label="Input columns"
          dense
          rows={names.map((name, index) => ({ name, index })).filter(({ name }) => isFound(name))}
          keyOf={({ index }) => index}
          columns={[
            { title: "#", width: 56, className: "number", cell: ({ index }) => index + 1 },
            {
              title: "Name",
              width: "28%",
              cell: ({ name, index }) => (
                <CellInput
                  aria-label={`Name of column ${index + 1}`}
                  disabled={hasOwnNames}
                  value={name}
                  onCommit={(text) => rename(index, text.trim())}
                />
              ),
            },
            {
              title: "Type",
              width: "22%",
              cell: ({ name, index }) => (
                <CellInput
                  aria-label={`Type of ${name}`}
                  list="sql-types"
                  value={declared[name] ?? data?.columns[index]?.type ?? ""}
                  onCommit={(text) => retype(name, text.trim())}
                />
              ),
            },
            {
              title: "First values",
              className: "mono one-line",
              cell: ({ index }) => (
                <Text span inherit c="dimmed">
                  {data?.rows
                    .slice(0, 4)
                    .map((row) => row[index]?.slice(0, 60) ?? "NULL")
                    .join("  ·  ")}
                </Text>
              ),
            },
          ]}
        />
      </Panel>
    </>
  );
}
